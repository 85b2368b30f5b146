//! `septum kernels`

use std::path::PathBuf;

use septum_core::Result;
use septum_core::backend::factories;
use septum_workflow::Workflow;
use serde::Serialize;

use super::{Global, print};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only those whose name has this in it
    filter: Option<String>,
    /// Include the plugins that this workflow file names
    #[arg(long, value_name = "FILE")]
    workflow: Option<PathBuf>,
    /// List the stages, and not the kernels
    #[arg(long)]
    stages: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    signature: String,
    origin: &'a str,
    backends: Vec<&'static str>,
    /// The instruction sets that it has code for already.
    prebuilt: Vec<String>,
}

#[derive(Serialize)]
struct ListedStage<'a> {
    name: &'a str,
    about: &'a str,
    parameters: &'a [&'a str],
    origin: &'a str,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    let mut registry = septum_sdk::Registry::configured(&global.options()?)?;
    if let Some(path) = &args.workflow {
        registry = Workflow::find(path, &registry)?.registry().clone();
    }
    let is_shown = |name: &str| args.filter.as_ref().is_none_or(|part| name.contains(part));
    if args.stages {
        let stages = registry.stages().filter(|stage| is_shown(stage.name()));
        let stages = stages.map(|stage| ListedStage {
            name: stage.name(),
            about: stage.about(),
            parameters: stage.parameters(),
            origin: stage.origin(),
        });
        let describe = |stage: &ListedStage<'_>| {
            format!(
                "{}({})\n    {}\n    from {}",
                stage.name,
                stage.parameters.join(", "),
                stage.about,
                stage.origin
            )
        };
        return show(&stages.collect::<Vec<_>>(), describe, args);
    }
    let kernels = registry
        .kernels()
        .iter()
        .filter(|(name, ..)| is_shown(name))
        .map(|(name, module, index)| Listed {
            name,
            signature: format!("{name}({})", module.kernels()[index]),
            origin: module.origin(),
            backends: factories()
                .into_iter()
                .filter(|factory| factory.runs(module))
                .map(|factory| factory.name())
                .collect(),
            prebuilt: module
                .prebuilt()
                .iter()
                .map(|(isa, _)| format!("{isa:?}").to_lowercase())
                .collect(),
        });
    let describe = |kernel: &Listed<'_>| {
        let prebuilt = if kernel.prebuilt.is_empty() {
            String::new()
        } else {
            format!("; prebuilt for {}", kernel.prebuilt.join(", "))
        };
        format!(
            "{}\n    from {}; runs on {}{prebuilt}",
            kernel.signature,
            kernel.origin,
            kernel.backends.join(", ")
        )
    };
    show(&kernels.collect::<Vec<_>>(), describe, args)
}

fn show<T: Serialize>(items: &[T], describe: impl Fn(&T) -> String, args: &Args) -> Result<()> {
    if let Some(filter) = args
        .filter
        .as_ref()
        .filter(|_| items.is_empty() && !args.json)
    {
        print::note(format_args!(
            "no name has `{filter}` in it; `--set plugins=FILE` adds a source of yours"
        ));
    }
    if args.json {
        print::json(&items)
    } else {
        items
            .iter()
            .try_for_each(|item| print::data(describe(item)))
    }
}
