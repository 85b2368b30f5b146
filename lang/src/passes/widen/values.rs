//! Expressions: as one value, as a vector, or as the value of one lane.

use super::doubts::Doubt;
use super::shapes::Shape;
use super::widener::Widener;
use crate::ir::{BinaryOp, Expr, ExprKind, Number, Place, Type, UnaryOp};

/// About how many additions the outermost operation of `expr` is worth.
pub(super) fn cost(expr: &Expr) -> usize {
    match expr.kind {
        ExprKind::Constant(_) | ExprKind::Load(_) | ExprKind::Bitcast(_) => 0,
        ExprKind::Binary { op, .. } if op.is_division() => 8,
        ExprKind::Unary {
            op: UnaryOp::Sqrt, ..
        }
        | ExprKind::Fma(_) => 8,
        _ => 1,
    }
}

/// What was proved holds for the active lanes only, but all lanes work an operation out. So an
/// operation counts as defined in C only if its right operand says so alone.
fn is_always_defined(op: BinaryOp, right: &Expr) -> bool {
    let bits = i128::from(right.number().bits());
    right.as_integer().is_some_and(|value| match op {
        BinaryOp::Divide | BinaryOp::Remainder => value > 0,
        BinaryOp::ShiftLeft | BinaryOp::ShiftRight => (0..bits).contains(&value),
        _ => false,
    })
}

fn weaken_proof(expr: &mut Expr) {
    match &mut expr.kind {
        ExprKind::Binary {
            op,
            right,
            is_proven,
            ..
        } => *is_proven = is_always_defined(*op, right),
        ExprKind::Unary { is_proven, .. } => *is_proven = false,
        _ => {}
    }
}

impl Widener<'_> {
    /// A uniform value, or what a consecutive one is in the first lane.
    pub fn scalar(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.walk_mut(&mut weaken_proof);
        expr
    }

    /// A number in all lanes. An inactive one may have any value.
    pub fn vector(&mut self, expr: &Expr) -> Expr {
        let shape = self.shapes.of_expr(expr);
        if shape.is_scalar() {
            let first = self.scalar(expr).splat();
            if shape == Shape::Uniform {
                return first;
            }
            return first.binary(BinaryOp::Add, Expr::lane_index().convert(expr.number()));
        }

        self.weigh(expr);
        let ty = Type::Lanes(expr.number());
        let mut vector = match &expr.kind {
            ExprKind::Load(place) => return self.load(place),
            ExprKind::Unary { op, value, .. } => self.vector(value).unary(*op),
            ExprKind::Binary {
                op, left, right, ..
            } => self.vector(left).binary(*op, self.vector(right)),
            ExprKind::Fma(operands) => {
                let lane = Expr::own_lane();
                let operands = operands.each_ref().map(|a| self.value_of_lane(a, &lane));
                Expr::from_lanes(Expr::new(ExprKind::Fma(operands.into()), expr.ty.clone()))
            }
            ExprKind::Select { condition, yes, no } => {
                let condition = match self.shapes.of_expr(condition) {
                    Shape::Uniform => self.scalar(condition),
                    _ => self.vector(condition),
                };
                condition.select(self.vector(yes), self.vector(no))
            }
            // No processor traps on a float that is out of range, so this proof stays.
            ExprKind::Convert { value, is_proven } => {
                let kind = ExprKind::Convert {
                    value: Box::new(self.vector(value)),
                    is_proven: *is_proven,
                };
                Expr::new(kind, ty)
            }
            ExprKind::Bitcast(value) => self.vector(value).bitcast(expr.number()),
            ExprKind::PointerPart(part, pointer) => {
                let place = pointer.as_place().expect("any other has been split");
                let own = self.place_in_every_lane(place);
                Expr::from_lanes(Expr::load(own).pointer_part(*part))
            }
            other => unreachable!("{other:?} is uniform"),
        };
        weaken_proof(&mut vector);
        vector
    }

    /// Notes an operation for which a processor may have no instruction on lanes.
    fn weigh(&mut self, expr: &Expr) {
        if expr.number() != Number::Bool && expr.number().bits() != 32 {
            self.doubt(Doubt::OtherSizes);
        }
        match &expr.kind {
            ExprKind::Binary { op, right, .. } if expr.ty.is_integer() => {
                let varies = self.shapes.of_expr(right) != Shape::Uniform;
                if op.is_division() || (op.is_shift() && varies) {
                    self.doubt(Doubt::SlowOperation);
                }
            }
            ExprKind::Fma(_) => self.doubt(Doubt::SlowOperation),
            _ => {}
        }
    }

    /// What `expr` is in one lane. What is common to all lanes is worked out now, so call this
    /// before the loop over them.
    pub fn value_of_lane(&mut self, expr: &Expr, lane: &Expr) -> Expr {
        match self.shapes.of_expr(expr) {
            Shape::Uniform => {
                let value = self.scalar(expr);
                self.settle(value)
            }
            Shape::Counter | Shape::Consecutive => {
                let first = self.scalar(expr);
                let step = lane.clone().convert(expr.number());
                self.settle(first).binary(BinaryOp::Add, step)
            }
            _ if expr.ty.number().is_none() => {
                let union = expr.as_place().expect("only a load gives a union");
                Expr::load(self.place_of_lane(union, lane))
            }
            _ => {
                let vector = self.vector(expr);
                Expr::load(self.lane_of(vector, lane))
            }
        }
    }

    /// A vector that is indexed by a variable lives in memory, so this is a copy of its own.
    pub fn lane_of(&mut self, vector: Expr, lane: &Expr) -> Place {
        let copy = self.copy(vector);
        self.module.place(copy).lane(lane.clone())
    }
}
