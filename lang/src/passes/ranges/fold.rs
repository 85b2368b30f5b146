//! The facts of expressions, and what a condition tells about its variables.

use super::Analysis;
use super::facts::{Facts, Limit};
use crate::abi::{MAX_BLOCK_SIZE, MAX_ITEMS};
use crate::ir::{BinaryOp, Expr, ExprKind, Number, PlaceKind, Reduction, UnaryOp};

impl Analysis<'_> {
    /// Learns from `condition` having the value `holds`.
    pub(super) fn assume(&mut self, condition: &Expr, holds: bool) {
        match &condition.kind {
            ExprKind::Unary {
                op: UnaryOp::Not,
                value,
                ..
            } => self.assume(value, !holds),
            ExprKind::Reduce(Reduction::Any, mask) if self.lanes == 1 => self.assume(mask, holds),
            ExprKind::Convert { value, .. } if value.ty.is_integer() => {
                let op = if holds {
                    BinaryOp::NotEqual
                } else {
                    BinaryOp::Equal
                };
                self.narrow(value, self.facts(value).given(op, Facts::exactly(0)));
            }
            ExprKind::Binary {
                op, left, right, ..
            } => match op {
                BinaryOp::And | BinaryOp::Or if holds == (*op == BinaryOp::And) => {
                    self.assume(left, holds);
                    self.assume(right, holds);
                }
                _ if op.is_comparison() && left.ty.is_integer() => {
                    let op = if holds { *op } else { negated(*op) };
                    let left_facts = self.facts(left);
                    let right_facts = self.facts(right);
                    self.narrow(left, left_facts.given(op, right_facts));
                    self.narrow(right, right_facts.given(mirrored(op), left_facts));
                }
                _ => {}
            },
            _ => self.narrow(condition, Facts::exactly(holds.into())),
        }
    }

    /// Learns that `facts` hold of `expr`.
    fn narrow(&mut self, expr: &Expr, facts: Facts) {
        match &expr.kind {
            ExprKind::Load(place) => {
                if let Some(id) = place.as_variable() {
                    self.set(id, Some(self.facts(expr).both(facts)));
                }
            }
            ExprKind::Convert { value, .. }
                if value.ty.is_integer() && self.facts(value).fits(expr.number()) =>
            {
                self.narrow(value, facts);
            }
            ExprKind::Binary {
                op: op @ (BinaryOp::Add | BinaryOp::Subtract),
                left,
                right,
                ..
            } => {
                let Some(amount) = right.as_integer() else {
                    return;
                };
                let amount = if *op == BinaryOp::Add {
                    amount
                } else {
                    -amount
                };
                if self.facts(left).plus(amount).fits(expr.number()) {
                    self.narrow(left, facts.plus(-amount));
                }
            }
            _ => {}
        }
    }

    /// The facts of an integer.
    pub(super) fn facts(&self, expr: &Expr) -> Facts {
        self.fold(&mut expr.clone()).expect("it is an integer")
    }

    /// Simplifies `expr`, and gives its facts if it is an integer.
    pub(super) fn fold(&self, expr: &mut Expr) -> Option<Facts> {
        let facts = self.fold_operation(expr);
        let number = expr.ty.number().filter(|number| !number.is_float())?;
        let facts = facts
            .filter(|facts| facts.fits(number))
            .unwrap_or(Facts::any(number));
        if let Some(value) = facts.value() {
            *expr = Expr::integer(expr.ty.clone(), value);
        }
        Some(facts)
    }

    /// Gives the facts of the result before it wraps, if any are known.
    fn fold_operation(&self, expr: &mut Expr) -> Option<Facts> {
        let number = expr.ty.number();
        match &mut expr.kind {
            ExprKind::Constant(_) => expr.as_integer().map(Facts::exactly),
            ExprKind::Length(span) => Some(Facts {
                limit: Some(Limit {
                    span: *span,
                    excess: 0,
                }),
                ..Facts::between(0, MAX_ITEMS as i128)
            }),
            ExprKind::BlockSize => Some(match self.block_size {
                Some(size) => Facts::exactly(size.into()),
                None => Facts::between(1, MAX_BLOCK_SIZE.into()),
            }),
            ExprKind::Thread => {
                let most_threads = self.block_size.unwrap_or(MAX_BLOCK_SIZE);
                Some(Facts::between(0, i128::from(most_threads) - 1))
            }
            ExprKind::LaneIndex => Some(Facts::between(0, i128::from(self.lanes) - 1)),
            ExprKind::Splat(value) => self.fold(value),
            ExprKind::Reduce(Reduction::Any, mask) => self.fold(mask),
            ExprKind::Reduce(Reduction::Count, mask) => {
                self.fold(mask);
                Some(Facts::between(0, self.lanes.into()))
            }
            ExprKind::Load(place) => {
                place.operands_mut(&mut |index| {
                    self.fold(index);
                });
                let whole = match &place.kind {
                    PlaceKind::Lane { lanes, .. } => lanes,
                    _ => &**place,
                };
                self.known.get(&whole.as_variable()?).copied()
            }
            ExprKind::Convert { value, .. } => match (self.fold(value)?, number?) {
                (facts, Number::Bool) => {
                    truth(facts.compare(BinaryOp::NotEqual, Facts::exactly(0)))
                }
                (facts, _) => Some(facts),
            },
            ExprKind::Unary {
                op,
                value,
                is_proven,
            } => {
                let facts = self.fold(value)?;
                let negated = Facts::between(-facts.greatest, -facts.least);
                *is_proven = negated.fits(number?);
                match (*op, number?) {
                    (UnaryOp::CountOnes, _) => Some(Facts::between(0, u32::BITS.into())),
                    (UnaryOp::Not, Number::Bool) => Some(negated.plus(1)),
                    (UnaryOp::Not, _) => Some(negated.plus(-1)),
                    _ => Some(negated),
                }
            }
            ExprKind::Binary {
                op,
                left,
                right,
                is_proven,
            } => {
                let (left_facts, right_facts) = self.fold(left).zip(self.fold(right))?;
                if op.is_comparison() {
                    let is_inside = *op == BinaryOp::Less && is_under_length(left_facts, right);
                    return truth(if is_inside {
                        Some(true)
                    } else {
                        left_facts.compare(*op, right_facts)
                    });
                }
                let result = left_facts.arithmetic(*op, right_facts, number?);
                *is_proven = is_defined_in_c(*op, left_facts, right_facts, result, number?);
                result
            }
            ExprKind::Select { condition, yes, no } => {
                let choice = self.fold(condition).and_then(Facts::value);
                let yes_facts = self.fold(yes);
                let no_facts = self.fold(no);
                match choice {
                    Some(0) => {
                        *expr = no.take();
                        no_facts
                    }
                    Some(_) => {
                        *expr = yes.take();
                        yes_facts
                    }
                    None => Some(yes_facts?.either(no_facts?)),
                }
            }
            _ => {
                expr.operands_mut(&mut |operand| {
                    self.fold(operand);
                });
                None
            }
        }
    }
}

fn truth(holds: Option<bool>) -> Option<Facts> {
    holds.map(|holds| Facts::exactly(holds.into()))
}

fn is_under_length(index: Facts, length: &Expr) -> bool {
    match &length.kind {
        ExprKind::Length(span) => index.excess_over(*span) < 0,
        ExprKind::Convert { value, .. }
            if length.ty.is_integer() && length.number().bits() >= 32 =>
        {
            is_under_length(index, value)
        }
        _ => false,
    }
}

fn is_defined_in_c(
    op: BinaryOp,
    left: Facts,
    right: Facts,
    result: Option<Facts>,
    number: Number,
) -> bool {
    if op.is_division() {
        let may_overflow = number.is_signed() && left.may_be(number.least()) && right.may_be(-1);
        !right.may_be(0) && !may_overflow
    } else if op.is_shift() {
        right.least >= 0 && right.greatest < number.bits().into()
    } else {
        result.is_some_and(|result| result.fits(number))
    }
}

/// The comparison of integers that holds where `op` does not.
fn negated(op: BinaryOp) -> BinaryOp {
    match op {
        BinaryOp::Equal => BinaryOp::NotEqual,
        BinaryOp::NotEqual => BinaryOp::Equal,
        BinaryOp::Less => BinaryOp::GreaterOrEqual,
        BinaryOp::LessOrEqual => BinaryOp::Greater,
        BinaryOp::Greater => BinaryOp::LessOrEqual,
        _ => BinaryOp::Less,
    }
}

/// The same comparison, with its operands swapped.
fn mirrored(op: BinaryOp) -> BinaryOp {
    match op {
        BinaryOp::Less => BinaryOp::Greater,
        BinaryOp::LessOrEqual => BinaryOp::GreaterOrEqual,
        BinaryOp::Greater => BinaryOp::Less,
        BinaryOp::GreaterOrEqual => BinaryOp::LessOrEqual,
        _ => op,
    }
}
