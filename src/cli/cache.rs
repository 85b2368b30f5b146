//! `septum cache`

use septum_core::Result;
use septum_core::options::ByteSize;
use septum_rtc::{Cache, Listed};

use super::{Global, Status, print};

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
    let folder = cache.folder().display();
    let removed = match args.action {
        Action::Prune => cache.remove_damaged()? + cache.prune(options.max_size)?,
        Action::Clear => cache.prune(ByteSize(0))?,
        Action::List => {
            let entries = cache.list()?;
            let size = ByteSize(entries.iter().map(|entry| entry.size_bytes).sum());
            show(&entries, args)?;
            global.say(format_args!(
                "{} in {folder}, {size} of {}",
                entry_count(entries.len()),
                options.max_size
            ));
            return Ok(Status::Success);
        }
        Action::Verify => {
            let (damaged, whole): (Vec<Listed>, Vec<Listed>) = cache
                .list()?
                .into_iter()
                .partition(|entry| entry.damage.is_some());
            show(&damaged, args)?;
            let remedy = if damaged.is_empty() {
                ""
            } else {
                "; a run rebuilds those, and `septum cache prune` removes them"
            };
            global.say(format_args!(
                "{} whole and {} damaged in {folder}{remedy}",
                entry_count(whole.len()),
                damaged.len()
            ));
            return Ok(if damaged.is_empty() {
                Status::Success
            } else {
                Status::Finding
            });
        }
    };
    global.say(format_args!(
        "removed {} from {folder}",
        entry_count(removed)
    ));
    if args.json {
        print::json(&serde_json::json!({ "removed": removed }))?;
    }
    Ok(Status::Success)
}

fn entry_count(count: usize) -> String {
    format!("{count} {}", if count == 1 { "entry" } else { "entries" })
}

fn show(entries: &[Listed], args: &Args) -> Result<()> {
    let row = |entry: &Listed| {
        let what = entry
            .damage
            .as_ref()
            .map_or_else(|| entry.unit.clone(), |damage| format!("damaged: {damage}"));
        let (size, idle) = (
            ByteSize(entry.size_bytes).to_string(),
            format!("{} h", entry.idle_seconds / 3600),
        );
        vec![
            entry.file.chars().take(12).collect(),
            what,
            entry.target.clone(),
            entry.arch.clone(),
            size,
            idle,
            entry.constants.join(" "),
        ]
    };
    match entries {
        _ if args.json => print::json(&entries),
        [] => Ok(()),
        _ => print::data(print::table(
            &[
                "entry",
                "unit",
                "target",
                "architecture",
                "size",
                "unused",
                "constants",
            ],
            entries.iter().map(row),
        )),
    }
}
