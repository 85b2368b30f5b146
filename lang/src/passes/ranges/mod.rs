//! Range analysis. It follows the statements in order, and keeps [`Facts`] about each integer
//! variable. With those it
//!
//! - removes each branch that is never taken, and so the checks that cannot fail;
//! - marks the operations that need no care for overflow, wide shifts or a divisor of 0;
//! - marks the loops that end soon.
//!
//! A failed thread goes on, so nothing is learnt from a check having passed, or a loop having ended.

mod facts;
mod fold;

use rustc_hash::{FxHashMap, FxHashSet};

use self::facts::Facts;
use super::{Context, count_writes, written_in};
use crate::ir::{
    self, BinaryOp, Block, Expr, ExprKind, Initial, Label, Module, Number, Statement,
    StatementKind, VariableId,
};

/// A loop is bounded if, with the bounded ones around it, it has no more rounds than this.
const MAX_BOUNDED_ROUNDS: i128 = 1 << 16;

pub(super) fn simplify(module: &Module, body: Block, lanes: u32, context: &Context<'_>) -> Block {
    let mut analysis = Analysis {
        module,
        lanes,
        block_size: context.block_size,
        known: FxHashMap::default(),
        undo: Vec::new(),
        rounds: 1,
        broken_to: FxHashSet::default(),
    };
    for (&id, value) in context
        .constants
        .iter()
        .filter(|(_, value)| !value.ty().is_float())
    {
        analysis.set(
            id,
            Some(Facts::exactly(ir::to_integer(
                value.ty().into(),
                value.bits(),
            ))),
        );
    }
    analysis.block(body).0
}

struct Analysis<'m> {
    module: &'m Module,
    lanes: u32,
    /// If the signature fixes it.
    block_size: Option<u32>,
    known: FxHashMap<VariableId, Facts>,
    /// What `known` had before each change, so that a branch can be taken back.
    undo: Vec<(VariableId, Option<Facts>)>,
    /// How often the bounded loops around the current statement may run it.
    rounds: i128,
    /// The labels of the breaks that can be reached.
    broken_to: FxHashSet<Label>,
}

/// Whether control can go on to the next statement.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Reached,
    NotReached,
}

/// What one branch of an `if` leaves.
struct Branch {
    block: Block,
    end: End,
    changes: FxHashMap<VariableId, Option<Facts>>,
}

impl Analysis<'_> {
    fn set(&mut self, id: VariableId, facts: Option<Facts>) {
        let before = match facts {
            Some(facts) => self.known.insert(id, facts),
            None => self.known.remove(&id),
        };
        if before != facts {
            self.undo.push((id, before));
        }
    }

    fn roll_back(&mut self, mark: usize) {
        for (id, before) in self.undo.drain(mark..).rev() {
            match before {
                Some(facts) => self.known.insert(id, facts),
                None => self.known.remove(&id),
            };
        }
    }

    fn forget_written(&mut self, block: &[Statement]) {
        for id in written_in(block) {
            self.set(id, None);
        }
    }

    fn block(&mut self, block: Block) -> (Block, End) {
        let mut result = Block::with_capacity(block.len());
        for statement in block {
            if self.statement(statement, &mut result) == End::NotReached {
                return (result, End::NotReached);
            }
        }
        (result, End::Reached)
    }

    /// A block that may run any number of times, or not at all. `enter` adds what holds inside it.
    fn repeated(&mut self, body: &mut Block, enter: impl FnOnce(&mut Self)) {
        let mark = self.undo.len();
        enter(self);
        *body = self.block(std::mem::take(body)).0;
        self.roll_back(mark);
    }

    fn statement(&mut self, mut statement: Statement, block: &mut Block) -> End {
        let mut end = End::Reached;
        match &mut statement.kind {
            StatementKind::If { .. } => return self.branches(statement, block),
            StatementKind::Declare { variable, initial } => {
                let facts = match initial {
                    Initial::Value(value) => self.fold(value),
                    _ => self
                        .module
                        .variable(*variable)
                        .ty
                        .is_integer()
                        .then(|| Facts::exactly(0)),
                };
                self.set(*variable, facts);
            }
            StatementKind::Assign { target, value } => {
                let facts = self.fold(value).filter(|_| target.as_variable().is_some());
                target.operands_mut(&mut |index| {
                    self.fold(index);
                });
                self.set(target.root().expect("pointers have been resolved"), facts);
            }
            StatementKind::Break(label) => {
                self.broken_to.insert(*label);
                end = End::NotReached;
            }
            StatementKind::Labelled { label, body } => {
                let mark = self.undo.len();
                (*body, end) = self.block(std::mem::take(body));
                if self.broken_to.contains(label) {
                    self.roll_back(mark);
                    self.forget_written(body);
                    end = End::Reached;
                }
            }
            StatementKind::Phase { body, .. } => *body = self.block(std::mem::take(body)).0,
            StatementKind::Loop {
                condition,
                body,
                is_bounded,
                ..
            } => {
                let outer_rounds = self.rounds;
                let own_rounds = self.enter_loop(condition, body);
                let rounds = own_rounds.map(|own| own * outer_rounds);
                let rounds = rounds.filter(|&rounds| rounds <= MAX_BOUNDED_ROUNDS);
                *is_bounded = rounds.is_some();
                self.fold(condition);

                self.rounds = rounds.unwrap_or(1);
                self.repeated(body, |analysis| analysis.assume(condition, true));
                self.rounds = outer_rounds;
            }
            StatementKind::ForEachLane { lane, mask, body } => {
                if self.fold(mask).and_then(Facts::value) == Some(0) {
                    return end;
                }
                self.forget_written(body);
                let lanes = Facts::between(0, i128::from(self.lanes) - 1);
                self.repeated(body, |analysis| analysis.set(*lane, Some(lanes)));
            }
            StatementKind::Parallel { range, body } => {
                let under =
                    |count| Facts::any(Number::U32).given(BinaryOp::Less, self.facts(count));
                let indices: Vec<Facts> = range.counts().iter().map(under).collect();
                self.forget_written(body);
                self.repeated(body, |analysis| {
                    for (index, facts) in range.indices().iter().zip(indices) {
                        analysis.set(*index, Some(facts));
                    }
                });
            }
            StatementKind::Prefetch { setup, .. } => self.repeated(setup, |_| {}),
            _ => {
                statement.outer_exprs_mut(&mut |expr| {
                    self.fold(expr);
                });
                statement.written_variables(&mut |id| self.set(id, None));
            }
        }
        block.push(statement);
        end
    }

    fn branches(&mut self, statement: Statement, block: &mut Block) -> End {
        let StatementKind::If {
            mut condition,
            yes,
            no,
        } = statement.kind
        else {
            unreachable!("the caller has looked");
        };
        if let Some(value) = self.fold(&mut condition).and_then(Facts::value) {
            let (taken, end) = self.block(if value != 0 { yes } else { no });
            block.extend(taken);
            return end;
        }

        let yes = self.branch(yes, &condition, true);
        let no = self.branch(no, &condition, false);
        let changed: FxHashSet<_> = yes
            .changes
            .keys()
            .chain(no.changes.keys())
            .copied()
            .collect();
        for id in changed {
            let before = self.known.get(&id).copied();
            let after = |branch: &Branch| branch.changes.get(&id).copied().unwrap_or(before);
            self.set(
                id,
                match (yes.end, no.end) {
                    (End::NotReached, _) => after(&no),
                    (_, End::NotReached) => after(&yes),
                    _ => after(&yes).zip(after(&no)).map(|(a, b)| a.either(b)),
                },
            );
        }

        let end = if yes.end == End::Reached {
            yes.end
        } else {
            no.end
        };
        block.extend(Statement::branch(
            condition,
            yes.block,
            no.block,
            statement.span,
        ));
        end
    }

    fn branch(&mut self, block: Block, condition: &Expr, holds: bool) -> Branch {
        let mark = self.undo.len();
        self.assume(condition, holds);
        let (block, end) = self.block(block);
        let changed = self.undo[mark..].iter().map(|(id, _)| *id);
        let changes = changed
            .map(|id| (id, self.known.get(&id).copied()))
            .collect();
        self.roll_back(mark);
        Branch {
            block,
            end,
            changes,
        }
    }

    /// Leaves only what holds at the start of every round, and gives the most rounds, if known.
    ///
    /// A *counter* is written once in a round, by adding or subtracting an amount that is not
    /// negative. If the condition keeps that from wrapping, it stays on one side of its start.
    fn enter_loop(&mut self, condition: &Expr, body: &[Statement]) -> Option<i128> {
        let counters: Vec<(Counter<'_>, Facts)> = counters(body)
            .into_iter()
            .map(|counter| (counter, self.facts(&self.module.load(counter.variable))))
            .collect();
        self.forget_written(body);

        let mut rounds = None;
        for (
            Counter {
                variable,
                op,
                amount,
            },
            start,
        ) in counters
        {
            let number = amount.number();
            let one_side = match op {
                BinaryOp::Add => Facts::between(start.least, number.greatest()),
                _ => Facts {
                    least: number.least(),
                    ..start
                },
            };
            let amount = self.facts(amount);

            let mark = self.undo.len();
            self.set(variable, Some(one_side));
            self.assume(condition, true);
            let inside = self.known[&variable];
            self.roll_back(mark);

            let next = inside.arithmetic(op, amount, number);
            if amount.least >= 0 && next.is_some_and(|next| next.fits(number)) {
                self.set(variable, Some(one_side));
                if amount.least > 0 {
                    rounds = Some(inside.greatest - inside.least + 1);
                }
            }
        }
        rounds
    }
}

/// `variable = variable op amount`
#[derive(Clone, Copy)]
struct Counter<'s> {
    variable: VariableId,
    op: BinaryOp,
    amount: &'s Expr,
}

fn counters(body: &[Statement]) -> Vec<Counter<'_>> {
    let mut counters = Vec::new();
    for statement in body {
        if let StatementKind::Assign { target, value } = &statement.kind
            && let Some(variable) = target.as_variable()
            && let ExprKind::Binary {
                op: op @ (BinaryOp::Add | BinaryOp::Subtract),
                left,
                right,
                ..
            } = &value.kind
            && left.as_variable() == Some(variable)
            && value.ty.is_integer()
        {
            counters.push(Counter {
                variable,
                op: *op,
                amount: right,
            });
        }
    }

    let writes = count_writes(body);
    counters.retain(|counter| writes[&counter.variable] == 1);
    counters
}
