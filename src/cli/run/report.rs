//! What a run says at its end: the summary, the report and the trace.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use septum_core::options::ByteSize;
use septum_core::timers::TimerReport;
use septum_core::{Error, Result};
use septum_core::{MemoryReport, backend::CompileStats};
use septum_workflow::files::WholeFile;
use serde_json::{Value, json};

use super::input::Done;
use super::{Run, stop};
use crate::cli::print;

/// The version of the report's format.
const VERSION: u32 = 1;

/// An input's place on the command line, and what became of it.
type Outcome = (usize, Result<Done>);

pub(super) fn finish(run: &Run<'_>, outcomes: &[Outcome], started: Instant) -> Result<()> {
    let timers = run.engine.device().timer_report()?;
    let wall_ms = started.elapsed().as_secs_f64() * 1e3;
    for (path, covered) in files(run, run.args.report.as_deref(), outcomes) {
        save(
            &path,
            print::to_json(&report(run, &covered, &timers, wall_ms)?)?.as_bytes(),
        )?;
    }
    for (path, _) in files(run, run.args.trace.as_deref(), outcomes) {
        let mut trace = Vec::new();
        timers
            .write_trace(&mut trace)
            .map_err(|cause| Error::io("write", &path, cause))?;
        save(&path, &trace)?;
    }
    run.global.say(summary(run, outcomes, &timers, wall_ms)?);
    Ok(())
}

fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    if path == Path::new("-") {
        return print::data(String::from_utf8_lossy(bytes));
    }
    let _held = stop::hold();
    WholeFile::save(path, bytes)
}

/// The files that a pattern gives, each with the inputs that it covers.
fn files<'a>(
    run: &Run<'_>,
    pattern: Option<&Path>,
    outcomes: &'a [Outcome],
) -> BTreeMap<PathBuf, Vec<&'a Outcome>> {
    let mut files: BTreeMap<PathBuf, Vec<&Outcome>> = BTreeMap::new();
    for (pattern, outcome) in pattern
        .into_iter()
        .flat_map(|pattern| outcomes.iter().map(move |outcome| (pattern, outcome)))
    {
        run.names
            .each(pattern, &run.job, outcome.0)
            .into_iter()
            .for_each(|path| files.entry(path).or_default().push(outcome));
    }
    files
}

/// What was compiled and allocated, also for the steps that were placed on the CPU device.
fn usage(run: &Run<'_>) -> Result<(CompileStats, MemoryReport)> {
    let (mut stats, mut memory) = (
        run.engine.device().compile_stats(),
        run.engine.device().memory_report()?,
    );
    for device in run.engine.devices().skip(1) {
        let (more, used) = (device.compile_stats(), device.memory_report()?);
        stats.compiled += more.compiled;
        stats.cache_hits += more.cache_hits;
        stats.compile_time += more.compile_time;
        memory.peak_bytes += used.peak_bytes;
        memory.reserved_bytes += used.reserved_bytes;
        memory.system_allocations += used.system_allocations;
    }
    Ok((stats, memory))
}

fn report(
    run: &Run<'_>,
    outcomes: &[&Outcome],
    timers: &TimerReport,
    wall_ms: f64,
) -> Result<Value> {
    let device = run.engine.device();
    let (stats, memory) = usage(run)?;
    let input = |(index, outcome): &&Outcome| {
        let path = run.job.inputs[*index].name();
        match outcome {
            Err(error) => json!({ "path": path, "status": "failed", "error": error.to_string() }),
            Ok(done) => json!({
                "path": path,
                "status": if done.was_skipped { "skipped" } else { "done" },
                "sha256": done.sha256,
                "rows": done.rows,
                "compute_ms": done.compute_ms,
                "counts": done.counts.iter().cloned().collect::<BTreeMap<_, _>>(),
                "outputs": done.outputs,
            }),
        }
    };
    Ok(json!({
        "version": VERSION,
        "septum": env!("CARGO_PKG_VERSION"),
        "workflow": run.job.workflow.name(),
        "parameters": run.job.parameters.iter().collect::<BTreeMap<_, _>>(),
        "side_tables": run.side_tables.iter().cloned().collect::<BTreeMap<_, _>>(),
        "backend": device.info().backend,
        "device": device.info().name,
        "device_details": device.info().details,
        "threads": device.threads(),
        "streams": device.options().streams,
        "shard": run.shard,
        "repeat": run.args.repeat,
        "config": device.options(),
        "rtc": { "compiled": stats.compiled, "cache_hits": stats.cache_hits, "compile_ms": stats.compile_time.as_secs_f64() * 1e3 },
        "memory": memory,
        "wall_ms": wall_ms,
        "compute_ms": outcomes.iter().filter_map(|(_, outcome)| outcome.as_ref().ok()).fold(0.0, |sum, done| sum + done.compute_ms),
        "timers": timers,
        "inputs": outcomes.iter().map(input).collect::<Vec<_>>(),
    }))
}

fn summary(
    run: &Run<'_>,
    outcomes: &[Outcome],
    timers: &TimerReport,
    wall_ms: f64,
) -> Result<String> {
    let (device, mut lines) = (run.engine.device(), Vec::new());
    let done: Vec<&Done> = outcomes
        .iter()
        .filter_map(|(_, outcome)| outcome.as_ref().ok())
        .collect();
    if !timers.rows().is_empty() {
        lines.push(format!("{timers}\n"));
    }
    lines.extend(
        done.iter()
            .filter_map(|done| Some(format!("{}\n", done.preview.as_ref()?))),
    );
    let info = device.info();
    let shard = if run.shard.count > 1 {
        format!(", shard {}/{}", run.shard.index, run.shard.count)
    } else {
        String::new()
    };
    lines.push(format!(
        "{} on {} ({}), {}{shard}",
        run.job.workflow.name(),
        info.backend,
        info.name,
        print::counted(device.threads(), "thread")
    ));
    for note in done.iter().flat_map(|done| &done.notes) {
        if !lines.contains(note) {
            lines.push(note.clone());
        }
    }
    let mut totals: Vec<(&str, usize)> = Vec::new();
    for (name, count) in done.iter().flat_map(|done| &done.counts) {
        match totals.iter_mut().find(|(other, _)| other == name) {
            Some((_, total)) => *total += count,
            None => totals.push((name, *count)),
        }
    }
    let totals: String = totals
        .iter()
        .map(|(name, count)| format!(", {count} {name}"))
        .collect();
    let skipped = done.iter().filter(|done| done.was_skipped).count();
    let skipped = if skipped > 0 {
        format!(" ({skipped} finished earlier)")
    } else {
        String::new()
    };
    lines.push(format!(
        "{}{skipped}{totals}",
        print::counted(done.len(), "input")
    ));
    let (stats, compute_ms) = (
        device.compile_stats(),
        done.iter().fold(0.0, |sum, done| sum + done.compute_ms),
    );
    let median = if run.args.repeat > 1 {
        format!(" (median of {})", run.args.repeat)
    } else {
        String::new()
    };
    let peak = ByteSize(device.memory_report()?.peak_bytes as u64);
    let rtc = if stats.compiled + stats.cache_hits > 0 {
        format!(
            "; {} compiled, {} from the cache",
            stats.compiled, stats.cache_hits
        )
    } else {
        String::new()
    };
    lines.push(format!(
        "compute {compute_ms:.3} ms{median}, in all {wall_ms:.0} ms; peak memory {peak}{rtc}"
    ));
    let written: Vec<&str> = done
        .iter()
        .filter(|done| !done.was_skipped)
        .flat_map(|done| &done.outputs)
        .map(|file| file.path.as_str())
        .collect();
    match (written.as_slice(), run.args.output.is_some()) {
        ([], false) if done.iter().any(|done| done.preview.is_some()) || done.len() > 1 => {
            lines.push("nothing was written; name a file or folder with `-o`".to_owned())
        }
        ([], _) => {}
        (few, _) if few.len() <= 4 => lines.push(format!("wrote {}", few.join(", "))),
        (many, _) => lines.push(format!(
            "wrote {} and {} more files",
            many[0],
            many.len() - 1
        )),
    }
    Ok(lines.join("\n"))
}
