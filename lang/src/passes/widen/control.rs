//! Statements, and the masks that stand for branches, loops and breaks.
//!
//! Whenever a statement runs, at least one lane is active. So it may use a uniform index that was
//! checked or proved for the active lanes. Only a short branch of plain arithmetic runs with none.

use super::doubts::Doubt;
use super::shapes::Shape;
use super::widener::{Layout, Widener};
use crate::FaultKind;
use crate::ir::{
    BinaryOp, Block, Expr, ExprKind, Initial, Label, Number, Statement, StatementKind, Type,
    Unroll, VariableId, any_statement, as_index_check, for_each_statement,
};

/// A branch with no more operations than this costs less than a wrong guess of the processor's.
const MAX_UNTESTED_OPERATIONS: usize = 16;

/// A divergent block.
pub(super) struct Scope {
    /// The lanes that are still in it.
    mask: VariableId,
    /// What is left when none is.
    exit: Label,
    /// Whether lanes have left it since that was last tested.
    has_lost_lanes: bool,
}

impl Widener<'_> {
    /// The active lanes.
    pub fn mask(&self) -> Expr {
        match self.scopes.last() {
            Some(scope) => self.module.load(scope.mask),
            None => Expr::bool(true).splat(),
        }
    }

    pub fn block(&mut self, block: &[Statement]) {
        for statement in block {
            self.span = statement.span;
            self.statement(statement);
            if let Some(scope) = self.scopes.last_mut()
                && std::mem::take(&mut scope.has_lost_lanes)
            {
                self.leave_if_empty();
            }
        }
    }

    fn statement(&mut self, statement: &Statement) {
        match &statement.kind {
            StatementKind::Declare { variable, initial } => self.declare(*variable, initial),
            StatementKind::Assign { target, value } => self.assign(target, value),
            StatementKind::If { condition, yes, no } => self.branch(condition, yes, no),
            StatementKind::Labelled { label, body } if self.shapes.divergent.contains(label) => {
                self.in_scope(self.mask(), *label, |widener| widener.block(body));
            }
            StatementKind::Labelled { label, body } => {
                let label = *label;
                let body = self.capture(|widener| widener.block(body));
                self.push(StatementKind::Labelled { label, body });
            }
            StatementKind::Break(label) => self.break_to(*label),
            StatementKind::Loop {
                condition,
                body,
                unroll,
                is_bounded,
            } => self.any_loop(condition, body, *unroll, *is_bounded),
            StatementKind::Atomic {
                op,
                target,
                operands,
                result,
            } => self.atomic(*op, target, operands, *result),
            StatementKind::Prefetch { element, .. } => self.in_each_lane(|widener, lane| {
                let element = widener.place_of_lane(element, lane);
                let setup = Block::new();
                vec![StatementKind::Prefetch { setup, element }]
            }),
            StatementKind::Fail { error, index } => self.fail(*error, index),
            StatementKind::Fault {
                kind,
                index,
                length,
            } => self.fault(kind, index, length),
            other => unreachable!("{other:?} is an obstacle, or is outside loops"),
        }
    }

    fn declare(&mut self, variable: VariableId, initial: &Initial) {
        self.depths.insert(variable, self.scopes.len());
        let initial = match (initial, self.layout(variable)) {
            (Initial::Value(value), Layout::Common) => Initial::Value(self.scalar(value)),
            (Initial::Value(value), Layout::Vectors) => Initial::Value(self.vector(value)),
            (Initial::Value(value), _) => {
                let initial = Initial::Assigned;
                self.push(StatementKind::Declare { variable, initial });
                let mut target = self.module.place(variable);
                target.ty = value.ty.clone();
                return self.assign(&target, value);
            }
            (other, _) => other.clone(),
        };
        self.push(StatementKind::Declare { variable, initial });
    }

    /// Runs what `build` pushes for the lanes of `mask`.
    fn in_scope(&mut self, mask: Expr, exit: Label, build: impl FnOnce(&mut Self)) {
        let body = self.capture(|widener| {
            let mask = widener.copy(mask);
            widener.scopes.push(Scope {
                mask,
                exit,
                has_lost_lanes: false,
            });
            build(widener);
            widener.scopes.pop();
        });
        self.push(StatementKind::Labelled { label: exit, body });
    }

    fn innermost(&self) -> &Scope {
        self.scopes.last().expect("only a scope can lose lanes")
    }

    fn leave_unless(&mut self, condition: Expr) {
        let leave = Statement::new(StatementKind::Break(self.innermost().exit), self.span);
        self.push_if(condition.not(), vec![leave], Block::new());
    }

    fn leave_if_empty(&mut self) {
        self.leave_unless(self.mask().any());
    }

    /// Takes the lanes in which `condition` does not hold out of the innermost scope.
    fn keep_only(&mut self, condition: Expr) {
        self.push_assign(self.innermost().mask, self.mask().and(condition));
    }

    fn break_to(&mut self, label: Label) {
        let Some(target) = self.scopes.iter().position(|scope| scope.exit == label) else {
            return self.push(StatementKind::Break(label));
        };
        let staying = self.mask().not();
        for position in target..self.scopes.len() - 1 {
            self.scopes[position].has_lost_lanes = true;
            let mask = self.scopes[position].mask;
            self.push_assign(mask, self.module.load(mask).and(staying.clone()));
        }
        self.push(StatementKind::Break(self.innermost().exit));
    }

    fn branch(&mut self, condition: &Expr, yes: &[Statement], no: &[Statement]) {
        if self.shapes.of_expr(condition) == Shape::Uniform {
            let yes = self.capture(|widener| widener.block(yes));
            let no = self.capture(|widener| widener.block(no));
            return self.push_if(self.scalar(condition), yes, no);
        }
        // The scalar form has its checks before the loop, and a C compiler may vectorise it.
        self.doubt(Doubt::Branches);
        if let Some((index, length)) = as_index_check(condition, no)
            && is_one_access(yes)
        {
            let is_all_inside = self.is_all_inside(index, length);
            return self.checked_access(condition, is_all_inside, yes, no);
        }

        let holds = self.vector(condition);
        let holds = self.settle(holds);
        self.for_lanes(holds.clone(), yes);
        self.for_lanes(holds.not(), no);
    }

    /// Runs `block` for the active lanes in which `condition` holds.
    fn for_lanes(&mut self, condition: Expr, block: &[Statement]) {
        if block.is_empty() {
            return;
        }
        // Only lanes of the other branch can have left, so the test for that waits until both end.
        let exit = self.module.add_label();
        self.in_scope(self.mask().and(condition), exit, |widener| {
            if !widener.runs_untested(block) {
                widener.leave_if_empty();
            }
            widener.block(block);
        });
    }

    /// Whether `block` is short, and harmless with no active lane.
    fn runs_untested(&self, block: &[Statement]) -> bool {
        let mut is_plain = true;
        let mut operations = 0;
        for_each_statement(block, &mut |statement| {
            is_plain &= match &statement.kind {
                StatementKind::Declare { variable, .. } => {
                    self.module.variable(*variable).ty.number().is_some()
                }
                StatementKind::Assign { .. }
                | StatementKind::If { .. }
                | StatementKind::Labelled { .. }
                | StatementKind::Break(_) => true,
                _ => false,
            };
            statement.walk_places(&mut |place| is_plain &= self.is_in_registers(place));
            statement.walk_exprs(&mut |expr| operations += super::values::cost(expr));
            operations += 1;
        });
        is_plain && operations <= MAX_UNTESTED_OPERATIONS
    }

    /// `if (index < length) access else fault`, where the index differs between lanes.
    fn checked_access(
        &mut self,
        is_inside: &Expr,
        is_all_inside: Expr,
        access: &[Statement],
        fault: &[Statement],
    ) {
        let by_lane = self.capture(|widener| {
            let is_inside = widener.vector(is_inside);
            let is_inside = widener.settle(is_inside);
            let exit = widener.module.add_label();
            let outside = widener.mask().and(is_inside.clone().not());
            widener.in_scope(widener.mask(), exit, |widener| {
                let report = widener.capture(|widener| {
                    widener.for_lanes(is_inside.clone().not(), fault);
                    widener.keep_only(is_inside);
                    widener.leave_if_empty();
                });
                widener.push_if(outside.any(), report, Block::new());
                widener.block(access);
            });
        });
        let at_once = match is_all_inside.as_constant() {
            Some(0) => Block::new(),
            _ => self.capture(|widener| widener.block(access)),
        };
        self.push_if(is_all_inside, at_once, by_lane);
    }

    /// A scalar condition under which a check holds in every lane, active or not.
    fn is_all_inside(&self, index: &Expr, length: &Expr) -> Expr {
        let is_uniform = self.shapes.of_expr(length) == Shape::Uniform;
        if !is_uniform || !self.shapes.of_expr(index).is_consecutive() {
            return Expr::bool(false);
        }

        let first = self.scalar(index).convert(Number::U64);
        let length = self.scalar(length).convert(Number::U64);
        let lanes = Expr::u32(self.lanes).convert(Number::U64);
        let end = first.clone().binary(BinaryOp::Add, lanes);
        let ends_inside = end.binary(BinaryOp::LessOrEqual, length.clone());
        match index.number() {
            Number::U32 => ends_inside,
            // The sum may have wrapped.
            _ => first.binary(BinaryOp::Less, length).and(ends_inside),
        }
    }

    fn fail(&mut self, error: usize, index: &Expr) {
        let mask = self.mask().and(self.still_in_loop.clone());
        let exit = self.module.add_label();
        self.in_scope(mask, exit, |widener| {
            widener.leave_if_empty();
            widener.in_each_lane(|widener, lane| {
                let index = widener.value_of_lane(index, lane);
                vec![StatementKind::Fail { error, index }]
            });
        });
    }

    /// Only the first of the active lanes can be the lowest failing item.
    fn fault(&mut self, kind: &FaultKind, index: &Expr, length: &Expr) {
        let label = self.module.add_label();
        // A fault happens once, so its cost is no reason for doubt.
        let doubt = self.doubt;
        let body = self.capture(|widener| {
            widener.in_each_lane(|widener, lane| {
                let fault = StatementKind::Fault {
                    kind: kind.clone(),
                    index: widener.value_of_lane(index, lane),
                    length: length.clone(),
                };
                vec![fault, StatementKind::Break(label)]
            });
        });
        self.doubt = doubt;
        self.push(StatementKind::Labelled { label, body });
    }

    fn any_loop(&mut self, condition: &Expr, body: &[Statement], unroll: Unroll, is_bounded: bool) {
        let is_divergent_break = |statement: &Statement| {
            matches!(statement.kind, StatementKind::Break(label)
                if self.scopes.iter().any(|scope| scope.exit == label))
        };
        let is_uniform = self.shapes.of_expr(condition) == Shape::Uniform;
        if !is_uniform || any_statement(body, &is_divergent_break) {
            self.doubt(Doubt::UnevenLoop);
        }
        let may_never_end = self.can_fault && !is_bounded;
        let new_loop = |condition, body| StatementKind::Loop {
            condition,
            body,
            unroll,
            is_bounded,
        };

        if is_uniform {
            let mut condition = self.scalar(condition);
            if may_never_end {
                condition = condition.and(self.has_unfailed_lane());
            }
            let body = self.capture(|widener| widener.round(body, may_never_end));
            return self.push(new_loop(condition, body));
        }

        let exit = self.module.add_label();
        self.in_scope(self.mask(), exit, |widener| {
            let round = widener.capture(|widener| {
                let goes_on = widener.vector(condition);
                widener.keep_only(goes_on);
                widener.leave_if_empty();
                if may_never_end {
                    widener.leave_unless(widener.has_unfailed_lane());
                }
                widener.round(body, may_never_end);
            });
            widener.push(new_loop(Expr::bool(true), round));
        });
    }

    /// A failed item leaves a loop that may never end. Its lane stays for as long as an earlier one
    /// does, but raises no error in those rounds.
    fn round(&mut self, body: &[Statement], may_never_end: bool) {
        let outer = self.still_in_loop.clone();
        let is_fail = |statement: &Statement| matches!(statement.kind, StatementKind::Fail { .. });
        if may_never_end && any_statement(body, &is_fail) {
            let unfailed = has_failed().select(lanes_before_fault(), outer.clone());
            self.still_in_loop = self.settle(unfailed);
        }
        self.block(body);
        self.still_in_loop = outer;
    }

    /// Whether an active lane is before the one that has failed, and so may yet fail in its place.
    fn has_unfailed_lane(&self) -> Expr {
        let is_before = self.mask().and(lanes_before_fault()).any();
        has_failed().not().binary(BinaryOp::Or, is_before)
    }
}

fn has_failed() -> Expr {
    Expr::new(ExprKind::HasFailed, Type::BOOL)
}

fn lanes_before_fault() -> Expr {
    let failed_lane = Expr::new(ExprKind::FailedLane, Type::U32);
    Expr::lane_index().binary(BinaryOp::Less, failed_lane.splat())
}

/// Whether `block` is so plain and short that it can be translated twice. An access to an array of
/// several dimensions has the further checks in it.
fn is_one_access(block: &[Statement]) -> bool {
    const MAX_STATEMENTS: usize = 8;
    let mut count = 0;
    for_each_statement(block, &mut |_| count += 1);
    let has_label = |statement: &Statement| {
        matches!(
            statement.kind,
            StatementKind::Labelled { .. } | StatementKind::Break(_)
        )
    };
    count <= MAX_STATEMENTS && !any_statement(block, &has_label)
}
