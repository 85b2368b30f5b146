//! What only the CPU has: loops in two forms, and private copies of small spans.

use super::Emitter;
use super::expression::literal;
use super::target::{COPIES_PRELUDE, FORMS_PRELUDE};
use crate::ir::{AtomicOp, Place, Range, Statement, StatementKind};
use crate::passes::PrivateCopy;

/// Which part of a [widened](StatementKind::Widened) loop is being written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Groups,
    Singles,
}

impl Emitter<'_> {
    /// Declares the state of each timed loop, as the last call has left it.
    pub(super) fn load_trials(&mut self, count: usize) {
        for number in 0..count {
            self.unmarked_line(&format!("SEPTUM_LOAD_TRIAL({number});"));
        }
    }

    pub(super) fn store_trials(&mut self, count: usize) {
        for number in 0..count {
            self.unmarked_line(&format!("SEPTUM_STORE_TRIAL({number});"));
        }
    }

    pub(super) fn widened(&mut self, groups: &[Statement], singles: &[Statement], is_timed: bool) {
        self.uses_vectors = true;
        self.extra_preludes.insert(FORMS_PRELUDE);
        let head = match &groups[0].kind {
            StatementKind::Parallel { range, .. } => self.stretches_of(range),
            _ => "SEPTUM_STRETCHES_OF_THREADS".to_owned(),
        };
        let is_phase = groups[0].is_collective();
        // A fault has the same key in either form.
        self.function.faults.loop_number += u32::from(!is_phase);
        self.open(&head);

        let trial = self.function.next_trial;
        if is_timed {
            self.function.next_trial += 1;
            // The threads of a block may have different tasks, so a phase is timed whole.
            let items = if is_phase {
                "septum_block_size"
            } else {
                "SEPTUM_TRIAL_ITEMS"
            };
            self.line(&format!("SEPTUM_START_TIMED_STRETCH({trial}, {items});"));
        } else {
            self.line("SEPTUM_START_STRETCH();");
        }
        self.function.part = Some(Part::Groups);
        self.block(groups);
        self.function.part = Some(Part::Singles);
        self.block(singles);
        self.function.part = None;
        if is_timed {
            self.line(&format!("SEPTUM_END_TIMED_STRETCH({trial});"));
        }
        self.line("septum_at = septum_stretch.end;");

        self.close("");
        self.function.faults.loop_number += u32::from(!is_phase);
    }

    fn stretches_of(&mut self, range: &Range) -> String {
        let counts: Vec<String> = range.counts().iter().map(|n| self.expr(n)).collect();
        match range.indices() {
            &[_, y, z] => {
                let [y, z] = [y, z].map(|index| self.name(index));
                format!("SEPTUM_STRETCHES_OF_ROWS({y}, {z}, {})", counts.join(", "))
            }
            _ => format!("SEPTUM_STRETCHES_OF_ITEMS({})", counts[0]),
        }
    }

    /// The head of a loop over the current stretch, whose items `counter` numbers.
    pub(super) fn stretch_loop(&self, part: Part, counter: &str) -> String {
        match part {
            Part::Singles => format!("SEPTUM_SINGLES({counter})"),
            Part::Groups if self.function.can_fault => {
                format!("SEPTUM_GROUPS({counter}, !SEPTUM_HAS_FAILED)")
            }
            Part::Groups => format!("SEPTUM_GROUPS({counter}, true)"),
        }
    }

    pub(super) fn start_copy(&mut self, copy: &PrivateCopy) {
        self.extra_preludes.insert(COPIES_PRELUDE);
        let element = self.passes.module.variable(copy.span).ty.innermost();
        let line = format!(
            "SEPTUM_START_COPY({}, {}u, {});",
            self.type_name(element),
            copy.capacity,
            self.copy_arguments(copy)
        );
        self.unmarked_line(&line);
    }

    pub(super) fn finish_copy(&mut self, copy: &PrivateCopy) {
        let line = format!(
            "SEPTUM_FINISH_COPY(septum_atomic_{}, {});",
            copy.op.name(),
            self.copy_arguments(copy)
        );
        self.unmarked_line(&line);
    }

    /// The span, the type of the atomics, and the value that changes nothing.
    fn copy_arguments(&mut self, copy: &PrivateCopy) -> String {
        let number = copy.number;
        let neutral = match copy.op {
            AtomicOp::Min => number.greatest(),
            AtomicOp::Max => number.least(),
            AtomicOp::And => -1,
            _ => 0,
        };
        let neutral = literal(number, number.wrap(neutral));
        format!("{}, {}, {neutral}", self.name(copy.span), number.name())
    }

    /// The span that `target` is in, if its atomics may go to a copy.
    pub(super) fn copied_span(&mut self, target: &Place) -> Option<String> {
        let root = target.root()?;
        let has_copy = self.function.copies.iter().any(|copy| copy.span == root);
        has_copy.then(|| self.name(root))
    }
}
