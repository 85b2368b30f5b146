//! The tests that every septum backend must pass.
//!
//! `septum conformance` runs them on the configured backend. A backend's author may also add
//! a test with `harness = false`, and write one call:
//!
//! ```no_run
//! # let mut options = septum_core::Options::default();
//! options.backend = "mine".into();
//! septum_conformance::main(&[septum_conformance::Target::new("mine", options)]);
//! ```
//!
//! A target says which optional [`Feature`]s it lacks, with [`Target::lacking`]. A test of such a
//! feature must then be refused as unsupported, and is reported as ignored. It fails if it passes,
//! and so does any other test that is refused. The tests of an absent device are ignored too,
//! unless it is [required](Target::required).
//!
//! # Tests of your own
//!
//! The same harness runs any test on each target. [`Target::trial`] makes a test, [`trials`] gives
//! those of the suite, and [`run`] runs a list of them. They are `libtest_mimic`'s `Trial`s.
//!
//! ```no_run
//! use septum_conformance::Target;
//! use septum_core::{Device, Options, Result};
//!
//! fn values_come_back(device: &Device) -> Result<()> {
//!     let stream = device.stream("test")?;
//!     let buffer = stream.upload("values", &[1_u32, 2, 3])?;
//!     assert_eq!(stream.read(&buffer)?, [1, 2, 3]);
//!     Ok(())
//! }
//!
//! let target = Target::new("default", Options::default());
//! let mut trials = septum_conformance::trials(&target);
//! trials.push(target.trial("values_come_back", values_come_back));
//! septum_conformance::run(trials);
//! ```

mod blocks;
mod case;
mod errors;
mod exact_sums;
mod faults;
mod fixture;
mod forms;
mod graphs;
mod language;
mod libm;
mod maths;
mod memory;
pub mod model;
mod ordering;
mod random;
mod streams;
mod target;
mod threads;
mod watchdog;

use std::time::Duration;

use libtest_mimic::{Arguments, Trial};

use crate::fixture::Fixture;
pub use crate::fixture::modules;
pub use crate::target::{Feature, Target, absent};
use crate::watchdog::Watchdog;

/// The whole suite for one device. Its tests are named `target::group::test`.
pub fn trials(target: &Target) -> Vec<Trial> {
    timed_trials(target, None)
}

fn timed_trials(target: &Target, timeout: Option<Duration>) -> Vec<Trial> {
    let groups = [
        ("streams", streams::TESTS),
        ("ordering", ordering::TESTS),
        ("errors", errors::TESTS),
        ("faults", faults::TESTS),
        ("memory", memory::TESTS),
        ("threads", threads::TESTS),
        ("graphs", graphs::TESTS),
        ("language", language::TESTS),
        ("blocks", blocks::TESTS),
        ("exact_sums", exact_sums::TESTS),
        ("forms", forms::TESTS),
        ("maths", maths::TESTS),
        ("libm", libm::TESTS),
        ("random", random::TESTS),
        ("model", model::TESTS),
    ];

    let mut trials = Vec::new();
    for (group, tests) in groups {
        for test in tests {
            let name = format!("{group}::{}", test.name);
            trials.push(target.trial_needing(test.needs, &name, move |device| {
                let _watchdog = timeout.map(|timeout| Watchdog::start(test.name, timeout));
                (test.run)(&Fixture::new(device)?)
            }));
        }
    }
    trials
}

/// Runs the suite on each device, with the usual flags of a test program, and ends the process.
pub fn main(targets: &[Target]) -> ! {
    run(targets.iter().flat_map(trials).collect())
}

/// Runs the tests of the suite whose names have `filter` in them, and prints their outcomes. Gives how
/// many failed, or `None` if there is no such test. One that outlasts `timeout` ends the process.
pub fn run_filtered(target: &Target, filter: &str, timeout: Duration) -> Option<u64> {
    let mut trials = timed_trials(target, Some(timeout));
    trials.retain(|trial| trial.name().contains(filter));
    let arguments = Arguments {
        test_threads: Some(1),
        ..Arguments::default()
    };
    (!trials.is_empty()).then(|| libtest_mimic::run(&arguments, trials).num_failed)
}

/// Runs tests with the usual flags of a test program, and ends the process.
///
/// They run one at a time, since some hold streams back or measure the whole process.
pub fn run(trials: Vec<Trial>) -> ! {
    let mut arguments = Arguments::from_args();
    arguments.test_threads = Some(1);
    libtest_mimic::run(&arguments, trials).exit()
}
