//! Statements: all that has an effect, or can fail.

use super::{BinaryOp, Expr, ExprKind, FunctionId, Label, Place, VariableId};
use crate::diagnostic::Span;
use crate::{FaultKind, PrintFormat};

pub(crate) type Block = Vec<Statement>;

#[derive(Debug, Clone)]
pub(crate) struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

/// An access that is out of bounds, through null, or a write to what is read-only, does nothing but
/// fail the thread. So its result keeps the zero that it was declared with.
#[derive(Debug, Clone)]
pub(crate) enum StatementKind {
    /// Starts the life of a variable. A use outside its block, through a pointer, sees the last
    /// value.
    Declare {
        variable: VariableId,
        initial: Initial,
    },
    Assign {
        target: Place,
        value: Expr,
    },
    If {
        condition: Expr,
        yes: Block,
        no: Block,
    },
    /// A block that [`Break`](Self::Break) can leave. `break`, `continue` and `return` all are that.
    Labelled {
        label: Label,
        body: Block,
    },
    Break(Label),
    /// Runs `body` while `condition` holds.
    Loop {
        condition: Expr,
        body: Block,
        unroll: Unroll,
        /// Whether it is known to end after few rounds, whatever the data.
        is_bounded: bool,
    },
    /// Runs `body` for each lane that `mask` has, in order, with its number in the `u32` `lane`.
    ForEachLane {
        lane: VariableId,
        mask: Expr,
        body: Block,
    },
    /// Shares the items of `range` out among the launch's threads or blocks.
    Parallel {
        range: Range,
        body: Block,
    },
    /// Each thread of the block runs `body`, and then waits for the others.
    Phase {
        body: Block,
        /// Whether the wait can be seen. A phase that touches no shared data needs none.
        has_barrier: bool,
    },
    /// A loop over items, or a phase, in two forms. Each item runs in one of them. Only the widening
    /// pass makes it.
    Widened {
        /// That statement alone, with a body for as many items as there are lanes. Its index, or
        /// the thread's number, is that of the first.
        groups: Block,
        /// The statement as it was, and as later passes change it.
        singles: Block,
        /// Whether the faster form is found by timing both. Otherwise whole groups run in lanes.
        is_timed: bool,
    },
    /// Sets the `bool` `result` to whether `value` holds in any thread of the block.
    BlockAny {
        result: VariableId,
        value: Expr,
    },
    /// The threads of each warp pass values without memory, and each gets its own `result`. Only the
    /// library has it, and only on a target with warps.
    Warp {
        op: WarpOp,
        operands: Vec<Expr>,
        result: VariableId,
    },
    Call {
        function: FunctionId,
        arguments: Vec<Expr>,
        result: Option<VariableId>,
    },
    /// Ends a helper that stays a function. Only passes make it, as the last statement.
    Return(Expr),
    /// `result` gets the value from before.
    Atomic {
        op: AtomicOp,
        target: Place,
        operands: Vec<Expr>,
        result: VariableId,
    },
    Lanes(Box<LaneAccess>),
    /// Hints that `element` will be used. It may be out of bounds. `setup` works out its index, and
    /// has no other effect: it cannot even fail.
    Prefetch {
        setup: Block,
        element: Place,
    },
    /// `FAIL`: raises the declared error that has this position. The thread goes on.
    Fail {
        error: usize,
        index: Expr,
    },
    /// Fails the thread, and with it the launch. The thread goes on, but leaves its loops, and the
    /// other threads of its block do so from the end of the phase. Only its first fault counts.
    Fault {
        kind: FaultKind,
        /// An integer for the message.
        index: Expr,
        /// A `u32` for the message.
        length: Expr,
    },
    /// Each argument is an `i64` or a float.
    Print {
        format: PrintFormat,
        arguments: Vec<Expr>,
    },
}

#[derive(Debug, Clone)]
pub(crate) enum Initial {
    Zero,
    /// Zero, but all of it is assigned before it is read. So a pointer in it is not null for that.
    Assigned,
    Value(Expr),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unroll {
    /// As the vendor's compiler likes.
    Default,
    Whole,
    By(u32),
}

/// What a parallel loop visits. Indices and counts are `u32`, and a count is evaluated once.
#[derive(Debug, Clone)]
pub(crate) enum Range {
    /// Each index under `count`, in some thread.
    Items { index: VariableId, count: Expr },
    /// The same, but `index` is the first of as many as there are lanes.
    Lanes { index: VariableId, count: Expr },
    /// Each point of a box. The first index varies fastest as items are numbered.
    Grid {
        indices: [VariableId; 3],
        counts: [Expr; 3],
    },
    /// Each index under `count`, in all threads of some block.
    Blocks { index: VariableId, count: Expr },
}

impl Range {
    pub fn indices(&self) -> &[VariableId] {
        match self {
            Self::Items { index, .. } | Self::Lanes { index, .. } | Self::Blocks { index, .. } => {
                std::slice::from_ref(index)
            }
            Self::Grid { indices, .. } => indices,
        }
    }

    pub fn counts(&self) -> &[Expr] {
        match self {
            Self::Items { count, .. } | Self::Lanes { count, .. } | Self::Blocks { count, .. } => {
                std::slice::from_ref(count)
            }
            Self::Grid { counts, .. } => counts,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum AtomicOp {
    /// The only one that also takes an `f32`.
    Add,
    Min,
    Max,
    And,
    Or,
    Exchange,
    /// Its operands are the expected value, and the new one.
    CompareExchange,
    /// It has no operand.
    Load,
    /// Its result stays zero.
    Store,
}

impl AtomicOp {
    /// The end of its names in the prelude.
    pub fn name(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Min => "min",
            Self::Max => "max",
            Self::And => "and",
            Self::Or => "or",
            Self::Exchange => "exchange",
            Self::CompareExchange => "cas",
            Self::Load => "load",
            Self::Store => "store",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WarpOp {
    /// Its operands are a number and a `u32`. It gives the number of the thread that has this place,
    /// modulo 32, in the warp. If there is no such thread, it gives any number.
    Shuffle,
    /// Its operand is a `bool`. It gives a `u32` with that of each thread as one bit.
    Ballot,
}

/// An access to memory by all the lanes of `mask` at once.
#[derive(Debug, Clone)]
pub(crate) struct LaneAccess {
    pub op: LaneOp,
    /// The element that the lanes count from.
    pub first: Place,
    pub mask: Expr,
    /// The same, one lane at a time. This defines the access; the rest is a faster way to do it when
    /// no lane is near a bound. The bounds pass takes it out.
    pub by_lane: Block,
}

#[derive(Debug, Clone)]
pub(crate) enum LaneOp {
    /// Lane `l` reads element `l`. The others get zero.
    Load { result: VariableId },
    /// Each lane reads the element that its `vu32` index says. The others get zero.
    Gather { indices: Expr, result: VariableId },
    /// Lane `l` writes element `l`.
    Store { value: Expr },
    /// The lanes write side by side.
    Compress { value: Expr },
}

impl Statement {
    pub fn new(kind: StatementKind, span: Span) -> Self {
        Self { kind, span }
    }

    /// A fault whose message has no numbers.
    pub fn fault(kind: FaultKind, span: Span) -> Self {
        let kind = StatementKind::Fault {
            kind,
            index: Expr::u32(0),
            length: Expr::u32(0),
        };
        Self::new(kind, span)
    }

    /// `if (condition) yes else no`, or the one branch that a constant picks.
    pub fn branch(condition: Expr, yes: Block, no: Block, span: Span) -> Block {
        match condition.as_constant() {
            Some(0) => no,
            Some(_) => yes,
            None if yes.is_empty() && no.is_empty() => Block::new(),
            None => vec![Self::new(StatementKind::If { condition, yes, no }, span)],
        }
    }

    pub fn is_fault(&self) -> bool {
        matches!(self.kind, StatementKind::Fault { .. })
    }

    pub fn is_block_loop(&self) -> bool {
        matches!(
            self.kind,
            StatementKind::Parallel {
                range: Range::Blocks { .. },
                ..
            }
        )
    }

    /// Whether all threads of a block must reach it together.
    pub fn is_collective(&self) -> bool {
        matches!(
            self.kind,
            StatementKind::Phase { .. }
                | StatementKind::BlockAny { .. }
                | StatementKind::Warp { .. }
        )
    }
}

/// The index and the length, if a branch with this condition and this `else` is `if (index < length)
/// … else fault` on unsigned numbers. The author's own branch can come to look like that, and so may
/// have any code in it.
pub(crate) fn as_index_check<'e>(
    condition: &'e Expr,
    otherwise: &[Statement],
) -> Option<(&'e Expr, &'e Expr)> {
    let [only] = otherwise else {
        return None;
    };
    match (&condition.kind, &only.kind) {
        (
            ExprKind::Binary {
                op: BinaryOp::Less,
                left: index,
                right: length,
                ..
            },
            StatementKind::Fault {
                kind: FaultKind::Index { .. },
                ..
            },
        ) if index.number() == index.number().unsigned() => Some((index, length)),
        _ => None,
    }
}

/// Whether control can reach the end of `block`. `breaks` gains the labels that it can leave to.
pub(crate) fn can_complete(block: &[Statement], breaks: &mut Vec<Label>) -> bool {
    block.iter().all(|statement| match &statement.kind {
        StatementKind::Break(label) => {
            breaks.push(*label);
            false
        }
        StatementKind::If { yes, no, .. } => can_complete(yes, breaks) | can_complete(no, breaks),
        StatementKind::Labelled { label, body } => {
            let earlier = breaks.len();
            can_complete(body, breaks) || breaks[earlier..].contains(label)
        }
        StatementKind::Loop {
            condition, body, ..
        } => {
            can_complete(body, breaks);
            condition.as_constant() != Some(1)
        }
        StatementKind::ForEachLane { body, .. } => {
            can_complete(body, breaks);
            true
        }
        // As in `assert(false)`, after which no `return` is needed.
        StatementKind::Fault { .. } => false,
        _ => true,
    })
}
