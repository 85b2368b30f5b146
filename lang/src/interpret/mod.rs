//! Runs a kernel straight from the checker's IR, as the oracle for the passes and the emitter.
//!
//! It shares nothing with them but the IR and its arithmetic. It has one lane, checks every access,
//! and runs items and blocks in ascending order. So the first fault is that of the lowest item.

mod evaluate;
mod execute;
mod memory;
mod parallel;
mod public;

pub use public::{Interpreter, Stopped};

use std::ops::Range;

use self::memory::Memory;
use crate::diagnostic::Span;
use crate::{FaultKind, Scalar, ir};

/// What the interpreter is given for a parameter of a kernel.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Argument {
    /// For a `VALUE` or a `CONSTANT`.
    Number(Scalar),
    /// The little-endian bytes of a span. The kernel changes them in place.
    Span(Vec<u8>),
}

/// Why a launch failed.
#[derive(Debug)]
pub(crate) enum Stop {
    /// The first fault, which ends the run. It takes precedence over any `FAIL`.
    Fault {
        kind: FaultKind,
        span: Span,
        item: u32,
        index: i64,
        length: u32,
    },
    /// The `FAIL` with the lowest index. The kernel has run to its end.
    Fail { error: usize, index: u32 },
}

/// A fault that does not yet know its statement or its item.
struct Fault {
    kind: FaultKind,
    index: i64,
    length: u32,
}

/// A `FAIL` that has run. The fields are in the order that picks the one to report.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Raised {
    index: u32,
    error: usize,
}

/// The state of one launch.
struct Machine<'a> {
    module: &'a ir::Module,
    memory: Memory<'a>,
    block_size: u32,
    /// The threads that are at the current statement: the whole block in lockstep, or one alone.
    /// The first of them evaluates conditions.
    threads: Range<u32>,
    /// For each thread, the block that it has left while others of its block are still in it.
    has_left: Vec<Option<ir::Label>>,
    /// The item that a fault would be reported for.
    item: u32,
    lowest_raised: Option<Raised>,
    /// For each function, whether threads must enter it together.
    is_lockstep_function: Vec<bool>,
}

/// Runs one launch of `kernel`, which no pass has changed.
///
/// # Panics
///
/// Unless there is an argument of the right kind for each parameter, the constants included.
pub(crate) fn run(
    module: &ir::Module,
    kernel: &ir::Kernel,
    arguments: &mut [Argument],
    block_size: u32,
) -> Result<(), Stop> {
    let name = &kernel.descriptor.name;
    assert_eq!(arguments.len(), kernel.params.len(), "arguments of {name}");

    let is_lockstep_function = parallel::find_lockstep_functions(module);
    // Threads differ only in their phases, so one is enough for a kernel that has no blocks.
    let has_blocks = parallel::uses_blocks(&kernel.body, &is_lockstep_function);
    let thread_count = if has_blocks { block_size } else { 1 };

    let mut memory = Memory::new(module, thread_count);
    for (&param, argument) in kernel.params.iter().zip(arguments) {
        memory.bind(param, argument);
    }

    let mut machine = Machine {
        module,
        memory,
        block_size,
        threads: 0..thread_count,
        has_left: vec![None; thread_count as usize],
        item: 0,
        lowest_raised: None,
        is_lockstep_function,
    };
    machine.run_block(&kernel.body)?;
    match machine.lowest_raised {
        Some(Raised { index, error }) => Err(Stop::Fail { error, index }),
        None => Ok(()),
    }
}
