//! Tests once, before an innermost loop, the indices that grow evenly with its counter.
//!
//! If they are in bounds in the first round and in the last, they are in all, and a copy of the loop
//! without those checks runs. A compiler can vectorise or unroll that one. Otherwise the loop runs as it is.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{count_writes, reads_any, scalar_blocks};
use crate::ir::{
    BinaryOp, Block, Expr, ExprKind, Initial, Module, Number, Range, Statement, StatementKind,
    Type, VariableId, any_statement, as_index_check, for_each_statement_mut,
};

/// With a counter of 32 bits, no slope up to this lets an index go round the 64 bits that it has.
const MAX_SLOPE: i128 = 1 << 24;

pub(super) fn add_fast_loops(
    module: &mut Module,
    block: &mut Block,
    varying: &FxHashSet<VariableId>,
    lanes: u32,
) {
    for mut statement in std::mem::take(block) {
        scalar_blocks(&mut statement)
            .for_each(|inner| add_fast_loops(module, inner, varying, lanes));
        let span = statement.span;
        // On a GPU the rounds of a parallel loop or a phase are threads, each with its own checks.
        let is_a_loop_here = lanes > 1 || matches!(statement.kind, StatementKind::Loop { .. });
        let fast = is_a_loop_here.then(|| without_even_checks(module, &statement, varying));
        match fast.flatten() {
            Some(FastLoop { guard, mut copy }) => {
                relabel(module, &mut copy);
                block.extend(Statement::branch(guard, vec![copy], vec![statement], span));
            }
            None => block.push(statement),
        }
    }
}

struct FastLoop {
    /// Where it holds, none of the checks that `copy` lacks would fail.
    guard: Expr,
    copy: Statement,
}

/// What counts a loop's rounds. In each it is at least `first`, and less than `end`.
struct Counter {
    value: Expr,
    first: Expr,
    end: Expr,
}

fn counter(module: &Module, statement: &Statement) -> Option<Counter> {
    let from_zero = |value, end| {
        Some(Counter {
            value,
            first: Expr::u32(0),
            end,
        })
    };
    match &statement.kind {
        StatementKind::Parallel {
            range: Range::Items { index, count },
            ..
        } => from_zero(module.load(*index), count.clone()),
        StatementKind::Phase { .. } => from_zero(
            Expr::new(ExprKind::Thread, Type::U32),
            Expr::new(ExprKind::BlockSize, Type::U32),
        ),
        // `for (; j < end; j += step)`, where the step is positive and cannot wrap.
        StatementKind::Loop {
            condition, body, ..
        } => {
            let StatementKind::Assign { target, value } = &body.last()?.kind else {
                return None;
            };
            let ExprKind::Binary {
                op: BinaryOp::Add,
                left,
                right: step,
                is_proven: true,
            } = &value.kind
            else {
                return None;
            };
            let ExprKind::Binary {
                op: BinaryOp::Less,
                left: tested,
                right: end,
                ..
            } = &condition.kind
            else {
                return None;
            };
            let variable = target.as_variable()?;
            let is_counter = |expr: &Expr| expr.as_variable() == Some(variable);
            let is_tested = match &tested.kind {
                ExprKind::Convert { value, .. } => {
                    is_counter(value) && tested.number() > value.number()
                }
                _ => is_counter(tested),
            };
            let is_even =
                is_counter(left) && step.as_integer()? > 0 && count_writes(body)[&variable] == 1;
            (is_tested && is_even && end.ty.is_integer() && !end.ty.is_lanes()).then(|| Counter {
                value: module.load(variable),
                first: module.load(variable),
                end: (**end).clone(),
            })
        }
        _ => None,
    }
}

fn without_even_checks(
    module: &Module,
    statement: &Statement,
    varying: &FxHashSet<VariableId>,
) -> Option<FastLoop> {
    let counter = counter(module, statement)?;
    let body = statement.blocks().next()?;
    let is_loop = |s: &Statement| matches!(s.kind, StatementKind::Loop { .. }) || s.is_collective();
    if any_statement(body, &is_loop) || !any_statement(body, &Statement::is_fault) {
        return None;
    }

    let writes = count_writes(std::slice::from_ref(statement));
    let mut changing: FxHashSet<VariableId> = writes.keys().copied().collect();
    if statement.is_collective() {
        changing.extend(varying);
    }
    if reads_any(&counter.end, &changing) {
        return None;
    }

    let first = counter.first.convert(Number::I64);
    let last = counter
        .end
        .convert(Number::I64)
        .binary(BinaryOp::Subtract, i64_of(1));
    let mut remover = Remover {
        counter: counter.value,
        conditions: [&first, &last]
            .map(|end| is_under(end.clone(), i64_of(1 << 32)))
            .into(),
        ends: [first, last],
        writes,
        changing,
        definitions: FxHashMap::default(),
        has_removed: false,
    };
    let mut copy = statement.clone();
    copy.blocks_mut().for_each(|body| remover.block(body));
    let guard = remover.conditions.into_iter().reduce(Expr::and)?;
    remover.has_removed.then_some(FastLoop { guard, copy })
}

fn i64_of(value: i128) -> Expr {
    Expr::integer(Type::I64, value)
}

/// Whether `value` is from 0 up to `end`.
fn is_under(value: Expr, end: Expr) -> Expr {
    value
        .convert(Number::U64)
        .binary(BinaryOp::Less, end.convert(Number::U64))
}

/// `base + slope * counter`. It equals an integer modulo the size of that one's type.
#[derive(Clone)]
struct Line {
    /// An `i64` that the loop does not change.
    base: Expr,
    slope: i128,
    /// What must hold before the loop for that to be so.
    conditions: Vec<Expr>,
}

struct Remover {
    counter: Expr,
    /// The counter's least and greatest values, as `i64`.
    ends: [Expr; 2],
    writes: FxHashMap<VariableId, usize>,
    changing: FxHashSet<VariableId>,
    /// The variables in scope that have one value in each round.
    definitions: FxHashMap<VariableId, Line>,
    conditions: Vec<Expr>,
    has_removed: bool,
}

impl Remover {
    fn block(&mut self, block: &mut Block) {
        let mut defined = Vec::new();
        for mut statement in std::mem::take(block) {
            statement.blocks_mut().for_each(|inner| self.block(inner));
            match statement.kind {
                StatementKind::If {
                    ref condition,
                    yes,
                    ref no,
                } if self.is_hoisted_check(condition, no) => {
                    block.extend(yes);
                    continue;
                }
                StatementKind::Declare {
                    variable,
                    initial: Initial::Value(ref value),
                } if self.writes[&variable] == 1 => {
                    let line = self.line(value);
                    self.definitions.extend(line.map(|line| (variable, line)));
                    defined.push(variable);
                }
                _ => {}
            }
            block.push(statement);
        }
        for variable in defined {
            self.definitions.remove(&variable);
        }
    }

    /// If this branch is the check of an even index, it makes that a condition of the fast loop.
    fn is_hoisted_check(&mut self, condition: &Expr, otherwise: &[Statement]) -> bool {
        if let Some((index, length)) = as_index_check(condition, otherwise)
            && self.is_fixed(length)
            && let Some(line) = self.line(index)
        {
            let inside = self.stays_under(&line, length);
            for condition in line.conditions.into_iter().chain(inside) {
                if !self.conditions.contains(&condition) {
                    self.conditions.push(condition);
                }
            }
            self.has_removed = true;
            return true;
        }
        false
    }

    fn stays_under(&self, line: &Line, end: &Expr) -> [Expr; 2] {
        self.ends.clone().map(|counter| {
            let growth = match line.slope {
                0 => i64_of(0),
                1 => counter,
                slope => counter.binary(BinaryOp::Multiply, i64_of(slope)),
            };
            is_under(line.base.clone().binary(BinaryOp::Add, growth), end.clone())
        })
    }

    fn is_fixed(&self, expr: &Expr) -> bool {
        let mut has_counter = false;
        expr.walk(&mut |part| has_counter |= *part == self.counter);
        !has_counter && !reads_any(expr, &self.changing)
    }

    fn line(&self, expr: &Expr) -> Option<Line> {
        let Type::Number(number @ (Number::I32 | Number::U32 | Number::I64 | Number::U64)) =
            expr.ty
        else {
            return None;
        };
        let plain = |base, slope| {
            Some(Line {
                base,
                slope,
                conditions: Vec::new(),
            })
        };
        if *expr == self.counter {
            return plain(i64_of(0), 1);
        }
        if self.is_fixed(expr) {
            return plain(without_proofs(expr).convert(Number::I64), 0);
        }

        let line = match &expr.kind {
            ExprKind::Load(place) => self.definitions.get(&place.as_variable()?)?.clone(),
            ExprKind::Convert { value, .. } => {
                let mut line = self.line(value)?;
                // What has wrapped in the narrow type would differ in the wide one.
                if number.bits() > value.number().bits() {
                    let end = i64_of(value.number().greatest() + 1);
                    line.conditions.extend(self.stays_under(&line, &end));
                }
                line
            }
            ExprKind::Binary {
                op, left, right, ..
            } => combine(*op, self.line(left)?, self.line(right)?)?,
            _ => return None,
        };
        is_small(&line).then_some(line)
    }
}

/// What was proved under a condition inside the loop may not hold before it.
fn without_proofs(expr: &Expr) -> Expr {
    let mut expr = expr.clone();
    expr.walk_mut(&mut |part| {
        if let ExprKind::Unary { is_proven, .. }
        | ExprKind::Binary { is_proven, .. }
        | ExprKind::Convert { is_proven, .. } = &mut part.kind
        {
            *is_proven = false;
        }
    });
    expr
}

fn combine(op: BinaryOp, left: Line, right: Line) -> Option<Line> {
    let factor = |line: &Line| line.base.as_integer().filter(|_| line.slope == 0);
    let slope = match op {
        BinaryOp::Add => left.slope + right.slope,
        BinaryOp::Subtract => left.slope - right.slope,
        BinaryOp::Multiply if left.slope == 0 && right.slope == 0 => 0,
        BinaryOp::Multiply => match factor(&left) {
            Some(factor) => factor * right.slope,
            None => factor(&right)? * left.slope,
        },
        _ => return None,
    };
    Some(Line {
        base: left.base.binary(op, right.base),
        slope,
        conditions: [left.conditions, right.conditions].concat(),
    })
}

/// A line grows with each variable that is put into it, so its size needs a limit.
fn is_small(line: &Line) -> bool {
    const MAX_NODES: usize = 64;
    const MAX_CONDITIONS: usize = 8;
    let mut nodes = 0;
    line.base.walk(&mut |_| nodes += 1);
    line.slope.abs() <= MAX_SLOPE && nodes <= MAX_NODES && line.conditions.len() <= MAX_CONDITIONS
}

/// Gives the blocks inside a copied statement labels of their own.
fn relabel(module: &mut Module, statement: &mut Statement) {
    let mut labels = FxHashMap::default();
    for_each_statement_mut(
        std::slice::from_mut(statement),
        &mut |inner| match &mut inner.kind {
            StatementKind::Labelled { label, .. } => {
                let fresh = module.add_label();
                labels.insert(std::mem::replace(label, fresh), fresh);
            }
            StatementKind::Break(label) => *label = labels.get(label).copied().unwrap_or(*label),
            _ => {}
        },
    );
}
