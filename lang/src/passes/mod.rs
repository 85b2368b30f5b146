//! From the checker's IR to the one that is emitted, which has no pointer access and no unchecked
//! index.

mod atomics;
mod block_state;
mod bounds;
mod counters;
mod dead_stores;
mod earlier_rounds;
mod failure;
mod inline;
mod phases;
mod pointers;
mod private_copies;
mod races;
mod ranges;
mod regions;
mod repeats;
mod scopes;
mod threads;
mod versions;
mod widen;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use private_copies::PrivateCopy;
pub(crate) use scopes::Frame;
pub(crate) use widen::Decision;

use self::bounds::Checks;
use self::inline::Inliner;
use crate::diagnostic::{Diagnostic, Result};
use crate::ir::{
    Block, Expr, ExprKind, FunctionId, Kernel, Module, Part, Place, Statement, StatementKind,
    Storage, VariableId, any_statement, for_each_statement,
};
use crate::{Exactness, Scalar};

/// The body of a kernel or a helper, ready to be emitted.
pub(crate) struct Lowered {
    pub body: Block,
    pub frame: Frame,
}

/// A kernel that is ready to be emitted.
pub(crate) struct LoweredKernel {
    pub code: Lowered,
    /// The form of each loop over items and each phase, on a target that has lanes.
    pub decisions: Vec<Decision>,
    pub copies: Vec<PrivateCopy>,
    /// The arrays with atomics whose results it uses.
    pub contended: Vec<VariableId>,
    /// The span from which it takes rows, if it can do so in a fixed order.
    pub counter: Option<VariableId>,
    pub warning: Option<Diagnostic>,
}

/// The `CONSTANT` parameters of a kernel whose values are known.
pub(crate) type Constants = FxHashMap<VariableId, Scalar>;

/// What a body's signature says. A helper has the strictest checks, and knows nothing else.
struct Context<'a> {
    checks: Checks,
    exactness: Exactness,
    block_size: Option<u32>,
    constants: &'a Constants,
}

pub(crate) struct Passes {
    pub module: Module,
    /// The helpers that stay functions.
    pub functions: FxHashMap<FunctionId, Lowered>,
    inliner: Inliner,
    lanes: u32,
}

impl Passes {
    pub fn new(module: Module, lanes: u32) -> Self {
        Self {
            module,
            functions: FxHashMap::default(),
            inliner: Inliner::default(),
            lanes,
        }
    }

    pub fn kernel(&mut self, kernel: &Kernel, constants: &Constants) -> Result<LoweredKernel> {
        self.prepare_functions(callees(&kernel.body))?;
        let descriptor = &kernel.descriptor;
        let context = Context {
            checks: if descriptor.is_unchecked {
                Checks::Off
            } else {
                Checks::On
            },
            exactness: descriptor.exactness,
            block_size: descriptor.block_size,
            constants,
        };

        let mut body = self
            .inliner
            .inline_calls(&mut self.module, kernel.body.clone())?;
        threads::check_nesting(&self.module, &body)?;
        body = self.resolve(body, &context)?;
        // A kernel with `BLOCK(1)` may be meant for a launch of one thread.
        let warning = repeats::find(&self.module, &body)
            .or_else(|| races::find(&self.module, &body))
            .filter(|_| context.block_size != Some(1));
        body = self.check_and_simplify(body, &context);
        threads::split_tails(&mut self.module, &mut body);
        let varying = phases::cut(&self.module, &mut body)?;
        let contended = counters::contended(&body);
        let counter = counters::find(&self.module, &body, &contended);
        let mut decisions = Vec::new();
        let mut copies = Vec::new();
        if self.lanes > 1 {
            copies = private_copies::find(&self.module, &body);
            let frame = scopes::frame(self, &body, &kernel.params, &varying);
            widen::add_lane_forms(self, &mut body, &frame, &mut decisions);
        }
        versions::add_fast_loops(&mut self.module, &mut body, &varying, self.lanes);
        failure::leave_loops(&mut self.module, &mut body);
        let frame = scopes::frame(self, &body, &kernel.params, &varying);
        Ok(LoweredKernel {
            code: Lowered { body, frame },
            decisions,
            copies,
            contended,
            counter,
            warning,
        })
    }

    /// Decides for these helpers, and for all that they call, whether they are inlined.
    pub fn prepare_functions(&mut self, mut wanted: Vec<FunctionId>) -> Result<()> {
        let mut reachable = FxHashSet::default();
        while let Some(id) = wanted.pop() {
            if !self.functions.contains_key(&id) && !self.inliner.has(id) && reachable.insert(id) {
                wanted.extend(callees(&self.module.functions[id.0].body));
            }
        }
        let mut in_order: Vec<FunctionId> = reachable.into_iter().collect();
        in_order.sort_by_key(|id| id.0);
        in_order
            .into_iter()
            .try_for_each(|id| self.prepare_function(id))
    }

    /// A helper stays a function only if it takes and gives no pointer, and has nothing to do with
    /// blocks or with failure: it cannot fail, and ends even on the zeros that a failed thread has read.
    fn prepare_function(&mut self, id: FunctionId) -> Result<()> {
        let function = &mut self.module.functions[id.0];
        let body = std::mem::take(&mut function.body);
        let params = function.params.clone();
        let result = function.result;
        let body = self.inliner.inline_calls(&mut self.module, body)?;

        let has_pointers = |id: &VariableId| self.module.variable(*id).ty.has_pointers();
        let is_of_block = |statement: &Statement| uses_block(&self.module, statement);
        if !params.iter().chain(&result).any(has_pointers) && !any_statement(&body, &is_of_block) {
            let context = Context {
                checks: Checks::On,
                exactness: Exactness::Exact,
                block_size: None,
                constants: &Constants::default(),
            };
            let mut own = body.clone();
            // The result is read at the end, which keeps the stores to it.
            let span = self.module.functions[id.0].span;
            let returned = result.map(|result| self.module.load(result));
            own.extend(returned.map(|value| Statement::new(StatementKind::Return(value), span)));
            let own = self.resolve(own, &context)?;
            let own = self.check_and_simplify(own, &context);

            if !any_statement(&own, &needs_kernel) {
                let frame = scopes::frame(self, &own, &params, &FxHashSet::default());
                // C cannot align a parameter.
                if !params.iter().any(|id| frame.over_aligned.contains(id)) {
                    self.functions.insert(id, Lowered { body: own, frame });
                    return Ok(());
                }
            }
        }
        self.inliner.add(id, body);
        Ok(())
    }

    /// Makes each access name its variable. Kernels and helpers share this, and the next.
    fn resolve(&mut self, body: Block, context: &Context<'_>) -> Result<Block> {
        let module = &mut self.module;
        let body = pointers::resolve(module, body, self.lanes)?;
        atomics::lower(module, body, context.exactness)
    }

    fn check_and_simplify(&mut self, body: Block, context: &Context<'_>) -> Block {
        let module = &mut self.module;
        let body = bounds::insert(module, body, self.lanes, context.checks);
        let mut body = ranges::simplify(module, body, self.lanes, context);
        dead_stores::remove(module, &mut body);
        body
    }
}

fn callees(body: &[Statement]) -> Vec<FunctionId> {
    let mut callees = Vec::new();
    for_each_statement(body, &mut |statement| {
        if let StatementKind::Call { function, .. } = statement.kind {
            callees.push(function);
        }
    });
    callees
}

fn uses_block(module: &Module, statement: &Statement) -> bool {
    let mut found = threads::needs_whole_block(module, statement);
    statement.walk_exprs(&mut |expr| {
        found |= matches!(expr.kind, ExprKind::Thread | ExprKind::BlockSize);
    });
    statement.variables(&mut |id| found |= module.variable(id).storage == Storage::Shared);
    found
}

fn needs_kernel(statement: &Statement) -> bool {
    matches!(
        statement.kind,
        StatementKind::Fault { .. }
            | StatementKind::Print { .. }
            | StatementKind::Loop {
                is_bounded: false,
                ..
            }
    )
}

/// Replaces each statement of `block`, at any depth, with what `rewrite` appends for it. Those inside
/// a statement are rewritten before it.
fn rewrite_block(
    block: Block,
    rewrite: &mut impl FnMut(Statement, &mut Block) -> Result<()>,
) -> Result<Block> {
    let mut result = Block::with_capacity(block.len());
    for mut statement in block {
        for inner in statement.blocks_mut() {
            *inner = rewrite_block(std::mem::take(inner), rewrite)?;
        }
        rewrite(statement, &mut result)?;
    }
    Ok(result)
}

/// The same, for a rewrite that cannot fail.
fn replace_statements(block: Block, rewrite: &mut impl FnMut(Statement, &mut Block)) -> Block {
    let rewritten = rewrite_block(block, &mut |statement, block| {
        rewrite(statement, block);
        Ok(())
    });
    rewritten.expect("no step has failed")
}

/// The blocks of `statement` that have one item at a time.
fn scalar_blocks(statement: &mut Statement) -> impl Iterator<Item = &mut Block> {
    let has_groups = matches!(statement.kind, StatementKind::Widened { .. });
    statement.blocks_mut().skip(usize::from(has_groups))
}

/// The variables that `block` declares, at any depth.
fn declared_in(block: &[Statement]) -> FxHashSet<VariableId> {
    let mut declared = FxHashSet::default();
    for_each_statement(block, &mut |statement| {
        declared.extend(statement.declared_variables());
    });
    declared
}

/// The variables that `block` reads, at any depth. Atomics that change memory do not count.
fn read_in(block: &[Statement]) -> FxHashSet<VariableId> {
    let mut read = FxHashSet::default();
    for_each_statement(block, &mut |statement| {
        statement.walk_exprs(&mut |expr| read.extend(expr.place().and_then(Place::root)));
        statement.parts(|part| {
            if let Part::Source(place) = part {
                read.extend(place.root());
            }
        });
    });
    read
}

/// How many statements of `block` write or declare each variable.
fn count_writes(block: &[Statement]) -> FxHashMap<VariableId, usize> {
    let mut writes = FxHashMap::default();
    for_each_statement(block, &mut |statement| {
        statement.written_variables(&mut |id| *writes.entry(id).or_default() += 1);
    });
    writes
}

/// The variables that `block` writes or declares, at any depth.
fn written_in(block: &[Statement]) -> FxHashSet<VariableId> {
    let mut written = FxHashSet::default();
    for_each_statement(block, &mut |statement| {
        statement.written_variables(&mut |id| {
            written.insert(id);
        });
    });
    written
}

/// The variables that `block` writes and does not declare.
fn written_from_outside(block: &[Statement]) -> FxHashSet<VariableId> {
    &written_in(block) - &declared_in(block)
}

/// Whether `block` names a variable for which `test` holds, at any depth.
fn mentions(block: &[Statement], test: &impl Fn(VariableId) -> bool) -> bool {
    any_statement(block, &|statement| names(statement, test))
}

/// Whether `statement` itself, without the blocks in it, names a variable for which `test` holds.
fn names(statement: &Statement, test: &impl Fn(VariableId) -> bool) -> bool {
    let mut found = false;
    statement.variables(&mut |id| found |= test(id));
    found
}

fn reads_any(expr: &Expr, variables: &FxHashSet<VariableId>) -> bool {
    let mut found = false;
    expr.walk(&mut |part| {
        let root = part.place().and_then(|place| place.root());
        found |= root.is_some_and(|id| variables.contains(&id));
    });
    found
}
