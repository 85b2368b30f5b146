//! Decides where each variable is declared, and adds up the memory that they take.

use rustc_hash::FxHashSet;

use super::Passes;
use crate::ir::{Place, PlaceKind, Statement, StatementKind, Storage, VariableId};

/// A pointer is several words at run time, though `sizeof` counts one.
const POINTER_GROWTH: u64 = 8;

/// The variables of a kernel or a helper. Each list is in the order of first use.
#[derive(Clone, Default)]
pub(crate) struct Frame {
    /// The private ones that are used outside the block that declares them: in another phase, or
    /// through a pointer. They are declared at the top.
    pub hoisted: Vec<VariableId>,
    /// Those of them of which the CPU keeps one for each thread of a block.
    pub per_thread: FxHashSet<VariableId>,
    pub shared: Vec<VariableId>,
    /// Those that are seen as wider numbers, and so must be aligned for any.
    pub over_aligned: FxHashSet<VariableId>,
    /// Whether it reads a constant table, itself or in a helper.
    pub has_tables: bool,
    /// The most that one thread has at a time, with its helpers'.
    pub private_bytes: u64,
    pub per_thread_bytes: u64,
    pub shared_bytes: u64,
}

pub(super) fn frame(
    passes: &Passes,
    body: &[Statement],
    params: &[VariableId],
    varying: &FxHashSet<VariableId>,
) -> Frame {
    let mut walker = Walker {
        passes,
        frame: Frame::default(),
        in_scope: params.iter().copied().collect(),
        at_top: FxHashSet::default(),
    };
    walker.find_uses(body);

    let mut private_bytes = walker.scoped_bytes(body);
    private_bytes += params.iter().map(|&id| walker.size_bytes(id)).sum::<u64>();
    let mut frame = std::mem::take(&mut walker.frame);
    for &id in &frame.hoisted {
        private_bytes += walker.size_bytes(id);
        if varying.contains(&id) {
            frame.per_thread.insert(id);
            frame.per_thread_bytes += walker.size_bytes(id);
        }
    }
    frame.private_bytes = private_bytes;
    frame.shared_bytes = frame
        .shared
        .iter()
        .map(|&id| walker.size_bytes(id).next_multiple_of(16))
        .sum();
    frame
}

struct Walker<'p> {
    passes: &'p Passes,
    frame: Frame,
    in_scope: FxHashSet<VariableId>,
    /// The hoisted and the shared.
    at_top: FxHashSet<VariableId>,
}

impl Walker<'_> {
    fn size_bytes(&self, id: VariableId) -> u64 {
        let ty = &self.passes.module.variable(id).ty;
        let growth = if ty.has_pointers() { POINTER_GROWTH } else { 1 };
        ty.size_bytes(self.passes.lanes) * growth
    }

    fn find_uses(&mut self, block: &[Statement]) {
        for statement in block {
            self.in_scope.extend(statement.declared_variables());
            // The index of a prefetch is worked out inside its own block.
            if let StatementKind::Prefetch { setup, .. } = &statement.kind {
                self.find_uses_of_prefetch(setup, statement);
                continue;
            }
            self.note_uses(statement);
            statement.blocks().for_each(|inner| self.find_uses(inner));
        }
        self.leave(block);
    }

    fn find_uses_of_prefetch(&mut self, setup: &[Statement], prefetch: &Statement) {
        self.find_uses(setup);
        self.in_scope
            .extend(setup.iter().flat_map(Statement::declared_variables));
        self.note_uses(prefetch);
        self.leave(setup);
    }

    fn leave(&mut self, block: &[Statement]) {
        for id in block.iter().flat_map(Statement::declared_variables) {
            self.in_scope.remove(id);
        }
    }

    fn note_uses(&mut self, statement: &Statement) {
        statement.variables(&mut |id| match self.passes.module.variable(id).storage {
            Storage::Shared if self.at_top.insert(id) => self.frame.shared.push(id),
            Storage::Private | Storage::PerThread
                if !self.in_scope.contains(&id) && self.at_top.insert(id) =>
            {
                self.frame.hoisted.push(id);
            }
            Storage::Constant(_) => self.frame.has_tables = true,
            _ => {}
        });
        statement.walk_places(&mut |place| {
            let align_bytes = |place: &Place| place.ty.align_bytes(self.passes.lanes);
            let is_wider_view = |part: &Place| match &part.kind {
                PlaceKind::View(viewed) => align_bytes(part) > align_bytes(viewed),
                _ => false,
            };
            if place.ancestors().any(is_wider_view) {
                self.frame.over_aligned.extend(place.root());
            }
        });
        if let StatementKind::Call { function, .. } = statement.kind {
            self.frame.has_tables |= self.passes.functions[&function].frame.has_tables;
        }
    }

    /// The most that the variables which are declared in `block` take at a time.
    fn scoped_bytes(&self, block: &[Statement]) -> u64 {
        let declared = block.iter().flat_map(Statement::declared_variables);
        let own: u64 = declared
            .filter(|id| !self.at_top.contains(id))
            .map(|&id| self.size_bytes(id))
            .sum();
        let inner_bytes = |statement: &Statement| match statement.kind {
            StatementKind::Call { function, .. } => {
                self.passes.functions[&function].frame.private_bytes
            }
            _ => statement
                .blocks()
                .map(|inner| self.scoped_bytes(inner))
                .max()
                .unwrap_or(0),
        };
        own + block.iter().map(inner_bytes).max().unwrap_or(0)
    }
}
