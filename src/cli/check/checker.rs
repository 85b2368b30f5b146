//! Checks a workflow on one input.
//!
//! The `check` backend examines each launch alone. A bug that shows only in a workflow's results
//! is found here, by running the workflow again with one thing changed: the poison byte, the seed,
//! the initial capacity of outputs of unknown size, or the capacity that replayable stages see.

use septum_check::{Finding, FindingKind, take_findings};
use septum_core::options::Ordering;
use septum_core::{Device, ErrorKind, Options, Result, bail};
use septum_workflow::files::Source;
use septum_workflow::runner::{Input, Runner};
use septum_workflow::{Outputs, Prepared, Unwritten};

use crate::cli::compare::first_difference;

/// What new memory is filled with. The two bytes make very different floats, and integers that are
/// not valid indices.
const POISON_BYTE: u8 = 0xa5;
const OTHER_POISON_BYTE: u8 = 0x5a;

pub(super) struct Checker<'a> {
    pub runner: &'a Runner,
    pub input: &'a Input,
    pub source: Source,
    pub options: &'a Options,
    /// The device that each kernel's results are compared with.
    pub against: Option<&'a Options>,
    pub seed: u32,
    /// How long one launch may take, as the user wrote it.
    pub timeout: &'a str,
}

/// What may change from one run to the next.
#[derive(Clone, Copy)]
struct RunSettings<'a> {
    seed: u32,
    poison_byte: u8,
    /// Whether outputs of unknown size start with too little capacity.
    shrinks_outputs: bool,
    /// Whether replayable stages get tables with spare capacity, as in a replay.
    pads_tables: bool,
    /// Whether any read of uninitialised memory is a finding.
    reports_uninitialised_reads: bool,
    /// Whether kernels print. Only those of the first run do.
    prints: bool,
    against: Option<&'a Options>,
}

/// A run that must give the same results as the first.
struct Variation<'a> {
    settings: RunSettings<'a>,
    /// The kind of bug that different results point to.
    kind: FindingKind,
    /// What was changed, as the end of the finding's message.
    condition: &'static str,
}

/// A run in which the backend found nothing.
struct CleanRun {
    prepared: Prepared,
    outputs: Outputs,
}

impl<'a> Checker<'a> {
    /// Stops at the first finding, because later ones may be its consequences.
    pub fn first_finding(&self) -> Result<Option<Finding>> {
        let settings = RunSettings {
            against: self.against,
            prints: true,
            ..self.base_settings()
        };
        let expected = match self.run(settings)? {
            Ok(run) => run.outputs,
            Err(finding) if finding.kind == FindingKind::Race => return Ok(Some(finding)),
            Err(finding) => {
                // A wild index or an endless loop may come from a value that nothing wrote.
                let cause = self.first_uninitialised_read()?;
                let cause =
                    cause.filter(|read| finding.kernel.is_empty() || read.kernel == finding.kernel);
                return Ok(Some(cause.unwrap_or(finding)));
            }
        };

        for variation in self.variations() {
            let Some(finding) = self.check_variation(&variation, &expected)? else {
                continue;
            };
            // The read itself tells the user more than the result that it changed.
            if variation.kind == FindingKind::Uninitialised
                && let Some(read) = self.first_uninitialised_read()?
            {
                return Ok(Some(read));
            }
            return Ok(Some(finding));
        }
        Ok(None)
    }

    fn base_settings(&self) -> RunSettings<'a> {
        RunSettings {
            seed: self.seed,
            poison_byte: POISON_BYTE,
            shrinks_outputs: false,
            pads_tables: false,
            reports_uninitialised_reads: false,
            prints: false,
            against: None,
        }
    }

    fn variations(&self) -> [Variation<'a>; 4] {
        let base = self.base_settings();
        [
            Variation {
                settings: RunSettings {
                    poison_byte: OTHER_POISON_BYTE,
                    ..base
                },
                kind: FindingKind::Uninitialised,
                condition: "when new memory holds other bytes",
            },
            Variation {
                settings: RunSettings {
                    seed: base.seed + 1,
                    ..base
                },
                kind: FindingKind::OrderDependence,
                condition: "when what is `UNORDERED` comes in another order",
            },
            Variation {
                settings: RunSettings {
                    shrinks_outputs: true,
                    ..base
                },
                kind: FindingKind::Overflow,
                condition: "when outputs of unknown size have too little room at first",
            },
            Variation {
                settings: RunSettings {
                    pads_tables: true,
                    ..base
                },
                kind: FindingKind::Replay,
                condition: "when a `replayable` stage's `rows` is a capacity above the count, as \
                            in a replay",
            },
        ]
    }

    fn check_variation(
        &self,
        variation: &Variation<'_>,
        expected: &Outputs,
    ) -> Result<Option<Finding>> {
        match self.run(variation.settings)? {
            Ok(run) => compare_outputs(expected, &run, variation),
            Err(mut finding) => {
                finding.message += &format!(", {}", variation.condition);
                Ok(Some(finding))
            }
        }
    }

    /// Runs again to find the first read of a value that nothing wrote.
    fn first_uninitialised_read(&self) -> Result<Option<Finding>> {
        let settings = RunSettings {
            reports_uninitialised_reads: true,
            ..self.base_settings()
        };
        let finding = self.run(settings)?.err();
        Ok(finding.filter(|finding| finding.kind == FindingKind::Uninitialised))
    }

    /// Runs the workflow once on the `check` backend. The outer error is any failure that is not a
    /// finding.
    fn run(&self, settings: RunSettings<'_>) -> Result<Result<CleanRun, Finding>> {
        let device = Device::open(&self.device_options(settings)?)?;
        let builder = self.runner.engine()?.unwritten(Unwritten::Exposed);
        let engine = builder.build(&device)?;
        let (prepared, table) = self.runner.load(&engine, self.input, &self.source)?;

        let result = if settings.pads_tables {
            prepared.run_padded(&table)
        } else {
            prepared.run(&table)
        };
        if let Some(finding) = take_findings().pop() {
            return Ok(Err(finding));
        }
        match result {
            Ok(outputs) => Ok(Ok(CleanRun { prepared, outputs })),
            Err(error) if error.kind() == ErrorKind::MissingOrder => {
                let workflow = self.runner.workflow().name();
                let finding = Finding::new(FindingKind::MissingOrder, workflow, error.to_string());
                Ok(Err(finding))
            }
            Err(error) => Err(error.context(self.input.name())),
        }
    }

    fn device_options(&self, settings: RunSettings<'_>) -> Result<Options> {
        let mut options = self.options.clone();
        options.backend = "check".into();
        options.device = Options::default().device;
        options.placement.clear();
        options.ordering = Ordering::Strict;

        options.debug.printf &= settings.prints;
        options.debug.poison = true;
        options.debug.poison_byte = settings.poison_byte;
        options.debug.shrink = if settings.shrinks_outputs {
            settings.seed
        } else {
            0
        };
        // Wait for each launch, so that of two bugs on different streams the same one is always
        // found first.
        options.debug.serialize = true;

        options.set_backend_key("check", "seed", settings.seed)?;
        options.set_backend_key("check", "timeout", self.timeout)?;
        options.set_backend_key(
            "check",
            "uninitialised",
            settings.reports_uninitialised_reads,
        )?;
        options.set_backend_key("check", "against", settings.against)?;
        Ok(options)
    }
}

/// A finding for the first value in which `run` differs from `expected`.
fn compare_outputs(
    expected: &Outputs,
    run: &CleanRun,
    variation: &Variation<'_>,
) -> Result<Option<Finding>> {
    // Inexact maths may round differently in another order, but never depends on the poison.
    let skips_floats = variation.kind != FindingKind::Uninitialised && run.prepared.is_inexact();

    for ((table_name, expected), (_, actual)) in expected.tables().zip(run.outputs.tables()) {
        let columns = expected.columns().zip(actual.columns());
        for (index, ((name, expected), (_, actual))) in columns.enumerate() {
            if skips_floats && expected.ty().is_some_and(|ty| ty.is_float()) {
                continue;
            }
            let Some(difference) = first_difference(expected, actual, 0.0)? else {
                continue;
            };
            let Some(step) = run.prepared.maker(table_name, index) else {
                bail!(Failed, "column `{name}` of the input has changed")
            };
            let message = format!(
                "this result is {}, but {} {}",
                difference.expected, difference.actual, variation.condition
            );
            let finding = Finding::new(variation.kind, step, message);
            return Ok(Some(finding.at(name, difference.row as i64)));
        }
    }
    Ok(None)
}
