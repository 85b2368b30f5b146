//! `septum check`
//!
//! The backend `check` judges each launch alone. What shows only in a workflow's results is found here, by running it
//! again with one thing changed: the poison, the seed, or the room for outputs of unknown size.

use std::path::Path;

use septum_check::{Finding, FindingKind, take_findings};
use septum_core::options::Ordering;
use septum_core::{Device, ErrorKind, Options, Result, bail};
use septum_workflow::{Outputs, Prepared};
use serde_json::json;

use super::compare::first_difference;
use super::job::{self, Input, Job, Opened};
use super::{Global, Status, print};

/// Bytes that make unlike floats, and integers that are no valid index.
const POISONS: [u8; 2] = [0xa5, 0x5a];

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  septum check chain.toml small.csv
  septum check chain.toml small.csv --against cuda --json")]
pub(super) struct Args {
    #[command(flatten)]
    job: job::Args,
    /// Also run each kernel on this backend, or with this configuration file, and compare
    #[arg(long, value_name = "BACKEND|CONFIG")]
    against: Option<String>,
    /// Fixes the orders, block sizes, delays and capacities that are tried
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..u32::MAX.into()))]
    seed: u32,
    /// How long one launch may take before it counts as endless
    #[arg(long, value_name = "TIME", default_value = "30s")]
    timeout: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy)]
struct Variant<'a> {
    seed: u32,
    poison: u8,
    shrinks: bool,
    /// Whether any read of the poison is a finding.
    is_suspicious: bool,
    against: Option<&'a Options>,
}

struct Checks<'a> {
    args: &'a Args,
    job: &'a Job,
    options: &'a Options,
    input: &'a Input,
    opened: Opened,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<Status> {
    let options = global.options()?;
    let unused = options
        .backend
        .names()
        .iter()
        .find(|name| !["cpu", "check", "auto"].contains(&name.as_str()));
    if let Some(name) = unused {
        let message = format!(
            "the checks run on the CPU; `--against {name}` compares each kernel with that backend"
        );
        // A site's configuration may name a GPU for every command.
        if global.backend.is_some() {
            bail!(InvalidArgument, "{message}");
        } else if args.against.is_none() {
            tracing::warn!("{message}");
        }
    }
    let job = Job::new(&args.job, &options)?;
    let against = args.against.as_deref().map(|other| {
        let layers = global.layers()?;
        let is_file = Path::new(other).is_file() || other.contains(['.', '/']);
        Ok::<_, septum_core::Error>(
            if is_file {
                layers.file(other)
            } else {
                layers.set_key("backend", other, "--against")
            }?
            .build()?
            .options()
            .clone(),
        )
    });
    let (against, mut findings) = (against.transpose()?, Vec::new());
    for input in &job.inputs {
        let checks = Checks {
            args,
            job: &job,
            options: &options,
            input,
            opened: job.open(input, false)?.0,
        };
        findings.extend(
            checks
                .all(against.as_ref())?
                .map(|finding| (input.name(), finding)),
        );
    }
    let words: Vec<String> = std::env::args_os()
        .map(|word| word.to_string_lossy().into_owned())
        .filter(|word| word != "--json")
        .collect();
    let seed = if words.iter().any(|word| word.starts_with("--seed")) {
        String::new()
    } else {
        format!(" --seed {}", args.seed)
    };
    let reproduce = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default() + &seed;
    if args.json {
        let listed = |(
            input,
            Finding {
                kind,
                kernel,
                argument,
                index,
                message,
                ..
            },
        ): &(String, Finding)| json!({ "input": input, "kind": kind, "kernel": kernel, "argument": argument, "index": index, "message": message, "reproduce": reproduce });
        print::json(
            &json!({ "version": 1, "seed": args.seed, "findings": findings.iter().map(listed).collect::<Vec<_>>() }),
        )?;
    }
    findings.iter().for_each(|(input, finding)| {
        print::note(format_args!(
            "{input}: {finding}\n  to see it again: {reproduce}"
        ))
    });
    if findings.is_empty() {
        global.say(format_args!(
            "nothing was found in `{}` on {}",
            job.workflow.name(),
            print::counted(job.inputs.len(), "input")
        ));
    }
    Ok(if findings.is_empty() {
        Status::Success
    } else {
        Status::Finding
    })
}

impl Checks<'_> {
    /// The first finding: whatever comes after one bug may be its work.
    fn all(&self, against: Option<&Options>) -> Result<Option<Finding>> {
        let first = Variant {
            seed: self.args.seed,
            poison: POISONS[0],
            shrinks: false,
            is_suspicious: false,
            against: None,
        };
        let usual = match self.run(Variant { against, ..first })? {
            Ok((_, outputs)) => outputs,
            Err(finding) if finding.kind == FindingKind::Race => return Ok(Some(finding)),
            // A wild index or an endless loop may come from a value that nothing wrote.
            Err(finding) => {
                return Ok(self
                    .read_of_poison(first, &finding.kernel)?
                    .or(Some(finding)));
            }
        };
        let others = [
            (
                FindingKind::Uninitialised,
                Variant {
                    poison: POISONS[1],
                    ..first
                },
                "when new memory holds other bytes",
            ),
            (
                FindingKind::OrderDependence,
                Variant {
                    seed: first.seed + 1,
                    ..first
                },
                "when what is `UNORDERED` comes in another order",
            ),
            (
                FindingKind::Overflow,
                Variant {
                    shrinks: true,
                    ..first
                },
                "when outputs of unknown size have too little room at first",
            ),
        ];
        for (kind, variant, when) in others {
            let finding = match self.run(variant)? {
                Ok((prepared, outputs)) => difference(&prepared, [&usual, &outputs], kind, when)?,
                Err(mut finding) => {
                    finding.message += &format!(", {when}");
                    Some(finding)
                }
            };
            if let Some(finding) = finding {
                let read = if kind == FindingKind::Uninitialised {
                    self.read_of_poison(first, "")?
                } else {
                    None
                };
                return Ok(read.or(Some(finding)));
            }
        }
        Ok(None)
    }

    /// The first read of a value that nothing wrote, if it is in `kernel` or that is empty.
    fn read_of_poison(&self, variant: Variant<'_>, kernel: &str) -> Result<Option<Finding>> {
        let finding = self
            .run(Variant {
                is_suspicious: true,
                ..variant
            })?
            .err();
        Ok(finding.filter(|finding| {
            finding.kind == FindingKind::Uninitialised
                && (kernel.is_empty() || finding.kernel == kernel)
        }))
    }

    fn run(&self, variant: Variant<'_>) -> Result<Result<(Prepared, Outputs), Finding>> {
        let mut options = self.options.clone();
        (options.backend, options.device, options.ordering) =
            ("check".into(), Options::default().device, Ordering::Strict);
        (options.debug.poison, options.debug.poison_byte) = (true, variant.poison);
        options.debug.shrink = if variant.shrinks { variant.seed } else { 0 };
        // Each launch is waited for, so that of two bugs on different streams the same one always comes first.
        options.debug.serialize = true;
        options.set_backend_key("check", "seed", variant.seed)?;
        options.set_backend_key("check", "timeout", &self.args.timeout)?;
        options.set_backend_key("check", "uninitialised", variant.is_suspicious)?;
        options.set_backend_key("check", "against", variant.against)?;
        let device = Device::open(&options)?;
        let engine = self.job.engine(&device)?.0.build(&device)?;
        let prepared = engine
            .prepare(&self.opened.schema(), &self.job.parameters)
            .map_err(|error| self.input.blame(error))?;
        let outcome = prepared.run(&self.opened.read(&prepared, &device)?);
        match (take_findings().pop(), outcome) {
            (Some(finding), _) => Ok(Err(finding)),
            (_, Err(error)) if error.kind() == ErrorKind::MissingOrder => Ok(Err(Finding::new(
                FindingKind::MissingOrder,
                self.job.workflow.name(),
                error.to_string(),
            ))),
            (_, outcome) => Ok(Ok((
                prepared,
                outcome.map_err(|error| self.input.blame(error))?,
            ))),
        }
    }
}

fn difference(
    prepared: &Prepared,
    [usual, other]: [&Outputs; 2],
    kind: FindingKind,
    when: &str,
) -> Result<Option<Finding>> {
    for ((output, usual), (_, other)) in usual.tables().zip(other.tables()) {
        for (at, ((name, usual), (_, other))) in usual.columns().zip(other.columns()).enumerate() {
            if kind != FindingKind::Uninitialised
                && prepared.is_inexact()
                && usual.ty().is_some_and(|ty| ty.is_float())
            {
                continue;
            }
            if let Some((row, [usual, other])) = first_difference([usual, other], 0.0)? {
                let Some(step) = prepared.maker(output, at) else {
                    bail!(Failed, "column `{name}` of the input has changed")
                };
                return Ok(Some(
                    Finding::new(
                        kind,
                        step,
                        format!("this result is {usual}, but {other} {when}"),
                    )
                    .at(name, row as i64),
                ));
            }
        }
    }
    Ok(None)
}
