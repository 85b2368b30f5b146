//! `septum compile`

use std::path::PathBuf;
use std::sync::Arc;

use septum_core::backend::{Factory, factories};
use septum_core::lang::{Scalar, did_you_mean};
use septum_core::{Module, Options, Result, bail};
use septum_workflow::runner::Runner;

use super::global::Global;
use super::{job, print};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  septum compile clue hits.csv -p dc=3 -p rhoc=8               fill the cache for such a run
  septum compile chain.toml --arch avx2,sm_90 -o bundle        write a bundle for nodes with \
no compiler
  septum run chain.toml hits.csv --set rtc.mode=never --set rtc.bundles=bundle")]
pub(super) struct Args {
    #[command(flatten)]
    job: job::Args,
    /// The architectures to compile for, such as avx2, sm_90 or opencl:native
    /// [default: rtc.arch]
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    arch: Vec<String>,
    /// Write a bundle to this folder, which may be moved and named in rtc.bundles
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

/// What is compiled in one piece: a module, with the values of its constants.
struct Unit {
    module: Arc<Module>,
    constants: Vec<(String, Scalar)>,
}

/// A backend, with options that name one architecture.
struct Target {
    factory: &'static dyn Factory,
    options: Options,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    let config = global.config()?;
    let options = config.options();
    let runner = job::runner(&args.job, &config)?;
    let units = collect_units(&runner, options)?;

    let architectures = if args.arch.is_empty() {
        std::slice::from_ref(&options.rtc.arch)
    } else {
        &args.arch
    };
    for arch in architectures {
        let Target { factory, options } = find_target(arch.trim(), options)?;
        let compiler = factory.precompiler(&options)?;
        for Unit { module, constants } in &units {
            // A module that this backend cannot run is no error: its step may be placed on the CPU.
            if factory.runs(module) && !module.is_rust() {
                compiler.compile(module, constants, args.output.as_deref())?;
            }
        }

        let stats = compiler.stats();
        global.say(format_args!(
            "{} {}: compiled {}, and found {} in the cache",
            factory.name(),
            options.rtc.arch,
            print::counted(stats.compiled as usize, "unit"),
            stats.cache_hits
        ));
    }
    Ok(())
}

/// The distinct units that the workflow needs for all its inputs.
fn collect_units(runner: &Runner, options: &Options) -> Result<Vec<Unit>> {
    let mut units: Vec<Unit> = Vec::new();
    for input in runner.inputs() {
        for (module, constants) in runner.kernels(input)? {
            let constants = constants.of_module(&module, &options.rtc);
            let is_known = units.iter().any(|unit| {
                unit.constants == constants
                    && unit.module.plugin() == module.plugin()
                    && unit.module.source().text() == module.source().text()
            });
            if !is_known {
                units.push(Unit { module, constants });
            }
        }
    }
    Ok(units)
}

/// The target for a value of `--arch`, which is `ARCH` or `BACKEND:ARCH`.
fn find_target(value: &str, options: &Options) -> Result<Target> {
    let (backend, arch) = match value.split_once(':') {
        Some(parts) => parts,
        None => (backend_for(value, options)?, value),
    };

    let factories = factories();
    let Some(&factory) = factories.iter().find(|factory| factory.name() == backend) else {
        let hint = did_you_mean(backend, factories.iter().map(|factory| factory.name()));
        bail!(InvalidArgument, "there is no backend `{backend}`{hint}");
    };

    let mut options = options.clone();
    options.backend = backend.into();
    options.rtc.arch = arch.to_owned();
    Ok(Target { factory, options })
}

/// The backend that knows `arch` as its own, or else the configured one.
fn backend_for<'a>(arch: &str, options: &'a Options) -> Result<&'a str> {
    if let Some(owner) = factories().iter().find(|factory| factory.owns_arch(arch)) {
        return Ok(owner.name());
    }
    match options.backend.names() {
        [name] if name != "auto" => Ok(name),
        _ => bail!(
            InvalidArgument,
            "several backends are configured; name one, as in `--arch cpu:{arch}`"
        ),
    }
}
