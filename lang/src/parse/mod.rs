//! A recursive-descent parser: tokens in, a syntax tree out.

pub(crate) mod ast;
mod declaration;
mod expression;
mod keyword;
mod literal;
mod signature;
mod statement;
mod types;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

pub(crate) use signature::{Signature, SignatureKind, signatures};

use self::ast::{Expr, Item, Name};
use crate::diagnostic::{Diagnostic, Result, Span, error};
use crate::ir::Number;
use crate::preprocess::{Token, TokenKind};
use crate::{ElementType, limits};

/// The types of the library that a source can name.
const LIBRARY_TYPES: [&str; 4] = ["View", "Random", "ExactSum", "ExactSum64"];

/// How much of a token a message quotes.
const QUOTED_CHARS: usize = 40;

pub(crate) fn parse(tokens: &[Token]) -> Result<Vec<Item>> {
    let mut parser = Parser::new(tokens);
    let mut items = Vec::new();
    while !parser.is_at_end() {
        items.extend(parser.item()?);
    }
    Ok(items)
}

/// The one expression that `tokens` are. `span` is blamed if they end too soon.
pub(crate) fn parse_expression(mut tokens: Vec<Token>, span: Span) -> Result<Expr> {
    tokens.push(Token::new(TokenKind::End, "", span));
    let mut parser = Parser::new(&tokens);
    let expr = parser.conditional()?;
    if !parser.is_at_end() {
        return Err(parser.unexpected("an operator"));
    }
    Ok(expr)
}

struct Parser<'a> {
    /// The last is [`TokenKind::End`].
    tokens: &'a [Token],
    position: usize,
    /// For each scope, innermost last: whether each name that it declares is a type. C cannot be
    /// parsed without that.
    scopes: Vec<FxHashMap<SmolStr, bool>>,
    /// The `STRUCT`s and the other names of number types so far, which a signature may use.
    element_types: FxHashMap<SmolStr, ElementType>,
    kernel_names: Vec<String>,
    depth: usize,
    /// The operators so far of the chains, such as `a + b + c`, that are being read.
    chain_len: usize,
}

impl<'a> Parser<'a> {
    fn new(tokens: &'a [Token]) -> Self {
        let mut file_scope = FxHashMap::default();
        for number in Number::ALL {
            file_scope.insert(number.name().into(), true);
            file_scope.insert(number.lanes_name().into(), true);
        }
        file_scope.extend(LIBRARY_TYPES.map(|name| (name.into(), true)));
        Self {
            tokens,
            position: 0,
            scopes: vec![file_scope],
            element_types: FxHashMap::default(),
            kernel_names: Vec::new(),
            depth: 0,
            chain_len: 0,
        }
    }

    fn peek_at(&self, ahead: usize) -> &'a Token {
        &self.tokens[(self.position + ahead).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> &'a Token {
        self.peek_at(0)
    }

    fn is_at(&self, text: &str) -> bool {
        self.peek().is(text)
    }

    /// Whether the next tokens are `name` and `(`, and the source has not given `name` a meaning.
    fn is_at_form(&self, name: &str) -> bool {
        self.is_at(name) && self.peek_at(1).is("(") && self.meaning(name).is_none()
    }

    fn is_at_end(&self) -> bool {
        self.peek().kind == TokenKind::End
    }

    fn advance(&mut self) -> &'a Token {
        let token = self.peek();
        self.position = (self.position + 1).min(self.tokens.len() - 1);
        token
    }

    /// From `start` to the end of the last token that was read.
    fn span_from(&self, start: Span) -> Span {
        start.to(self.tokens[self.position.saturating_sub(1)].span)
    }

    fn accept(&mut self, text: &str) -> bool {
        let is_there = self.is_at(text);
        if is_there {
            self.advance();
        }
        is_there
    }

    fn expect(&mut self, text: &str) -> Result<Span> {
        if self.is_at(text) {
            return Ok(self.advance().span);
        }
        let mut error = self.unexpected(&format!("`{text}`"));
        let Some(last) = self.tokens[..self.position].last() else {
            return Err(error);
        };
        let next = self.peek();
        // Two names in a row may be a declaration in another dialect.
        let starts_statement = next.kind == TokenKind::Name && last.kind != TokenKind::Name;
        // What is missing at the end of a line or a statement belongs to that.
        if next.starts_line || next.is("}") || next.is(";") || (text == ";" && starts_statement) {
            error.span = last.span;
            error.help = Some(format!("add `{text}` after this"));
            error.suggests_native = false;
        }
        Err(error)
    }

    fn unexpected(&self, wanted: &str) -> Box<Diagnostic> {
        let token = self.peek();
        let found = match token.kind {
            TokenKind::End => "the end of the text".to_owned(),
            _ => format!(
                "`{}`",
                token.text.chars().take(QUOTED_CHARS).collect::<String>()
            ),
        };
        error(token.span, format!("expected {wanted}, found {found}")).or_native()
    }

    fn name(&mut self, wanted: &str) -> Result<Name> {
        let token = self.peek();
        if token.kind != TokenKind::Name || keyword::is_keyword(&token.text) {
            return Err(self.unexpected(wanted));
        }
        self.advance();
        Ok(Name {
            text: token.text.clone(),
            span: token.span,
        })
    }

    /// Whether `name` is a type, if it is declared.
    fn meaning(&self, name: &str) -> Option<bool> {
        let mut scopes = self.scopes.iter().rev();
        scopes.find_map(|scope| scope.get(name).copied())
    }

    fn declare(&mut self, name: &Name, is_type: bool) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.insert(name.text.clone(), is_type);
        }
    }

    fn in_scope<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.scopes.push(FxHashMap::default());
        let result = parse(self);
        self.scopes.pop();
        result
    }

    /// Every recursion goes through here, which bounds the depth of the tree.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::NESTING {
            let message = format!("this is nested over {} deep", limits::NESTING);
            return Err(error(self.peek().span, message));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// Items with commas between them, up to and with `close`. A comma may come last in braces.
    fn list<T>(
        &mut self,
        close: &str,
        mut parse: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        if self.accept(close) {
            return Ok(items);
        }
        loop {
            items.push(parse(self)?);
            if !self.accept(",") || (close == "}" && self.is_at(close)) {
                self.expect(close)?;
                return Ok(items);
            }
        }
    }
}
