//! Gives each thread of a block its own variables, on a target that runs the threads in a loop.
//!
//! A variable *varies* if a phase writes it, or if it is worked out from one that varies. Code between
//! phases that touches such a variable is put into a phase of its own. The rest is the same in every
//! thread, so the CPU runs it once. A branch around a barrier must be of that kind.

use rustc_hash::FxHashSet;

use super::block_state::sink_declarations;
use super::threads::needs_whole_block;
use super::{mentions, written_from_outside, written_in};
use crate::diagnostic::{Result, error};
use crate::ir::{
    BinaryOp, Block, Expr, ExprKind, Label, Module, Statement, StatementKind, Type, VariableId,
    any_statement,
};

/// Gives the variables that vary.
pub(super) fn cut(module: &Module, body: &mut Block) -> Result<FxHashSet<VariableId>> {
    let mut cutter = Cutter {
        module,
        varying: FxHashSet::default(),
        divergent: FxHashSet::default(),
        carried: FxHashSet::default(),
    };
    let is_of_blocks = |statement: &Statement| {
        needs_whole_block(module, statement)
            || statement.is_block_loop()
            || statement.reads_thread()
    };
    if !any_statement(body, &is_of_blocks) {
        return Ok(cutter.varying);
    }

    sink_declarations(module, body);
    cutter.spread_fully(body);
    cutter.check_thread_loops(body)?;

    // As in `FOR_EACH(i, n) sum += x[i]; BLOCK_SUM(sum)`. On the CPU the first thread then takes all
    // items, and the others keep what they had before the loop.
    let is_used_by_threads = cutter.threads_use_any(body, &cutter.divergent, false);
    if is_used_by_threads {
        cutter.varying.extend(cutter.carried.clone());
        cutter.spread_fully(body);
    }
    *body = cutter.cut(std::mem::take(body), false)?;
    Ok(cutter.varying)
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
    /// Those of them that such a loop carries from one item to the next.
    carried: FxHashSet<VariableId>,
}

impl Cutter<'_> {
    fn role(&self, statement: &Statement, is_in_block_loop: bool) -> Role {
        let alone = std::slice::from_ref(statement);
        let is_control = |s: &Statement| {
            needs_whole_block(self.module, s) || matches!(s.kind, StatementKind::Parallel { .. })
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
            StatementKind::Parallel { .. } if !statement.is_block_loop() => Role::ThreadLoop,
            _ if any_statement(alone, &is_control) || breaks_out(alone, &mut Vec::new()) => {
                Role::Control
            }
            _ if mentions(alone, &|id| self.varying.contains(&id)) => Role::PerThread,
            _ if any_statement(alone, &Statement::reads_thread) => Role::PerThread,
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

    /// Whether a statement that each thread runs by itself names one of the private `variables`.
    fn threads_use_any(
        &self,
        block: &[Statement],
        variables: &FxHashSet<VariableId>,
        is_in_block_loop: bool,
    ) -> bool {
        let is_one = |id| variables.contains(&id) && self.module.variable(id).storage.is_private();
        block
            .iter()
            .any(|statement| match self.role(statement, is_in_block_loop) {
                Role::Phase | Role::PerThread => mentions(std::slice::from_ref(statement), &is_one),
                Role::Control => statement.blocks().any(|inner| {
                    self.threads_use_any(
                        inner,
                        variables,
                        is_in_block_loop || statement.is_block_loop(),
                    )
                }),
                Role::ThreadLoop | Role::Uniform | Role::Once => false,
            })
    }

    fn spread_fully(&mut self, body: &[Statement]) {
        loop {
            let before = self.varying.len() + self.divergent.len();
            self.spread(body, false);
            if self.varying.len() + self.divergent.len() == before {
                break;
            }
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
                    if let StatementKind::Warp { result, .. } = statement.kind {
                        self.varying.insert(result);
                    }
                    for inner in statement.blocks() {
                        self.spread(inner, is_in_block_loop || statement.is_block_loop());
                    }
                }
                Role::ThreadLoop => {
                    self.divergent.extend(written_in(alone));
                    let written = written_from_outside(alone).into_iter();
                    self.carried.extend(
                        written.filter(|id| self.module.variable(*id).storage.is_private()),
                    );
                }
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
            let is_barrier =
                matches!(&statement.kind, StatementKind::Phase { body, .. } if body.is_empty());
            if role != Role::Uniform && std::mem::take(&mut needs_barrier) && !is_barrier {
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
                Role::Phase => match result.last_mut().map(|last| &mut last.kind) {
                    Some(StatementKind::Phase { has_barrier, .. }) if is_barrier => {
                        *has_barrier = true
                    }
                    _ => result.push(statement),
                },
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
                    needs_barrier = true;
                    result.push(statement);
                }
                Role::Control => {
                    self.check_is_uniform(&statement)?;
                    let is_inner_in_block_loop = is_in_block_loop || statement.is_block_loop();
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
        let mut cause = statement.reads_thread().then(|| "`THREAD`".to_owned());
        statement.walk_places(&mut |place| {
            let differs =
                |id: &VariableId| self.varying.contains(id) || self.divergent.contains(id);
            if let Some(id) = place.root().filter(differs) {
                cause = Some(match &self.module.variable(id).name {
                    Some(name) => format!("`{name}`"),
                    None => "this".to_owned(),
                });
            }
        });
        // The operands of a collective are each thread's own.
        let Some(cause) = cause.filter(|_| !statement.is_collective()) else {
            return Ok(());
        };
        let message = format!(
            "{cause} may differ between the threads of a block, so only some would reach a barrier"
        );
        let help = "call a collective in all threads, and use its result in some. Decide about a \
                    barrier with `BLOCK_ANY` or `BLOCK_MAX`, or by a `SHARED` value, and keep that \
                    in a variable that holds nothing else";
        Err(error(statement.span, message).help(help))
    }

    fn check_thread_loops(&self, block: &[Statement]) -> Result<()> {
        for statement in block {
            let alone = std::slice::from_ref(statement);
            if self.role(statement, false) != Role::ThreadLoop {
                statement
                    .blocks()
                    .try_for_each(|inner| self.check_thread_loops(inner))?;
            } else if mentions(alone, &|id| self.varying.contains(&id)) {
                let message = "this loop uses a variable that each thread sets for itself outside it, but any thread may take an item";
                let help =
                    "pass the value through a span, or give the other use a variable of its own";
                return Err(error(statement.span, message).help(help));
            }
        }
        Ok(())
    }
}
