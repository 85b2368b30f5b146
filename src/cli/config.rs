//! `septum config`

use septum_core::{Options, Result};

use super::global::Global;
use super::print;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print the JSON Schema of configuration files, for an editor
    #[arg(long, conflicts_with = "json")]
    schema: bool,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    if args.schema {
        return print::data(Options::json_schema());
    }

    let entries = global.config()?.entries();
    if args.json {
        return print::json(&entries);
    }

    let rows = entries
        .iter()
        .map(|entry| vec![entry.key.clone(), entry.value(), entry.source.clone()]);
    print::data(print::table(&["key", "value", "from"], rows))
}
