//! Splits C text into just the tokens that finding includes and signatures needs.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A name or a number.
    Word,
    /// A string or character literal, with its quotes.
    Quoted,
    /// A whole preprocessor line, with its continuations.
    Directive,
    /// Any other character.
    Mark,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
    /// The line of the lexed text on which the token starts, from 1.
    pub line: u32,
}

impl<'a> Token<'a> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// The line on which the token ends.
    pub fn last_line(&self) -> u32 {
        self.line + count_lines(self.text)
    }

    /// The name of a directive and the text after it.
    pub fn directive(&self) -> Option<(&'a str, &'a str)> {
        let body = self
            .text
            .strip_prefix('#')
            .filter(|_| self.kind == Kind::Directive)?
            .trim_start();
        let (name, rest) = body.split_at(
            body.find(|c: char| !c.is_ascii_alphabetic())
                .unwrap_or(body.len()),
        );
        Some((name, rest.trim()))
    }
}

pub(crate) fn count_lines(text: &str) -> u32 {
    text.bytes().filter(|&byte| byte == b'\n').count() as u32
}

pub(crate) struct Lexer<'a> {
    text: &'a str,
    at: usize,
    line: u32,
    /// Whether the current line has had a token, after which `#` starts no directive.
    line_has_token: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            at: 0,
            line: 1,
            line_has_token: false,
        }
    }

    fn take(&mut self, len: usize) -> &'a str {
        let taken = &self.text[self.at..self.at + len];
        self.at += len;
        self.line += count_lines(taken);
        taken
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            let rest = &self.text[self.at..];
            let first = rest.chars().next()?;
            if let Some(len) = ignored_len(rest).or(first.is_whitespace().then(|| first.len_utf8()))
            {
                self.line_has_token &= first != '\n';
                self.take(len);
                continue;
            }
            let (kind, len) = match first {
                '#' if !self.line_has_token => (Kind::Directive, directive_len(rest)),
                '"' | '\'' => (Kind::Quoted, quoted_len(rest)),
                _ if is_word(first) => {
                    (Kind::Word, rest.find(|c| !is_word(c)).unwrap_or(rest.len()))
                }
                _ => (Kind::Mark, first.len_utf8()),
            };
            self.line_has_token = true;
            let (start, line) = (self.at, self.line);
            return Some(Token {
                kind,
                text: self.take(len),
                start,
                line,
            });
        }
    }
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The length of the comment or line continuation that `text` starts with.
fn ignored_len(text: &str) -> Option<usize> {
    if let Some(body) = text.strip_prefix("/*") {
        Some(body.find("*/").map_or(text.len(), |end| end + 4))
    } else if text.starts_with("//") {
        Some(
            text.match_indices('\n')
                .map(|(at, _)| at)
                .find(|&at| !text[..at].ends_with('\\'))
                .unwrap_or(text.len()),
        )
    } else {
        text.starts_with("\\\n").then_some(2)
    }
}

/// A literal that is never closed ends with its line, as in the preprocessor.
fn quoted_len(text: &str) -> usize {
    let quote = text.as_bytes()[0] as char;
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '\n' => return at,
            _ if c == quote => return at + 1,
            _ => {}
        }
    }
    text.len()
}

fn directive_len(text: &str) -> usize {
    let mut at = 0;
    while let Some(c) = text[at..].chars().next().filter(|&c| c != '\n') {
        let rest = &text[at..];
        at += ignored_len(rest).unwrap_or_else(|| {
            if c == '"' || c == '\'' {
                quoted_len(rest)
            } else {
                c.len_utf8()
            }
        });
    }
    at
}
