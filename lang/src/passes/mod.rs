//! From the checker's IR to the one that is emitted, which has no pointer access and no unchecked
//! index.

mod atomics;
mod bounds;
mod dead_stores;
mod failure;
mod inline;
mod phases;
mod pointers;
mod ranges;
mod regions;
mod scopes;
mod versions;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use scopes::Frame;

use self::bounds::Checks;
use self::inline::Inliner;
use crate::diagnostic::Result;
use crate::ir::{
    Block, Expr, FunctionId, Kernel, Module, Statement, StatementKind, VariableId, any_statement,
    for_each_statement,
};
use crate::{Exactness, Scalar};

/// The body of a kernel or a helper, ready to be emitted.
pub(crate) struct Lowered {
    pub body: Block,
    pub frame: Frame,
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

    pub fn kernel(&mut self, kernel: &Kernel, constants: &Constants) -> Result<Lowered> {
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
        body = self.resolve(body, &context)?;
        let varying = phases::cut(&self.module, &mut body)?;
        versions::add_fast_loops(&mut self.module, &mut body, &varying, self.lanes);
        failure::leave_loops(&mut self.module, &mut body);
        let frame = scopes::frame(self, &body, &kernel.params, &varying);
        Ok(Lowered { body, frame })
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
    /// failure: it cannot fail, and ends even on the zeros that a failed thread has read.
    fn prepare_function(&mut self, id: FunctionId) -> Result<()> {
        let function = &mut self.module.functions[id.0];
        let body = std::mem::take(&mut function.body);
        let params = function.params.clone();
        let result = function.result;
        let body = self.inliner.inline_calls(&mut self.module, body)?;

        let has_pointers = |id: &VariableId| self.module.variable(*id).ty.has_pointers();
        if !params.iter().chain(&result).any(has_pointers) {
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

    /// The passes that kernels and helpers share.
    fn resolve(&mut self, body: Block, context: &Context<'_>) -> Result<Block> {
        let module = &mut self.module;
        let body = pointers::resolve(module, body, self.lanes)?;
        let body = atomics::lower(module, body, context.exactness)?;
        let body = bounds::insert(module, body, self.lanes, context.checks);
        let mut body = ranges::simplify(module, body, self.lanes, context);
        dead_stores::remove(module, &mut body);
        Ok(body)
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

fn reads_any(expr: &Expr, variables: &FxHashSet<VariableId>) -> bool {
    let mut found = false;
    expr.walk(&mut |part| {
        let root = part.place().and_then(|place| place.root());
        found |= root.is_some_and(|id| variables.contains(&id));
    });
    found
}
