//! Events a second through the engine, from a program's own arrays, on the configured device.
//!
//! `$PEER_DATA` is a folder with `small.csv`, `hits.csv` and `tiled.csv`, which
//! docs/performance.md describes. Without one its rows are left out. An argument picks one input:
//! `small`, `tracker`, `experiment` or `tiled`.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use futures::executor::block_on;
use septum::sdk::{Parameters, Registry, Table};
use septum::workflow::files::{ReadOptions, Source};
use septum::workflow::{Engine, Schema, Workflow};
use septum::{Device, Result};

const ROUNDS: usize = 5;
const ROUND_TIME: Duration = Duration::from_millis(400);
/// More than any engine has in flight, so that its queue never runs dry.
const SUBMITTED_AHEAD: usize = 64;
const EVENTS_IN_A_BATCH: usize = 100;

const CLUE_PARAMETERS: &str = "dc=3 rhoc=8 dm=5 seed_dc=5";

/// An input, with an engine for it.
struct Case {
    engine: Engine,
    input: Table,
    parameters: Parameters,
}

impl Case {
    fn new(device: &Device, workflow: &str, input: Table, assignments: &str) -> Result<Self> {
        let workflow = Workflow::find(workflow, &Registry::linked()?)?;
        let mut parameters = Parameters::new();
        for (name, value) in assignments.split(' ').filter_map(|one| one.split_once('=')) {
            parameters.set(name, value);
        }
        Ok(Self {
            engine: Engine::new(&workflow, device)?,
            input,
            parameters,
        })
    }

    /// Runs a second, when each waits for the last.
    fn one_by_one(&self) -> Result<f64> {
        rate(|| self.engine.run(&self.input, &self.parameters).map(drop))
    }

    /// Runs a second, when one thread keeps the engine's queue full.
    fn submitted(&self) -> Result<f64> {
        let submit = || {
            self.engine
                .submit(self.input.clone(), self.parameters.clone())
        };
        let mut pending: VecDeque<_> = (0..SUBMITTED_AHEAD).map(|_| submit()).collect();
        let runs_per_second = rate(|| {
            pending.push_back(submit());
            pending.pop_front().map(block_on).transpose().map(drop)
        })?;
        pending
            .into_iter()
            .try_for_each(|run| block_on(run).map(drop))?;
        Ok(runs_per_second)
    }
}

/// How often a second `work` can be called: the median of the rounds, after one to warm up.
fn rate(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut rates = Vec::new();
    for _ in 0..=ROUNDS {
        let start = Instant::now();
        let mut calls = 0.0;
        while start.elapsed() < ROUND_TIME {
            work()?;
            calls += 1.0;
        }
        rates.push(calls / start.elapsed().as_secs_f64());
    }
    let measured = &mut rates[1..];
    measured.sort_by(f64::total_cmp);
    Ok(measured[ROUNDS / 2])
}

fn data_path(stem: &str) -> PathBuf {
    let folder = std::env::var_os("PEER_DATA").unwrap_or_default();
    Path::new(&folder).join(stem).with_extension("csv")
}

fn has_input(stem: &str) -> bool {
    let exists = data_path(stem).exists();
    if !exists {
        eprintln!("a row is left out: $PEER_DATA lacks {stem}.csv");
    }
    exists
}

fn read(stem: &str, device: &Device) -> Result<Table> {
    Source::open(data_path(stem), &ReadOptions::default())?.read_all(device)
}

/// Points in vectors, which on a GPU's host are pageable.
fn points(stem: &str, device: &Device) -> Result<Table> {
    let file = read(stem, device)?;
    let mut table = Table::new();
    for name in ["x0", "x1", "weight"] {
        table = table.with(name, file.values::<f32>(name)?)?;
    }
    Ok(table)
}

/// The hits of an event, repeated as `events` frames if that is more than 1.
fn hits(device: &Device, events: usize) -> Result<Table> {
    let file = read("hits", device)?;
    let mut table = Table::new().with("layer", file.values::<i32>("layer")?.repeat(events))?;
    for name in ["x", "y", "z"] {
        table = table.with(name, file.values::<f32>(name)?.repeat(events))?;
    }
    if events == 1 {
        return Ok(table);
    }
    let frames = (0..events as i32).flat_map(|frame| vec![frame; file.rows()]);
    table.with("frame", frames.collect::<Vec<i32>>())
}

fn small(device: &Device) -> Result<()> {
    let case = Case::new(device, "clue", points("small", device)?, CLUE_PARAMETERS)?;
    println!("| small, one by one | {:.0} |", case.one_by_one()?);
    println!("| small, submitted | {:.0} |", case.submitted()?);
    Ok(())
}

fn tracker(device: &Device) -> Result<()> {
    let case = Case::new(device, "tracker", hits(device, 1)?, "field=2")?;
    println!("| tracker, one by one | {:.0} |", case.one_by_one()?);
    println!("| tracker, submitted | {:.0} |", case.submitted()?);
    Ok(())
}

fn tracker_batch(device: &Device) -> Result<()> {
    let input = hits(device, EVENTS_IN_A_BATCH)?;
    let mut batch = Case::new(device, "tracker", input, "field=2 frame=frame")?;
    // This is the rate that the kernels allow, so the input starts in pinned memory.
    let prepared = batch
        .engine
        .prepare(&Schema::of(&batch.input), &batch.parameters)?;
    batch.input = prepared.stage(&batch.input)?;
    let events = batch.one_by_one()? * EVENTS_IN_A_BATCH as f64;
    println!("| tracker, {EVENTS_IN_A_BATCH} events in one input | {events:.0} |");
    Ok(())
}

fn tiled(device: &Device) -> Result<()> {
    let case = Case::new(device, "clue", points("tiled", device)?, CLUE_PARAMETERS)?;
    println!("| tiled, from vectors | {:.0} |", case.one_by_one()?);

    let to_vectors = rate(|| {
        let outputs = case.engine.run(&case.input, &case.parameters)?;
        let points = outputs.table("points")?;
        points.values::<i32>("cluster_id")?;
        points.values::<u8>("is_seed").map(drop)
    })?;
    println!("| tiled, from and to vectors | {to_vectors:.0} |");
    Ok(())
}

/// The chain of `examples/experiment` on a generated event.
fn experiment(device: &Device) -> Result<()> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/experiment");
    let generator = Registry::linked()?.generator("pixels.digis")?;
    let digis = generator.generate(&Parameters::new(), 1)?;
    let case = Case::new(device, folder, digis, "")?;
    println!("| experiment, one by one | {:.0} |", case.one_by_one()?);
    println!("| experiment, submitted | {:.0} |", case.submitted()?);
    Ok(())
}

fn main() -> Result<()> {
    let device = septum::open_from_env()?;
    println!("{}, {} threads\n", device.info().name, device.threads());
    println!("| | events a second |\n|---|---|");

    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let is_wanted = |name: &str| filter.as_ref().is_none_or(|filter| name.contains(filter));
    if is_wanted("small") && has_input("small") {
        small(&device)?;
    }
    if is_wanted("tracker") && has_input("hits") {
        tracker(&device)?;
    }
    if is_wanted("tracker in batches") && has_input("hits") {
        tracker_batch(&device)?;
    }
    if is_wanted("experiment") {
        experiment(&device)?;
    }
    if is_wanted("tiled") && has_input("tiled") {
        tiled(&device)?;
    }
    Ok(())
}
