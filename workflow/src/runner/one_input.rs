//! One input, from its file to its outputs.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Instant;

use septum_core::backend::host_memory_bytes;
use septum_core::{ErrorKind, Result};
use septum_sdk::Table;

use super::context::RunContext;
use super::error::InputFailure;
use super::inputs::Input;
use super::names::InputFiles;
use super::publish::{Publication, has_output_like_input};
use super::report::{FileDigest, Finished};
use super::state::OutputState;
use super::{guesses, merge};
use crate::files::Source;
use crate::output::FileSet;
use crate::{Outputs, Prepared, RunHints};

/// A generous bound on the memory that an input takes, for each byte of its file.
const MEMORY_PER_FILE_BYTE: u64 = 8;

/// An input whose work is done, except that its files have yet to be published.
pub(super) struct Written {
    pub finished: Finished,
    /// `None` if an earlier run has made them, or they are merged.
    pub files: Option<FileSet>,
}

/// Does the input at `index`, which has `position` among this shard's. If the memory runs out beside
/// other inputs, it waits for them and tries again alone.
pub(super) fn process(
    cx: &RunContext<'_>,
    index: usize,
    position: usize,
) -> Result<Written, InputFailure> {
    let input = &cx.inputs[index];
    let _scope = septum_core::working_on(&input.name());
    let mut task = InputTask {
        cx,
        index,
        position,
        input,
        piped: None,
    };

    if task.may_fill_the_memory() {
        let _exclusive = cx.memory_lock.write();
        return task.attempt();
    }

    let shared = cx.memory_lock.read();
    match task.attempt() {
        Err(failure) if failure.error.kind() == ErrorKind::OutOfMemory && task.can_retry() => {
            tracing::info!("`{}` waits for memory that other inputs hold", input.name());
        }
        outcome => return outcome,
    }
    drop(shared);

    let _exclusive = cx.memory_lock.write();
    // The slabs that the others have left may fit this input's buffers worse than new ones.
    cx.engine.free_idle_memory()?;
    task.attempt()
}

struct InputTask<'a> {
    cx: &'a RunContext<'a>,
    index: usize,
    position: usize,
    input: &'a Input,
    /// What was read from a pipe, which a second attempt could not read again.
    piped: Option<Source>,
}

impl InputTask<'_> {
    /// A cgroup's limit ends the process with no error to react to, so large files run alone.
    fn may_fill_the_memory(&self) -> bool {
        static LIMIT_BYTES: LazyLock<u64> = LazyLock::new(host_memory_bytes);

        let needed_bytes = self.input.size_bytes().saturating_mul(MEMORY_PER_FILE_BYTE);
        needed_bytes > *LIMIT_BYTES / self.cx.in_flight as u64
    }

    /// Whether the input can be tried again, and would then have more memory.
    fn can_retry(&self) -> bool {
        self.cx.in_flight > 1 && (self.input.can_be_read_again() || self.piped.is_some())
    }

    fn attempt(&mut self) -> Result<Written, InputFailure> {
        let cx = self.cx;
        let input = self.input;
        let mut files = cx.names.files(input, self.index);

        let (prepared, source) = cx.runner.prepare(&cx.engine, input, &self.open(&files)?)?;
        cx.note_plan(&prepared);
        if cx.options.merge && cx.merger.is_empty() {
            merge::check_outputs(cx, &prepared).map_err(InputFailure::fatal)?;
        }
        if has_output_like_input(&prepared) {
            files = cx.names.files_with_state(input, self.index);
        }

        // Whether the outputs are needed, and may be written, is known before the rows are read.
        let mut finished = Finished {
            sha256: source.sha256().map(str::to_owned),
            side_tables: own_side_tables(cx, &prepared),
            ..Finished::default()
        };
        let state = self.new_state(&files, &prepared, &finished)?;
        let mut publication = Publication::new(cx, &prepared, &files, state);
        if cx.options.resume
            && let Some(finished) = publication.finished_earlier(&finished)
        {
            return Ok(Written {
                finished,
                files: None,
            });
        }
        publication.check_replacing()?;

        // Each form of the data is dropped as soon as the next is there.
        let (refined, table) = prepared.read(&source)?;
        drop(source);
        guesses::check(cx, self.index, prepared.guesses())
            .map_err(|error| error.context(input.name()))?;

        finished.rows = table.rows();
        let outputs = self
            .compute(&refined, &table, &mut finished)
            .map_err(|error| error.context(input.name()))?;
        drop(table);
        finished.counts = outputs.counts()?;

        if cx.options.merge {
            let name = input.name();
            let added = cx.merger.add(self.index, &name, &prepared, &outputs);
            added.map_err(|error| error.context(name))?;
            let files = None;
            return Ok(Written { finished, files });
        }
        cx.observer.computed(&outputs);
        let files = Some(publication.write(&outputs, &mut finished)?);
        Ok(Written { finished, files })
    }

    fn open(&mut self, files: &InputFiles) -> Result<Source> {
        if let Some(source) = &self.piped {
            return Ok(source.clone());
        }

        let read_options = &self.cx.runner.read_options;
        let source = if self.cx.options.report.is_some() || files.state.is_some() {
            self.input.open_with_digest(read_options)?
        } else {
            self.input.open(read_options)?
        };
        if self.cx.in_flight > 1 && !self.input.can_be_read_again() {
            self.piped = Some(source.clone());
        }
        Ok(source)
    }

    /// The state to store beside the outputs, if the run keeps one.
    fn new_state(
        &self,
        files: &InputFiles,
        prepared: &Prepared,
        finished: &Finished,
    ) -> Result<Option<OutputState>> {
        let Some(path) = &files.state else {
            return Ok(None);
        };

        let runner = self.cx.runner;
        let mut fingerprint = self.cx.shared_fingerprint()?;
        let sha256 = finished.sha256.as_deref();
        fingerprint.add_kernels(prepared);
        fingerprint.add_own_tables(&finished.side_tables);
        fingerprint.add_input(runner, sha256, self.cx.names.file_type);

        let state = OutputState::new(path, self.input, sha256, fingerprint, &files.tables);
        Ok(Some(state))
    }

    /// The outputs. `finished` gets the median time to make them, and perhaps the timers.
    fn compute(
        &self,
        prepared: &Prepared,
        table: &Table,
        finished: &mut Finished,
    ) -> Result<Outputs> {
        let cx = self.cx;
        let device = cx.engine.device();
        let _turn = cx.turns.take();

        let mut times_ms = Vec::new();
        let outputs = loop {
            // Timers slow a run a little, so only the last repeat has them.
            let is_last = times_ms.len() + 1 == cx.repeat;
            finished.was_timed = is_last && cx.timing.covers(self.position);
            if finished.was_timed {
                for device in cx.engine.devices() {
                    device.set_timers(true)?;
                }
            }
            let hints = RunHints {
                in_flight: cx.in_flight,
                is_exempt_from_timers: !finished.was_timed,
                ..RunHints::default()
            };

            let start = Instant::now();
            let outputs = prepared.run_with(table, hints);
            times_ms.push(start.elapsed().as_secs_f64() * 1e3);
            if is_last || outputs.is_err() {
                break outputs;
            }
        };

        // The timers are taken after a failure too, or the next input's trace would have them.
        if cx.has_trace_for_each_input {
            finished.timers = Some(device.timer_report()?);
        }
        finished.compute_ms = median(&mut times_ms);
        outputs
    }
}

/// The files of the side tables that not all inputs share.
fn own_side_tables(cx: &RunContext<'_>, prepared: &Prepared) -> BTreeMap<String, FileDigest> {
    let declared = cx.runner.workflow.declared_tables();
    let mut files = BTreeMap::new();
    for (declared, table) in declared.iter().zip(prepared.side_tables()) {
        let source = table.source();
        if let Some(path) = source.name().filter(|_| !table.is_lasting()) {
            let file = FileDigest {
                path: path.to_owned(),
                sha256: source.sha256().unwrap_or_default().to_owned(),
            };
            files.insert(declared.name.clone(), file);
        }
    }
    files
}

/// The median of at least one value.
fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    let upper = values[values.len() / 2];
    let lower = values[(values.len() - 1) / 2];
    upper.midpoint(lower)
}
