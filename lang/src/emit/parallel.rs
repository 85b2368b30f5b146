//! Loops over items, blocks, threads and lanes.

use super::Emitter;
use super::fault::Item;
use super::forms::Part;
use crate::ir::{Block, Expr, Range, Statement, VariableId, any_statement};

impl Emitter<'_> {
    pub(super) fn for_each_lane(&mut self, lane: VariableId, mask: &Expr, body: &Block) {
        let lane = self.name(lane);
        let head = match mask.as_constant() {
            Some(1) if self.is_vector(&mask.ty) => format!("SEPTUM_ALL_LANES({lane})"),
            _ => format!("SEPTUM_EACH_LANE({lane}, {})", self.bare(mask)),
        };
        let outer = self.function.item.clone();
        if outer.is_first_of_lanes {
            self.function.item = Item {
                text: format!("{} + {lane}", outer.text),
                is_first_of_lanes: false,
                ..outer.clone()
            };
        }
        self.braces(&head, body);
        self.function.item = outer;
    }

    pub(super) fn parallel(&mut self, range: &Range, body: &Block) {
        let indices: Vec<String> = range.indices().iter().map(|&id| self.name(id)).collect();
        let counts: Vec<String> = range
            .counts()
            .iter()
            .map(|count| self.expr(count))
            .collect();
        let index = &indices[0];
        let count = &counts[0];
        let (head, text) = match range {
            Range::Items { .. } => (
                format!("SEPTUM_LOOP(u32, {index}, {count}, 1u)"),
                index.clone(),
            ),
            Range::Lanes { .. } => (
                format!("SEPTUM_LOOP(u32, {index}, {count}, SEPTUM_LANES)"),
                index.clone(),
            ),
            Range::Blocks { .. } => (
                format!("SEPTUM_BLOCK_LOOP({index}, {count})"),
                format!("{index} * septum_block_size"),
            ),
            Range::Grid { .. } => (
                format!(
                    "SEPTUM_GRID_LOOP({}, {})",
                    indices.join(", "),
                    counts.join(", ")
                ),
                format!(
                    "{index} + {count} * ({} + {} * {})",
                    indices[1], counts[1], indices[2]
                ),
            ),
        };

        if let Some(part) = self.function.part {
            let item = Item::new(text, part == Part::Groups);
            return self.items(&self.stretch_loop(part, index), item, body);
        }

        let has_lanes = matches!(range, Range::Lanes { .. }) && self.dialect.lanes > 1;
        let item = Item::new(text, has_lanes);
        self.function.faults.loop_number += 1;
        self.items(&head, item, body);
        self.function.faults.loop_number += 1;

        let is_of_threads = !matches!(range, Range::Blocks { .. });
        self.function.faults.is_unshared |=
            is_of_threads && any_statement(body, &Statement::is_fault);
    }

    pub(super) fn phase(&mut self, body: &Block, has_barrier: bool) {
        let text = format!("{} + septum_thread", self.function.item.text);
        if let Some(part) = self.function.part {
            let item = Item::new(text, part == Part::Groups);
            return self.items(&self.stretch_loop(part, "septum_thread"), item, body);
        }

        if !body.is_empty() {
            self.items("SEPTUM_THREADS", Item::new(text, false), body);
        }
        let is_unshared = std::mem::take(&mut self.function.faults.is_unshared);
        if is_unshared || any_statement(body, &Statement::is_fault) {
            self.line("SEPTUM_BARRIER_WITH_FAULTS();");
        } else if has_barrier {
            self.line("SEPTUM_BARRIER();");
        }
    }
}
