//! One run of a [`Runner`]: the checks at its start, and the report at its end.

use std::collections::BTreeSet;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::thread;
use std::time::Instant;

use parking_lot::{Mutex, RwLock};
use septum_core::{Device, Error, Options, Result};

use super::context::{RunContext, Timing};
use super::error::JobError;
use super::fingerprint::Fingerprint;
use super::in_flight::{self, Turns};
use super::inputs::Input;
use super::job::Runner;
use super::merge::Merger;
use super::names::OutputNames;
use super::options::{Observer, RunOptions};
use super::report::Report;
use super::shard_round::Membership;
use super::{clashes, pipeline, report_files};
use crate::Engine;
use crate::output::Protection;

impl Runner {
    /// Runs the workflow on the inputs, on the device that `device` configures, and writes the
    /// outputs.
    ///
    /// With [`RunOptions::keep_going`], inputs that failed are in the report. Otherwise the first
    /// is the error.
    pub fn run(
        &self,
        options: &RunOptions,
        device: &Options,
        observer: &dyn Observer,
    ) -> Result<Report> {
        let report = execute(self, options, device, observer);
        // What a failed run has published is synced too.
        let synced = options.publisher.sync();

        let report = report?;
        synced?;
        Ok(report)
    }
}

fn execute(
    runner: &Runner,
    options: &RunOptions,
    device: &Options,
    observer: &dyn Observer,
) -> Result<Report> {
    let started = Instant::now();
    if runner.is_sample() && (options.resume || options.shard.is_some()) {
        return Err(JobError::ResumeOrShardWithoutInput.into());
    }

    if options.merge && (options.resume || options.shard.is_some()) {
        return Err(JobError::MergeInParts.into());
    }

    // Opening a GPU takes longer than checking the names of thousands of files, so the two overlap.
    let (files, opened) = thread::scope(|scope| {
        let opening = thread::Builder::new().spawn_scoped(scope, || Device::open(device));
        let files = CheckedFiles::new(runner, options);
        let opened = match opening {
            Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
            Err(_) => Device::open(device),
        };
        (files, opened)
    });
    let CheckedFiles {
        names,
        inputs,
        protection,
        own_indices,
        summaries,
    } = files?;

    let engine = build_engine(runner, options, opened)?;
    let repeat = options.repeat.unwrap_or(1).max(1);
    let in_flight = in_flight::inputs(options, engine.device(), &inputs, &names);
    let turn_count = if summaries.has_trace_for_each_input {
        // The timers are the whole device's.
        1
    } else {
        in_flight::runs(options, engine.device(), in_flight)
    };
    let timing = if options.report.is_some() || options.trace.is_some() || device.debug.timers {
        Timing::All
    } else if options.timers {
        Timing::Sampled
    } else {
        Timing::Off
    };
    let cx = RunContext {
        runner,
        options,
        observer,
        started,
        inputs,
        names,
        protection,
        engine,
        repeat,
        in_flight: in_flight.clamp(1, own_indices.len().max(1)),
        timing,
        has_trace_for_each_input: summaries.has_trace_for_each_input,
        turns: Turns::new(turn_count),
        memory_lock: RwLock::default(),
        shared_fingerprint: OnceLock::new(),
        reference_guesses: OnceLock::new(),
        notes: Mutex::default(),
        placement: Mutex::default(),
        merger: Merger::default(),
    };

    let membership = join_round(&cx)?;
    observer.started(own_indices.len());
    let input_reports = pipeline::process_inputs(&cx, &own_indices)?;
    if let Some(membership) = membership {
        membership.finish();
    }

    let merged = cx.merger.publish(&cx)?;
    let report = report_files::collect(&cx, input_reports, merged)?;
    report_files::save(&cx, &report)?;
    Ok(report)
}

/// The files of a run, of which none clashes with another or with what must be kept.
struct CheckedFiles {
    names: OutputNames,
    /// Those of all shards.
    inputs: Vec<Input>,
    protection: Protection,
    /// Those of this shard's inputs.
    own_indices: Vec<usize>,
    summaries: SummaryFiles,
}

impl CheckedFiles {
    /// The names are checked for the inputs of all shards, before anything is written.
    fn new(runner: &Runner, options: &RunOptions) -> Result<Self> {
        let names = OutputNames::new(runner, options)?;
        if names.shared_state_folder().is_some() {
            Fingerprint::start_on_program();
        }
        let inputs = clashes::without_earlier_outputs(&names, runner.inputs());
        let mut protection = Protection::new(options.force);
        runner.protect_with(&inputs, &mut protection);
        clashes::check(&names, &inputs, &protection)?;

        let own_indices = names.shard.indices(inputs.len());
        let summaries = SummaryFiles::new(&names, &inputs, &own_indices);
        summaries.withdraw(options)?;
        if !options.keep_going {
            check_inputs_exist(&inputs, &own_indices)?;
        }
        Ok(Self {
            names,
            inputs,
            protection,
            own_indices,
            summaries,
        })
    }
}

/// The reports and the traces that this shard writes at its end.
#[derive(Default)]
struct SummaryFiles {
    reports: BTreeSet<PathBuf>,
    traces: BTreeSet<PathBuf>,
    has_trace_for_each_input: bool,
}

impl SummaryFiles {
    fn new(names: &OutputNames, inputs: &[Input], indices: &[usize]) -> Self {
        let mut files = Self::default();
        for &index in indices {
            files.reports.extend(names.reports(&inputs[index], index));
            files.traces.extend(names.traces(&inputs[index], index));
        }
        if let Some(&first) = indices.first() {
            let traces_of_first = names.traces(&inputs[first], first);
            files.has_trace_for_each_input = files.traces.len() > traces_of_first.len();
        }
        files
    }

    /// Removes those of the last run. If this run fails or is killed, they must not seem to be
    /// about it.
    fn withdraw(&self, options: &RunOptions) -> Result<()> {
        for path in &self.reports {
            options.publisher.withdraw(path)?;
        }
        // A resumed run leaves the traces, since those of skipped inputs still hold.
        if !options.resume {
            for path in &self.traces {
                options.publisher.withdraw(path)?;
            }
        }
        Ok(())
    }
}

/// Reports a missing input at the start, and not after the work on those before it.
fn check_inputs_exist(inputs: &[Input], indices: &[usize]) -> Result<()> {
    for &index in indices {
        if let Some(path) = inputs[index].path() {
            path.metadata()
                .map_err(|cause| Error::io("read", path, cause))?;
        }
    }
    Ok(())
}

fn build_engine(runner: &Runner, options: &RunOptions, device: Result<Device>) -> Result<Engine> {
    let mut builder = runner.engine()?.keep(options.keep.clone());
    if options.plot.is_some() {
        builder = builder.with_panels();
    }
    if options.merge {
        builder = builder.merged();
    }

    let engine = builder.build(&device?)?;
    engine.device().set_tracing(options.trace.is_some());
    Ok(engine)
}

/// Compares this shard's list of inputs with those of the others, if the run keeps state.
fn join_round(cx: &RunContext<'_>) -> Result<Option<Membership>> {
    let Some(state_folder) = cx.names.shared_state_folder() else {
        return Ok(None);
    };
    // A run without shards takes part only to end the rounds that sharded runs left unfinished.
    let shard = cx.names.shard;
    if shard.count() == 1 && !Membership::has_rounds(&state_folder) {
        return Ok(None);
    }

    let mut states = Vec::new();
    for (index, input) in cx.inputs.iter().enumerate() {
        states.extend(cx.names.files(input, index).state);
    }
    if states.is_empty() {
        return Ok(None);
    }

    let job = Fingerprint::of_job(cx.runner, &cx.options.keep)?;
    Membership::join(&state_folder, shard, job, &states).map(Some)
}
