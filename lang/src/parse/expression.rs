//! Expressions, by precedence climbing.

use super::ast::{Association, Expr, ExprKind, Logic, Operand, Prefix};
use super::{Parser, literal};
use crate::diagnostic::{Result, Span, error};
use crate::ir::BinaryOp;
use crate::limits;
use crate::preprocess::TokenKind;

const PYTHON_MODULES: [&str; 3] = ["np", "numpy", "math"];

#[derive(Clone, Copy)]
enum Infix {
    Binary(BinaryOp),
    Logic(Logic),
}

/// An operator between operands, and how tightly it binds.
fn infix(text: &str) -> Option<(Infix, u8)> {
    let binary = |op, precedence| Some((Infix::Binary(op), precedence));
    match text {
        "||" => Some((Infix::Logic(Logic::Or), 0)),
        "&&" => Some((Infix::Logic(Logic::And), 1)),
        "|" => binary(BinaryOp::Or, 2),
        "^" => binary(BinaryOp::Xor, 3),
        "&" => binary(BinaryOp::And, 4),
        "==" => binary(BinaryOp::Equal, 5),
        "!=" => binary(BinaryOp::NotEqual, 5),
        "<" => binary(BinaryOp::Less, 6),
        "<=" => binary(BinaryOp::LessOrEqual, 6),
        ">" => binary(BinaryOp::Greater, 6),
        ">=" => binary(BinaryOp::GreaterOrEqual, 6),
        "<<" => binary(BinaryOp::ShiftLeft, 7),
        ">>" => binary(BinaryOp::ShiftRight, 7),
        "+" => binary(BinaryOp::Add, 8),
        "-" => binary(BinaryOp::Subtract, 8),
        "*" => binary(BinaryOp::Multiply, 9),
        "/" => binary(BinaryOp::Divide, 9),
        "%" => binary(BinaryOp::Remainder, 9),
        _ => None,
    }
}

impl Parser<'_> {
    fn finish(&self, kind: ExprKind, start: Span) -> Expr {
        let span = self.span_from(start);
        Expr {
            kind,
            span,
            has_parentheses: false,
        }
    }

    /// Counts one more operator of a chain, since each makes the tree deeper.
    fn extend_chain(&mut self) -> Result<()> {
        self.chain_len += 1;
        if self.chain_len <= limits::CHAIN_OPERATORS {
            return Ok(());
        }
        let message = format!(
            "an expression has at most {} operators",
            limits::CHAIN_OPERATORS
        );
        Err(error(self.peek().span, message).help("keep its parts in variables"))
    }

    /// An expression that may have commas.
    pub(super) fn expression(&mut self) -> Result<Expr> {
        let mut left = self.assignment()?;
        while self.accept(",") {
            self.extend_chain()?;
            let start = left.span;
            let right = self.assignment()?;
            left = self.finish(ExprKind::Comma(left.into(), right.into()), start);
        }
        Ok(left)
    }

    pub(super) fn assignment(&mut self) -> Result<Expr> {
        let target = self.conditional()?;
        let op = match self.peek().text.strip_suffix('=') {
            Some("") => None,
            Some(symbol) => match infix(symbol) {
                Some((Infix::Binary(op), _)) => Some(op),
                _ => return Ok(target),
            },
            None => return Ok(target),
        };
        self.advance();

        let start = target.span;
        let kind = ExprKind::Assign {
            op,
            target: target.into(),
            value: self.nested(Self::assignment)?.into(),
        };
        Ok(self.finish(kind, start))
    }

    pub(super) fn conditional(&mut self) -> Result<Expr> {
        let condition = self.binary(0)?;
        if !self.accept("?") {
            return Ok(condition);
        }
        let yes = self.nested(Self::expression)?;
        self.expect(":")?;
        let no = self.nested(Self::conditional)?;

        let start = condition.span;
        let kind = ExprKind::Conditional {
            condition: condition.into(),
            yes: yes.into(),
            no: no.into(),
        };
        Ok(self.finish(kind, start))
    }

    /// Operands, with operators that bind at least this tightly.
    fn binary(&mut self, least_precedence: u8) -> Result<Expr> {
        let mut left = self.unary()?;
        while let Some((operator, precedence)) = infix(&self.peek().text)
            && precedence >= least_precedence
        {
            self.advance();
            self.extend_chain()?;
            let start = left.span;
            let right = self.binary(precedence + 1)?;
            let kind = match operator {
                Infix::Binary(op) => ExprKind::Binary(op, left.into(), right.into()),
                Infix::Logic(logic) => ExprKind::Logic(logic, left.into(), right.into()),
            };
            left = self.finish(kind, start);
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr> {
        self.nested(|parser| {
            let start = parser.peek().span;
            let prefix = match parser.peek().text.as_str() {
                "+" => Prefix::Plus,
                "-" => Prefix::Minus,
                "~" => Prefix::Complement,
                "!" => Prefix::Not,
                "*" => Prefix::Deref,
                "&" => Prefix::Address,
                _ => return parser.other_unary(start),
            };
            parser.advance();
            let operand = parser.unary()?;
            Ok(parser.finish(ExprKind::Prefix(prefix, operand.into()), start))
        })
    }

    fn other_unary(&mut self, start: Span) -> Result<Expr> {
        let kind = if let Some(op) = self.step_operator() {
            ExprKind::Step {
                op,
                target: self.unary()?.into(),
                is_postfix: false,
            }
        } else if self.accept("sizeof") {
            ExprKind::SizeOf(self.operand()?.into())
        } else if self.accept("_Alignof") {
            ExprKind::AlignOf(self.operand()?.into())
        } else if self.is_at("(") && self.starts_type(1) {
            self.advance();
            let ty = self.type_name()?.into();
            self.expect(")")?;
            if self.is_at("{") {
                let kind = ExprKind::CompoundLiteral(ty, self.initializer()?.into());
                return self.postfix(self.finish(kind, start));
            }
            ExprKind::Cast(ty, self.unary()?.into())
        } else {
            let primary = self.primary()?;
            return self.postfix(primary);
        };
        Ok(self.finish(kind, start))
    }

    fn step_operator(&mut self) -> Option<BinaryOp> {
        if self.accept("++") {
            Some(BinaryOp::Add)
        } else {
            self.accept("--").then_some(BinaryOp::Subtract)
        }
    }

    /// A type in parentheses, or a unary expression.
    fn operand(&mut self) -> Result<Operand> {
        if self.is_at("(") && self.starts_type(1) {
            self.operand_in_parentheses()
        } else {
            Ok(Operand::Expr(self.unary()?))
        }
    }

    pub(super) fn operand_in_parentheses(&mut self) -> Result<Operand> {
        self.expect("(")?;
        let operand = if self.starts_type(0) {
            Operand::Type(self.type_name()?)
        } else {
            Operand::Expr(self.expression()?)
        };
        self.expect(")")?;
        Ok(operand)
    }

    fn postfix(&mut self, mut expr: Expr) -> Result<Expr> {
        loop {
            let start = expr.span;
            let kind = if self.accept("[") {
                let index = self.expression()?;
                self.expect("]")?;
                ExprKind::Index(expr.into(), index.into())
            } else if self.accept(".") {
                let name = self.name("a field's name")?;
                if let ExprKind::Name(module) = &expr.kind
                    && PYTHON_MODULES.contains(&module.as_str())
                    && self.is_at("(")
                {
                    let message = format!("a kernel is written in C, which has no `{module}`");
                    let help = format!(
                        "leave out `{module}.`: the maths functions, such as `sqrt(x)`, are built in"
                    );
                    return Err(error(self.span_from(start), message).help(help));
                }
                ExprKind::Field(expr.into(), name)
            } else if self.accept("->") {
                let pointee = Expr {
                    kind: ExprKind::Prefix(Prefix::Deref, expr.into()),
                    span: start,
                    has_parentheses: false,
                };
                ExprKind::Field(pointee.into(), self.name("a field's name")?)
            } else if let Some(op) = self.step_operator() {
                ExprKind::Step {
                    op,
                    target: expr.into(),
                    is_postfix: true,
                }
            } else {
                return Ok(expr);
            };
            self.extend_chain()?;
            expr = self.finish(kind, start);
        }
    }

    fn primary(&mut self) -> Result<Expr> {
        let token = self.peek();
        let kind = match token.kind {
            TokenKind::Number => ExprKind::Number(literal::number(self.advance())?),
            TokenKind::Character => ExprKind::Number(literal::character(self.advance())?),
            TokenKind::String => ExprKind::String(self.string("a string")?),
            _ if self.accept("(") => {
                let kind = if self.is_at("{") {
                    ExprKind::Statements(self.block()?)
                } else {
                    self.expression()?.kind
                };
                self.expect(")")?;
                return Ok(Expr {
                    has_parentheses: true,
                    ..self.finish(kind, token.span)
                });
            }
            _ if self.is_at_form("SPLAT") || self.is_at_form("CONVERT") => {
                self.position += 2;
                let ty = self.type_name()?;
                self.expect(",")?;
                let value = self.assignment()?;
                self.expect(")")?;
                ExprKind::Cast(ty.into(), value.into())
            }
            _ if self.accept("_Generic") => self.generic()?,
            _ => {
                let name = self.name("an expression")?;
                if self.accept("(") {
                    ExprKind::Call(name, self.list(")", Self::assignment)?)
                } else {
                    ExprKind::Name(name.text)
                }
            }
        };
        Ok(self.finish(kind, token.span))
    }

    fn generic(&mut self) -> Result<ExprKind> {
        self.expect("(")?;
        let chooser = self.assignment()?;
        self.expect(",")?;
        let associations = self.list(")", |parser| {
            let ty = if parser.accept("default") {
                None
            } else {
                Some(parser.type_name()?)
            };
            parser.expect(":")?;
            let value = parser.assignment()?;
            Ok(Association { ty, value })
        })?;
        Ok(ExprKind::Generic(chooser.into(), associations))
    }

    /// One string, or several in a row.
    pub(super) fn string(&mut self, wanted: &str) -> Result<String> {
        if self.peek().kind != TokenKind::String {
            return Err(self.unexpected(wanted));
        }
        let mut text = String::new();
        while self.peek().kind == TokenKind::String {
            text += &literal::string(self.advance());
        }
        Ok(text)
    }

    /// Forgets the operators that `parse` reads, since they are of no chain that goes on after it.
    pub(super) fn counting_anew<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer_len = self.chain_len;
        let result = parse(self);
        self.chain_len = outer_len;
        result
    }
}
