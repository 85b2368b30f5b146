//! Gives each thread of a block its own variables, on a target that runs the threads in a loop.
//!
//! A variable *varies* if a phase writes it, or if it is worked out from one that varies. Code between
//! phases that touches such a variable is put into a phase of its own. The rest is the same in every
//! thread, so the CPU runs it once. A branch around a barrier must be of that kind.

use rustc_hash::FxHashSet;

use super::{reads_any, written_in};
use crate::diagnostic::{Result, error};
use crate::ir::{
    BinaryOp, Block, Expr, ExprKind, Label, Module, Range, Statement, StatementKind, Storage, Type,
    VariableId, any_statement, for_each_statement,
};

/// Gives the variables that vary.
pub(super) fn cut(module: &Module, body: &mut Block) -> Result<FxHashSet<VariableId>> {
    let mut cutter = Cutter {
        module,
        varying: FxHashSet::default(),
        divergent: FxHashSet::default(),
    };
    let is_of_blocks =
        |statement: &Statement| cutter.is_collective(statement) || is_block_loop(statement);
    if !any_statement(body, &is_of_blocks) {
        return Ok(cutter.varying);
    }

    sink_declarations(module, body);
    loop {
        let before = cutter.varying.len() + cutter.divergent.len();
        cutter.spread(body, false);
        if cutter.varying.len() + cutter.divergent.len() == before {
            break;
        }
    }
    *body = cutter.cut(std::mem::take(body), false)?;
    Ok(cutter.varying)
}

fn is_block_loop(statement: &Statement) -> bool {
    matches!(
        statement.kind,
        StatementKind::Parallel {
            range: Range::Blocks { .. },
            ..
        }
    )
}

fn mentions(block: &[Statement], test: &impl Fn(VariableId) -> bool) -> bool {
    any_statement(block, &|statement| {
        let mut found = false;
        statement.variables(&mut |id| found |= test(id));
        found
    })
}

/// Moves each `SHARED` and `PER_THREAD` into the one loop over blocks that uses it. Every block then
/// finds it zero, whichever block ran there before.
fn sink_declarations(module: &Module, block: &mut Block) {
    let mut position = 0;
    while position < block.len() {
        let (earlier, rest) = block.split_at_mut(position);
        let (statement, later) = rest.split_first_mut().expect("the position is inside");
        position += 1;
        if !is_block_loop(statement) {
            statement
                .blocks_mut()
                .for_each(|inner| sink_declarations(module, inner));
            continue;
        }
        let body = statement.blocks_mut().next().expect("a loop has a body");
        if remembers_earlier_blocks(body) {
            continue;
        }

        for index in (0..earlier.len()).rev() {
            let StatementKind::Declare { variable, .. } = earlier[index].kind else {
                continue;
            };
            let is_used_in = |block| mentions(block, &|id| id == variable);
            if module.variable(variable).storage != Storage::Private
                && !is_used_in(&earlier[index + 1..])
                && !is_used_in(later)
            {
                body.insert(0, earlier[index].clone());
            }
        }
        let sunk: Vec<VariableId> = body
            .iter()
            .flat_map(Statement::declared_variables)
            .copied()
            .collect();
        let len = block.len();
        block.retain(|statement| {
            !statement
                .declared_variables()
                .iter()
                .any(|id| sunk.contains(id))
        });
        position -= len - block.len();
    }
}

/// The variables that `block` writes and does not declare.
fn written_from_outside(block: &[Statement]) -> FxHashSet<VariableId> {
    let mut written = written_in(block);
    for_each_statement(block, &mut |statement| {
        for id in statement.declared_variables() {
            written.remove(id);
        }
    });
    written
}

/// Whether a phase depends on a flag that an earlier block has set, as in "load this table once".
fn remembers_earlier_blocks(body: &[Statement]) -> bool {
    let carried = written_from_outside(body);
    any_statement(body, &|statement| match &statement.kind {
        StatementKind::If { condition, .. } => {
            reads_any(condition, &carried)
                && any_statement(std::slice::from_ref(statement), &Statement::is_collective)
        }
        _ => false,
    })
}

/// Whether `block` has a break to a label outside it.
fn breaks_out(block: &[Statement], inside: &mut Vec<Label>) -> bool {
    block.iter().any(|statement| {
        match statement.kind {
            StatementKind::Break(label) => return !inside.contains(&label),
            StatementKind::Labelled { label, .. } => inside.push(label),
            _ => {}
        }
        statement.blocks().any(|inner| breaks_out(inner, inside))
    })
}

/// What a statement between phases is to the block.
#[derive(PartialEq)]
enum Role {
    Phase,
    /// A `FOR_EACH` or one of its kin, whose items are not the block's.
    ThreadLoop,
    /// All threads must take the same way through it.
    Control,
    /// It is the same in each thread.
    Uniform,
    /// It is the same in each thread, and writes only common memory. One thread runs it.
    Once,
    /// Each thread must run it.
    PerThread,
}

struct Cutter<'m> {
    module: &'m Module,
    varying: FxHashSet<VariableId>,
    /// The variables that differ between a GPU's threads by work outside any block, such as a
    /// `FOR_EACH`. The CPU needs one of each, but they too cannot decide about a barrier.
    divergent: FxHashSet<VariableId>,
}

impl Cutter<'_> {
    /// Declaring a shared array clears it, which the threads do together.
    fn is_collective(&self, statement: &Statement) -> bool {
        let is_shared = |id: &VariableId| self.module.variable(*id).storage == Storage::Shared;
        statement.is_collective() || statement.declared_variables().iter().any(is_shared)
    }

    fn role(&self, statement: &Statement, is_in_block_loop: bool) -> Role {
        let alone = std::slice::from_ref(statement);
        let is_control = |s: &Statement| {
            self.is_collective(s) || matches!(s.kind, StatementKind::Parallel { .. })
        };
        let counts_threads = |s: &Statement| {
            let is_counted = matches!(
                s.kind,
                StatementKind::Atomic { .. } | StatementKind::Print { .. }
            );
            is_counted && is_in_block_loop
        };
        match statement.kind {
            StatementKind::Phase { .. } => Role::Phase,
            StatementKind::Parallel { .. } if !is_block_loop(statement) => Role::ThreadLoop,
            _ if any_statement(alone, &is_control) || breaks_out(alone, &mut Vec::new()) => {
                Role::Control
            }
            _ if mentions(alone, &|id| self.varying.contains(&id)) => Role::PerThread,
            _ if any_statement(alone, &counts_threads) => Role::PerThread,
            _ if is_in_block_loop => self.role_by_writes(alone),
            _ => Role::Uniform,
        }
    }

    /// For a statement that is the same in each thread.
    fn role_by_writes(&self, alone: &[Statement]) -> Role {
        let is_private = |id: &VariableId| self.module.variable(*id).storage.is_private();
        let written = written_from_outside(alone);
        match (
            written.iter().all(is_private),
            written.iter().any(is_private),
        ) {
            (true, _) => Role::Uniform,
            (false, false) => Role::Once,
            (false, true) => Role::Control,
        }
    }

    /// Adds the variables that phases write, and those that will be phases.
    fn spread(&mut self, block: &[Statement], is_in_block_loop: bool) {
        for statement in block {
            let alone = std::slice::from_ref(statement);
            match self.role(statement, is_in_block_loop) {
                Role::Phase | Role::PerThread => {
                    let written = written_in(alone).into_iter();
                    self.varying.extend(
                        written.filter(|id| self.module.variable(*id).storage.is_private()),
                    );
                }
                Role::Control => {
                    for inner in statement.blocks() {
                        self.spread(inner, is_in_block_loop || is_block_loop(statement));
                    }
                }
                Role::ThreadLoop => self.divergent.extend(written_in(alone)),
                Role::Uniform => {
                    let is_atomic = |s: &Statement| matches!(s.kind, StatementKind::Atomic { .. });
                    let is_private = |id| self.module.variable(id).storage.is_private();
                    let is_divergent = |id| is_private(id) && self.divergent.contains(&id);
                    if any_statement(alone, &is_atomic) || mentions(alone, &is_divergent) {
                        self.divergent.extend(written_in(alone));
                    }
                }
                Role::Once => {}
            }
        }
    }

    fn touches_common_memory(&self, statement: &Statement) -> bool {
        mentions(std::slice::from_ref(statement), &|id| {
            let storage = &self.module.variable(id).storage;
            storage.is_writable() && !storage.is_private()
        })
    }

    fn cut(&self, block: Block, is_in_block_loop: bool) -> Result<Block> {
        let mut result = Block::new();
        // Whether code that runs as if once has touched memory that the next phase may change.
        let mut needs_barrier = false;
        // Whether the last statement is a phase that this pass has made.
        let mut is_in_own_phase = false;
        for mut statement in block {
            let role = self.role(&statement, is_in_block_loop);
            let span = statement.span;
            let phase = |body, has_barrier| {
                Statement::new(StatementKind::Phase { body, has_barrier }, span)
            };
            if role != Role::Uniform && std::mem::take(&mut needs_barrier) {
                result.push(phase(Block::new(), true));
            }

            let touches_memory = self.touches_common_memory(&statement);
            match role {
                Role::PerThread => {
                    if !is_in_own_phase {
                        result.push(phase(Block::new(), false));
                    }
                    if let Some(StatementKind::Phase { body, has_barrier }) =
                        result.last_mut().map(|last| &mut last.kind)
                    {
                        body.push(statement);
                        *has_barrier |= touches_memory;
                    }
                }
                Role::Phase => result.push(statement),
                Role::Once => {
                    let is_first = Expr::new(ExprKind::Thread, Type::U32)
                        .binary(BinaryOp::Equal, Expr::u32(0));
                    result.push(phase(
                        Statement::branch(is_first, vec![statement], Block::new(), span),
                        true,
                    ));
                }
                Role::Uniform => {
                    needs_barrier |= touches_memory;
                    result.push(statement);
                }
                Role::ThreadLoop => {
                    self.check_thread_loop(&statement)?;
                    needs_barrier = true;
                    result.push(statement);
                }
                Role::Control => {
                    self.check_is_uniform(&statement)?;
                    let is_inner_in_block_loop = is_in_block_loop || is_block_loop(&statement);
                    for inner in statement.blocks_mut() {
                        *inner = self.cut(std::mem::take(inner), is_inner_in_block_loop)?;
                    }
                    result.push(statement);
                }
            }
            is_in_own_phase = role == Role::PerThread;
        }

        if let Some(last) = result.last().filter(|_| needs_barrier) {
            let barrier = StatementKind::Phase {
                body: Block::new(),
                has_barrier: true,
            };
            result.push(Statement::new(barrier, last.span));
        }
        Ok(result)
    }

    fn check_is_uniform(&self, statement: &Statement) -> Result<()> {
        let mut varies = false;
        statement.walk_exprs(&mut |expr| {
            varies |= reads_any(expr, &self.varying) || reads_any(expr, &self.divergent)
        });
        if !varies || matches!(statement.kind, StatementKind::BlockAny { .. }) {
            return Ok(());
        }
        let message =
            "this may differ between the threads of a block, so only some would reach a barrier";
        let help = "decide with `BLOCK_ANY`, or by a value that is read from a `SHARED` array between phases";
        Err(error(statement.span, message).help(help))
    }

    fn check_thread_loop(&self, statement: &Statement) -> Result<()> {
        if !mentions(std::slice::from_ref(statement), &|id| {
            self.varying.contains(&id)
        }) {
            return Ok(());
        }
        let message = "this loop uses a variable that a `PHASE` has written, but its items belong to no thread of that";
        Err(error(statement.span, message).help("pass the value through a span"))
    }
}
