//! `septum devices`

use septum_core::Result;
use septum_core::backend::{DeviceInfo, factories};
use septum_core::options::ByteSize;
use serde::Serialize;

use super::{Global, print};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Backend {
    backend: &'static str,
    available: bool,
    devices: Vec<DeviceInfo>,
    /// Why there are none.
    reason: Option<String>,
}

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    let options = global.options()?;
    let backends = factories().into_iter().map(|factory| {
        let found = factory.devices(&options);
        let reason = found.as_ref().err().map(ToString::to_string);
        Backend {
            backend: factory.name(),
            available: found.is_ok(),
            devices: found.unwrap_or_default(),
            reason,
        }
    });
    let backends: Vec<Backend> = backends.collect();
    if args.json {
        return print::json(&backends);
    }
    let rows = backends
        .iter()
        .flat_map(|backend| backend.devices.iter().enumerate())
        .map(|(index, device)| {
            let memory = ByteSize(device.memory_bytes).to_string();
            vec![
                device.backend.clone(),
                index.to_string(),
                device.name.clone(),
                memory,
                device.details.clone(),
            ]
        });
    print::data(print::table(
        &["backend", "device", "name", "memory", "details"],
        rows,
    ))?;
    let mut absent = backends
        .iter()
        .filter_map(|backend| Some((backend.backend, backend.reason.as_ref()?)));
    absent.try_for_each(|(name, reason)| {
        print::data(format_args!("\n{name} is unavailable: {reason}"))
    })
}
