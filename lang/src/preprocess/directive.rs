//! The lines that start with `#`.

use super::lexer::{Lexer, Token, TokenKind, spell};
use super::{Preprocessor, condition, headers};
use crate::diagnostic::{LineMark, Result, Span, error, locate};
use crate::{did_you_mean, limits};

const DIRECTIVES: [&str; 13] = [
    "define", "elif", "else", "endif", "error", "if", "ifdef", "ifndef", "include", "line",
    "pragma", "undef", "warning",
];

/// An `#if` that is open.
pub(super) struct Conditional {
    pub span: Span,
    state: Group,
    has_else: bool,
    /// Whether a condition of this one so far, or of one around it, has tested the target's macro.
    is_for_target: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Group {
    Taken,
    /// Left out, as were all before it.
    Pending,
    /// Left out, as all after it will be.
    Done,
}

impl Preprocessor<'_> {
    pub(super) fn is_active(&self) -> bool {
        let innermost = self.conditionals.last();
        innermost.is_none_or(|conditional| conditional.state == Group::Taken)
    }

    /// Code under the target's macro makes the source native there.
    pub(super) fn note_code(&mut self) {
        let is_authors = self.open_files.last().is_some_and(|f| !f.name.is_empty());
        let innermost = self.conditionals.last();
        self.is_native |= is_authors && innermost.is_some_and(|open| open.is_for_target);
    }

    /// `line` is what follows the `#`.
    pub(super) fn directive(&mut self, line: &[Token]) -> Result<()> {
        let Some((name, rest)) = line.split_first() else {
            return Ok(());
        };
        let span = name.span.to(line[line.len() - 1].span);

        match name.text.as_str() {
            "if" | "ifdef" | "ifndef" => {
                let is_active = self.is_active();
                let outer = self.conditionals.last();
                self.conditionals.push(Conditional {
                    span,
                    state: if is_active {
                        Group::Pending
                    } else {
                        Group::Done
                    },
                    has_else: false,
                    is_for_target: outer.is_some_and(|outer| outer.is_for_target),
                });
                self.next_group(name, rest)?;
            }
            "elif" | "else" => self.next_group(name, rest)?,
            "endif" => {
                self.innermost_conditional(name)?;
                self.conditionals.pop();
            }
            _ if !self.is_active() => {}
            "define" => {
                self.note_code();
                self.define(span, rest)?;
            }
            "undef" => drop(self.macros.remove(&macro_name(span, rest)?.text)),
            "include" => self.include(span, rest)?,
            "line" => self.line(span, rest)?,
            "pragma" => {
                let unroll = self.pragma(span, rest);
                self.push_back(unroll.into_iter().collect());
            }
            "error" => self.defer(error(span, format!("#error {}", spell(rest)))),
            "warning" => {}
            // A line mark, as `cc -E` writes it.
            _ if name.kind == TokenKind::Number => self.line(span, line)?,
            other => {
                let suggestion = did_you_mean(other, DIRECTIVES);
                self.defer(error(
                    name.span,
                    format!("there is no `#{other}`{suggestion}"),
                ));
            }
        }
        Ok(())
    }

    fn innermost_conditional(&mut self, directive: &Token) -> Result<&mut Conditional> {
        let outer_count = self.open_files.last().map_or(0, |f| f.outer_conditionals);
        self.conditionals[outer_count..].last_mut().ok_or_else(|| {
            let message = format!("this `#{}` has no `#if`", directive.text);
            error(directive.span, message)
        })
    }

    /// Starts the group after `directive`, which is any of a conditional's but `endif`.
    fn next_group(&mut self, directive: &Token, condition: &[Token]) -> Result<()> {
        let conditional = self.innermost_conditional(directive)?;
        if conditional.has_else {
            let message = format!("this `#{}` comes after `#else`", directive.text);
            return Err(error(directive.span, message));
        }
        conditional.has_else = directive.is("else");
        if conditional.state != Group::Pending {
            conditional.state = Group::Done;
            return Ok(());
        }

        self.has_tested_target = false;
        let is_taken = match directive.text.as_str() {
            "else" => true,
            "ifdef" => self.is_defined(macro_name(directive.span, condition)?),
            "ifndef" => !self.is_defined(macro_name(directive.span, condition)?),
            _ => self.holds(directive.span, condition)?,
        };

        let has_tested_target = self.has_tested_target;
        let conditional = self.innermost_conditional(directive)?;
        conditional.is_for_target |= has_tested_target;
        if is_taken {
            conditional.state = Group::Taken;
        }
        Ok(())
    }

    pub(super) fn is_defined(&mut self, name: &Token) -> bool {
        self.has_tested_target |= name.is(self.target.macro_name());
        self.macros.contains_key(&name.text)
    }

    fn holds(&mut self, span: Span, condition: &[Token]) -> Result<bool> {
        let tokens = self.expand_condition(condition)?;
        Ok(match condition::evaluate(&tokens, span) {
            Ok(value) => value != 0,
            Err(error) => {
                self.defer(error);
                false
            }
        })
    }

    fn include(&mut self, span: Span, operand: &[Token]) -> Result<()> {
        if self.open_files.len() > limits::INCLUDE_DEPTH {
            let message = format!("includes are over {} deep", limits::INCLUDE_DEPTH);
            let help = "a file that includes itself needs `#pragma once`";
            return Err(error(span, message).help(help));
        }
        let parent = self.open_files.last().map_or("", |file| file.name);

        if let Some(name) = operand.first().and_then(Token::unquoted) {
            if let Some(text) = headers::library_file(name).filter(|_| parent.is_empty()) {
                self.open_builtin(text);
            } else if let Some(file) = self.files.included(parent, name) {
                // A long comment has no tokens, and still takes time to read.
                self.count(file.text.len() / 64, span)?;
                self.open(file);
            } else if let Some(text) = headers::header(name) {
                self.open_builtin(text);
            } else {
                self.defer(error(span, format!("cannot find the included file {name}")));
            }
            return Ok(());
        }

        let spelling = spell(operand);
        let name = spelling.strip_prefix('<').and_then(|s| s.strip_suffix('>'));
        if let Some(text) = name.and_then(headers::header) {
            self.open_builtin(text);
            return Ok(());
        }
        self.note_code();
        let known: Vec<String> = headers::header_names().map(|n| format!("<{n}>")).collect();
        let help = format!(
            "include a file of your own by its name in quotes, or one of {}",
            known.join(" ")
        );
        let message = format!("a kernel cannot include {spelling}");
        self.defer(error(span, message).help(help).or_native());
        Ok(())
    }

    fn line(&mut self, span: Span, operands: &[Token]) -> Result<()> {
        let operands = self.expand_all(operands.to_vec())?;
        let Some(line) = operands.first().and_then(|first| first.text.parse().ok()) else {
            self.defer(error(span, "`#line` needs a line's number"));
            return Ok(());
        };
        let current = locate(self.files, &self.line_marks, span).map(|location| location.file);
        let file = operands.get(1).and_then(Token::unquoted).or(current);

        let mark = LineMark {
            offset: span.end,
            line,
            file: file.unwrap_or_default().to_owned(),
        };
        if let Err(position) = self
            .line_marks
            .binary_search_by_key(&span.end, |m| m.offset)
        {
            self.line_marks.insert(position, mark);
        }
        Ok(())
    }

    /// `_Pragma("…")`, whose name has been read.
    pub(super) fn pragma_operator(&mut self, span: Span) -> Result<Option<Token>> {
        let parts = [
            self.next_expanded()?,
            self.next_expanded()?,
            self.next_expanded()?,
        ];
        if let [Some(open), Some(string), Some(close)] = parts
            && let Some(text) = string.unquoted()
            && open.is("(")
            && close.is(")")
        {
            let words: Vec<Token> = Lexer::new(text, None).collect();
            return Ok(self.pragma(span, &words));
        }
        Err(error(span, "`_Pragma` takes one string in parentheses"))
    }

    /// Gives the token that a request to unroll becomes. Other hints, such as OpenMP's, are ignored.
    fn pragma(&mut self, span: Span, words: &[Token]) -> Option<Token> {
        let words: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        match words[..] {
            ["once"] => self.once.extend(self.open_files.last().map(|f| f.text)),
            ["septum", "native"] => self.is_native = true,
            ["septum", ..] => self.defer(error(span, "septum has only `#pragma septum native`")),
            ["pack", ..] => self.defer(error(span, "a struct cannot be packed").or_native()),
            ["unroll", count] | ["unroll", "(", count, ")"] | ["GCC", "unroll", count] => {
                return Some(Token::new(TokenKind::Unroll, count, span));
            }
            ["unroll", ..] => return Some(Token::new(TokenKind::Unroll, "UNROLL", span)),
            _ => {}
        }
        None
    }
}

pub(super) fn macro_name(span: Span, tokens: &[Token]) -> Result<&Token> {
    let name = tokens.first().filter(|token| token.kind == TokenKind::Name);
    name.ok_or_else(|| error(span, "expected the name of a macro"))
}
