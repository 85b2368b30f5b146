//! C's preprocessor: files and macros in, tokens out.
//!
//! It also finds out whether a source is native. Such a source may use what only a vendor's compiler
//! has, so an error that does not hide the rest of the text is kept, and raised only by the compiler.

mod condition;
mod directive;
mod headers;
mod lexer;
mod macros;
#[cfg(test)]
mod tests;

use std::iter::Peekable;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

pub(crate) use condition::evaluate;
pub(crate) use headers::{header_defining, is_septum_header, library_file};
pub(crate) use lexer::{Lexer, Token, TokenKind, directive_lines, spell};

use self::directive::Conditional;
use self::macros::{Expansion, Macro};
use crate::diagnostic::{Diagnostic, LineMark, Result, Span, error};
use crate::files::{File, Files};
use crate::{Target, limits};

/// What a source is read for.
#[derive(Clone, Copy)]
pub(crate) struct Environment<'a> {
    pub target: Target,
    pub lanes: u32,
    /// A `#define` or an `#undef` for each `-D` and `-U`.
    pub directives: &'a str,
}

pub(crate) struct Preprocessed {
    /// The last is [`TokenKind::End`].
    pub tokens: Vec<Token>,
    /// Whether the source is native on this target.
    pub is_native: bool,
    /// The first error that the preprocessor has read past.
    pub deferred_error: Option<Box<Diagnostic>>,
}

pub(crate) struct Preprocessor<'a> {
    files: &'a Files<'a>,
    target: Target,
    /// The innermost is last.
    open_files: Vec<OpenFile<'a>>,
    /// The texts of the files that said `#pragma once`. One file may have several names.
    once: Vec<&'a str>,
    conditionals: Vec<Conditional>,
    macros: FxHashMap<SmolStr, Rc<Macro>>,
    /// Tokens that come before the next one of the file. The innermost is last.
    expansions: Vec<Expansion>,
    /// How many macro arguments are being expanded, one inside the other.
    argument_depth: usize,
    token_count: usize,
    /// Whether the condition that is being read has asked for the target's own macro.
    has_tested_target: bool,
    is_native: bool,
    deferred_error: Option<Box<Diagnostic>>,
    /// In the order of their offsets.
    pub line_marks: Vec<LineMark>,
}

struct OpenFile<'a> {
    name: &'a str,
    text: &'a str,
    lexer: Peekable<Lexer<'a>>,
    /// How many conditionals were open when it was entered.
    outer_conditionals: usize,
}

impl<'a> Preprocessor<'a> {
    pub fn new(files: &'a Files<'a>, environment: Environment<'a>) -> Self {
        let mut preprocessor = Self {
            files,
            target: environment.target,
            open_files: Vec::new(),
            once: Vec::new(),
            conditionals: Vec::new(),
            macros: FxHashMap::default(),
            expansions: Vec::new(),
            argument_depth: 0,
            token_count: 0,
            has_tested_target: false,
            is_native: false,
            deferred_error: None,
            line_marks: Vec::new(),
        };
        preprocessor.define_number(environment.target.macro_name(), 1);
        preprocessor.define_number("LANES", environment.lanes);
        if environment.target.has_warps() {
            preprocessor.define_number("SEPTUM_HAS_WARPS", 1);
        }

        // The last to be opened is read first.
        preprocessor.open(files.main());
        preprocessor.open_builtin(environment.directives);
        preprocessor.open_builtin(headers::SEPTUM_H);
        preprocessor
    }

    /// A preprocessor for the library, whose tokens have no place in the author's files.
    pub fn for_library(
        no_files: &'a Files<'a>,
        environment: Environment<'a>,
        text: &'a str,
    ) -> Self {
        let mut preprocessor = Self::new(no_files, environment);
        preprocessor.open_builtin(text);
        preprocessor.open_builtin(headers::SEPTUM_H);
        preprocessor
    }

    pub fn run(&mut self) -> Result<Preprocessed> {
        let mut tokens = Vec::new();
        while let Some(token) = self.next_expanded()? {
            self.note_code();
            if token.is("_Pragma") {
                tokens.extend(self.pragma_operator(token.span)?);
            } else {
                tokens.push(token);
            }
        }

        let end = tokens.last().map_or(Span::NONE, |last| last.span);
        tokens.push(Token::new(TokenKind::End, "", end));
        Ok(Preprocessed {
            tokens,
            is_native: self.is_native,
            deferred_error: self.deferred_error.take(),
        })
    }

    fn open(&mut self, file: File<'a>) {
        self.push_file(file.name, file.text, Some(file.start));
    }

    fn open_builtin(&mut self, text: &'a str) {
        self.push_file("", text, None);
    }

    fn push_file(&mut self, name: &'a str, text: &'a str, start: Option<u32>) {
        if !self.once.contains(&text) {
            self.open_files.push(OpenFile {
                name,
                text,
                lexer: Lexer::new(text, start).peekable(),
                outer_conditionals: self.conditionals.len(),
            });
        }
    }

    /// The next token of the files that is in no directive, and in no group that is left out.
    fn next_from_files(&mut self) -> Result<Option<Token>> {
        while let Some(file) = self.open_files.last_mut() {
            let Some(token) = file.lexer.next() else {
                if let Some(open) = self.conditionals.get(file.outer_conditionals) {
                    return Err(error(open.span, "this `#if` has no `#endif`"));
                }
                self.open_files.pop();
                continue;
            };

            if token.starts_line && token.is("#") {
                let mut next = || file.lexer.next_if(|token| !token.starts_line);
                let line: Vec<Token> = std::iter::from_fn(&mut next).collect();
                self.count(line.len() + 1, token.span)?;
                line.iter().try_for_each(check_is_closed)?;
                self.directive(&line)?;
                continue;
            }

            self.count(1, token.span)?;
            check_is_closed(&token)?;
            if self.is_active() {
                return Ok(Some(token));
            }
        }
        Ok(None)
    }

    fn count(&mut self, tokens: usize, span: Span) -> Result<()> {
        self.token_count += tokens;
        if self.token_count <= limits::TOKENS {
            return Ok(());
        }
        let message = format!(
            "with its includes and macros the source has over {} tokens",
            limits::TOKENS
        );
        Err(error(span, message))
    }

    fn defer(&mut self, error: Box<Diagnostic>) {
        self.deferred_error.get_or_insert(error);
    }
}

fn check_is_closed(token: &Token) -> Result<()> {
    if token.kind == TokenKind::OpenComment {
        return Err(error(token.span, "this comment has no `*/`"));
    }
    Ok(())
}
