//! Gives each loop over items, and each phase, a second form that runs one item in each lane.
//!
//! Each lane does its own item's arithmetic in the scalar order, so the bits cannot change. Only
//! whole groups run in lanes. The loop as it was does the items that are left over, and all that
//! come after a fault.
//!
//! | file | does |
//! |---|---|
//! | `obstacles`, `doubts` | say what keeps a loop scalar, and what has it time both forms |
//! | `copy`, `pointers`, `aggregates`, `products` | make a copy of its body that has only numbers |
//! | `shapes` | finds how each value and each branch differs between lanes |
//! | `control`, `values`, `memory` | translate that copy |

mod aggregates;
mod control;
mod copy;
mod doubts;
mod memory;
mod obstacles;
mod pointers;
mod products;
mod shapes;
mod values;
mod widener;

use self::doubts::Doubt;
use self::obstacles::Obstacle;
use self::shapes::{Shapes, viewed_variables};
use self::widener::Widener;
use super::{Frame, Passes, dead_stores, mentions};
use crate::LoopForm;
use crate::diagnostic::Span;
use crate::ir::{Block, Expr, ExprKind, Range, Statement, StatementKind, Type, VariableId};

/// The form that a loop has got.
pub(crate) struct Decision {
    pub span: Span,
    pub form: LoopForm,
    pub reason: &'static str,
}

/// A loop's body for a group of items.
struct WideBody {
    body: Block,
    /// Why it may be slower than the scalar form.
    doubt: Option<Doubt>,
}

/// `frame` is that of the kernel as it is now.
pub(super) fn add_lane_forms(
    passes: &mut Passes,
    block: &mut Block,
    frame: &Frame,
    decisions: &mut Vec<Decision>,
) {
    for statement in block {
        let Some(counter) = counter(passes, statement) else {
            for inner in statement.blocks_mut() {
                add_lane_forms(passes, inner, frame, decisions);
            }
            continue;
        };

        let span = statement.span;
        let body = statement.blocks().next().expect("a loop has a body");
        let widened = if has_few_items(statement, passes.lanes) {
            Err(Obstacle::FewItems)
        } else {
            wide_body(passes, body, &counter, frame)
        };
        let (form, reason) = match widened {
            Err(obstacle) => (LoopForm::Scalar, obstacle.reason()),
            Ok(WideBody { body, doubt }) => {
                add_form(statement, body, doubt.is_some());
                match doubt {
                    Some(doubt) => (LoopForm::Timed, doubt.reason()),
                    None => (
                        LoopForm::Lanes,
                        "each operation has an instruction for lanes",
                    ),
                }
            }
        };
        decisions.push(Decision { span, form, reason });
    }
}

/// What goes up by one from item to item, if `statement` is a loop that can be widened.
fn counter(passes: &Passes, statement: &Statement) -> Option<Expr> {
    match &statement.kind {
        StatementKind::Parallel {
            range: range @ (Range::Items { .. } | Range::Grid { .. }),
            ..
        } => Some(passes.module.load(range.indices()[0])),
        StatementKind::Phase { body, .. } if !body.is_empty() => {
            Some(Expr::new(ExprKind::Thread, Type::U32))
        }
        _ => None,
    }
}

/// Whether `statement` is a loop that never has a whole group, so that a second form would only take
/// time to compile.
fn has_few_items(statement: &Statement, lanes: u32) -> bool {
    let StatementKind::Parallel {
        range: Range::Items { count, .. },
        ..
    } = &statement.kind
    else {
        return false;
    };
    count.as_integer().is_some_and(|count| count < lanes.into())
}

fn wide_body(
    passes: &mut Passes,
    body: &[Statement],
    counter: &Expr,
    frame: &Frame,
) -> Result<WideBody, Obstacle> {
    let body = copy::with_helpers_inlined(passes, body, frame)?;
    let module = &mut passes.module;
    obstacles::find(module, &body, frame, passes.lanes)?;

    let is_phase = counter.kind == ExprKind::Thread;
    if !is_phase && mentions(&body, &|id| frame.per_thread.contains(&id)) {
        return Err(Obstacle::CarriedVariable);
    }
    let viewed = viewed_variables(&body, |_, _| true);
    if counter
        .as_variable()
        .is_some_and(|index| viewed.contains(&index))
    {
        return Err(Obstacle::AddressOfIndex);
    }

    let is_own = |id: VariableId| !frame.hoisted.contains(&id);
    let body = pointers::split(module, body);
    let body = aggregates::split_copies(module, body, &is_own);
    let mut body = products::split(module, body);
    dead_stores::remove_of(module, &mut body, &|id| {
        is_own(id) && !frame.shared.contains(&id)
    });

    let shapes = Shapes::of(module, &body, counter, &frame.per_thread);
    let mut widener = Widener::new(module, &shapes, &body, passes.lanes);
    let body = widener.capture(|widener| widener.block(&body));
    Ok(WideBody {
        body,
        doubt: widener.doubt,
    })
}

fn add_form(statement: &mut Statement, wide_body: Block, is_timed: bool) {
    let mut groups = statement.clone();
    *groups.blocks_mut().next().expect("a loop has a body") = wide_body;
    statement.kind = StatementKind::Widened {
        groups: vec![groups],
        singles: vec![statement.clone()],
        is_timed,
    };
}
