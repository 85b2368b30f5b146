//! Statements, and septum's own loops.

use super::Parser;
use super::ast::{Arm, Each, Expr, LoopHead, Statement, StatementKind};
use crate::diagnostic::{Result, error};
use crate::ir::Unroll;
use crate::preprocess::TokenKind;

/// Vendors' compilers refuse to unroll by much more.
const MAX_UNROLL_COUNT: u32 = 1024;

impl Parser<'_> {
    /// Statements in braces, with a scope of their own.
    pub(super) fn block(&mut self) -> Result<Vec<Statement>> {
        let open = self.expect("{")?;
        self.in_scope(|parser| {
            let mut statements = Vec::new();
            while !parser.accept("}") {
                if parser.is_at_end() {
                    return Err(error(open, "this `{` has no `}`"));
                }
                statements.push(parser.statement()?);
            }
            Ok(statements)
        })
    }

    fn statement(&mut self) -> Result<Statement> {
        let unroll = self.unroll();
        let span = self.peek().span;
        let kind = self.nested(|parser| parser.counting_anew(|p| p.statement_kind(unroll)))?;
        Ok(Statement { kind, span })
    }

    fn unroll(&mut self) -> Unroll {
        let mut unroll = Unroll::Default;
        while self.peek().kind == TokenKind::Unroll
            || (self.is_at("UNROLL") && self.meaning("UNROLL").is_none())
        {
            unroll = match self.advance().text.parse() {
                Ok(count @ 1..=MAX_UNROLL_COUNT) => Unroll::By(count),
                _ => Unroll::Whole,
            };
        }
        unroll
    }

    fn statement_kind(&mut self, unroll: Unroll) -> Result<StatementKind> {
        let token = self.peek();
        let kind = match token.text.as_str() {
            "{" => return Ok(StatementKind::Block(self.block()?)),
            "if" => return self.if_chain(),
            "for" | "while" | "do" => return self.in_scope(|parser| parser.c_loop(unroll)),
            "switch" => {
                self.advance();
                let value = self.condition()?;
                let body = self.block()?;
                return Ok(StatementKind::Switch { value, body });
            }
            "case" | "default" => {
                self.advance();
                let value = token.is("case").then(|| self.conditional()).transpose()?;
                self.expect(":")?;
                return Ok(StatementKind::Case(value));
            }
            _ if token.is("goto") || (token.kind == TokenKind::Name && self.peek_at(1).is(":")) => {
                let help = "use `break`, `continue`, or `return` from a helper";
                let message = "a kernel has no `goto` and no labels";
                return Err(error(token.span, message).help(help).or_native());
            }
            // As in `__attribute__((fallthrough));`.
            "__attribute__" if self.peek_at(6).is(";") => {
                self.qualifiers()?;
                StatementKind::Block(Vec::new())
            }
            _ if self.starts_declaration() => {
                return Ok(StatementKind::Declaration(self.declaration()?));
            }
            ";" => StatementKind::Block(Vec::new()),
            _ if self.accept("break") => StatementKind::Break,
            _ if self.accept("continue") => StatementKind::Continue,
            _ if self.accept("return") => StatementKind::Return(self.expression_before(";")?),
            _ if self.is_at_form("SHARED") || self.is_at_form("PER_THREAD") => {
                self.block_variable()?
            }
            _ => match Each::ALL
                .into_iter()
                .find(|each| self.is_at_form(each.keyword()))
            {
                Some(kind) => return self.in_scope(|parser| parser.each(kind, unroll)),
                None => StatementKind::Expr(self.expression()?),
            },
        };
        self.expect(";")?;
        Ok(kind)
    }

    fn condition(&mut self) -> Result<Expr> {
        self.expect("(")?;
        let condition = self.counting_anew(Self::expression)?;
        self.expect(")")?;
        Ok(condition)
    }

    fn expression_before(&mut self, end: &str) -> Result<Option<Expr>> {
        (!self.is_at(end)).then(|| self.expression()).transpose()
    }

    fn if_chain(&mut self) -> Result<StatementKind> {
        let mut arms = Vec::new();
        let otherwise = loop {
            self.expect("if")?;
            let condition = self.condition()?;
            let body = self.in_scope(Self::statement)?;
            arms.push(Arm { condition, body });
            if !self.accept("else") {
                break None;
            }
            if !self.is_at("if") {
                break Some(self.in_scope(Self::statement)?.into());
            }
        };
        Ok(StatementKind::If { arms, otherwise })
    }

    fn c_loop(&mut self, unroll: Unroll) -> Result<StatementKind> {
        if self.accept("do") {
            let body = self.statement()?.into();
            self.expect("while")?;
            let head = LoopHead::DoWhile(self.condition()?);
            self.expect(";")?;
            return Ok(StatementKind::Loop { head, body, unroll });
        }

        let head = if self.accept("while") {
            LoopHead::For {
                start: None,
                condition: Some(self.condition()?),
                step: None,
            }
        } else {
            self.for_head()?
        };
        let body = self.statement()?.into();
        Ok(StatementKind::Loop { head, body, unroll })
    }

    fn for_head(&mut self) -> Result<LoopHead> {
        self.expect("for")?;
        self.expect("(")?;
        let span = self.peek().span;
        let start = if self.starts_declaration() {
            Some(StatementKind::Declaration(self.declaration()?))
        } else {
            let start = self.expression_before(";")?;
            self.expect(";")?;
            start.map(StatementKind::Expr)
        };
        let condition = self.expression_before(";")?;
        self.expect(";")?;
        let step = self.expression_before(")")?;
        self.expect(")")?;
        Ok(LoopHead::For {
            start: start.map(|kind| Statement { kind, span }.into()),
            condition,
            step,
        })
    }

    fn each(&mut self, kind: Each, unroll: Unroll) -> Result<StatementKind> {
        self.position += 2;
        let mut names = vec![self.name("a name for the index")?];
        for _ in 1..kind.index_count() {
            self.expect(",")?;
            names.push(self.name("a name for the index")?);
        }
        let mut operands = Vec::new();
        while kind != Each::Thread && operands.len() < names.len() {
            self.expect(",")?;
            operands.push(self.assignment()?);
        }
        self.expect(")")?;

        for name in &names {
            self.declare(name, false);
        }
        let head = LoopHead::Each {
            kind,
            names,
            operands,
        };
        let body = self.statement()?.into();
        Ok(StatementKind::Loop { head, body, unroll })
    }

    fn block_variable(&mut self) -> Result<StatementKind> {
        let is_shared = self.advance().is("SHARED");
        self.expect("(")?;
        let ty = self.type_name()?;
        self.expect(",")?;
        let name = self.name("the variable's name")?;
        let mut len = None;
        if is_shared {
            self.declare(&name, false);
            self.expect(",")?;
            len = Some(self.conditional()?);
        }
        self.expect(")")?;
        Ok(StatementKind::BlockVariable { ty, name, len })
    }
}
