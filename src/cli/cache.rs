//! `septum cache`

use septum_core::Result;
use septum_core::options::ByteSize;
use septum_rtc::{Cache, Listed};

use super::global::Global;
use super::print;
use super::status::Status;

/// How many characters of an entry's file name are shown.
const SHORT_NAME_LEN: usize = 12;
const SECONDS_PER_HOUR: u64 = 3600;
const HEADER: [&str; 7] = [
    "entry",
    "unit",
    "target",
    "architecture",
    "size",
    "unused",
    "constants",
];

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the entries
    List,
    /// Check each entry's checksum, and fail if one is damaged
    Verify,
    /// Remove damaged entries, and those used longest ago until the rest fit rtc.cache.max_size
    Prune,
    /// Remove all entries
    Clear,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<Status> {
    let options = global.options()?.rtc.cache;
    let cache = Cache::configured(&options)?;
    match args.action {
        Action::List => list(&cache, options.max_size, args, global)?,
        Action::Verify => return verify(&cache, args, global),
        Action::Prune => {
            let removed = cache.remove_damaged()? + cache.prune(options.max_size)?;
            report_removed(removed, &cache, args, global)?;
        }
        Action::Clear => {
            let removed = cache.prune(ByteSize(0))?;
            report_removed(removed, &cache, args, global)?;
        }
    }
    Ok(Status::Success)
}

fn list(cache: &Cache, max_size: ByteSize, args: &Args, global: &Global) -> Result<()> {
    let entries = cache.list()?;
    print_entries(&entries, args)?;

    let count = entry_count(entries.len());
    let folder = cache.folder().display();
    let size = ByteSize(entries.iter().map(|entry| entry.size_bytes).sum());
    global.say(format_args!("{count} in {folder}, {size} of {max_size}"));
    Ok(())
}

fn verify(cache: &Cache, args: &Args, global: &Global) -> Result<Status> {
    let entries = cache.list()?.into_iter();
    let (damaged, intact): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.damage.is_some());
    print_entries(&damaged, args)?;

    let summary = format!(
        "{} whole and {} damaged in {}",
        entry_count(intact.len()),
        damaged.len(),
        cache.folder().display()
    );
    if damaged.is_empty() {
        global.say(summary);
        return Ok(Status::Success);
    }
    global.say(format_args!(
        "{summary}; a run rebuilds those, and `septum cache prune` removes them"
    ));
    Ok(Status::Finding)
}

fn report_removed(removed: usize, cache: &Cache, args: &Args, global: &Global) -> Result<()> {
    let count = entry_count(removed);
    let folder = cache.folder().display();
    global.say(format_args!("removed {count} from {folder}"));
    if args.json {
        print::json(&serde_json::json!({ "removed": removed }))?;
    }
    Ok(())
}

fn entry_count(count: usize) -> String {
    let noun = if count == 1 { "entry" } else { "entries" };
    format!("{count} {noun}")
}

fn print_entries(entries: &[Listed], args: &Args) -> Result<()> {
    if args.json {
        return print::json(&entries);
    }
    if entries.is_empty() {
        return Ok(());
    }
    print::data(print::table(&HEADER, entries.iter().map(entry_row)))
}

/// The values under [`HEADER`].
fn entry_row(entry: &Listed) -> Vec<String> {
    let unit = match &entry.damage {
        Some(damage) => format!("damaged: {damage}"),
        None => entry.unit.clone(),
    };
    vec![
        entry.file.chars().take(SHORT_NAME_LEN).collect(),
        unit,
        entry.target.clone(),
        entry.arch.clone(),
        ByteSize(entry.size_bytes).to_string(),
        format!("{} h", entry.idle_seconds / SECONDS_PER_HOUR),
        entry.constants.join(" "),
    ]
}
