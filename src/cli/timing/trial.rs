//! One configuration of a job, with its device open and its inputs in memory.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use septum_core::timers::TimerReport;
use septum_core::{Device, Error, ErrorKind, Kernel, Options, Result};
use septum_sdk::Table;
use septum_workflow::files::Source;
use septum_workflow::runner::Runner;
use septum_workflow::{Engine, Outputs, Prepared};
use serde::{Deserialize, Serialize};

use super::reference::Reference;
use super::statistics::{median, quantile};

pub(in crate::cli) const MS_PER_SECOND: f64 = 1e3;

/// A turn is long enough that the caches and threads which the last trial has left count for little.
const MIN_TURN: Duration = Duration::from_millis(10);
/// With several runs in flight, starting the threads and waiting for the last must too.
const MIN_CONCURRENT_TURN: Duration = Duration::from_millis(50);
const MIN_RUNS_PER_THREAD: usize = 4;

/// The figure that trials are ranked by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::cli) enum Rank {
    Median,
    P99,
    Throughput,
}

pub(in crate::cli) struct Trial {
    engine: Engine,
    events: Vec<Event>,
    /// How many runs are in progress at once.
    pub in_flight: usize,
    pub turns: Vec<Turn>,
    /// How its outputs differ from the reference, if they ever have.
    pub difference: Option<String>,
}

struct Event {
    name: String,
    prepared: Prepared,
    table: Table,
}

/// A trial's part in one round: whole passes over its inputs.
pub(in crate::cli) struct Turn {
    /// The latency of each run.
    pub times_ms: Vec<f64>,
    /// Runs that are in flight together overlap in it.
    pub wall: Duration,
}

impl Turn {
    /// The figure that it is ranked by, in milliseconds.
    fn cost(&self, rank: Rank) -> f64 {
        match rank {
            Rank::Median => median(&self.times_ms),
            Rank::P99 => {
                let mut sorted = self.times_ms.clone();
                sorted.sort_by(f64::total_cmp);
                quantile(&sorted, 0.99)
            }
            Rank::Throughput => {
                self.wall.as_secs_f64() * MS_PER_SECOND / self.times_ms.len() as f64
            }
        }
    }
}

/// Hands out the inputs of a turn in order, to any thread, until a pass ends late enough.
struct Feed {
    input_count: usize,
    min_runs: usize,
    earliest_end: Instant,
    /// How many runs have begun, or `None` once the turn is over.
    begun: Mutex<Option<usize>>,
}

impl Feed {
    fn next(&self) -> Option<usize> {
        let mut begun = self.begun.lock().ok()?;
        let count = begun.take()?;
        let input = count % self.input_count;
        if input == 0 && count >= self.min_runs && Instant::now() >= self.earliest_end {
            return None;
        }
        *begun = Some(count + 1);
        Some(input)
    }
}

/// What one thread did in one turn.
#[derive(Default)]
struct ThreadRuns {
    times_ms: Vec<f64>,
    /// Those of its last run, with the position of the input.
    last_outputs: Option<(usize, Outputs)>,
}

impl Trial {
    /// `sources` are the runner's first inputs. One run is in flight, until the caller says otherwise.
    pub fn load(runner: &Runner, options: &Options, sources: &[Source]) -> Result<Self> {
        let engine = runner.engine()?.build(&Device::open(options)?)?;
        let mut events = Vec::new();
        for (input, source) in runner.inputs().iter().zip(sources) {
            let name = input.name();
            let _scope = septum_core::working_on(&name);
            let (prepared, table) = runner.load(&engine, input, source)?;
            events.push(Event {
                name,
                prepared,
                table,
            });
        }
        Ok(Self {
            engine,
            events,
            in_flight: 1,
            turns: Vec::new(),
            difference: None,
        })
    }

    pub fn device(&self) -> &Device {
        self.engine.device()
    }

    /// That device, and those that steps are placed on.
    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.engine.devices()
    }

    /// Those that any of its runs may launch. One may come several times.
    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.events
            .iter()
            .flat_map(|event| event.prepared.kernels())
    }

    /// Its cost in each round.
    pub fn costs(&self, rank: Rank) -> Vec<f64> {
        self.turns.iter().map(|turn| turn.cost(rank)).collect()
    }

    fn run(&self, input: usize) -> Result<Outputs> {
        let Event {
            name,
            prepared,
            table,
        } = &self.events[input];
        let _scope = septum_core::working_on(name);
        prepared.run(table).map_err(|error| error.context(name))
    }

    /// Runs each input once, and compares all outputs.
    pub fn check(&mut self, reference: &mut Reference) -> Result<()> {
        for input in 0..self.events.len() {
            let outputs = self.run(input)?;
            self.compare(reference, input, &outputs)?;
        }
        Ok(())
    }

    fn compare(
        &mut self,
        reference: &mut Reference,
        input: usize,
        outputs: &Outputs,
    ) -> Result<()> {
        if let Some(difference) = reference.check(input, outputs)? {
            self.difference = Some(match self.events.as_slice() {
                [_] => difference,
                events => format!("{}: {difference}", events[input].name),
            });
        }
        Ok(())
    }

    /// Runs each input once with the timers on. That is slower than a turn, in which runs are replayed.
    pub fn profile(&self) -> Result<TimerReport> {
        for device in self.devices() {
            device.set_tracing(false);
            device.set_timers(true)?;
        }
        for input in 0..self.events.len() {
            self.run(input)?;
        }

        let mut report = TimerReport::default();
        for device in self.devices() {
            report.append(&device.timer_report()?);
            device.set_timers(device.options().debug.timers)?;
        }
        Ok(report)
    }

    /// Times one turn, and compares the outputs of each thread's last run.
    pub(super) fn take_turn(&mut self, reference: &mut Reference) -> Result<Turn> {
        let start = Instant::now();
        let is_concurrent = self.in_flight > 1;
        let feed = Feed {
            input_count: self.events.len(),
            min_runs: if is_concurrent {
                MIN_RUNS_PER_THREAD * self.in_flight
            } else {
                1
            },
            earliest_end: start
                + if is_concurrent {
                    MIN_CONCURRENT_TURN
                } else {
                    MIN_TURN
                },
            begun: Mutex::new(Some(0)),
        };
        let threads = self.run_on_threads(&feed)?;
        let wall = start.elapsed();

        let mut times_ms = Vec::new();
        for thread in threads {
            times_ms.extend(thread.times_ms);
            if let Some((input, outputs)) = thread.last_outputs {
                self.compare(reference, input, &outputs)?;
            }
        }
        Ok(Turn { times_ms, wall })
    }

    fn run_on_threads(&self, feed: &Feed) -> Result<Vec<ThreadRuns>> {
        let thread_error = || Error::new(ErrorKind::Unavailable, "a thread could not run");
        std::thread::scope(|scope| {
            let mut others = Vec::new();
            for _ in 1..self.in_flight {
                let builder = std::thread::Builder::new();
                others.push(builder.spawn_scoped(scope, || self.run_from(feed)));
            }

            let mut threads = vec![self.run_from(feed)?];
            for handle in others {
                let handle = handle.map_err(|_| thread_error())?;
                threads.push(handle.join().map_err(|_| thread_error())??);
            }
            Ok(threads)
        })
    }

    fn run_from(&self, feed: &Feed) -> Result<ThreadRuns> {
        let mut runs = ThreadRuns::default();
        while let Some(input) = feed.next() {
            // The last outputs go first, so that the peak of memory is that of one run.
            runs.last_outputs = None;
            let start = Instant::now();
            let outputs = self.run(input)?;
            runs.times_ms
                .push(start.elapsed().as_secs_f64() * MS_PER_SECOND);
            runs.last_outputs = Some((input, outputs));
        }
        Ok(runs)
    }
}
