//! Walks over the IR, so that a pass names only the nodes that it cares about.

use super::{
    AtomicOp, Block, Expr, ExprKind, Initial, LaneOp, Place, PlaceKind, Range, Statement,
    StatementKind, VariableId,
};

/// Something that a statement names itself, and not through a block inside it.
pub(crate) enum Part<E, P, V> {
    Value(E),
    /// A place that is read, or whose address is used.
    Source(P),
    /// A place that is written.
    Target(P),
    /// A variable that is declared or written whole.
    Output(V),
}

/// Writes each walk twice: for shared references, and for those that are `mut`.
macro_rules! walks {
    ($blocks:ident, $parts:ident, $operands:ident, $for_each:ident $(<$lifetime:lifetime>)? $(, $mut:tt)?) => {
        impl Statement {
            /// The blocks that are directly inside it.
            pub fn $blocks(&$($mut)? self) -> impl Iterator<Item = &$($mut)? Block> {
                let blocks = match &$($mut)? self.kind {
                    StatementKind::If { yes, no, .. } => [Some(yes), Some(no)],
                    StatementKind::Widened { groups, singles, .. } => [Some(groups), Some(singles)],
                    StatementKind::Labelled { body, .. }
                    | StatementKind::Loop { body, .. }
                    | StatementKind::ForEachLane { body, .. }
                    | StatementKind::Parallel { body, .. }
                    | StatementKind::Prefetch { setup: body, .. }
                    | StatementKind::Phase { body, .. } => [Some(body), None],
                    StatementKind::Lanes(access) => [Some(&$($mut)? access.by_lane), None],
                    _ => [None, None],
                };
                blocks.into_iter().flatten()
            }

            pub fn $parts<'a>(
                &'a $($mut)? self,
                mut visit: impl FnMut(
                    Part<&'a $($mut)? Expr, &'a $($mut)? Place, &'a $($mut)? VariableId>,
                ),
            ) {
                match &$($mut)? self.kind {
                    StatementKind::Declare { variable, initial } => {
                        if let Initial::Value(value) = initial {
                            visit(Part::Value(value));
                        }
                        visit(Part::Output(variable));
                    }
                    StatementKind::Assign { target, value } => {
                        visit(Part::Value(value));
                        visit(Part::Target(target));
                    }
                    StatementKind::If { condition, .. }
                    | StatementKind::Loop { condition, .. } => visit(Part::Value(condition)),
                    StatementKind::ForEachLane { lane: output, mask: value, .. }
                    | StatementKind::BlockAny { result: output, value }
                    | StatementKind::Parallel {
                        range:
                            Range::Items { index: output, count: value }
                            | Range::Lanes { index: output, count: value }
                            | Range::Blocks { index: output, count: value },
                        ..
                    } => {
                        visit(Part::Value(value));
                        visit(Part::Output(output));
                    }
                    StatementKind::Parallel { range: Range::Grid { indices, counts }, .. } => {
                        for count in counts {
                            visit(Part::Value(count));
                        }
                        for index in indices {
                            visit(Part::Output(index));
                        }
                    }
                    StatementKind::Call { arguments, result, .. } => {
                        for argument in arguments {
                            visit(Part::Value(argument));
                        }
                        if let Some(result) = result {
                            visit(Part::Output(result));
                        }
                    }
                    StatementKind::Warp { operands, result, .. } => {
                        for operand in operands {
                            visit(Part::Value(operand));
                        }
                        visit(Part::Output(result));
                    }
                    StatementKind::Atomic { op, target, operands, result } => {
                        for operand in operands {
                            visit(Part::Value(operand));
                        }
                        visit(match op {
                            AtomicOp::Load => Part::Source(target),
                            _ => Part::Target(target),
                        });
                        visit(Part::Output(result));
                    }
                    StatementKind::Lanes(access) => {
                        visit(Part::Value(&$($mut)? access.mask));
                        match &$($mut)? access.op {
                            LaneOp::Load { result } => {
                                visit(Part::Source(&$($mut)? access.first));
                                visit(Part::Output(result));
                            }
                            LaneOp::Gather { indices, result } => {
                                visit(Part::Value(indices));
                                visit(Part::Source(&$($mut)? access.first));
                                visit(Part::Output(result));
                            }
                            LaneOp::Store { value } | LaneOp::Compress { value } => {
                                visit(Part::Value(value));
                                visit(Part::Target(&$($mut)? access.first));
                            }
                        }
                    }
                    StatementKind::Prefetch { element, .. } => visit(Part::Source(element)),
                    StatementKind::Fail { index: value, .. } | StatementKind::Return(value) => {
                        visit(Part::Value(value));
                    }
                    StatementKind::Fault { index, length, .. } => {
                        visit(Part::Value(index));
                        visit(Part::Value(length));
                    }
                    StatementKind::Print { arguments, .. } => {
                        for argument in arguments {
                            visit(Part::Value(argument));
                        }
                    }
                    StatementKind::Labelled { .. }
                    | StatementKind::Break(_)
                    | StatementKind::Widened { .. }
                    | StatementKind::Phase { .. } => {}
                }
            }
        }

        impl Expr {
            /// The expressions that are directly inside it, or inside its place.
            pub fn $operands<'a>(&'a $($mut)? self, visit: &mut impl FnMut(&'a $($mut)? Expr)) {
                match &$($mut)? self.kind {
                    ExprKind::Load(place)
                    | ExprKind::Address(place)
                    | ExprKind::ArrayAddress(place) => place.$operands(visit),
                    ExprKind::Unary { value, .. }
                    | ExprKind::Convert { value, .. }
                    | ExprKind::Bitcast(value)
                    | ExprKind::Splat(value)
                    | ExprKind::FromLanes(value)
                    | ExprKind::Reduce(_, value)
                    | ExprKind::PointerPart(_, value) => visit(value),
                    ExprKind::Binary { left, right, .. }
                    | ExprKind::WithOffset { pointer: left, offset: right } => {
                        visit(left);
                        visit(right);
                    }
                    ExprKind::Select { condition, yes, no } => {
                        visit(condition);
                        visit(yes);
                        visit(no);
                    }
                    ExprKind::Fma(operands) => (&$($mut)? **operands).into_iter().for_each(visit),
                    ExprKind::SameArray(pair) => (&$($mut)? **pair).into_iter().for_each(visit),
                    ExprKind::RegionAddress { indices, .. } => indices.into_iter().for_each(visit),
                    ExprKind::Constant(_)
                    | ExprKind::LaneIndex
                    | ExprKind::Length(_)
                    | ExprKind::BlockSize
                    | ExprKind::Thread
                    | ExprKind::OwnLane
                    | ExprKind::FailedLane
                    | ExprKind::HasFailed => {}
                }
            }
        }

        impl Place {
            /// Its indices, and any pointer that it is reached through.
            pub fn $operands<'a>(&'a $($mut)? self, visit: &mut impl FnMut(&'a $($mut)? Expr)) {
                match &$($mut)? self.kind {
                    PlaceKind::Variable(_) => {}
                    PlaceKind::Field(parent, _) | PlaceKind::View(parent) => {
                        parent.$operands(visit)
                    }
                    PlaceKind::Index { array: parent, index }
                    | PlaceKind::Neighbour { own: parent, distance: index }
                    | PlaceKind::Lane { lanes: parent, index } => {
                        parent.$operands(visit);
                        visit(index);
                    }
                    PlaceKind::Deref { pointer, index } => {
                        visit(pointer);
                        visit(index);
                    }
                }
            }
        }

        /// Visits each statement of `block` at any depth, before those inside it.
        pub(crate) fn $for_each<$($lifetime)?>(
            block: &$($lifetime)? $($mut)? [Statement],
            visit: &mut impl FnMut(&$($lifetime)? $($mut)? Statement),
        ) {
            for statement in block {
                visit(statement);
                for inner in statement.$blocks() {
                    $for_each(inner, visit);
                }
            }
        }
    };
}

walks!(blocks, parts, operands, for_each_statement<'b>);
walks!(
    blocks_mut,
    parts_mut,
    operands_mut,
    for_each_statement_mut,
    mut
);

/// Whether `test` holds for a statement of `block`, at any depth.
pub(crate) fn any_statement(block: &[Statement], test: &impl Fn(&Statement) -> bool) -> bool {
    block.iter().any(|statement| {
        test(statement) || statement.blocks().any(|inner| any_statement(inner, test))
    })
}

impl Expr {
    /// Visits it, and each expression inside it at any depth.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.operands(&mut |operand| operand.walk(visit));
    }

    /// Visits each expression inside it at any depth, and then itself.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.operands_mut(&mut |operand| operand.walk_mut(visit));
        visit(self);
    }

    /// The place that it reads, or takes the address of.
    pub fn place(&self) -> Option<&Place> {
        match &self.kind {
            ExprKind::Load(place) | ExprKind::Address(place) | ExprKind::ArrayAddress(place) => {
                Some(place)
            }
            _ => None,
        }
    }

    pub fn place_mut(&mut self) -> Option<&mut Place> {
        match &mut self.kind {
            ExprKind::Load(place) | ExprKind::Address(place) | ExprKind::ArrayAddress(place) => {
                Some(place)
            }
            _ => None,
        }
    }

    /// Moves it out, and leaves a placeholder.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::bool(false))
    }
}

impl Statement {
    /// Visits each of its own expressions, at any depth.
    pub fn walk_exprs<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.parts(|part| match part {
            Part::Value(value) => value.walk(visit),
            Part::Source(place) | Part::Target(place) => {
                place.operands(&mut |operand| operand.walk(visit));
            }
            Part::Output(_) => {}
        });
    }

    /// Visits each of its own expressions that is inside no other.
    pub fn outer_exprs_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.parts_mut(|part| match part {
            Part::Value(value) => visit(value),
            Part::Source(place) | Part::Target(place) => {
                place.operands_mut(&mut |operand| visit(operand));
            }
            Part::Output(_) => {}
        });
    }

    /// Visits each place that it names itself, also in expressions.
    pub fn walk_places<'a>(&'a self, visit: &mut impl FnMut(&'a Place)) {
        self.parts(|part| {
            if let Part::Source(place) | Part::Target(place) = part {
                visit(place);
            }
        });
        self.walk_exprs(&mut |expr| {
            if let Some(place) = expr.place() {
                visit(place);
            }
        });
    }

    /// Visits each variable that it writes itself, whole or in part, and not through a pointer.
    pub fn written_variables(&self, visit: &mut impl FnMut(VariableId)) {
        self.parts(|part| match part {
            Part::Output(variable) => visit(*variable),
            Part::Target(place) => place.root().into_iter().for_each(&mut *visit),
            Part::Value(_) | Part::Source(_) => {}
        });
    }

    /// Visits each variable that it names itself.
    pub fn variables(&self, visit: &mut impl FnMut(VariableId)) {
        self.written_variables(visit);
        self.walk_places(&mut |place| place.root().into_iter().for_each(&mut *visit));
    }

    /// Whether one of its own expressions has the thread's number.
    pub fn reads_thread(&self) -> bool {
        let mut found = false;
        self.walk_exprs(&mut |expr| found |= expr.kind == ExprKind::Thread);
        found
    }

    /// The variables that it brings into scope: for the rest of its block, or for its own body.
    pub fn declared_variables(&self) -> &[VariableId] {
        match &self.kind {
            StatementKind::Declare { variable, .. }
            | StatementKind::ForEachLane { lane: variable, .. } => std::slice::from_ref(variable),
            StatementKind::Parallel { range, .. } => range.indices(),
            _ => &[],
        }
    }

    /// The place that it accesses, if that may be out of bounds.
    ///
    /// An assignment has at most one such place, so a copy from a variable names its target.
    pub fn access_mut(&mut self) -> Option<&mut Place> {
        match &mut self.kind {
            StatementKind::Assign { target, value } => match &mut value.kind {
                ExprKind::Load(source) if target.as_variable().is_some() => Some(source),
                _ => Some(target),
            },
            StatementKind::Atomic { target, .. } => Some(target),
            StatementKind::Prefetch { element, .. } => Some(element),
            StatementKind::Lanes(access) => Some(&mut access.first),
            _ => None,
        }
    }
}
