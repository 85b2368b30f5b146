//! Defining and expanding macros.

use std::cell::Cell;
use std::rc::Rc;

use smol_str::{SmolStr, ToSmolStr};

use super::Preprocessor;
use super::directive::macro_name;
use super::lexer::{Lexer, Token, TokenKind, spell};
use crate::diagnostic::{Result, Span, error, locate};
use crate::limits;

pub(super) struct Macro {
    /// A macro without parentheses has none.
    params: Option<Vec<SmolStr>>,
    /// Whether its last parameter takes all the arguments that are left.
    is_variadic: bool,
    body: Vec<Token>,
    /// That of its name.
    span: Span,
    /// Whether it has had another definition.
    is_redefined: bool,
    is_expanding: Cell<bool>,
}

/// Tokens that are read before those of the file.
pub(super) struct Expansion {
    tokens: std::vec::IntoIter<Token>,
    /// The macro that made them. It is not expanded again until they have been read.
    origin: Option<Rc<Macro>>,
    /// Whether the input ends with them, as it does with an argument.
    is_isolated: bool,
}

/// A macro with no parameters, and all that it expands to.
pub(crate) struct ExpandedMacro {
    pub name: SmolStr,
    pub tokens: Vec<Token>,
}

struct Argument {
    written: Vec<Token>,
    /// It is worked out when it is first needed.
    expanded: Option<Vec<Token>>,
}

impl Preprocessor<'_> {
    pub(super) fn define_number(&mut self, name: &str, value: u32) {
        let number = Token::new(TokenKind::Number, value.to_smolstr(), Span::NONE);
        let definition = Macro {
            params: None,
            is_variadic: false,
            body: vec![number],
            span: Span::NONE,
            is_redefined: false,
            is_expanding: Cell::new(false),
        };
        self.macros.insert(name.into(), Rc::new(definition));
    }

    /// `line` is what follows `#define`.
    pub(super) fn define(&mut self, span: Span, line: &[Token]) -> Result<()> {
        let name = macro_name(span, line)?;
        let mut definition = Macro {
            params: None,
            is_variadic: false,
            body: Vec::new(),
            span: name.span,
            is_redefined: self.macros.contains_key(&name.text),
            is_expanding: Cell::new(false),
        };

        let mut body = &line[1..];
        if body.first().is_some_and(|t| t.is("(") && !t.follows_space) {
            let close = body.iter().position(|token| token.is(")"));
            let close = close.ok_or_else(|| error(span, "the macro's parameters have no `)`"))?;
            read_params(&mut definition, &body[1..close])?;
            body = &body[close + 1..];
        }
        if [body.first(), body.last()]
            .iter()
            .flatten()
            .any(|t| t.is("##"))
        {
            return Err(error(span, "`##` needs a token on each side"));
        }

        definition.body = body.to_vec();
        self.macros.insert(name.text.clone(), Rc::new(definition));
        Ok(())
    }

    /// The author's macros that have no parameters and one definition, in the order of the text.
    pub fn authors_constants(&mut self) -> Vec<ExpandedMacro> {
        let mut names: Vec<Token> = Vec::new();
        for (name, definition) in &self.macros {
            if definition.params.is_none() && !definition.is_redefined {
                names.push(Token::new(TokenKind::Name, name.clone(), definition.span));
            }
        }
        names.retain(|name| name.span != Span::NONE);
        names.sort_by_key(|name| name.span.start);

        let expand = |name: Token| {
            Some(ExpandedMacro {
                name: name.text.clone(),
                tokens: self.expand_all(vec![name]).ok()?,
            })
        };
        names.into_iter().filter_map(expand).collect()
    }

    pub(super) fn push_back(&mut self, tokens: Vec<Token>) {
        self.expansions.push(Expansion {
            tokens: tokens.into_iter(),
            origin: None,
            is_isolated: false,
        });
    }

    fn next_unexpanded(&mut self) -> Result<Option<Token>> {
        while let Some(expansion) = self.expansions.last_mut() {
            let token = expansion.tokens.next();
            if token.is_some() || expansion.is_isolated {
                return Ok(token);
            }
            if let Some(origin) = &expansion.origin {
                origin.is_expanding.set(false);
            }
            self.expansions.pop();
        }

        let token = self.next_from_files()?;
        if self.expansions.is_empty() {
            return Ok(token);
        }
        // A `#pragma` before the token has made one of its own.
        let pragmas = self.expansions.drain(..).flat_map(|pragma| pragma.tokens);
        let tokens = pragmas.chain(token).collect();
        self.push_back(tokens);
        self.next_unexpanded()
    }

    /// The next token that is no macro.
    pub(super) fn next_expanded(&mut self) -> Result<Option<Token>> {
        while let Some(mut token) = self.next_unexpanded()? {
            if token.kind != TokenKind::Name || token.is_painted {
                return Ok(Some(token));
            }
            let Some(definition) = self.macros.get(&token.text).cloned() else {
                return Ok(Some(self.replace_location(token)));
            };
            if definition.is_expanding.get() {
                token.is_painted = true;
                return Ok(Some(token));
            }
            self.has_tested_target |= token.is(self.target.macro_name());

            let mut arguments = Vec::new();
            if definition.params.is_some() {
                let next = self.next_unexpanded()?;
                if !next.as_ref().is_some_and(|next| next.is("(")) {
                    self.push_back(next.into_iter().collect());
                    return Ok(Some(token));
                }
                arguments = self.read_arguments(&token, &definition)?;
            }

            let tokens = self.substitute(&token, &definition, &mut arguments)?;
            definition.is_expanding.set(true);
            self.expansions.push(Expansion {
                tokens: tokens.into_iter(),
                origin: Some(definition),
                is_isolated: false,
            });
        }
        Ok(None)
    }

    /// Replaces `__LINE__` and `__FILE__`.
    fn replace_location(&self, token: Token) -> Token {
        let location = || locate(self.files, &self.line_marks, token.span);
        match token.text.as_str() {
            "__LINE__" => {
                let line = location().map_or(0, |location| location.line);
                Token::new(TokenKind::Number, line.to_smolstr(), token.span)
            }
            "__FILE__" => string(location().map_or("", |l| l.file), token.span),
            _ => token,
        }
    }

    /// Expands `tokens` on their own.
    pub(super) fn expand_all(&mut self, tokens: Vec<Token>) -> Result<Vec<Token>> {
        self.isolated(tokens, |preprocessor| preprocessor.next_expanded())
    }

    /// The same for the condition of an `#if`, in which `defined` is an operator.
    pub(super) fn expand_condition(&mut self, tokens: &[Token]) -> Result<Vec<Token>> {
        self.isolated(tokens.to_vec(), |preprocessor| {
            let token = match preprocessor.next_expanded()? {
                Some(token) if token.is("defined") => token,
                other => return Ok(other),
            };
            let mut operand = preprocessor.next_unexpanded()?;
            if operand.as_ref().is_some_and(|open| open.is("(")) {
                operand = preprocessor.next_unexpanded()?;
                preprocessor.next_unexpanded()?;
            }
            let is_defined = preprocessor.is_defined(macro_name(token.span, operand.as_slice())?);
            let digit = if is_defined { "1" } else { "0" };
            Ok(Some(Token::new(TokenKind::Number, digit, token.span)))
        })
    }

    /// Makes `tokens` the whole input, and collects what `next` gives until its end.
    fn isolated(
        &mut self,
        tokens: Vec<Token>,
        mut next: impl FnMut(&mut Self) -> Result<Option<Token>>,
    ) -> Result<Vec<Token>> {
        if self.argument_depth == limits::NESTING {
            let span = tokens.first().map_or(Span::NONE, |first| first.span);
            let message = format!("macros are nested over {} deep", limits::NESTING);
            return Err(error(span, message));
        }
        self.argument_depth += 1;
        let mut result = Vec::with_capacity(tokens.len());
        self.expansions.push(Expansion {
            tokens: tokens.into_iter(),
            origin: None,
            is_isolated: true,
        });

        while let Some(token) = next(self)? {
            result.push(token);
        }
        self.expansions.pop();
        self.argument_depth -= 1;
        Ok(result)
    }

    /// Reads up to the `)` of a call, whose `(` has been read.
    fn read_arguments(&mut self, name: &Token, definition: &Macro) -> Result<Vec<Argument>> {
        let param_count = definition.params.as_ref().map_or(0, Vec::len);
        let mut arguments = Vec::new();
        let mut current = Vec::new();
        let mut depth = 0_usize;
        loop {
            let Some(mut token) = self.next_unexpanded()? else {
                let message = format!("the arguments of `{}` have no `)`", name.text);
                return Err(error(name.span, message));
            };
            self.count(1, name.span)?;
            let takes_commas = definition.is_variadic && arguments.len() + 1 == param_count;
            match token.text.as_str() {
                ")" if depth == 0 => break,
                "," if depth == 0 && !takes_commas => {
                    arguments.push(std::mem::take(&mut current));
                    continue;
                }
                "(" => depth += 1,
                ")" => depth -= 1,
                _ if token.kind == TokenKind::Name => {
                    let named = self.macros.get(&token.text);
                    token.is_painted |= named.is_some_and(|named| named.is_expanding.get());
                }
                _ => {}
            }
            current.push(token);
        }

        if param_count > 0 || !current.is_empty() || !arguments.is_empty() {
            arguments.push(current);
        }
        if definition.is_variadic && arguments.len() + 1 == param_count {
            arguments.push(Vec::new());
        }
        if arguments.len() != param_count {
            let message = format!(
                "macro `{}` takes {param_count} arguments, but is given {}",
                name.text,
                arguments.len()
            );
            return Err(error(name.span, message));
        }
        let argument = |written| Argument {
            written,
            expanded: None,
        };
        Ok(arguments.into_iter().map(argument).collect())
    }

    /// The body of a macro, with its arguments in place.
    fn substitute(
        &mut self,
        name: &Token,
        definition: &Macro,
        arguments: &mut [Argument],
    ) -> Result<Vec<Token>> {
        let params = definition.params.as_deref().unwrap_or_default();
        let position_of = |token: &Token| params.iter().position(|param| *param == token.text);

        let mut result: Vec<Token> = Vec::with_capacity(definition.body.len());
        // Where the left operand of a `##` starts. It is empty if that is the end.
        let mut operand_start = 0;
        let mut is_pasted = false;
        let mut body = definition.body.iter().peekable();
        while let Some(token) = body.next() {
            if token.is("##") {
                is_pasted = true;
                continue;
            }

            let start = result.len();
            let position = position_of(token);
            if token.is("#")
                && let Some(position) = body.peek().and_then(|next| position_of(next))
            {
                body.next();
                result.push(string(&spell(&arguments[position].written), name.span));
            } else if let Some(position) = position {
                let argument = &mut arguments[position];
                if is_pasted || body.peek().is_some_and(|next| next.is("##")) {
                    result.extend_from_slice(&argument.written);
                } else {
                    if argument.expanded.is_none() {
                        argument.expanded = Some(self.expand_all(argument.written.clone())?);
                    }
                    result.extend(argument.expanded.iter().flatten().cloned());
                }
            } else {
                result.push(Token {
                    span: name.span,
                    ..token.clone()
                });
            }
            self.count(result.len() - start + 1, name.span)?;
            if let Some(first) = result.get_mut(start) {
                first.follows_space = token.follows_space;
            }

            if !std::mem::take(&mut is_pasted) {
                operand_start = start;
            } else if start > operand_start {
                let is_variadic = definition.is_variadic && position == Some(params.len() - 1);
                paste(&mut result, start, is_variadic, name.span)?;
            }
            if result
                .last()
                .is_some_and(|last| last.text.len() > limits::TOKEN_BYTES)
            {
                let message = format!(
                    "the macro makes a token of over {} bytes",
                    limits::TOKEN_BYTES
                );
                return Err(error(name.span, message));
            }
        }

        if let Some(first) = result.first_mut() {
            first.follows_space = name.follows_space;
        }
        Ok(result)
    }
}

fn read_params(definition: &mut Macro, tokens: &[Token]) -> Result<()> {
    let mut params = Vec::new();
    for param in tokens
        .split(|token| token.is(","))
        .filter(|_| !tokens.is_empty())
    {
        let is_name = |token: &Token| token.kind == TokenKind::Name;
        let name = match param {
            [dots] if !definition.is_variadic && dots.is("...") => "__VA_ARGS__".into(),
            [name] if !definition.is_variadic && is_name(name) => name.text.clone(),
            [name, dots] if is_name(name) && dots.is("...") => name.text.clone(),
            _ => return Err(error(definition.span, "a macro's parameters are names")),
        };
        definition.is_variadic = param.last().is_some_and(|last| last.is("..."));
        params.push(name);
    }
    if params.len() > limits::NESTING {
        let message = format!("a macro has at most {} parameters", limits::NESTING);
        return Err(error(definition.span, message));
    }
    definition.params = Some(params);
    Ok(())
}

/// Joins the token before `right` with the one there, if there is one.
fn paste(tokens: &mut Vec<Token>, right: usize, is_variadic: bool, span: Span) -> Result<()> {
    // As in gcc, `, ## __VA_ARGS__` drops the comma if there are no arguments.
    if is_variadic && tokens[right - 1].is(",") {
        if right == tokens.len() {
            tokens.pop();
        }
        return Ok(());
    }
    if right == tokens.len() {
        return Ok(());
    }

    let right_text = tokens.remove(right).text;
    let left = &mut tokens[right - 1];
    let text = format!("{}{right_text}", left.text);
    match Lexer::new(&text, None).next() {
        Some(joined) if joined.text == text && joined.kind != TokenKind::OpenComment => {
            *left = Token {
                span,
                follows_space: left.follows_space,
                ..joined
            };
            Ok(())
        }
        _ => Err(error(
            span,
            format!("`##` makes `{text}`, which is no token"),
        )),
    }
}

fn string(text: &str, span: Span) -> Token {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
    Token::new(TokenKind::String, format!("\"{escaped}\""), span)
}
