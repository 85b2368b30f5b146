//! `septum generate`

use std::path::PathBuf;

use septum_core::{Device, Options, Result, bail};
use septum_workflow::files::{FileType, Format};
use septum_workflow::output::Protection;
use septum_workflow::runner::{SAMPLE_SEED, save_sample};
use septum_workflow::{Registry, Sample, Workflow};

use super::global::Global;
use super::job::parse_parameters;
use super::{print, signals};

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
    format: Option<String>,
    /// Replace a file that differs from the sample
    #[arg(long)]
    force: bool,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    let config = global.config()?;
    let workflow = Workflow::find(&args.workflow, &Registry::configured(config.options())?)?;
    let Some((Sample::Generated(generator, defaults), mut suggested)) = workflow.sample()? else {
        bail!(
            InvalidArgument,
            "workflow `{}` has no generator",
            workflow.name()
        );
    };

    let parameters = parse_parameters(defaults, &args.parameters)?;
    let table = generator.generate(&parameters, args.seed)?;

    // The generator knows which parameters and side tables suit the table that it made.
    let side_tables = workflow.side_tables();
    let is_side_table = |name: &str| side_tables.iter().any(|(own, _)| own == name);
    let mut needed_tables = Vec::new();
    for (name, value) in generator.suited_parameters(&parameters)?.iter() {
        if workflow.parameters().iter().any(|known| known.name == name) {
            suggested.set(name, value);
        } else if is_side_table(name) {
            needed_tables.push((name.to_owned(), value.to_owned()));
        }
    }

    let path = args.output.clone().unwrap_or_else(|| "-".into());
    let asked_for = args.format.as_deref().map(str::parse).transpose()?;
    let file_type = FileType::of_path(&path)
        .or(asked_for)
        .unwrap_or(Format::CSV.into());
    let mut protection = Protection::new(args.force);
    for file in workflow.files().iter().chain(config.files()) {
        protection.reads(file);
    }
    let device = open_cpu_device(config.options())?;
    let publisher = signals::publisher();
    save_sample(&table, &path, file_type, &device, &protection, &publisher)?;

    let mut flags: String = suggested
        .iter()
        .map(|(name, value)| format!(" -p {name}={value}"))
        .collect();
    // A generator may also make a side table, which its parameter `table` then names.
    let own_table = parameters.text("table").filter(|name| is_side_table(name));
    let place = match own_table {
        Some(name) => format!("--table {name}={}", path.display()),
        None => path.display().to_string(),
    };
    let wrote = format!("wrote {}", print::counted(table.rows(), "row"));
    let mut first_steps = String::new();
    for (name, file) in needed_tables {
        // Such a table suits its own input, and not the workflow's sample.
        if own_table == Some(&name) {
            global.say(format_args!("{wrote}; give them to a run with `{place}`"));
            return Ok(());
        }
        flags += &format!(" --table {name}={file}");
        first_steps += &format!(", after this command again with `-p table={name} -o {file}`");
    }
    let name = workflow.name();
    global.say(format_args!(
        "{wrote}; try `septum run {name} {place}{flags}`{first_steps}"
    ));
    Ok(())
}

/// Writing a table needs threads but no kernels, so the configured backend is not opened.
fn open_cpu_device(configured: &Options) -> Result<Device> {
    let mut options = Options::default();
    options.threads = configured.threads;
    Device::open(&options)
}
