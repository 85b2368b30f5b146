//! `septum check`

mod checker;

use std::path::Path;

use septum_check::{CrashContext, Finding};
use septum_core::{Options, Result, bail};
use septum_workflow::Plugin;
use serde_json::json;

use self::checker::Checker;
use super::global::Global;
use super::status::Status;
use super::{job, print};

/// The version of the format that `--json` prints.
const JSON_VERSION: u32 = 1;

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
    #[arg(long, default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..u32::MAX.into()))]
    seed: u32,
    /// How long one launch may take before it counts as endless
    #[arg(long, value_name = "TIME", default_value = "30s")]
    timeout: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A finding, and the input that it was found on.
struct InputFinding {
    input: String,
    finding: Finding,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<Status> {
    // Kernels run in child processes, but stages run in this one.
    septum_check::explain_crashes_with(CrashContext {
        running_stage: Plugin::running_stage,
        is_checking: true,
    });

    let config = global.config()?;
    check_backend_choice(args, global, config.options())?;
    let runner = job::runner(&args.job, &config)?;
    let against = match &args.against {
        Some(name) => Some(against_options(name, global)?),
        None => None,
    };

    let mut findings = Vec::new();
    for input in runner.inputs() {
        let _scope = septum_core::working_on(&input.name());
        let checker = Checker {
            runner: &runner,
            input,
            source: runner.open(input)?,
            options: config.options(),
            against: against.as_ref(),
            seed: args.seed,
            timeout: &args.timeout,
        };
        if let Some(finding) = checker.first_finding()? {
            findings.push(InputFinding {
                input: input.name(),
                finding,
            });
        }
    }

    print_findings(&findings, args)?;
    if !findings.is_empty() {
        return Ok(Status::Finding);
    }
    global.say(format_args!(
        "nothing was found in `{}` on {}",
        runner.workflow().name(),
        print::counted(runner.inputs().len(), "input")
    ));
    Ok(Status::Success)
}

/// Tells a user who has chosen another backend that the checks do not run on it.
fn check_backend_choice(args: &Args, global: &Global, options: &Options) -> Result<()> {
    let is_ignored = |name: &&String| !matches!(name.as_str(), "cpu" | "check" | "auto");
    let Some(name) = options.backend.names().iter().find(is_ignored) else {
        return Ok(());
    };

    let message = format!(
        "the checks run on the CPU; `--against {name}` compares each kernel with that backend"
    );
    // Only the flag is an error, since a site's configuration may name a GPU for every command.
    if global.backend.is_some() {
        bail!(InvalidArgument, "{message}");
    }
    if args.against.is_none() {
        tracing::warn!("{message}");
    }
    Ok(())
}

/// The options for `--against`, whose value is a backend or a configuration file.
fn against_options(name: &str, global: &Global) -> Result<Options> {
    let layers = global.layers()?;
    let is_file = Path::new(name).is_file() || name.contains(['.', '/']);
    let layers = if is_file {
        layers.file(name)?
    } else {
        layers.set_key("backend", name, "--against")?
    };
    Ok(layers.build()?.options().clone())
}

fn print_findings(findings: &[InputFinding], args: &Args) -> Result<()> {
    let reproduce = command_to_reproduce(args.seed);
    if args.json {
        let to_json = |InputFinding { input, finding }: &InputFinding| {
            json!({
                "input": input,
                "kind": finding.kind,
                "kernel": finding.kernel,
                "argument": finding.argument,
                "index": finding.index,
                "message": finding.message,
                "reproduce": reproduce,
            })
        };
        let findings: Vec<_> = findings.iter().map(to_json).collect();
        print::json(&json!({ "version": JSON_VERSION, "seed": args.seed, "findings": findings }))?;
    }
    for InputFinding { input, finding } in findings {
        print::note(format_args!(
            "{input}: {finding}\n  to see it again: {reproduce}"
        ));
    }
    Ok(())
}

/// This process's command line, with its seed and without `--json`.
fn command_to_reproduce(seed: u32) -> String {
    let words: Vec<String> = std::env::args_os()
        .map(|word| word.to_string_lossy().into_owned())
        .filter(|word| word != "--json")
        .collect();

    let mut command = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    if !words.iter().any(|word| word.starts_with("--seed")) {
        command += &format!(" --seed {seed}");
    }
    command
}
