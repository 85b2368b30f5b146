//! The check of one launch: the instrumented run, the plain run, and their comparison.

use std::io::{self, PipeWriter};
use std::sync::Arc;
use std::time::Duration;

use corosensei::stack::DefaultStack;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_pcg::Pcg64;
use septum_core::backend::{Launch, LoadedKernel};
use septum_core::lang::abi::{
    CpuEntry, PRINT_LOG_WORDS, ROW_PASS_SHIFT, RowPass, SHAPE_WORD, STACK_BYTES, STATUS_WORD,
};
use septum_core::lang::{CodeInfo, Descriptor};
use septum_cpu::{WORKER_STACK_BYTES, entry_point};

use crate::argument::{self, Argument, Outputs};
use crate::child::{ChildExit, run_in_child};
use crate::compare::first_difference;
use crate::error::CheckError;
use crate::finding::{Finding, FindingKind};
use crate::hook::{self, Sanitizer};
use crate::reference::ReferenceKernel;
use crate::sandbox::Sandbox;
use crate::shadow::{Region, RegionKind};
use crate::status::StatusTable;

/// The block sizes that are tried on a kernel that does not fix its own.
const BLOCK_SIZES: [u32; 5] = [32, 64, 96, 128, 512];
/// Instrumented code takes three times the room for each shared array, and calls the hook.
const INSTRUMENTED_STACK_BYTES: usize = 4 * STACK_BYTES;
/// A log as it is before a launch.
static EMPTY_LOG: [u8; LOG_BYTES] = [0; LOG_BYTES];
const LOG_BYTES: usize = PRINT_LOG_WORDS * size_of::<u64>();

/// A kernel in each of the forms in which it is run.
pub(crate) struct CheckedKernel {
    pub name: String,
    pub descriptor: Descriptor,
    /// Whether the last span of a launch is the log of `printf`.
    pub has_log: bool,
    /// The parameter from which it can take rows in a fixed order.
    pub counter: Option<usize>,
    pub instrumented: Code,
    pub plain: Code,
    pub reference: Option<ReferenceKernel>,
}

/// One form of a kernel. Each numbers its checks in its own way.
pub(crate) struct Code {
    entry: CpuEntry,
    info: Arc<CodeInfo>,
}

impl Code {
    /// # Safety
    ///
    /// A CPU device loaded `kernel`, and outlives the result.
    pub unsafe fn of(kernel: &LoadedKernel) -> Self {
        Self {
            // SAFETY: the caller's duties are the same.
            entry: unsafe { entry_point(kernel.id) },
            info: kernel.info.clone(),
        }
    }
}

pub(crate) struct CheckedLaunch {
    pub kernel: Arc<CheckedKernel>,
    pub launch: Launch,
    pub random: Pcg64,
    /// If there is one, reading a value that consists of it is a finding.
    pub poison_byte: Option<u8>,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy)]
struct GridShape {
    blocks: u32,
    block_size: u32,
}

impl GridShape {
    /// Its encoding at [`SHAPE_WORD`].
    fn to_word(self) -> u64 {
        u64::from(self.blocks) | u64::from(self.block_size) << 32
    }
}

impl CheckedLaunch {
    /// Checks the launch and, if it has no bug, gives it its effect on the device's memory.
    ///
    /// The effect is that of the instrumented run, so results whose order is free get shuffled.
    ///
    /// # Safety
    ///
    /// The duties of `Stream::submit` hold now.
    pub unsafe fn run(mut self) -> Result<(), CheckError> {
        let shape = self.choose_shape();
        let mut words = self.launch.addressed_words().to_vec();
        // SAFETY: the caller guarantees that the spans are alive and that nothing else writes them.
        let arguments = unsafe { argument::decode(&self.kernel.descriptor, &mut words) };
        // SAFETY: the words are a launch's, of an open device.
        let status = unsafe { StatusTable::of_launch(&words) };
        let inputs = Inputs::new(&arguments, &words, &status, self.kernel.has_log);

        let instrumented = self.run_instrumented(&inputs, shape)?;
        let plain = self.run_plain(&inputs)?;

        // The outputs of a launch that failed or was skipped are undefined. Those of one that only
        // notes its rows are in any order, and the next launch writes them again.
        let only_notes_rows = RowPass::of_launch(&words) == Some(RowPass::Note);
        if !status.is_skipped()
            && !status.has_failed_in(&instrumented.status_table)
            && !only_notes_rows
        {
            let conditions = format!(
                "with one lane and shuffled blocks of {} threads",
                shape.block_size
            );
            self.compare(
                &plain.outputs,
                &instrumented.outputs,
                FindingKind::OrderDependence,
                &conditions,
            )?;
            self.compare_with_reference(&inputs, &plain.outputs)?;
        }

        // The arguments borrow the memory that is written next.
        let addresses: Vec<u64> = arguments
            .into_iter()
            .map(|argument| words[argument.word])
            .collect();
        for (address, output) in addresses.into_iter().zip(&instrumented.outputs) {
            if !output.is_empty() {
                let span = address as *mut u8;
                // SAFETY: the launch declares that it writes this span, which has this size.
                unsafe { std::ptr::copy_nonoverlapping(output.as_ptr(), span, output.len()) };
            }
        }
        status.write_back(&instrumented.status_table);
        Ok(())
    }

    /// A shape for the instrumented run, with a random block size unless the kernel fixes it.
    fn choose_shape(&mut self) -> GridShape {
        let launch = &self.launch;
        let random_size = BLOCK_SIZES.choose(&mut self.random).copied();
        let fixed_size = self.kernel.descriptor.block_size;
        let block_size = fixed_size.or(random_size).unwrap_or(launch.block_size);

        // A launch that was sized in items keeps their number.
        let blocks = if launch.is_coarse {
            launch.blocks
        } else {
            (launch.blocks * launch.block_size).div_ceil(block_size)
        };
        GridShape { blocks, block_size }
    }

    fn run_instrumented(
        &self,
        inputs: &Inputs<'_>,
        shape: GridShape,
    ) -> Result<RunResult, CheckError> {
        let mut copy = SandboxedLaunch::new(inputs)?;
        let row_pass = RowPass::of_launch(&copy.words).map_or(0, |pass| pass as u64);
        copy.words[SHAPE_WORD] = shape.to_word() | row_pass << ROW_PASS_SHIFT;
        // Rows that do not fit are all written to the first, and the next launch is watched anyway.
        let only_notes_rows = row_pass == RowPass::Note as u64;
        let regions = if only_notes_rows {
            Vec::new()
        } else {
            copy.regions()
        };

        let exit = self.run_isolated(INSTRUMENTED_STACK_BYTES, |report| {
            let mut random = self.random.clone();
            let mut blocks: Vec<u32> = (0..shape.blocks).collect();
            blocks.shuffle(&mut random);

            let name = &self.kernel.name;
            hook::install(Sanitizer::new(
                name,
                regions,
                self.poison_byte,
                random,
                report,
            ));
            for block in blocks {
                hook::enter_kernel();
                // SAFETY: the words are a launch's, with copies for its spans. Whatever the kernel
                // corrupts is the child's.
                unsafe { (self.kernel.instrumented.entry)(copy.words.as_ptr(), block, block + 1) };
            }
        });
        // SAFETY: the child has ended.
        let result = unsafe { copy.into_result() };

        // What a kernel has printed helps most when it has a bug.
        if let Some(word) = inputs.log_word {
            let log = inputs.words[word] as *mut u8;
            // SAFETY: the launch writes its log, which has this size, and nothing borrows it.
            unsafe { std::ptr::copy_nonoverlapping(result.log.as_ptr(), log, result.log.len()) };
        }
        self.check_for_fault(inputs, &result, &self.kernel.instrumented)?;
        exit?;
        Ok(result)
    }

    fn run_plain(&self, inputs: &Inputs<'_>) -> Result<RunResult, CheckError> {
        let copy = SandboxedLaunch::new(inputs)?;
        let exit = self.run_isolated(WORKER_STACK_BYTES, |_report| {
            // SAFETY: as for the instrumented run.
            unsafe { (self.kernel.plain.entry)(copy.words.as_ptr(), 0, self.launch.blocks) };
        });
        // SAFETY: the child has ended.
        let result = unsafe { copy.into_result() };
        self.check_for_fault(inputs, &result, &self.kernel.plain)?;
        exit?;
        Ok(result)
    }

    /// Reports a check of the code's own that has failed. A thread goes on after that, so whatever
    /// has ended the run may be a consequence.
    fn check_for_fault(
        &self,
        inputs: &Inputs<'_>,
        result: &RunResult,
        code: &Code,
    ) -> Result<(), CheckError> {
        match inputs.status.fault_in(&result.status_table, &code.info) {
            Some(fault) => Err(Finding::of_fault(&self.kernel.name, &fault).into()),
            None => Ok(()),
        }
    }

    /// Calls the kernel in a child process, and turns any end but a silent exit into a finding.
    fn run_isolated(
        &self,
        stack_bytes: usize,
        call_kernel: impl FnOnce(PipeWriter),
    ) -> Result<(), CheckError> {
        // This thread's own stack may be small.
        let stack = DefaultStack::new(stack_bytes)?;
        let work = |report| corosensei::on_stack(stack, || call_kernel(report));
        // SAFETY: C kernels and the hook take no lock but the allocator's. A Rust kernel that takes
        // one which another thread held at the fork runs into the time limit.
        let exit = unsafe { run_in_child(self.timeout, work) }?;

        let name = &self.kernel.name;
        let finding = match exit {
            ChildExit::Exited { message } if message.is_empty() => return Ok(()),
            ChildExit::Exited { message } => {
                serde_json::from_slice(&message).map_err(io::Error::from)?
            }
            ChildExit::Killed {
                signal: libc::SIGFPE,
            } => Finding::new(FindingKind::Crash, name, "it divides an integer by zero"),
            ChildExit::Killed { signal } => {
                let message = format!("it crashes with signal {signal}");
                Finding::new(FindingKind::Crash, name, message)
            }
            ChildExit::TimedOut => {
                let timeout = self.timeout.unwrap_or_default();
                let message = format!("it is still running after {timeout:?}");
                Finding::new(FindingKind::Endless, name, message)
            }
        };
        Err(finding.into())
    }

    /// Runs the launch on the reference device, if there is one. The instrumented run has passed.
    fn compare_with_reference(
        &self,
        inputs: &Inputs<'_>,
        plain: &Outputs,
    ) -> Result<(), CheckError> {
        let Some(reference) = &self.kernel.reference else {
            return Ok(());
        };
        // SAFETY: the instrumented run has just shown that the kernel stays inside these spans.
        let outputs = unsafe { reference.run(&self.launch, inputs.arguments, inputs.words) }
            .map_err(|source| CheckError::ReferenceDevice { source })?;

        let conditions = format!("on {}", reference.device_name());
        self.compare(plain, &outputs, FindingKind::Divergence, &conditions)
    }

    /// Reports a finding of this `kind` if `other`, a run under `conditions`, differs from `plain`.
    fn compare(
        &self,
        plain: &Outputs,
        other: &Outputs,
        kind: FindingKind,
        conditions: &str,
    ) -> Result<(), CheckError> {
        // What a ledger holds at the end depends on how many items take their rows together.
        let has_ledger = RowPass::of_launch(self.launch.words()).is_some();
        let ledger = self.kernel.counter.filter(|_| has_ledger);
        let Some(difference) = first_difference(&self.kernel.descriptor, ledger, plain, other)
        else {
            return Ok(());
        };
        let message = format!(
            "it is {} on the CPU device, and {} {conditions}",
            difference.expected, difference.found
        );
        let finding = Finding::new(kind, &self.kernel.name, message)
            .at(difference.argument, difference.index as i64);
        Err(finding.into())
    }
}

/// What each run starts from.
struct Inputs<'a> {
    arguments: &'a [Argument<'a>],
    words: &'a [u64],
    /// The word with the address of the log, if the kernel prints.
    log_word: Option<usize>,
    status: &'a StatusTable<'a>,
    /// A snapshot of the status table, and behind it the hook's address, where instrumented code
    /// looks for it.
    status_table: Vec<u8>,
}

impl<'a> Inputs<'a> {
    fn new(
        arguments: &'a [Argument<'a>],
        words: &'a [u64],
        status: &'a StatusTable<'a>,
        has_log: bool,
    ) -> Self {
        let mut status_table = status.snapshot();
        let hook_address = hook::hook as *const () as usize;
        status_table.extend(hook_address.to_ne_bytes());
        Self {
            arguments,
            words,
            // It is the last span, and a span has two words.
            log_word: has_log.then(|| words.len() - 2),
            status,
            status_table,
        }
    }
}

/// What a run left behind.
struct RunResult {
    outputs: Outputs,
    status_table: Vec<u8>,
    /// It is empty unless the kernel prints.
    log: Vec<u8>,
}

/// A launch whose words point at copies in a sandbox. That has a slot for each argument, then
/// one for the status table, and one for the log.
struct SandboxedLaunch<'a> {
    arguments: &'a [Argument<'a>],
    sandbox: Sandbox,
    words: Vec<u64>,
}

impl<'a> SandboxedLaunch<'a> {
    fn new(inputs: &Inputs<'a>) -> io::Result<Self> {
        let arguments = inputs.arguments;
        let mut contents: Vec<&[u8]> = arguments.iter().map(|argument| argument.bytes).collect();
        contents.push(&inputs.status_table);
        contents.push(if inputs.log_word.is_some() {
            &EMPTY_LOG
        } else {
            &[]
        });
        let sandbox = Sandbox::new(&contents)?;

        let mut words = inputs.words.to_vec();
        for (slot, argument) in arguments.iter().enumerate() {
            if argument.param.kind.is_span() {
                words[argument.word] = sandbox.address(slot) as u64;
            }
        }
        words[STATUS_WORD] = sandbox.address(arguments.len()) as u64;
        if let Some(word) = inputs.log_word {
            words[word] = sandbox.address(arguments.len() + 1) as u64;
        }
        Ok(Self {
            arguments,
            sandbox,
            words,
        })
    }

    /// The copies of the arguments, as the hook tracks them.
    fn regions(&self) -> Vec<Region> {
        let mut regions = Vec::new();
        for (slot, argument) in self.arguments.iter().enumerate() {
            let param = argument.param;
            let element_bytes = param.element.size_bytes();
            let kind = if param.kind.writes() {
                RegionKind::WritableArgument
            } else {
                RegionKind::ReadOnlyArgument
            };
            regions.push(Region {
                name: param.name.clone(),
                kind,
                start: self.sandbox.address(slot),
                with_margins: self.sandbox.with_margins(slot),
                len: argument.bytes.len() / element_bytes,
                element_bytes,
                is_tracked_by_byte: param.element.scalar().is_none(),
            });
        }
        regions
    }

    /// # Safety
    ///
    /// No child is running the launch.
    unsafe fn into_result(self) -> RunResult {
        // SAFETY: only such a child writes to the sandbox.
        let read = |slot| unsafe { self.sandbox.contents(slot) }.to_vec();

        let mut outputs = Outputs::new();
        for (slot, argument) in self.arguments.iter().enumerate() {
            let is_output = argument.param.kind.writes();
            outputs.push(if is_output { read(slot) } else { Vec::new() });
        }
        RunResult {
            outputs,
            status_table: read(self.arguments.len()),
            log: read(self.arguments.len() + 1),
        }
    }
}
