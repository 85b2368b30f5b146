//! `septum generate`

use std::path::PathBuf;

use septum_core::{Device, Result, bail};
use septum_workflow::files::{FileType, Format};
use septum_workflow::{Sample, Workflow};

use super::job::{SAMPLE_SEED, parse_parameters};
use super::run::write_tables;
use super::{Global, global, print};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  septum generate clue -p points=1000000 -p dims=3 -o points.parquet"
)]
pub(super) struct Args {
    /// A built-in workflow's name, or a TOML file
    workflow: PathBuf,
    /// The file to write; its extension picks the format [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Set a parameter of the generator
    #[arg(short = 'p', long = "param", value_name = "NAME=VALUE")]
    parameters: Vec<String>,
    /// The same seed gives the same table
    #[arg(long, default_value_t = SAMPLE_SEED)]
    seed: u64,
    /// The format, where no extension names it
    #[arg(long)]
    format: Option<FileType>,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    let options = global.options()?;
    let workflow = Workflow::find(&args.workflow, &septum_sdk::Registry::configured(&options)?)?;
    let Some((Sample::Generated(generator, with), suited)) = workflow.sample()? else {
        bail!(
            InvalidArgument,
            "workflow `{}` has no generator",
            workflow.name()
        );
    };
    let table = generator.generate(&parse_parameters(with, &args.parameters)?, args.seed)?;
    let path = args.output.clone().unwrap_or_else(|| "-".into());
    let file_type = FileType::of_path(&path)
        .or(args.format)
        .unwrap_or(Format::Csv.into());
    write_tables(
        &[(&table, path.as_path(), file_type)],
        &Device::open(&global::on_cpu(&options))?,
        |_| Ok(()),
    )?;
    let flags: String = suited
        .iter()
        .map(|(name, value)| format!(" -p {name}={value}"))
        .collect();
    global.say(format_args!(
        "wrote {}; try `septum run {} {}{flags}`",
        print::counted(table.rows(), "row"),
        workflow.name(),
        path.display()
    ));
    Ok(())
}
