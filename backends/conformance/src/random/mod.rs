//! Random kernels, checked against the interpreter of the kernel compiler's IR.
//!
//! That tests the passes, the emitter and the vendor's compiler. The interpreter shares the front
//! end with them, so kernels in plain C also go to the C compiler as they are written.
//!
//! `TEST_RANDOM_KERNELS=20000` runs more kernels, and `TEST_RANDOM_SEED` is the seed of the first.
//! A kernel and its data depend only on its seed, so a count of 1 repeats a single one.

mod compare;
mod generate;
mod inputs;

use std::num::NonZero;
use std::ops::Range;

use parking_lot::Mutex;
use septum_core::lang::Isa;
use septum_core::options::RtcMode;
use septum_core::{Device, Options, Result};

use self::compare::{Comparison, compare};
use self::generate::{Dialect, RandomKernel};
use crate::case::test_cases;
use crate::fixture::Fixture;
use crate::target::absent;

const DEFAULT_KERNEL_COUNT: u64 = 24;
/// Starting a compiler takes longer than compiling a kernel.
const KERNELS_PER_SOURCE: usize = 8;
const MISMATCHES_SHOWN: usize = 3;
const SEEDS_SHOWN: usize = 50;

test_cases! {
    kernels_match_the_interpreter,
    plain_c_kernels_match_the_c_compiler,
}

fn kernels_match_the_interpreter(fixture: &Fixture) -> Result<()> {
    run(fixture, Dialect::Septum)
}

fn plain_c_kernels_match_the_c_compiler(fixture: &Fixture) -> Result<()> {
    if !fixture.device.info().is_cpu_device {
        return Err(absent("only the CPU device has a C compiler".to_owned()));
    }
    run(fixture, Dialect::PlainC)
}

#[derive(Default)]
struct Tally {
    compared: u64,
    faulted: u64,
    widened: u64,
    mismatches: Vec<Comparison>,
}

fn run(fixture: &Fixture, dialect: Dialect) -> Result<()> {
    let first_seed = number_from_environment("TEST_RANDOM_SEED");
    let first_seed = first_seed.unwrap_or_else(|| default_seed(fixture.device.options()));
    let count = number_from_environment("TEST_RANDOM_KERNELS").unwrap_or(DEFAULT_KERNEL_COUNT);
    let devices = devices(fixture)?;

    let seeds = Mutex::new(first_seed..first_seed.saturating_add(count));
    let tally = Mutex::new(Tally::default());
    let thread_count = std::thread::available_parallelism().map_or(1, NonZero::get);
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..thread_count)
            .map(|_| scope.spawn(|| work(&devices, dialect, &seeds, &tally)))
            .collect();
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().expect("a worker has panicked"))
    })?;

    let tally = tally.into_inner();
    if count > DEFAULT_KERNEL_COUNT {
        println!(
            "{} kernels compared, {} of them with a fault, and {} in lanes too",
            tally.compared, tally.faulted, tally.widened
        );
    }
    assert!(tally.mismatches.is_empty(), "{}", report(tally));
    Ok(())
}

/// Targets that differ only in how they run code try different kernels.
fn default_seed(options: &Options) -> u64 {
    let is_prebuilt = options.rtc.mode == RtcMode::Never;
    (2 * options.threads.count() as u64 + u64::from(is_prebuilt)) * DEFAULT_KERNEL_COUNT
}

/// The fixture's device. For the CPU there is one for each instruction set, and so each width of lanes.
fn devices(fixture: &Fixture) -> Result<Vec<Device>> {
    let own_arch = fixture.device.options().rtc.arch.as_str();
    let mut archs = vec![own_arch];
    if fixture.device.info().is_cpu_device && own_arch == "native" {
        let available = Isa::ALL.iter().filter(|isa| isa.is_available());
        archs = available.map(|isa| isa.name()).collect();
    }

    let open = |arch: &str| {
        let fixture = fixture.reopen(|options| {
            options.rtc.mode = RtcMode::Auto;
            options.rtc.arch = arch.to_owned();
            // Code from the cache would hide a change to the compiler.
            options.rtc.cache.enabled = false;
        })?;
        Ok(fixture.device.clone())
    };
    archs.into_iter().map(open).collect()
}

fn number_from_environment(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    let Ok(number) = text.parse() else {
        panic!("{name} must be a whole number, but is `{text}`");
    };
    Some(number)
}

/// Takes a source's worth of seeds at a time, until none is left.
fn work(
    devices: &[Device],
    dialect: Dialect,
    seeds: &Mutex<Range<u64>>,
    tally: &Mutex<Tally>,
) -> Result<()> {
    let streams = devices.iter().map(|device| device.stream("random"));
    let streams = streams.collect::<Result<Vec<_>>>()?;
    loop {
        let batch: Vec<u64> = seeds.lock().by_ref().take(KERNELS_PER_SOURCE).collect();
        if batch.is_empty() {
            return Ok(());
        }
        let stream = &streams[batch[0] as usize / KERNELS_PER_SOURCE % streams.len()];
        let generate = |seed| RandomKernel::new(seed, dialect);
        let kernels: Vec<RandomKernel> = batch.into_iter().map(generate).collect();
        let comparisons = compare(stream, &kernels, dialect)?;

        let mut tally = tally.lock();
        for comparison in comparisons {
            tally.compared += 1;
            tally.faulted += u64::from(comparison.has_fault);
            tally.widened += u64::from(comparison.is_widened);
            if comparison.mismatch.is_some() {
                tally.mismatches.push(comparison);
            }
        }
    }
}

fn report(mut tally: Tally) -> String {
    let mismatches = &mut tally.mismatches;
    mismatches.sort_by_key(|comparison| comparison.kernel.seed);
    let seeds = mismatches.iter().map(|comparison| comparison.kernel.seed);
    let seeds: Vec<u64> = seeds.take(SEEDS_SHOWN).collect();

    let mut report = format!(
        "{} of {} kernels differ from the interpreter, first those of the seeds {seeds:?}\n",
        mismatches.len(),
        tally.compared
    );
    for Comparison {
        kernel, mismatch, ..
    } in mismatches.iter().take(MISMATCHES_SHOWN)
    {
        let mismatch = mismatch.as_deref().unwrap_or_default();
        report += &format!("\nseed {}: {mismatch}\n{}", kernel.seed, kernel.text);
    }
    report
}
