//! The `septum` command.
//!
//! A program that links plugins or backends of its own gets all of it by calling [`main`].

mod bench;
mod cache;
mod check;
mod compare;
mod compile;
mod config;
#[cfg(feature = "conformance")]
mod conformance;
mod devices;
mod emit;
mod generate;
mod global;
mod job;
mod kernels;
mod logging;
mod plugin;
mod print;
mod run;
mod signals;
mod status;
mod suggest;
mod timing;
mod tune;
mod workflows;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use septum_core::Result;

use self::global::Global;
use self::status::Status;

const EXAMPLES: &str = "\
Examples:
  septum run clue                                        cluster a generated sample
  septum run clue hits.csv -p dc=3 -p rhoc=8 -o out.csv  cluster a file
  septum run chain.toml data/*.csv -o out -c cuda        run a workflow of your own on a GPU
  septum devices                                         see what this machine has";

/// Write a kernel once, and run it with the same bits on the CPU, CUDA, HIP or OpenCL.
#[derive(Parser)]
#[command(name = "septum", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// Run a workflow on table files
    Run(Box<run::Args>),
    /// Find a workflow's GPU bugs on the CPU, and name the kernel
    Check(Box<check::Args>),
    /// Time workflows over a matrix of configurations
    Bench(bench::Args),
    /// Search for the settings with which a workflow is fastest here
    Tune(Box<tune::Args>),
    /// Write a workflow's sample input
    Generate(generate::Args),
    /// Compile a workflow's kernels ahead of time
    Compile(Box<compile::Args>),
    /// List the devices, and say why a backend has none
    Devices(devices::Args),
    /// Test the configured backend against all that a backend must do
    #[cfg(feature = "conformance")]
    Conformance(conformance::Args),
    /// List the kernels and stages
    Kernels(kernels::Args),
    /// List the built-in workflows, or print one to start from
    Workflows(workflows::Args),
    /// Show each setting and where it came from
    Config(config::Args),
    /// Look at or empty the cache of compiled kernels
    Cache(cache::Args),
    /// List the plugins, or start one of your own
    #[command(subcommand)]
    Plugin(plugin::Args),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the command with this process's arguments.
///
/// The exit code is 0 for success, 1 for a failure or a finding, and 2 for wrong arguments or
/// configuration.
pub fn main() -> ExitCode {
    ExitCode::from(main_with(std::env::args_os()))
}

/// Like [`main`], with other arguments. The first is the program's name.
///
/// It takes over the process as a `main` may: it handles signals, and may end it.
pub fn main_with(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    septum_core::backend::fit_malloc_to_limits();
    let Cli { command, global } = Cli::parse_from(arguments);
    logging::init(global.log_level());
    silence_caught_panics();

    match dispatch(command, &global) {
        Ok(status) => status.exit_code(),
        Err(error) => {
            print::error(&error);
            status::exit_code_for(&error)
        }
    }
}

fn dispatch(command: Command, global: &Global) -> Result<Status> {
    install_signal_handlers(&command)?;
    match command {
        // These can end with a finding.
        Command::Check(args) => return check::main(&args, global),
        Command::Bench(args) => return bench::main(&args, global),
        Command::Cache(args) => return cache::main(&args, global),
        #[cfg(feature = "conformance")]
        Command::Conformance(args) => return conformance::main(&args, global),

        Command::Run(args) => run::main(&args, global)?,
        Command::Tune(args) => tune::main(&args, global)?,
        Command::Generate(args) => generate::main(&args, global)?,
        Command::Compile(args) => compile::main(&args, global)?,
        Command::Devices(args) => devices::main(&args, global)?,
        Command::Kernels(args) => kernels::main(&args, global)?,
        Command::Workflows(args) => workflows::main(&args, global)?,
        Command::Plugin(args) => plugin::main(&args, global)?,
        Command::Config(args) => config::main(&args, global)?,
        Command::Completions { shell } => print_completions(shell)?,
    }
    Ok(Status::Success)
}

fn install_signal_handlers(command: &Command) -> Result<()> {
    if matches!(
        command,
        Command::Run(_) | Command::Bench(_) | Command::Tune(_)
    ) {
        septum_check::explain_crashes_with(septum_check::CrashContext {
            running_stage: septum_workflow::Plugin::running_stage,
            is_checking: false,
        });
    }
    match command {
        Command::Run(_) => signals::watch(
            "\nstopped; each output that is there is whole, and `--resume` goes on from here",
        ),
        Command::Check(_)
        | Command::Bench(_)
        | Command::Tune(_)
        | Command::Compile(_)
        | Command::Generate(_) => signals::watch("\nstopped"),
        #[cfg(feature = "conformance")]
        Command::Conformance(_) => signals::watch("\nstopped"),
        _ => Ok(()),
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "septum", &mut script);
    print::data(String::from_utf8_lossy(&script))
}

/// The decoders of binary formats panic on some damaged files. Such a panic is caught and reported
/// as an error, so the panic hook must not print it as well.
fn silence_caught_panics() {
    let previous_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !septum_formats::is_catching_panics() {
            previous_hook(panic);
        }
    }));
}
