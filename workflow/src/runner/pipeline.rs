//! The threads that work through a run's inputs.
//!
//! Each worker holds one input, so that the reading, computing and writing of several overlap in
//! bounded memory. One more thread publishes. It takes all files that were written while it waited
//! for the disk, so the slower the disk is, the larger are the groups that share a sync.

use std::iter;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use septum_core::{Error, Result};

use super::context::RunContext;
use super::error::{InputFailure, JobError};
use super::names::OutputNames;
use super::one_input::{self, Written};
use super::report::{Finished, InputReport};
use crate::output::FileSet;

/// The most files in a group. As many again may wait for the next.
const MAX_GROUP_FILES: usize = 1024;
/// How long written files wait for others to share their sync with.
const GATHERING_TIME: Duration = Duration::from_millis(10);

/// How many files a run may have open. The rest of the limit is for drivers and the host program.
fn open_file_budget() -> usize {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    usize::try_from(limit / 2).unwrap_or(usize::MAX)
}

/// What an input in flight may have open: its outputs, and one file that it reads.
fn files_in_flight(names: &OutputNames) -> usize {
    names.max_files_per_input() + 1
}

/// The most inputs in flight that leave half the budget of open files to the groups.
pub(super) fn max_in_flight(names: &OutputNames) -> usize {
    (open_file_budget() / 2 / files_in_flight(names)).max(1)
}

/// Does the inputs that have these indices.
pub(super) fn process_inputs(cx: &RunContext<'_>, indices: &[usize]) -> Result<Vec<InputReport>> {
    let pipeline = Pipeline {
        cx,
        indices,
        next: AtomicUsize::new(0),
        is_aborted: AtomicBool::new(false),
        reports: Mutex::default(),
        fatal_errors: Mutex::default(),
    };
    pipeline.run()?;

    // Inputs end in any order, so both results go by their positions in the list.
    let fatal_errors = pipeline.fatal_errors.into_inner();
    if let Some(first) = fatal_errors.into_iter().min_by_key(|fatal| fatal.index) {
        return Err(first.error);
    }
    let mut reports = pipeline.reports.into_inner();
    reports.sort_by_key(|report| report.index);
    Ok(reports)
}

struct Pipeline<'a> {
    cx: &'a RunContext<'a>,
    indices: &'a [usize],
    /// The position in `indices` of the next input to start.
    next: AtomicUsize,
    /// Whether an error has ended the run. Inputs in flight are still finished.
    is_aborted: AtomicBool,
    reports: Mutex<Vec<InputReport>>,
    fatal_errors: Mutex<Vec<FatalError>>,
}

struct FatalError {
    /// That of the input.
    index: usize,
    error: Error,
}

/// An input that waits for its files to be published.
struct Unpublished {
    index: usize,
    finished: Finished,
    files: FileSet,
}

impl Pipeline<'_> {
    fn run(&self) -> Result<()> {
        let cx = self.cx;
        let group_size = self.max_group_size();
        let (sender, receiver) = sync_channel(group_size);

        thread::scope(|scope| {
            thread::Builder::new()
                .name("septum publish".to_owned())
                .spawn_scoped(scope, move || self.publish(&receiver, group_size))
                .map_err(|source| JobError::SpawnPublisher { source })?;

            for _ in 1..cx.in_flight {
                // If a thread cannot start, the others do its share.
                let sender = sender.clone();
                let builder = thread::Builder::new().name("septum input".to_owned());
                let _ = builder.spawn_scoped(scope, move || self.work(sender));
            }
            self.work(sender);
            Ok(())
        })
    }

    /// How many inputs are published together. Two groups may be open beside the inputs in flight.
    fn max_group_size(&self) -> usize {
        let names = &self.cx.names;
        let spare_files =
            open_file_budget().saturating_sub(self.cx.in_flight * files_in_flight(names));
        let group_files = (spare_files / 2).min(MAX_GROUP_FILES);
        (group_files / names.max_files_per_input()).max(1)
    }

    fn work(&self, publisher: SyncSender<Unpublished>) {
        while !self.is_aborted.load(Relaxed) {
            let position = self.next.fetch_add(1, Relaxed);
            let Some(&index) = self.indices.get(position) else {
                return;
            };

            match one_input::process(self.cx, index, position) {
                Ok(Written {
                    finished,
                    files: Some(files),
                }) => {
                    // The other end is gone only if its thread has panicked.
                    if publisher
                        .send(Unpublished {
                            index,
                            finished,
                            files,
                        })
                        .is_err()
                    {
                        return;
                    }
                }
                outcome => self.end(index, outcome.map(|written| written.finished)),
            }
        }
    }

    fn publish(&self, workers: &Receiver<Unpublished>, group_size: usize) {
        while let Ok(first) = workers.recv() {
            let mut inputs = Vec::new();
            let mut sets = Vec::new();
            let deadline = Instant::now() + GATHERING_TIME;
            let next = || {
                workers
                    .recv_timeout(deadline.saturating_duration_since(Instant::now()))
                    .ok()
            };
            for input in iter::once(first)
                .chain(iter::from_fn(next))
                .take(group_size)
            {
                inputs.push((input.index, input.finished));
                sets.push(input.files);
            }

            let outcomes = self.cx.options.publisher.publish(sets);
            for ((index, finished), outcome) in inputs.into_iter().zip(outcomes) {
                self.end(
                    index,
                    outcome.map(|()| finished).map_err(InputFailure::from),
                );
            }
        }
    }

    /// Reports what has become of an input, or aborts the run.
    fn end(&self, index: usize, outcome: Result<Finished, InputFailure>) {
        let cx = self.cx;
        let outcome = match outcome {
            Ok(finished) => Ok(finished),
            Err(failure) if cx.options.keep_going && !failure.is_fatal => Err(failure.error),
            Err(InputFailure { error, .. }) => {
                self.is_aborted.store(true, Relaxed);
                self.fatal_errors.lock().push(FatalError { index, error });
                return;
            }
        };

        let report = InputReport {
            index,
            name: cx.inputs[index].name(),
            outcome,
        };
        cx.observer.finished(&report);
        self.reports.lock().push(report);
    }
}
