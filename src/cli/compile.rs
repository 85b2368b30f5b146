//! `septum compile`

use std::path::PathBuf;

use septum_core::backend::{Factory, factories};
use septum_core::lang::did_you_mean;
use septum_core::{Device, Options, Result, bail};

use super::job::{self, Job};
use super::{Global, global, print};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  septum compile clue hits.csv -p dc=3 -p rhoc=8               fill the cache for such a run
  septum compile chain.toml --arch avx2,sm_90 -o bundle        write a bundle for nodes with no compiler
  septum run chain.toml hits.csv --set rtc.mode=never --set rtc.bundles=bundle")]
pub(super) struct Args {
    #[command(flatten)]
    job: job::Args,
    /// The architectures to compile for, such as avx2, sm_90 or opencl:native [default: rtc.arch]
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    arch: Vec<String>,
    /// Write a bundle to this folder, which may be moved and named in rtc.bundles
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    let options = global.options()?;
    let job = Job::new(&args.job, &options)?;
    let (builder, _) = job.engine(&Device::open(&global::on_cpu(&options))?)?;
    let mut units = Vec::new();
    for input in &job.inputs {
        let kernels = builder
            .kernels(&job.open(input, false)?.0.schema(), &job.parameters)
            .map_err(|error| input.blame(error))?;
        for (name, constants) in kernels {
            let (module, _) = job.workflow.registry().kernels().find(&name)?;
            let constants = constants.of_module(&module);
            if !units.iter().any(
                |(other, given): &(std::sync::Arc<septum_core::Module>, _)| {
                    other.id() == module.id() && *given == constants
                },
            ) {
                units.push((module, constants));
            }
        }
    }
    for arch in if args.arch.is_empty() {
        std::slice::from_ref(&options.rtc.arch)
    } else {
        &args.arch
    } {
        let (factory, options) = target(arch.trim(), &options)?;
        let compiler = factory.precompiler(&options)?;
        // A step that this backend cannot run may be one that is placed on the CPU device.
        for (module, constants) in units
            .iter()
            .filter(|(module, _)| factory.runs(module) && !module.is_native())
        {
            compiler.compile(module, constants, args.output.as_deref())?;
        }
        let stats = compiler.stats();
        let compiled = print::counted(stats.compiled as usize, "unit");
        global.say(format_args!(
            "{} {}: compiled {compiled}, and found {} in the cache",
            factory.name(),
            options.rtc.arch,
            stats.cache_hits
        ));
    }
    Ok(())
}

/// The backend that `BACKEND:ARCH` names, or that knows `ARCH` as its own, or else the configured one.
fn target(arch: &str, options: &Options) -> Result<(&'static dyn Factory, Options)> {
    let all = factories();
    let owner = all
        .iter()
        .find(|factory| factory.owns_arch(arch))
        .map(|factory| factory.name());
    let (name, arch) = match (arch.split_once(':'), owner, options.backend.names()) {
        (Some(named), ..) => named,
        (None, Some(owner), _) => (owner, arch),
        (None, None, [name]) if name != "auto" => (name.as_str(), arch),
        _ => bail!(
            InvalidArgument,
            "several backends are configured; name one, as in `--arch cpu:{arch}`"
        ),
    };
    let Some(&factory) = all.iter().find(|factory| factory.name() == name) else {
        bail!(
            InvalidArgument,
            "there is no backend `{name}`{}",
            did_you_mean(name, all.iter().map(|factory| factory.name()))
        );
    };
    let mut options = options.clone();
    (options.backend, options.rtc.arch) = (name.into(), arch.to_owned());
    Ok((factory, options))
}
