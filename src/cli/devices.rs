//! `septum devices`

use septum_core::backend::{DeviceInfo, Factory, factories};
use septum_core::options::ByteSize;
use septum_core::{Options, Result};
use septum_workflow::Registry;
use serde::Serialize;

use super::global::Global;
use super::print;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A backend, as `--json` lists it.
#[derive(Serialize)]
struct ListedBackend {
    backend: &'static str,
    available: bool,
    devices: Vec<DeviceInfo>,
    /// Why the backend is unavailable.
    reason: Option<String>,
}

impl ListedBackend {
    fn probe(factory: &dyn Factory, options: &Options) -> Self {
        let devices = factory.devices(options);
        let reason = devices.as_ref().err().map(ToString::to_string);
        Self {
            backend: factory.name(),
            available: devices.is_ok(),
            devices: devices.unwrap_or_default(),
            reason,
        }
    }
}

pub(super) fn main(args: &Args, global: &Global) -> Result<()> {
    let options = global.options()?;
    // Libraries may bring backends.
    Registry::configured(&options)?;
    let backends: Vec<ListedBackend> = factories()
        .into_iter()
        .map(|factory| ListedBackend::probe(factory, &options))
        .collect();
    if args.json {
        return print::json(&backends);
    }

    print::data(device_table(&backends))?;
    for ListedBackend {
        backend, reason, ..
    } in &backends
    {
        if let Some(reason) = reason {
            print::data(format_args!("\n{backend} is unavailable: {reason}"))?;
        }
    }
    Ok(())
}

fn device_table(backends: &[ListedBackend]) -> String {
    let mut rows = Vec::new();
    for backend in backends {
        for (index, device) in backend.devices.iter().enumerate() {
            rows.push(vec![
                device.backend.clone(),
                index.to_string(),
                device.name.clone(),
                ByteSize(device.memory_bytes).to_string(),
                device.details.clone(),
            ]);
        }
    }
    print::table(&["backend", "device", "name", "memory", "details"], rows)
}
