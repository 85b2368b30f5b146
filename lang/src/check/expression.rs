//! Expressions: their order of evaluation, and those that assign or choose.

use super::Checker;
use super::bit_fields::low_bits;
use super::builtins::Builtin;
use super::place::Operand;
use super::types::require_complete;
use crate::diagnostic::{Result, Span, error};
use crate::ir::{BinaryOp, Block, Expr, Initial, Number, Statement, StatementKind, Type};
use crate::parse::ast::{
    self, Association, Derived, ExprKind, Initializer, Logic, Prefix, TypeName,
};

/// Which value an assignment has.
#[derive(Clone, Copy, PartialEq)]
enum Yield {
    Nothing,
    Old,
    New,
}

/// The right-hand side of an assignment.
enum Source<'e> {
    Expr(&'e ast::Expr),
    /// That of `++` and `--`.
    One,
}

impl Checker<'_> {
    pub(super) fn value(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let operand = self.operand(expr)?;
        let value = self.read(operand, expr.span);
        Ok(self.bound_size(value, expr.span))
    }

    /// The values of `exprs`, from left to right.
    pub(super) fn values<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<Vec<Expr>> {
        let mut pending = Vec::new();
        for expr in exprs {
            let value = self.value(expr)?;
            pending.push(self.pending(value, expr.span));
        }
        Ok(self.keep_all(pending))
    }

    pub(super) fn values_of<const N: usize>(
        &mut self,
        exprs: [&ast::Expr; N],
    ) -> Result<[Expr; N]> {
        Ok(self.values(exprs)?.try_into().expect("each has a value"))
    }

    /// Evaluates `expr` for its effects alone.
    pub(super) fn effect(&mut self, expr: &ast::Expr) -> Result<()> {
        match &expr.kind {
            ExprKind::Assign { op, target, value } => {
                self.assign(*op, target, Source::Expr(value), Yield::Nothing, expr.span)?;
            }
            ExprKind::Step { op, target, .. } => {
                self.assign(Some(*op), target, Source::One, Yield::Nothing, expr.span)?;
            }
            ExprKind::Comma(first, second) => {
                self.nested(expr.span, |checker| checker.effect(first))?;
                self.effect(second)?;
            }
            _ => drop(self.value(expr)?),
        }
        Ok(())
    }

    pub(super) fn operand(&mut self, expr: &ast::Expr) -> Result<Operand> {
        let span = expr.span;
        self.nested(span, |checker| match &expr.kind {
            ExprKind::Name(name) => checker.name(name, span),
            ExprKind::Index(array, index) => checker.element(array, index),
            ExprKind::Field(record, name) => checker.field(record, name),
            ExprKind::Prefix(Prefix::Deref, pointer) => checker.dereference(pointer),
            ExprKind::CompoundLiteral(ty, initializer) => checker.compound_literal(ty, initializer),
            ExprKind::Generic(chooser, associations) => checker.generic(chooser, associations),
            ExprKind::Call(name, arguments) => match Builtin::named(&name.text) {
                Some(builtin) if checker.lookup(&name.text).is_none() => {
                    checker.builtin(builtin, name, arguments, span)
                }
                _ => {
                    let result = checker.call(name, arguments, span)?;
                    for argument in arguments {
                        checker.check_quotient(argument, &result.ty, false);
                    }
                    Ok(Operand::Value(result))
                }
            },
            _ => checker.computed(expr).map(Operand::Value),
        })
    }

    /// An expression that is never a place.
    fn computed(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Number(literal) => {
                Ok(Expr::constant(Type::Number(literal.number), literal.bits))
            }
            ExprKind::Prefix(Prefix::Address, operand) => self.address(operand),
            ExprKind::Prefix(prefix, operand) => self.prefix(*prefix, operand),
            ExprKind::Binary(op, left, right) => {
                let [left_value, right_value] = self.values_of([left, right])?;
                self.check_chain(*op, left, span);
                self.check_literal(*op, left, &right_value);
                self.check_literal(*op, right, &left_value);
                self.binary(*op, left_value, right_value, span)
            }
            ExprKind::Logic(logic, left, right) => self.logic(*logic, left, right),
            ExprKind::Comma(first, second) => {
                self.effect(first)?;
                self.value(second)
            }
            ExprKind::Conditional { condition, yes, no } => {
                let condition = self.condition(condition)?;
                self.choose(condition, yes, no, span)
            }
            ExprKind::Assign { op, target, value } => {
                self.assign(*op, target, Source::Expr(value), Yield::New, span)
            }
            ExprKind::Step {
                op,
                target,
                is_postfix,
            } => {
                let result = if *is_postfix { Yield::Old } else { Yield::New };
                self.assign(Some(*op), target, Source::One, result, span)
            }
            ExprKind::Cast(ty, operand) => {
                let ty = self.type_name(ty)?.ty;
                let value = self.value(operand)?;
                self.cast(value, &ty, span)
            }
            ExprKind::SizeOf(operand) | ExprKind::AlignOf(operand) => {
                let ty = self.operand_type(operand)?;
                require_complete(&ty, span)?;
                let bytes = match expr.kind {
                    ExprKind::SizeOf(_) => ty.size_bytes(self.lanes),
                    _ => ty.align_bytes(self.lanes),
                };
                Ok(Expr::constant(Type::Number(Number::U64), bytes))
            }
            ExprKind::Statements(statements) => self.statement_expression(statements, span),
            _ => Err(error(span, "a string can stand only in `printf`")),
        }
    }

    fn assign(
        &mut self,
        op: Option<BinaryOp>,
        target: &ast::Expr,
        source: Source<'_>,
        result: Yield,
        span: Span,
    ) -> Result<Expr> {
        let mut target = self.target(target)?;
        let place_mark = self.mark();
        let mut old = op.map(|_| self.load_target(&target, span));
        let old_mark = self.mark();

        let mut value = match source {
            Source::Expr(expr) => {
                self.check_quotient(expr, target.ty(), false);
                self.value(expr)?
            }
            Source::One => Expr::integer(Type::I32, 1),
        };
        if let Some(old) = &mut old {
            self.keep(old, old_mark, span);
        }
        self.keep_place(&mut target.place, place_mark, span);

        let mut yielded = Expr::constant(Type::Void, 0);
        if let (Some(op), Some(mut old)) = (op, old) {
            if let Source::Expr(expr) = source {
                self.check_literal(op, expr, &old);
            }
            if result == Yield::Old {
                old = self.settle(old, span);
                yielded = old.clone();
            }
            value = self.binary(op, old, value, span)?;
        }
        value = self.convert(value, target.ty(), span)?;
        if result == Yield::New {
            value = self.settle(value, span);
            yielded = match &target.bit_field {
                Some(field) => low_bits(value.clone(), field),
                None => value.clone(),
            };
        }
        self.push_store(target, value, span);
        Ok(yielded)
    }

    fn logic(&mut self, logic: Logic, left: &ast::Expr, right: &ast::Expr) -> Result<Expr> {
        let span = right.span;
        let left = self.condition(left)?;
        let (mut statements, right) = self.capture(|checker| checker.condition(right))?;
        let (op, deciding) = match logic {
            Logic::And => (BinaryOp::And, 0),
            Logic::Or => (BinaryOp::Or, 1),
        };
        if statements.is_empty() || left.as_constant() == Some(deciding) {
            return Ok(left.binary(op, right));
        }

        let result = self.temporary(Type::BOOL, Initial::Value(Expr::bool(deciding == 1)), span);
        statements.push(self.assignment(result, right, span));
        let is_open = if logic == Logic::And {
            left
        } else {
            left.not()
        };
        self.push_if(is_open, statements, Block::new(), span);
        Ok(self.module.load(result))
    }

    pub(super) fn assignment(
        &self,
        variable: crate::ir::VariableId,
        value: Expr,
        span: Span,
    ) -> Statement {
        let target = self.module.place(variable);
        Statement::new(StatementKind::Assign { target, value }, span)
    }

    /// `condition ? yes : no`
    pub(super) fn choose(
        &mut self,
        condition: Expr,
        yes: &ast::Expr,
        no: &ast::Expr,
        span: Span,
    ) -> Result<Expr> {
        let (mut yes_block, yes_value) = self.capture(|checker| checker.value(yes))?;
        let (mut no_block, no_value) = self.capture(|checker| checker.value(no))?;
        let ty = self.choice_type(&yes_value, &no_value, span)?;
        if ty == Type::Void {
            self.push_if(condition, yes_block, no_block, span);
            return Ok(Expr::constant(ty, 0));
        }

        let mut convert = |block: &mut Block, value, span| -> Result<Expr> {
            let (statements, value) = self.capture(|checker| checker.convert(value, &ty, span))?;
            block.extend(statements);
            Ok(value)
        };
        let yes_value = convert(&mut yes_block, yes_value, yes.span)?;
        let no_value = convert(&mut no_block, no_value, no.span)?;

        let is_plain =
            yes_block.is_empty() && no_block.is_empty() && !matches!(ty, Type::Record(_));
        if is_plain || condition.as_constant().is_some() {
            self.push_if(condition.clone(), yes_block, no_block, span);
            return Ok(condition.select(yes_value, no_value));
        }
        let result = self.temporary(ty, Initial::Assigned, span);
        yes_block.push(self.assignment(result, yes_value, yes.span));
        no_block.push(self.assignment(result, no_value, no.span));
        self.push_if(condition, yes_block, no_block, span);
        Ok(self.module.load(result))
    }

    fn compound_literal(&mut self, name: &TypeName, initializer: &Initializer) -> Result<Operand> {
        let span = name.specifiers.span;
        let (steps, is_open_array) = match name.declarator.steps.split_last() {
            Some((Derived::Array(None), steps)) => (steps, true),
            _ => (&name.declarator.steps[..], false),
        };
        let base = self.base_type(&name.specifiers)?;
        let ty = self.derive(base, steps, span)?;
        require_complete(&ty.ty, span)?;

        let contents = self.contents(ty.ty, is_open_array, initializer)?;
        let name = ast::Name {
            text: "literal".into(),
            span,
        };
        let variable = self.named_variable(&name, contents.ty.clone(), crate::ir::Storage::Private);
        self.initialize(variable, contents, span);
        Ok(Operand::place(self.module.place(variable), ty.is_const))
    }

    fn generic(&mut self, chooser: &ast::Expr, associations: &[Association]) -> Result<Operand> {
        let (_, value) = self.capture(|checker| checker.value(chooser))?;
        let mut chosen = None;
        for association in associations {
            match &association.ty {
                Some(ty) if self.type_name(ty)?.ty == value.ty => {
                    return self.operand(&association.value);
                }
                Some(_) => {}
                None => chosen = Some(&association.value),
            }
        }
        let no_case = || error(chooser.span, format!("there is no case for `{}`", value.ty));
        self.operand(chosen.ok_or_else(no_case)?)
    }

    fn statement_expression(&mut self, statements: &[ast::Statement], span: Span) -> Result<Expr> {
        if self.body.exit.is_none() {
            return Err(error(span, "statements can stand only in a function"));
        }
        self.in_scope(|checker| match statements.split_last() {
            Some((
                ast::Statement {
                    kind: ast::StatementKind::Expr(last),
                    ..
                },
                earlier,
            )) => {
                checker.statements(earlier)?;
                checker.value(last)
            }
            _ => {
                checker.statements(statements)?;
                Ok(Expr::constant(Type::Void, 0))
            }
        })
    }
}
