//! Cuts a text into C's preprocessing tokens.

use smol_str::SmolStr;

use crate::diagnostic::Span;

/// A backslash at the end of a line joins it to the next, even inside a token.
const SPLICE: &str = "\\\n";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TokenKind {
    Name,
    /// Anything that starts like a number. The parser sees whether it is one.
    Number,
    Character,
    String,
    Punctuator,
    /// A stray character or quote, which is an error only if it reaches the parser.
    Other,
    /// The start of a comment that has no end.
    OpenComment,
    /// `#pragma unroll N`, with `N` as its text.
    Unroll,
    End,
}

#[derive(Debug, Clone)]
pub(crate) struct Token {
    pub kind: TokenKind,
    pub text: SmolStr,
    /// For a token from a macro's body, that of the macro's name where it was used.
    pub span: Span,
    pub starts_line: bool,
    pub follows_space: bool,
    /// Whether it names a macro inside that macro's own expansion, and so is never expanded.
    pub is_painted: bool,
}

impl Token {
    pub fn new(kind: TokenKind, text: impl Into<SmolStr>, span: Span) -> Self {
        Self {
            kind,
            text: text.into(),
            span,
            starts_line: false,
            follows_space: true,
            is_painted: false,
        }
    }

    pub fn is(&self, text: &str) -> bool {
        self.text == text
    }

    /// What is between the quotes of a string.
    pub fn unquoted(&self) -> Option<&str> {
        (self.kind == TokenKind::String).then(|| &self.text[1..self.text.len() - 1])
    }
}

pub(crate) struct Lexer<'a> {
    text: &'a str,
    position: usize,
    /// The offset of `text` among the author's files, if it is there.
    start: Option<u32>,
    is_at_line_start: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, start: Option<u32>) -> Self {
        Self {
            text,
            position: 0,
            start,
            is_at_line_start: true,
        }
    }

    /// The position of the first byte from `position` on that is no part of a splice.
    fn after_splices(&self, mut position: usize) -> usize {
        while let [b'\\', b'\n', ..] = self.text.as_bytes()[position..] {
            position += SPLICE.len();
        }
        position
    }

    /// The byte that is `ahead` after the next one.
    fn peek(&self, ahead: usize) -> Option<u8> {
        let mut position = self.after_splices(self.position);
        for _ in 0..ahead {
            position = self.after_splices((position + 1).min(self.text.len()));
        }
        self.text.as_bytes().get(position).copied()
    }

    fn advance(&mut self, count: usize) {
        for _ in 0..count {
            self.position = (self.after_splices(self.position) + 1).min(self.text.len());
        }
    }

    /// Passes over the bytes for which `test` holds, up to the first splice. Most of a text is read
    /// this way, which costs much less than [`Self::peek`] for each byte.
    fn advance_unspliced(&mut self, test: impl Fn(u8) -> bool) {
        let rest = &self.text.as_bytes()[self.position..];
        let run = rest.iter().take_while(|&&byte| test(byte) && byte != b'\\');
        self.position += run.count();
    }

    fn advance_while(&mut self, test: impl Fn(u8) -> bool) {
        while self.peek(0).is_some_and(&test) {
            self.advance(1);
            self.advance_unspliced(&test);
        }
    }

    /// Passes over white space and comments. It stops at a comment that has no end.
    fn skip_space(&mut self) {
        loop {
            match self.peek(0) {
                Some(b'\n') => {
                    self.is_at_line_start = true;
                    self.advance(1);
                }
                Some(b' ') => self.advance_while(|c| c == b' '),
                Some(b'\t' | b'\x0b' | b'\x0c') => self.advance(1),
                // A no-break space, as text that was pasted from a page has.
                Some(0xc2) if self.is_at_no_break_space() => self.advance(2),
                Some(b'/') if self.peek(1) == Some(b'/') => self.advance_while(|c| c != b'\n'),
                Some(b'/') if self.peek(1) == Some(b'*') => {
                    let opening = self.position;
                    self.advance(2);
                    let Some(len) = self.text[self.position..].find("*/") else {
                        self.position = opening;
                        return;
                    };
                    self.position += len + "*/".len();
                }
                _ => return,
            }
        }
    }

    fn is_at_no_break_space(&self) -> bool {
        self.peek(0) == Some(0xc2) && self.peek(1) == Some(0xa0)
    }

    fn name(&mut self) -> TokenKind {
        while self.peek(0).is_some_and(is_name_byte) && !self.is_at_no_break_space() {
            self.advance(1);
            self.advance_unspliced(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        }
        TokenKind::Name
    }

    fn number(&mut self) -> TokenKind {
        while let Some(byte) = self.peek(0) {
            let next = self.peek(1);
            match byte {
                b'e' | b'E' | b'p' | b'P' if matches!(next, Some(b'+' | b'-')) => self.advance(2),
                b'\'' if next.is_some_and(|next| next.is_ascii_alphanumeric()) => self.advance(2),
                _ if byte == b'.' || is_name_byte(byte) => self.advance(1),
                _ => break,
            }
        }
        TokenKind::Number
    }

    /// A quote that its line does not close takes the rest of that line.
    fn quoted(&mut self, quote: u8, kind: TokenKind) -> TokenKind {
        self.advance(1);
        loop {
            match self.peek(0) {
                None | Some(b'\n') => return TokenKind::Other,
                Some(b'\\') if self.peek(1) != Some(b'\n') => self.advance(2),
                Some(byte) => {
                    self.advance(1);
                    if byte == quote {
                        return kind;
                    }
                }
            }
        }
    }

    fn punctuator(&mut self, first: u8) -> TokenKind {
        if matches!(first, b'(' | b')' | b',' | b';' | b'[' | b']' | b'{' | b'}') {
            self.advance(1);
            return TokenKind::Punctuator;
        }
        let len = match (first, self.peek(1), self.peek(2)) {
            (b'/', Some(b'*'), _) => {
                self.position = self.text.len();
                return TokenKind::OpenComment;
            }
            (b'.', Some(b'.'), Some(b'.'))
            | (b'<', Some(b'<'), Some(b'='))
            | (b'>', Some(b'>'), Some(b'=')) => 3,
            (b'-', Some(b'>'), _) => 2,
            (_, Some(b'='), _) if b"+-*/%&|^<>=!".contains(&first) => 2,
            (_, Some(second), _) if second == first && b"+-&|<>#".contains(&first) => 2,
            _ => 1,
        };
        self.advance(len);
        if b"+-*/%&|^<>=!~?:.#".contains(&first) {
            TokenKind::Punctuator
        } else {
            TokenKind::Other
        }
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        let previous_end = self.after_splices(self.position);
        self.skip_space();
        self.position = self.after_splices(self.position);
        let start = self.position;

        let kind = match self.peek(0)? {
            b'0'..=b'9' => self.number(),
            b'.' if self.peek(1).is_some_and(|next| next.is_ascii_digit()) => self.number(),
            b'"' => self.quoted(b'"', TokenKind::String),
            b'\'' => self.quoted(b'\'', TokenKind::Character),
            byte if is_name_byte(byte) => self.name(),
            byte => self.punctuator(byte),
        };

        let spelling = &self.text[start..self.position];
        let text = if spelling.bytes().any(|byte| byte == b'\n') {
            spelling.replace(SPLICE, "").into()
        } else {
            spelling.into()
        };
        let span = self.start.map_or(Span::NONE, |offset| Span {
            start: offset + start as u32,
            end: offset + self.position as u32,
        });
        Some(Token {
            kind,
            text,
            span,
            starts_line: std::mem::take(&mut self.is_at_line_start),
            follows_space: start != previous_end,
            is_painted: false,
        })
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$') || !byte.is_ascii()
}

/// The tokens as one line, with a space wherever they had any.
pub(crate) fn spell(tokens: &[Token]) -> String {
    let mut text = String::new();
    for token in tokens {
        if token.follows_space && !text.is_empty() {
            text.push(' ');
        }
        text += &token.text;
    }
    text
}

/// A line that starts with `#`, whatever `#if` it is under.
pub(crate) struct DirectiveLine {
    /// Those after the `#`.
    pub tokens: Vec<Token>,
    /// Its offsets in the text.
    pub span: Span,
}

pub(crate) fn directive_lines(text: &str) -> Vec<DirectiveLine> {
    let mut lines = Vec::new();
    let mut lexer = Lexer::new(text, Some(0)).peekable();
    while let Some(first) = lexer.next() {
        if first.starts_line && first.is("#") {
            let tokens: Vec<Token> =
                std::iter::from_fn(|| lexer.next_if(|token| !token.starts_line)).collect();
            let span = first.span.to(tokens.last().unwrap_or(&first).span);
            lines.push(DirectiveLine { tokens, span });
        }
    }
    lines
}

impl DirectiveLine {
    /// The file that it names, if it is an `#include "…"`.
    pub fn quoted_include(&self) -> Option<&str> {
        match self.tokens.as_slice() {
            [directive, name, ..] if directive.is("include") => name.unquoted(),
            _ => None,
        }
    }
}
