//! Collects a run's [`Report`], and writes the JSON reports and the traces that were asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use septum_core::timers::TimerReport;
use septum_core::{Device, Error, Result};
use serde_json::{Value, json};

use super::context::RunContext;
use super::report::{FileDigest, Finished, InputReport, Report, total_compute_ms};
use crate::Plugin;

/// The version of the report's format.
const VERSION: u32 = 1;

/// The report of a run whose `inputs` have all ended.
pub(super) fn collect(
    cx: &RunContext<'_>,
    inputs: Vec<InputReport>,
    merged: Finished,
) -> Result<Report> {
    let device = cx.engine.device();
    let mut timers = device.timer_report()?;
    append_timers(&mut timers, &inputs);

    // Steps that were placed on other devices count too.
    let mut compiled = device.compile_stats();
    let mut memory = device.memory_report()?;
    for other in cx.engine.devices().skip(1) {
        timers.append(&other.timer_report()?);

        let other_compiled = other.compile_stats();
        compiled.compiled += other_compiled.compiled;
        compiled.cache_hits += other_compiled.cache_hits;
        compiled.compile_time += other_compiled.compile_time;

        let other_memory = other.memory_report()?;
        memory.peak_bytes += other_memory.peak_bytes;
        memory.reserved_bytes += other_memory.reserved_bytes;
        memory.system_allocations += other_memory.system_allocations;
    }

    let native_kernels: BTreeSet<String> = cx
        .engine
        .devices()
        .flat_map(Device::native_kernels)
        .collect();

    // This comes last, so that it counts in no other figure.
    let wall_ms = cx.started.elapsed().as_secs_f64() * 1e3;
    let has_use_for_speed = cx.options.report.is_some() && !timers.rows().is_empty();
    let copy_speed = has_use_for_speed.then(|| device.measure_copy_speed());

    Ok(Report {
        device: device.clone(),
        shard: cx.names.shard,
        inputs,
        merged: merged.outputs,
        merged_counts: merged.counts,
        placement: cx.placement.lock().clone(),
        passed_over: cx.runner.input_list.passed_over.clone(),
        notes: cx.notes.lock().iter().cloned().collect(),
        timers,
        copy_gb_per_s: copy_speed.and_then(Result::ok),
        compiled,
        native_kernels: native_kernels.into_iter().collect(),
        memory,
        wall_ms,
    })
}

/// Writes the reports and the traces. A name with placeholders gives several of each.
pub(super) fn save(cx: &RunContext<'_>, report: &Report) -> Result<()> {
    let reports = group_by_file(report, |index| cx.names.reports(&cx.inputs[index], index));
    for (path, inputs) in reports {
        let json = format!("{:#}\n", report_json(cx, report, &inputs)?);
        cx.options.publisher.save(&path, json.as_bytes())?;
    }

    let traces = group_by_file(report, |index| cx.names.traces(&cx.inputs[index], index));
    for (path, inputs) in traces {
        save_trace(cx, report, &path, &inputs)?;
    }
    Ok(())
}

/// The files that `paths` gives for each input's index, each with the inputs that it covers.
fn group_by_file(
    report: &Report,
    paths: impl Fn(usize) -> Vec<PathBuf>,
) -> BTreeMap<PathBuf, Vec<&InputReport>> {
    let mut files: BTreeMap<PathBuf, Vec<&InputReport>> = BTreeMap::new();
    for input in &report.inputs {
        for path in paths(input.index) {
            files.entry(path).or_default().push(input);
        }
    }
    files
}

fn save_trace(
    cx: &RunContext<'_>,
    report: &Report,
    path: &Path,
    inputs: &[&InputReport],
) -> Result<()> {
    // The trace of the run that did these inputs says more than an empty one.
    let all_skipped = inputs.iter().all(|input| {
        input
            .finished()
            .is_some_and(|finished| finished.was_skipped)
    });
    if all_skipped && path.is_file() {
        return Ok(());
    }

    let mut own_timers = TimerReport::default();
    let timers = if cx.has_trace_for_each_input {
        append_timers(&mut own_timers, inputs.iter().copied());
        &own_timers
    } else {
        &report.timers
    };

    let mut trace = Vec::new();
    timers
        .write_trace(&mut trace)
        .map_err(|cause| Error::io("write", path, cause))?;
    cx.options.publisher.save(path, &trace)
}

/// Appends the timers of those `inputs` that have their own.
fn append_timers<'a>(timers: &mut TimerReport, inputs: impl IntoIterator<Item = &'a InputReport>) {
    for finished in inputs.into_iter().filter_map(InputReport::finished) {
        if let Some(own) = &finished.timers {
            timers.append(own);
        }
    }
}

fn report_json(cx: &RunContext<'_>, report: &Report, inputs: &[&InputReport]) -> Result<Value> {
    let runner = cx.runner;
    let parameters: BTreeMap<_, _> = runner.parameters.iter().collect();
    let mut side_tables = BTreeMap::new();
    for table in runner.side_tables()? {
        let file = FileDigest {
            path: table.path.display().to_string(),
            sha256: table.source.sha256().unwrap_or_default().to_owned(),
        };
        side_tables.insert(&table.name, file);
    }

    // septum's own plugins go by its version.
    let plugins = runner.workflow.registry().plugins();
    let plugins = plugins.filter(|plugin| !plugin.origin.is_built_in());
    let plugins: Vec<Value> = plugins.map(Plugin::to_json).collect::<Result<_>>()?;

    let device = &report.device;
    let info = device.info();
    Ok(json!({
        "version": VERSION,
        "septum": env!("CARGO_PKG_VERSION"),
        "workflow": runner.workflow.name(),
        "plugins": plugins,
        "parameters": parameters,
        "side_tables": side_tables,
        "backend": info.backend,
        "placement": report.placement,
        "device": info.name,
        "device_details": info.details,
        "threads": device.threads(),
        "streams": device.options().streams,
        "shard": report.shard,
        "repeat": cx.repeat,
        "config": device.options(),
        "rtc": {
            "compiled": report.compiled.compiled,
            "cache_hits": report.compiled.cache_hits,
            "compile_ms": report.compiled.compile_time.as_secs_f64() * 1e3,
        },
        "native_kernels": report.native_kernels,
        "memory": report.memory,
        "wall_ms": report.wall_ms,
        "compute_ms": total_compute_ms(inputs.iter().copied()),
        "timers": report.timers,
        "steps": report.timers.steps(),
        "copy_gb_per_s": report.copy_gb_per_s,
        "merged": report.merged,
        "inputs": inputs.iter().copied().map(input_json).collect::<Vec<_>>(),
    }))
}

fn input_json(input: &InputReport) -> Value {
    match &input.outcome {
        Ok(finished) => json!({
            "path": input.name,
            "status": if finished.was_skipped { "skipped" } else { "done" },
            "sha256": finished.sha256,
            "rows": finished.rows,
            "compute_ms": finished.compute_ms,
            "counts": finished.counts.iter().cloned().collect::<BTreeMap<_, _>>(),
            "side_tables": finished.side_tables,
            "outputs": finished.outputs,
        }),
        Err(error) => json!({
            "path": input.name,
            "status": "failed",
            "error": error.to_string(),
        }),
    }
}
