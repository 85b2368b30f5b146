//! `septum kernels`

use std::fmt;
use std::path::PathBuf;

use clap::ValueEnum;
use septum_core::Result;
use septum_core::backend::factories;
use septum_core::options::Rtc;
use septum_workflow::{Registry, Workflow};
use serde::Serialize;

use super::emit::{self, TargetName};
use super::global::Global;
use super::print;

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
    /// Print the source that is generated for this target's compiler
    #[arg(long, value_name = "TARGET", conflicts_with_all = ["stages", "json"])]
    emit: Option<TargetName>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    fn matches(&self, name: &str) -> bool {
        self.filter.as_ref().is_none_or(|part| name.contains(part))
    }
}

#[derive(Serialize)]
struct ListedKernel<'a> {
    name: &'a str,
    signature: String,
    origin: String,
    backends: Vec<&'static str>,
    /// The instruction sets that it has code for already.
    prebuilt: Vec<&'static str>,
    /// The targets on which its source goes whole to the vendor's compiler.
    native: Vec<TargetName>,
    /// Whether its signature says `UNCHECKED`.
    unchecked: bool,
    /// The launch bounds that are in effect, by its signature or the configuration.
    block_size: u32,
    min_blocks: Option<u32>,
}

impl fmt::Display for ListedKernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.signature)?;
        write!(f, "    from {}", self.origin)?;
        write!(f, "; runs on {}", self.backends.join(", "))?;
        if !self.prebuilt.is_empty() {
            write!(f, "; prebuilt for {}", self.prebuilt.join(", "))?;
        }
        if !self.native.is_empty() {
            let targets: Vec<&str> = self.native.iter().map(|target| target.as_str()).collect();
            write!(f, "; native on {}", targets.join(", "))?;
        }
        if self.unchecked {
            f.write_str("; unchecked")?;
        }
        write!(f, "; blocks of {}", self.block_size)?;
        if let Some(count) = self.min_blocks {
            write!(f, ", at least {count} on a multiprocessor")?;
        }
        Ok(())
    }
}

#[derive(Serialize)]
struct ListedStage<'a> {
    name: &'a str,
    about: &'a str,
    parameters: &'a [&'a str],
    origin: String,
}

impl fmt::Display for ListedStage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}({})", self.name, self.parameters.join(", "))?;
        writeln!(f, "    {}", self.about)?;
        write!(f, "    from {}", self.origin)
    }
}

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    let options = global.options()?;
    let mut registry = Registry::configured(&options)?;
    if let Some(path) = &args.workflow {
        registry = Workflow::find(path, &registry)?.registry().clone();
    }

    if let Some(target) = args.emit {
        emit::print_sources(
            registry.kernels(),
            |name| args.matches(name),
            target,
            &options.rtc,
        )
    } else if args.stages {
        print_list(&list_stages(&registry, args), args)
    } else {
        print_list(&list_kernels(&registry, args, &options.rtc), args)
    }
}

fn list_stages<'a>(registry: &'a Registry, args: &Args) -> Vec<ListedStage<'a>> {
    registry
        .stages()
        .filter(|stage| args.matches(stage.item.name()))
        .map(|stage| ListedStage {
            name: stage.item.name(),
            about: stage.item.about(),
            parameters: stage.item.parameters(),
            origin: stage.origin.to_string(),
        })
        .collect()
}

fn list_kernels<'a>(registry: &'a Registry, args: &Args, rtc: &Rtc) -> Vec<ListedKernel<'a>> {
    let mut kernels = Vec::new();
    for (name, module, index) in registry.kernels().iter() {
        if !args.matches(name) {
            continue;
        }
        let backends = factories()
            .into_iter()
            .filter(|factory| factory.runs(module))
            .map(|factory| factory.name())
            .collect();
        let prebuilt = module
            .prebuilt()
            .iter()
            .map(|code| code.isa().name())
            .collect();
        let native = TargetName::value_variants()
            .iter()
            .copied()
            .filter(|name| name.takes(module) && module.source().is_native(name.target()))
            .collect();
        let bounds = rtc.launch_bounds(name, &module.kernels()[index]);
        kernels.push(ListedKernel {
            name,
            signature: format!("{name}({})", module.kernels()[index]),
            origin: module.origin().to_string(),
            backends,
            prebuilt,
            native,
            unchecked: module.kernels()[index].is_unchecked,
            block_size: bounds.block_size,
            min_blocks: bounds.min_blocks,
        });
    }
    kernels
}

fn print_list<T: Serialize + fmt::Display>(items: &[T], args: &Args) -> Result<()> {
    if args.json {
        return print::json(&items);
    }

    if items.is_empty()
        && let Some(filter) = &args.filter
    {
        print::note(format_args!(
            "no name has `{filter}` in it; `--set plugins=FILE` adds a source of yours"
        ));
    }
    for item in items {
        print::data(item)?;
    }
    Ok(())
}
