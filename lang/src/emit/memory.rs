//! Accesses to memory that are no plain loads or stores: atomics, lanes and prefetches.

use super::Emitter;
use super::target::ROWS_PRELUDE;
use crate::Target;
use crate::ir::{AtomicOp, Block, Expr, LaneAccess, LaneOp, Place, PlaceKind, Storage, VariableId};

impl Emitter<'_> {
    pub(super) fn atomic(
        &mut self,
        op: AtomicOp,
        target: &Place,
        operands: &[Expr],
        result: VariableId,
    ) {
        let is_shared = target.root().is_some_and(|id| self.is_shared(id));
        let name = match op {
            _ if target.ty.is_integer() => op.name(),
            _ if is_shared => "add_shared_f32",
            _ => "add_f32",
        };
        let mut arguments = vec![format!("&{}", self.place(target))];
        // OpenCL picks the function by the exact type of each argument.
        arguments.extend(
            operands
                .iter()
                .map(|operand| format!("({}){}", operand.ty, self.expr(operand))),
        );
        let arguments = arguments.join(", ");
        if let Some(span) = self.copied_span(target) {
            return self.line(&format!("SEPTUM_GATHER({span}, {name}, {arguments});"));
        }

        if let Some(counter) = self
            .function
            .counter
            .filter(|&id| target.root() == Some(id))
        {
            self.extra_preludes.insert(ROWS_PRELUDE);
            let call = format!(
                "SEPTUM_TAKE_ROWS({}, {}u, {}, {arguments})",
                self.name(counter),
                self.function.faults.loop_key(),
                self.function.item.text
            );
            return self.set(result, &call);
        }

        // One thread of the machine runs a whole block. The checking backend must see each atomic.
        let is_plain = is_shared && self.dialect.lanes > 1;
        let kind = if is_plain { "plain" } else { "atomic" };
        let call = format!("septum_{kind}_{name}({arguments})");
        match op {
            AtomicOp::Store => self.line(&format!("{call};")),
            _ => self.set(result, &call),
        }
    }

    pub(super) fn lane_access(&mut self, access: &LaneAccess) {
        let number = access.first.ty.number().expect("lanes hold numbers");
        self.lane_accesses.insert(number);
        let first = self.place(&access.first);
        let mask = self.bare(&access.mask);
        let call = |name: &str, operand: Option<String>| {
            let operand = operand.map(|operand| operand + ", ").unwrap_or_default();
            format!("septum_{name}_{}(&{first}, {operand}{mask})", number.name())
        };
        match &access.op {
            LaneOp::Load { result } if access.mask.as_constant() == Some(1) => {
                self.set(
                    *result,
                    &format!("SEPTUM_LOAD_ALL({}, &{first})", number.name()),
                );
            }
            LaneOp::Load { result } => self.set(*result, &call("load", None)),
            LaneOp::Gather { indices, result } => {
                let call = call("gather", Some(self.bare(indices)));
                self.set(*result, &call);
            }
            LaneOp::Store { value } | LaneOp::Compress { value } => {
                let name = if matches!(access.op, LaneOp::Store { .. }) {
                    "store"
                } else {
                    "compress"
                };
                let call = call(name, Some(self.bare(value)));
                self.line(&format!("{call};"));
            }
        }
    }

    pub(super) fn prefetch(&mut self, setup: &Block, element: &Place) {
        let is_of_span = |id| {
            matches!(
                self.passes.module.variable(id).storage,
                Storage::Span { .. }
            )
        };
        if let PlaceKind::Index { array, index } = &element.kind
            && element.root().is_some_and(is_of_span)
            && self.dialect.target == Target::Cpu
            && !self.dialect.is_instrumented
        {
            self.open("");
            self.block(setup);
            let line = format!(
                "SEPTUM_PREFETCH({}, {});",
                self.place(array),
                self.bare(index)
            );
            self.line(&line);
            self.close("");
        }
    }
}
