//! One expression over named numbers, as a step of a workflow takes it from its user.

use crate::check::Checker;
use crate::compile::{Reader, on_large_stack};
use crate::diagnostic::{Result, error};
use crate::emit::escape;
use crate::files::{self, Files};
use crate::parse::{self, ast::Item};
use crate::preprocess::{Lexer, Token, TokenKind, spell};
use crate::{Error, ScalarType, Target};

/// What an expression may use of the library.
const HEADERS: &str = "#include <float.h>\n#include <math.h>\n#include <stdint.h>\n\
                       #include <stdlib.h>\n";

const OPERATORS: [&str; 25] = [
    "(", ")", ",", "?", ":", "+", "-", "*", "/", "%", "<<", ">>", "<", ">", "<=", ">=", "==", "!=",
    "&", "^", "|", "~", "&&", "||", "!",
];
const ORDERINGS: [&str; 4] = ["<", ">", "<=", ">="];
/// After one of these, an ordering does not compare the result of an earlier one.
const COMPARISON_ENDS: [&str; 7] = ["&&", "||", "?", ":", ",", "==", "!="];
/// Python's operators, with C's.
const PYTHON_WORDS: [(&str, &str); 3] = [("and", "&&"), ("or", "||"), ("not", "!")];

/// An expression that has only numbers, names, operators and calls. So it stays an expression
/// wherever it is put into a source.
#[derive(Debug, Clone)]
pub struct Expression {
    /// What messages call it.
    label: String,
    tokens: Vec<Token>,
}

/// One place where an [`Expression`] has a name that it does not call. That may be a variable, or else
/// a constant or a type of the language.
#[derive(Debug, Clone, Copy)]
pub struct Mention<'a> {
    /// As the expression spells it.
    pub name: &'a str,
    /// The word in the brackets right before it, as in `(i64)time`.
    pub cast: Option<&'a str>,
}

/// A name in an [`Expression`] that stands for a number.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variable {
    /// As the expression spells it.
    pub name: String,
    /// The type of its values.
    pub ty: ScalarType,
}

impl Expression {
    /// Reads `text`, which messages call `label`.
    pub fn parse(label: &str, text: &str) -> std::result::Result<Self, Error> {
        files::check_size(label, text)?;
        let text = files::normalise(text).replace('\n', " ");
        let tokens: Vec<Token> = Lexer::new(&text, Some(0)).collect();
        if tokens.is_empty() {
            return Err(Error::new(label, None, "the expression is empty"));
        }
        check_tokens(&tokens).map_err(|error| error.draw(&Files::new(label, &text), &[]))?;

        let label = label.to_owned();
        Ok(Self { label, tokens })
    }

    /// Its mentions of names, from left to right.
    pub fn mentions(&self) -> impl Iterator<Item = Mention<'_>> {
        self.mention_indices().map(|index| Mention {
            name: &self.tokens[index].text,
            cast: match &self.tokens[..index] {
                [.., open, word, close] if open.is("(") && close.is(")") => Some(&word.text),
                _ => None,
            },
        })
    }

    /// The same expression, with one of `names` for each of its mentions.
    pub fn with_names<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut renamed = self.clone();
        for (index, name) in self.mention_indices().zip(names) {
            renamed.tokens[index].text = name.into();
        }
        renamed
    }

    fn mention_indices(&self) -> impl Iterator<Item = usize> {
        (0..self.tokens.len()).filter(|&index| {
            let is_called = self.tokens.get(index + 1).is_some_and(|next| next.is("("));
            self.tokens[index].kind == TokenKind::Name && !is_called
        })
    }

    /// The type of its value. A truth value is a `u8`.
    pub fn type_with(&self, variables: &[Variable]) -> std::result::Result<ScalarType, Error> {
        let text = self.definition("static void expression", variables, "");
        on_large_stack(|| {
            let files = Files::new(&self.label, &text);
            let mut reader = Reader::new(&files, Target::Cpu, 1, "");
            let checked = reader.preprocessor.run().and_then(|preprocessed| {
                let items = parse::parse(&preprocessed.tokens)?;
                let Some((Item::Function(function), headers)) = items.split_last() else {
                    unreachable!("the text ends with a function");
                };
                Checker::new(files.text(), Target::Cpu, 1)?
                    .type_of_only_statement(headers, function)
            });
            checked.map_err(|mut error| {
                // No pragma can stand in an expression.
                error.suggests_native = false;
                reader.draw(&error)
            })
        })
    }

    /// The source of a helper `name` that takes `variables`, and gives the value as a `result`.
    pub fn function(&self, name: &str, variables: &[Variable], result: &str) -> String {
        self.definition(&format!("static {result} {name}"), variables, "return")
    }

    fn definition(&self, head: &str, variables: &[Variable], keyword: &str) -> String {
        let declare = |variable: &Variable| format!("{} {}", variable.ty.name(), variable.name);
        let parameters: Vec<String> = variables.iter().map(declare).collect();
        let parameters = parameters.join(", ");
        let label = escape(&self.label);
        let text = spell(&self.tokens);
        format!("{HEADERS}{head}({parameters}) {{ {keyword}\n#line 1 \"{label}\"\n{text}\n;}}\n")
    }
}

/// What is known of the tokens so far inside one pair of brackets.
#[derive(Default)]
struct Level {
    is_call: bool,
    has_ordering: bool,
}

/// Refuses what is no part of an expression, and what C reads otherwise than its author surely means.
fn check_tokens(tokens: &[Token]) -> Result<()> {
    let mut outer_levels = Vec::new();
    let mut level = Level::default();
    for (index, token) in tokens.iter().enumerate() {
        check_token(token, tokens.get(index + 1))?;
        let refuse = |message: &str, help: &str| Err(error(token.span, message).help(help));

        match token.text.as_str() {
            "(" => {
                let is_call = index > 0 && tokens[index - 1].kind == TokenKind::Name;
                let inner = Level {
                    is_call,
                    has_ordering: false,
                };
                outer_levels.push((std::mem::replace(&mut level, inner), token.span));
            }
            ")" => match outer_levels.pop() {
                Some((outer, _)) => level = outer,
                None => return Err(error(token.span, "this `)` has no `(`")),
            },
            "," if !level.is_call => {
                return refuse("a comma can only part arguments", "a decimal has a point");
            }
            text if ORDERINGS.contains(&text) && level.has_ordering => {
                let help = "join comparisons with `&&` or `||`, as in `0 < x && x < 5`";
                return refuse("this would compare the result of a comparison", help);
            }
            text if ORDERINGS.contains(&text) => level.has_ordering = true,
            text if COMPARISON_ENDS.contains(&text) => level.has_ordering = false,
            _ => {}
        }
    }
    match outer_levels.pop() {
        Some((_, open)) => Err(error(open, "this `(` has no `)`")),
        None => Ok(()),
    }
}

fn check_token(token: &Token, next: Option<&Token>) -> Result<()> {
    let text = token.text.as_str();
    let refusal = || {
        error(
            token.span,
            format!("`{text:.40}` cannot stand in an expression"),
        )
    };
    let is_decimal = |next: &Token| next.kind == TokenKind::Number && !next.text.starts_with("0x");

    if let Some((_, operator)) = PYTHON_WORDS.iter().find(|(word, _)| *word == text) {
        return Err(refusal().help(format!("write `{operator}`")));
    }
    match token.kind {
        _ if text == "=" => Err(refusal().help("compare with `==`")),
        _ if text == "*" && next.is_some_and(|next| next.is("*")) => {
            Err(error(token.span, "`**` is no operator").help("a power is `pow(x, y)`"))
        }
        _ if text == "^" && next.is_some_and(is_decimal) => {
            let help = "a power is `pow(x, y)`; for an exclusive or, write the mask as `0x…`";
            Err(error(token.span, "`^` is not a power").help(help))
        }
        TokenKind::Punctuator if next.is_none() && text != ")" && OPERATORS.contains(&text) => Err(
            error(token.span, format!("expected a value after `{text}`")),
        ),
        TokenKind::Name if text != "_Pragma" => Ok(()),
        TokenKind::Number => Ok(()),
        TokenKind::Punctuator if OPERATORS.contains(&text) => Ok(()),
        _ => Err(refusal()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn type_of(text: &str) -> std::result::Result<ScalarType, Error> {
        let variable = |name: &str, ty| Variable {
            name: name.to_owned(),
            ty,
        };
        let variables = [
            variable("x", ScalarType::F32),
            variable("n", ScalarType::U16),
            variable("$cut", ScalarType::F64),
        ];
        Expression::parse("value", text)?.type_with(&variables)
    }

    #[test]
    fn a_value_has_the_type_that_c_gives_it() {
        for (text, ty) in [
            ("hypotf(x, 2)", ScalarType::F32),
            ("sqrt(x * x) / M_PI", ScalarType::F64),
            ("n + 1", ScalarType::I32),
            ("(uint8_t)n", ScalarType::U8),
            ("0 < x && x < 5 ? x : $cut /* mm */", ScalarType::F64),
        ] {
            assert_eq!(type_of(text), Ok(ty), "{text}");
        }
    }

    #[test]
    fn what_is_no_expression_or_is_misread_by_c_is_refused() {
        for (text, words) in [
            ("", "empty"),
            ("x; } KERNEL(k) {", "`;`"),
            ("x) + (x", "has no `(`"),
            ("x\n#include <stdio.h>", "`#`"),
            ("n = 3", "`==`"),
            ("0 < x < 5", "`&&`"),
            ("x > 1 & n < 2", "`&&`"),
            ("x > 1 and n", "`&&`"),
            ("x > 1,5", "point"),
            ("x**2", "pow"),
            ("n^2", "pow"),
            ("sqrtt(x)", "did you mean `sqrt"),
            ("x % 2", "`fmodf`"),
            ("x +", "expected"),
            ("&x", "number"),
            ("int", "value:"),
        ] {
            let message = type_of(text).unwrap_err().to_string();
            assert!(message.contains(words), "{text}: {message}");
        }
    }

    #[test]
    fn no_message_suggests_a_pragma() {
        for text in ["threadIdx", "no_such_function(x)", "x + * / x"] {
            let message = type_of(text).unwrap_err().to_string();
            assert!(!message.contains("#pragma"), "{text}: {message}");
        }
    }
}
