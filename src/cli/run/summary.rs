//! The summary that is printed at the end of a run.

use indexmap::IndexMap;
use septum_core::options::ByteSize;
use septum_workflow::runner::{Finished, Report, RunOptions, Runner};

use crate::cli::print;

/// Up to this many files are named.
const MAX_LISTED_FILES: usize = 4;

pub(super) fn summary(
    runner: &Runner,
    options: &RunOptions,
    report: &Report,
    preview: Option<&str>,
) -> String {
    let finished: Vec<&Finished> = report
        .inputs
        .iter()
        .filter_map(|input| input.outcome.as_ref().ok())
        .collect();

    let mut lines = Vec::new();
    if !report.timers.rows().is_empty() {
        lines.push(format!("{}", report.timers));
        let copy_line = |speed| format!("a large copy on this device has {speed:.1} GB/s");
        lines.extend(report.copy_gb_per_s.map(copy_line));
        lines.extend(timed_inputs_line(&finished));
        lines.push(String::new());
    }
    if let Some(rows) = preview {
        lines.push(format!("{rows}\n"));
    }
    if runner.is_sample() {
        lines.push(format!(
            "no input was given, so `{}` ran on its sample",
            runner.workflow().name()
        ));
    }
    lines.push(device_line(runner, report));
    lines.extend(placement_lines(report));
    lines.extend(report.notes.iter().cloned());
    lines.extend(ignored_files_line(report));
    lines.push(counts_line(report, &finished));
    lines.push(time_line(options, report));
    lines.extend(outputs_line(options, report, &finished));
    lines.join("\n")
}

/// Says so if the timers are of a sample of the inputs.
fn timed_inputs_line(finished: &[&Finished]) -> Option<String> {
    let computed = finished.iter().filter(|input| !input.was_skipped).count();
    let timed = finished.iter().filter(|input| input.was_timed).count();
    (timed < computed).then(|| {
        format!("these times are of {timed} of the {computed} inputs; `--report` times all")
    })
}

/// The files in input folders that were not taken as inputs.
fn ignored_files_line(report: &Report) -> Option<String> {
    if report.passed_over.is_empty() {
        return None;
    }
    let names: Vec<String> = report
        .passed_over
        .iter()
        .map(|path| path.display().to_string())
        .collect();
    let names = list_files(&names);
    Some(format!("no inputs, by their extensions: {names}"))
}

fn outputs_line(options: &RunOptions, report: &Report, finished: &[&Finished]) -> Option<String> {
    let written: Vec<String> = finished
        .iter()
        .filter(|input| !input.was_skipped)
        .flat_map(|input| &input.outputs)
        .chain(&report.merged)
        .map(|file| match file.path.as_str() {
            "-" => "the standard output".to_owned(),
            path => path.to_owned(),
        })
        .collect();

    if !written.is_empty() {
        Some(format!("wrote {}", list_files(&written)))
    } else if options.output.is_none() && !finished.is_empty() {
        Some("nothing was written; name a file or folder with `-o`".to_owned())
    } else {
        None
    }
}

fn list_files(files: &[String]) -> String {
    if files.len() <= MAX_LISTED_FILES {
        files.join(", ")
    } else {
        format!("{} and {} more files", files[0], files.len() - 1)
    }
}

fn device_line(runner: &Runner, report: &Report) -> String {
    let info = report.device.info();
    let threads = print::counted(report.device.threads(), "thread");
    let mut line = format!(
        "{} on {} ({}), {threads}",
        runner.workflow().name(),
        info.backend,
        info.name
    );
    if report.shard.count() > 1 {
        line += &format!(", shard {}/{}", report.shard.index(), report.shard.count());
    }
    line
}

/// The steps that ran on each other backend.
fn placement_lines(report: &Report) -> Vec<String> {
    let mut steps_by_backend: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for (step, backend) in &report.placement {
        if *backend != report.device.info().backend {
            steps_by_backend.entry(backend).or_default().push(step);
        }
    }
    let line = |(backend, steps): (&str, Vec<&str>)| format!("on {backend}: {}", steps.join(", "));
    steps_by_backend.into_iter().map(line).collect()
}

fn counts_line(report: &Report, finished: &[&Finished]) -> String {
    let mut line = print::counted(finished.len(), "input");
    let skipped = finished.iter().filter(|input| input.was_skipped).count();
    if skipped > 0 {
        line += &format!(" ({skipped} finished earlier)");
    }

    let mut totals: IndexMap<&str, usize> = IndexMap::new();
    for (name, count) in finished.iter().flat_map(|input| &input.counts) {
        *totals.entry(name).or_default() += count;
    }
    // Merging adds up rows with equal keys, so it leaves fewer.
    for (name, count) in &report.merged_counts {
        totals.insert(name, *count);
    }
    for (name, total) in totals {
        line += &format!(", {total} {name}");
    }
    line
}

fn time_line(options: &RunOptions, report: &Report) -> String {
    let mut line = format!("compute {:.3} ms", report.compute_ms());
    if let Some(repeat @ 2..) = options.repeat {
        line += &format!(" (median of {repeat})");
    }

    let peak = ByteSize(report.memory.peak_bytes as u64);
    line += &format!(", in all {:.0} ms; peak memory {peak}", report.wall_ms);

    let stats = &report.compiled;
    if stats.compiled + stats.cache_hits > 0 {
        line += &format!(
            "; {} compiled, {} from the cache",
            stats.compiled, stats.cache_hits
        );
    }
    line
}
