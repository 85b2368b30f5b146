//! The tests that every septum backend must pass.
//!
//! A backend's author adds a test with `harness = false`, and writes one call:
//!
//! ```no_run
//! # let mut options = septum_core::Options::default();
//! options.backend = "mine".into();
//! septum_conformance::main(&[septum_conformance::Target::new("mine", options)]);
//! ```
//!
//! A test passes, fails, or is skipped with its reason: the device is absent, or lacks something optional.

mod errors;
mod fixture;
mod graphs;
mod language;
mod maths;
mod memory;
#[doc(hidden)]
pub mod model;
mod ordering;
mod streams;
mod threads;

use libtest_mimic::{Arguments, Completion, Trial};
use septum_core::{Device, ErrorKind, Options, Result};

use crate::fixture::Fixture;

/// A device to test.
#[derive(Debug, Clone)]
pub struct Target {
    name: String,
    options: Options,
    is_required: bool,
}

impl Target {
    /// The device that `options` open. Its tests' names start with `name`.
    pub fn new(name: &str, options: Options) -> Self {
        Self {
            name: name.to_owned(),
            options,
            is_required: false,
        }
    }

    /// Makes it a failure, and not a skip, if the device is absent.
    #[must_use]
    pub fn required(mut self, is_required: bool) -> Self {
        self.is_required = is_required;
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is opened with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// A test of your own on this device, which is skipped as those of the suite are.
    #[doc(hidden)]
    pub fn trial(
        &self,
        name: &str,
        test: impl FnOnce(&Device) -> Result<()> + Send + 'static,
    ) -> Trial {
        let target = self.clone();
        Trial::ignorable_test(format!("{}::{name}", self.name), move || {
            let device = match Device::open(&target.options) {
                Err(error) if error.kind() == ErrorKind::Unavailable && !target.is_required => {
                    return Ok(Completion::ignored_with(format!("skipped: {error}")));
                }
                device => device?,
            };
            match test(&device) {
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    Ok(Completion::ignored_with(format!("skipped: {error}")))
                }
                outcome => Ok(outcome.map(|()| Completion::Completed)?),
            }
        })
    }
}

type Test = (&'static str, fn(&Fixture) -> Result<()>);

/// Lists a module's tests.
macro_rules! tests {
    ($($name:ident),* $(,)?) => {
        pub(crate) const TESTS: &[crate::Test] = &[$((stringify!($name), $name)),*];
    };
}
pub(crate) use tests;

/// The whole suite for one device.
#[doc(hidden)]
pub fn trials(target: &Target) -> Vec<Trial> {
    let groups = [
        ("streams", streams::TESTS),
        ("ordering", ordering::TESTS),
        ("errors", errors::TESTS),
        ("memory", memory::TESTS),
        ("threads", threads::TESTS),
        ("graphs", graphs::TESTS),
        ("language", language::TESTS),
        ("maths", maths::TESTS),
        ("model", model::TESTS),
    ];
    let tests = groups
        .into_iter()
        .flat_map(|(group, tests)| tests.iter().map(move |test| (group, *test)));
    tests
        .map(|(group, (name, test))| {
            target.trial(&format!("{group}::{name}"), move |device| {
                test(&Fixture::new(device)?)
            })
        })
        .collect()
}

/// Runs the suite on each device, with the usual flags of a test program, and ends the process.
pub fn main(targets: &[Target]) -> ! {
    run(targets.iter().flat_map(trials).collect())
}

/// Runs tests one at a time, since some hold streams back or watch the whole process, and ends the process.
#[doc(hidden)]
pub fn run(trials: Vec<Trial>) -> ! {
    let mut arguments = Arguments::from_args();
    arguments.test_threads = Some(1);
    libtest_mimic::run(&arguments, trials).exit()
}
