//! Looks for faster settings, one kind after another, until the time is up.
//!
//! Among many candidates one may look fast by chance. So a find is kept only if it wins again, on
//! new devices and in rounds of its own.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use septum_config::Layers;
use septum_core::lang::abi::STACK_BYTES;
use septum_core::{Error, ErrorKind, Options, Result};
use septum_workflow::files::Source;
use septum_workflow::runner::Runner;

use super::kernels::{Dimension, KernelSetting, KernelTimes, TunedKernel};
use crate::cli::global::Global;
use crate::cli::print::counted;
use crate::cli::timing::{
    Interval, Rank, Reference, RoundPlan, Setting, Trial, in_turn_order, run_rounds,
};

/// Each candidate holds its inputs in memory, so of more only the first are used.
const MAX_INPUTS: usize = 32;
const MIN_ROUNDS: usize = 15;
const MAX_ROUNDS: usize = 105;
/// The rounds with the timers on, for one dimension of the kernels' settings.
const PROFILE_ROUNDS: usize = 21;
const STREAM_COUNTS: [usize; 4] = [1, 2, 4, 8];
/// The share of the time that is left which one stage of the search may take.
const STAGE_SHARE: f64 = 0.3;

pub(super) struct Search<'a> {
    runner: &'a Runner,
    global: &'a Global,
    layers: Layers,
    sources: Vec<Source>,
    reference: Reference,
    deadline: Instant,
    /// The job as it is configured.
    start: Trial,
    kernels: Vec<TunedKernel>,
    /// Those that have been confirmed.
    settings: Vec<Setting>,
    gains: Vec<Gain>,
}

/// Some settings that have helped.
pub(super) struct Gain {
    pub what: &'static str,
    /// The cost before over that after.
    pub speed: Interval,
}

/// How candidates are timed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Load {
    /// For the median latency.
    OneAtATime,
    /// For the throughput, with the configured number in flight.
    Stream,
}

impl Load {
    fn rank(self) -> Rank {
        match self {
            Self::OneAtATime => Rank::Median,
            Self::Stream => Rank::Throughput,
        }
    }
}

/// `settings`, with each of `more` in place of any that has its key.
fn merged(settings: &[Setting], more: &[Setting]) -> Vec<Setting> {
    let is_kept = |own: &&Setting| more.iter().all(|new| new.key != own.key);
    settings
        .iter()
        .filter(is_kept)
        .chain(more)
        .cloned()
        .collect()
}

impl<'a> Search<'a> {
    pub fn new(runner: &'a Runner, global: &'a Global, budget: Duration) -> Result<Self> {
        let deadline = Instant::now()
            .checked_add(budget)
            .ok_or_else(|| Error::new(ErrorKind::InvalidArgument, "`--budget` is too long"))?;
        let inputs = runner.inputs().iter().take(MAX_INPUTS);
        let sources: Vec<Source> = inputs
            .map(|input| runner.open(input))
            .collect::<Result<_>>()?;
        let start = Trial::load(runner, &global.options()?, &sources)?;
        Ok(Self {
            runner,
            global,
            layers: global.layers()?,
            sources,
            reference: Reference::new(0.0),
            deadline,
            kernels: TunedKernel::all(&start),
            start,
            settings: Vec::new(),
            gains: Vec::new(),
        })
    }

    pub fn device_name(&self) -> &str {
        &self.start.device().info().name
    }

    pub fn settings(&self) -> &[Setting] {
        &self.settings
    }

    pub fn gains(&self) -> &[Gain] {
        &self.gains
    }

    /// Takes the outputs that all candidates must give. Says how a second run differs, if it does.
    pub fn instability(&mut self) -> Result<Option<String>> {
        self.start.check(&mut self.reference)?;
        self.start.check(&mut self.reference)?;
        Ok(self.start.difference.clone())
    }

    pub fn run(&mut self) -> Result<()> {
        let load = if self.sources.len() > 1 {
            Load::Stream
        } else {
            Load::OneAtATime
        };
        let defaults = self.defaults()?;
        self.confirm("the defaults", &defaults, load)?;

        let mut found = Vec::new();
        for dimension in Dimension::all(self.start.device()) {
            found = merged(&found, &self.search_kernels(&dimension, &found)?);
        }
        self.confirm("the kernels' settings", &found, load)?;

        let options = self.options(&[])?;
        if self.kernels.iter().any(TunedKernel::has_uniform_struct) {
            let other = Setting::new("rtc.fold_uniforms", !options.rtc.fold_uniforms);
            self.search_key("folding uniforms", vec![other], load)?;
        }
        self.search_key(
            "streams",
            counts("streams", &STREAM_COUNTS, options.streams),
            load,
        )?;

        let device = self.start.device();
        let most = 2 * device.threads().max(device.in_flight());
        let powers: Vec<usize> = (0..=most.ilog2()).map(|exponent| 1 << exponent).collect();
        let usual = self.load(&[], Load::Stream)?.in_flight;
        self.search_key(
            "runs in flight",
            counts("in_flight", &powers, usual),
            Load::Stream,
        )
    }

    /// What undoes the configuration's own values of the keys that are tuned.
    fn defaults(&self) -> Result<Vec<Setting>> {
        let options = self.options(&[])?;
        let usual = Options::default();
        let kernels = self.kernels.iter();
        let mut settings: Vec<Setting> =
            kernels.flat_map(|own| own.defaults(&options.rtc)).collect();
        settings.extend(counts("streams", &[usual.streams], options.streams));
        if options.in_flight != usual.in_flight {
            settings.push(Setting::new("in_flight", "auto"));
        }
        Ok(settings)
    }

    /// The configuration with what has been confirmed, and `more`.
    fn options(&self, more: &[Setting]) -> Result<Options> {
        let settings = merged(&self.settings, more);
        let layers = Setting::apply(&settings, self.layers.clone(), "septum tune")?;
        Ok(layers.build()?.options().clone())
    }

    fn load(&self, more: &[Setting], load: Load) -> Result<Trial> {
        let mut trial = Trial::load(self.runner, &self.options(more)?, &self.sources)?;
        if load == Load::Stream {
            trial.in_flight = trial.device().in_flight();
        }
        Ok(trial)
    }

    /// A trial for each candidate, unless it does not load, fails, or gives other bytes. They are
    /// compiled side by side.
    fn load_all(&mut self, candidates: &[Vec<Setting>], load: Load) -> Vec<Option<Trial>> {
        let this = &*self;
        let loaded: Vec<Option<Result<Trial>>> = std::thread::scope(|scope| {
            let builder = || std::thread::Builder::new().stack_size(STACK_BYTES);
            let spawn = |more| {
                builder()
                    .spawn_scoped(scope, move || this.load(more, load))
                    .ok()
            };
            let threads: Vec<_> = candidates.iter().map(Vec::as_slice).map(spawn).collect();
            threads
                .into_iter()
                .map(|thread| thread?.join().ok())
                .collect()
        });

        let mut check = |trial: Result<Trial>| -> Result<Trial, String> {
            let mut trial = trial.map_err(|error| error.to_string())?;
            trial
                .check(&mut self.reference)
                .map_err(|error| error.to_string())?;
            trial.difference.clone().map_or(Ok(trial), Err)
        };
        let note = |reason: &String| tracing::info!("a candidate is left out: {reason}");
        loaded
            .into_iter()
            .map(|trial| check(trial?).inspect_err(note).ok())
            .collect()
    }

    /// When the stage that begins now must end, or `None` if no time is left.
    fn begin_stage(&self, what: &str) -> Option<Instant> {
        let now = Instant::now();
        let Some(left) = self.deadline.checked_duration_since(now) else {
            self.global
                .say(format_args!("{what}: no time is left; raise `--budget`"));
            return None;
        };
        Some(now + left.mul_f64(STAGE_SHARE))
    }

    /// For each kernel the value that is really faster than what it has, with `found` on top.
    fn search_kernels(&mut self, dimension: &Dimension, found: &[Setting]) -> Result<Vec<Setting>> {
        if self.begin_stage(dimension.name).is_none() {
            return Ok(Vec::new());
        }
        let options = self.options(found)?;
        let choices = dimension.choices.iter();
        let mut groups: Vec<Vec<KernelSetting>> = choices
            .map(|choice| choice.settings(&self.kernels, &options))
            .collect();
        groups.retain(|group| !group.is_empty());
        // The first is what the others must beat.
        groups.insert(0, Vec::new());
        let (groups, trials) = self.load_groups(groups, found);

        // Compiling may have taken a while.
        let has_baseline = groups.first().is_some_and(Vec::is_empty);
        let Some(deadline) = self.begin_stage(dimension.name).filter(|_| has_baseline) else {
            return Ok(Vec::new());
        };
        let mut times: Vec<KernelTimes> = trials.iter().map(|_| KernelTimes::default()).collect();
        for round in (0..PROFILE_ROUNDS).take_while(|_| Instant::now() < deadline) {
            for index in in_turn_order(trials.len(), round) {
                times[index].add_round(&trials[index].profile()?);
            }
        }

        let mut best: BTreeMap<&str, (f64, &Setting)> = BTreeMap::new();
        for (group, own_times) in groups.iter().zip(&times) {
            for KernelSetting { kernel, setting } in group {
                if let Some(saving_ms) = own_times.saving_ms(kernel, &times[0])
                    && best
                        .get(kernel.as_str())
                        .is_none_or(|&(most_ms, _)| saving_ms > most_ms)
                {
                    best.insert(kernel, (saving_ms, setting));
                }
            }
        }
        let count = counted(best.len(), "kernel");
        self.global
            .say(format_args!("{}: {count} may gain", dimension.name));
        Ok(best
            .into_values()
            .map(|(_, setting)| setting.clone())
            .collect())
    }

    /// The groups that work, with their trials. One kernel may spoil a group, as by a result that
    /// depends on its block size. So a group that does not work is split, as long as there is time.
    fn load_groups(
        &mut self,
        mut pending: Vec<Vec<KernelSetting>>,
        found: &[Setting],
    ) -> (Vec<Vec<KernelSetting>>, Vec<Trial>) {
        let start = Instant::now();
        let deadline = start
            + self
                .deadline
                .saturating_duration_since(start)
                .mul_f64(STAGE_SHARE);
        let mut groups = Vec::new();
        let mut trials = Vec::new();
        while !pending.is_empty() && Instant::now() < deadline {
            let to_settings = |group: &Vec<KernelSetting>| {
                let more: Vec<Setting> = group.iter().map(|own| own.setting.clone()).collect();
                merged(found, &more)
            };
            let candidates: Vec<Vec<Setting>> = pending.iter().map(to_settings).collect();
            let loaded = self.load_all(&candidates, Load::OneAtATime);
            for (mut group, trial) in std::mem::take(&mut pending).into_iter().zip(loaded) {
                if let Some(trial) = trial {
                    groups.push(group);
                    trials.push(trial);
                } else if group.len() > 1 {
                    let second_half = group.split_off(group.len() / 2);
                    pending.extend([group, second_half]);
                }
            }
        }
        (groups, trials)
    }

    /// Tries other values of one key.
    fn search_key(&mut self, what: &'static str, values: Vec<Setting>, load: Load) -> Result<()> {
        let Some(deadline) = self.begin_stage(what) else {
            return Ok(());
        };
        let candidates: Vec<Vec<Setting>> = values.into_iter().map(|own| vec![own]).collect();
        match self.race(&candidates, load, deadline)? {
            Some((winner, _)) => self.confirm(what, &candidates[winner], load),
            None => {
                self.global.say(format_args!("{what}: no gain"));
                Ok(())
            }
        }
    }

    /// Keeps `more` if the workflow is really faster with it.
    fn confirm(&mut self, what: &'static str, more: &[Setting], load: Load) -> Result<()> {
        if more.is_empty() || self.begin_stage(what).is_none() {
            return Ok(());
        }
        // What has been found matters more than what is left to look for.
        let Some((_, speed)) = self.race(&[more.to_vec()], load, self.deadline)? else {
            self.global
                .say(format_args!("{what}: no gain was confirmed"));
            return Ok(());
        };
        self.global
            .say(format_args!("{what}: {:.2} times as fast", speed.median));
        self.settings = merged(&self.settings, more);
        self.gains.push(Gain { what, speed });
        Ok(())
    }

    /// The index of the candidate that really gains most over what has been confirmed, with its speed.
    fn race(
        &mut self,
        candidates: &[Vec<Setting>],
        load: Load,
        deadline: Instant,
    ) -> Result<Option<(usize, Interval)>> {
        let mut trials = vec![self.load(&[], load)?];
        let mut indices = Vec::new();
        for (index, trial) in self.load_all(candidates, load).into_iter().enumerate() {
            indices.extend(trial.is_some().then_some(index));
            trials.extend(trial);
        }

        let plan = RoundPlan {
            rank: load.rank(),
            warmup: 1,
            min_rounds: MIN_ROUNDS,
            max_rounds: MAX_ROUNDS,
            deadline: Some(deadline),
        };
        match run_rounds(&mut trials, &plan, &mut self.reference) {
            // Too many runs in flight are no reason to lose what has been found.
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(None),
            outcome => outcome?,
        }

        let before = trials[0].costs(plan.rank);
        let gain = |(index, trial): (usize, &Trial)| {
            let speed = Interval::of_ratio(&before, &trial.costs(plan.rank))?;
            (trial.difference.is_none() && speed.is_really_above_one()).then_some((index, speed))
        };
        let gains = indices.into_iter().zip(&trials[1..]).filter_map(gain);
        Ok(gains.max_by(|(_, a), (_, b)| a.median.total_cmp(&b.median)))
    }
}

/// A setting of `key` for each of `values` but `current`.
fn counts(key: &str, values: &[usize], current: usize) -> Vec<Setting> {
    let others = values.iter().filter(|&&value| value != current);
    others
        .map(|&value| Setting::new(key, value as i64))
        .collect()
}
