//! Splits the 64-bit product of two `u32` into its halves, as hashes and random generators use it.
//!
//! Lanes of 64 bits take two registers, and few processors can multiply them.

use rustc_hash::FxHashMap;

use crate::ir::{
    BinaryOp, Block, Expr, ExprKind, Initial, Module, Number, Statement, StatementKind, Type,
    VariableId,
};
use crate::passes::{count_writes, replace_statements};

#[derive(Clone)]
struct Halves {
    low: Expr,
    high: Expr,
}

/// The variables that only ever hold one product.
type Products = FxHashMap<VariableId, Halves>;

pub(super) fn split(module: &mut Module, body: Block) -> Block {
    let writes = count_writes(&body);
    let mut products = Products::default();
    replace_statements(body, &mut |mut statement, block| {
        statement.outer_exprs_mut(&mut |outer| {
            outer.walk_mut(&mut |expr| {
                if let Some(half) = wanted_half(expr, &products) {
                    *expr = half.convert(expr.number());
                }
            });
        });

        if let StatementKind::Declare {
            variable: product,
            initial: Initial::Value(value),
        } = &statement.kind
            && writes[product] == 1
            && let Some(Halves { low, high }) = halves(value, &products)
        {
            let [low, high] = [low, high].map(|half| {
                let variable = module.add_temporary(Type::U32);
                let initial = Initial::Value(half);
                let declare = StatementKind::Declare { variable, initial };
                block.push(Statement::new(declare, statement.span));
                module.load(variable)
            });
            products.insert(*product, Halves { low, high });
        }
        block.push(statement);
    })
}

/// For `(u32)product` or `(u32)(product >> 32)`.
fn wanted_half(expr: &Expr, products: &Products) -> Option<Expr> {
    let ExprKind::Convert { value, .. } = &expr.kind else {
        return None;
    };
    if !matches!(expr.number(), Number::U32 | Number::I32) {
        return None;
    }
    match &value.kind {
        ExprKind::Binary {
            op: BinaryOp::ShiftRight,
            left,
            right,
            ..
        } if right.as_integer() == Some(32) => Some(halves(left, products)?.high),
        _ => Some(halves(value, products)?.low),
    }
}

fn halves(expr: &Expr, products: &Products) -> Option<Halves> {
    match &expr.kind {
        ExprKind::Binary {
            op: BinaryOp::Multiply,
            left,
            right,
            ..
        } if expr.number() == Number::U64 => {
            let left = as_u32(left)?;
            let right = as_u32(right)?;
            Some(Halves {
                low: left.clone().binary(BinaryOp::Multiply, right.clone()),
                high: left.binary(BinaryOp::MultiplyHigh, right),
            })
        }
        _ => products.get(&expr.as_variable()?).cloned(),
    }
}

/// The `u32` that has the value of a `u64`, if it plainly has one.
fn as_u32(expr: &Expr) -> Option<Expr> {
    match &expr.kind {
        ExprKind::Constant(bits) => u32::try_from(*bits).ok().map(Expr::u32),
        ExprKind::Convert { value, .. } if value.ty == Type::U32 => Some((**value).clone()),
        _ => None,
    }
}
