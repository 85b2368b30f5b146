//! `septum conformance`

use std::time::Duration;

use septum_conformance::Target;
use septum_core::{Device, Result, bail};
use septum_workflow::Registry;

use super::global::Global;
use super::status::Status;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  septum conformance --backend cuda
  septum conformance streams --set plugins=libmine.so --backend mine")]
pub(super) struct Args {
    /// Run only the tests whose names have this in them
    filter: Option<String>,
    /// Give up when one test has run for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    timeout: u64,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<Status> {
    let mut options = global.options()?;
    Registry::configured(&options)?;

    // A device that does not open is one error, and not one for each test.
    let info = Device::open(&options)?.info().clone();
    global.say(format_args!("testing `{}` on {}", info.backend, info.name));

    // Some tests open the device again, and must not get another.
    if options.backend.names().len() > 1 {
        options.backend = info.backend.as_str().into();
    }
    let target = Target::new(&info.backend, options)
        .required(true)
        .lacking_what_it_refuses();

    let filter = args.filter.as_deref().unwrap_or_default();
    let timeout = Duration::from_secs(args.timeout);
    match septum_conformance::run_filtered(&target, filter, timeout) {
        Some(0) => Ok(Status::Success),
        Some(_) => Ok(Status::Finding),
        None => bail!(InvalidArgument, "no test has `{filter}` in its name"),
    }
}
