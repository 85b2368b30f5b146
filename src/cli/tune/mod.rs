//! `septum tune`

mod kernels;
mod search;

use std::path::PathBuf;
use std::time::Duration;

use septum_core::options::Timeout;
use septum_core::{Result, bail};
use septum_workflow::output::{FileKind, Protection};
use serde::Deserialize;

use self::search::{Gain, Search};
use super::global::Global;
use super::timing::Setting;
use super::{job, print, signals};

/// The first line of the file.
const HEADER: &str = "# What `septum tune` has found to help.";

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  septum tune chain.toml data/*.parquet -c cuda -o tuned.toml
  septum run chain.toml data/*.parquet -c cuda -c tuned.toml -o out")]
pub(super) struct Args {
    #[command(flatten)]
    job: job::Args,
    /// The configuration file to write, and not standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How long to search, in seconds or such as "5 min"
    #[arg(long, value_name = "TIME", default_value = "60", value_parser = parse_budget)]
    budget: Duration,
    /// Replace a file that is not an old result
    #[arg(long)]
    force: bool,
}

fn parse_budget(text: &str) -> Result<Duration, String> {
    let deserializer = serde::de::value::StrDeserializer::<serde::de::value::Error>::new(text);
    let budget = Timeout::deserialize(deserializer).map_err(|error| error.to_string())?;
    budget.duration().ok_or("it must be more than 0".to_owned())
}

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    let runner = job::runner(&args.job, &global.config()?)?;
    if let Some(path) = &args.output {
        let kind = FileKind::Text {
            name: "configuration from `septum tune`",
            mark: HEADER,
        };
        let mut protection = Protection::new(args.force);
        runner.protect(&mut protection);
        protection.check(path, "the configuration")?;
        protection.check_kind(path, kind)?;
    }
    if runner.is_sample() {
        global.say("no input was given, so the workflow is tuned on its sample");
    }

    let mut search = Search::new(&runner, global, args.budget)?;
    if let Some(difference) = search.instability()? {
        bail!(
            Failed,
            "two runs of the workflow differ, so no candidate can be checked: {difference}"
        );
    }
    search.run()?;

    let text = config_file(runner.workflow().name(), &search);
    let Some(path) = &args.output else {
        return print::data(text.trim_end());
    };
    let publisher = signals::publisher();
    publisher.save(path, text.as_bytes())?;
    publisher.sync()?;
    let count = search.settings().len();
    global.say(format_args!(
        "wrote {} to {}",
        print::counted(count, "setting"),
        path.display()
    ));
    Ok(())
}

fn config_file(workflow: &str, search: &Search<'_>) -> String {
    // A line break in a name would end the comment.
    let about = format!("{workflow} on {}", search.device_name()).replace(char::is_control, " ");
    let mut text = format!(
        "{HEADER}\n# It is for {about}, and goes on top of the configuration that it started from.\n"
    );
    if search.gains().is_empty() {
        text += "# Nothing was really faster.\n";
    }
    for Gain { what, speed } in search.gains() {
        text += &format!(
            "# {what}: {:.2} times as fast ({:.2} to {:.2})\n",
            speed.median, speed.low, speed.high
        );
    }
    text.extend(search.settings().iter().map(Setting::to_toml));
    text
}
