//! Takes a column that is on a GPU already, and converts and checks it there.
//!
//! The kernels only tell whether all values are certainly fine. Any doubt is left to the host, which
//! has the rules and names the row.

use parking_lot::Mutex;
use septum_core::{Arg, Buffer, Device, Grid, Kernel, Result, ScalarType, Stream};
use septum_sdk::{Column, Storage};

use super::executor::Executor;
use super::history::Mode;
use super::schedule::StreamId;
use super::upload::{check_on_host, must_check};
use crate::host::generated_module;
use crate::plan::{Slot, SlotId};

const TEMPLATE: &str = include_str!("device_input.c");

/// What has to be done to a column.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Conversion {
    from: ScalarType,
    to: ScalarType,
    must_be_finite: bool,
}

/// The kernels that an engine has needed so far.
#[derive(Default)]
pub(super) struct ConversionKernels(Mutex<Vec<LoadedConversion>>);

struct LoadedConversion {
    conversion: Conversion,
    device: Device,
    /// `None` if it does not load, as where there is no compiler.
    kernel: Option<Kernel>,
}

impl ConversionKernels {
    fn get(&self, conversion: Conversion, device: &Device) -> Option<Kernel> {
        let mut loaded = self.0.lock();
        let is_it = |own: &&LoadedConversion| own.conversion == conversion && own.device == *device;
        if let Some(known) = loaded.iter().find(is_it) {
            return known.kernel.clone();
        }
        let kernel = conversion.load(device).ok();
        loaded.push(LoadedConversion {
            conversion,
            device: device.clone(),
            kernel: kernel.clone(),
        });
        kernel
    }
}

impl Conversion {
    fn load(self, device: &Device) -> Result<Kernel> {
        let Self { from, to, .. } = self;
        let are_floats = u8::from(from.is_float() && to.is_float());
        let must_be_finite = u8::from(self.must_be_finite);
        let is_copied = u8::from(from != to);
        let module = generated_module(&format!(
            "#define FROM {from}\n#define TO {to}\n#define ARE_FLOATS {are_floats}\n\
             #define MUST_BE_FINITE {must_be_finite}\n#define IS_COPIED {is_copied}\n{TEMPLATE}"
        ))?;
        device.register(module.clone())?;
        device.kernel(&module.kernel_name(0))
    }
}

impl Executor<'_> {
    /// A slot's values, if its column is on the device of `stream` and need not visit the host.
    pub fn device_input(&mut self, slot: SlotId, stream: StreamId) -> Result<Option<Buffer<u8>>> {
        let planned = &self.plan.slots[slot];
        let Some(column) = self.input_column(slot) else {
            return Ok(None);
        };
        let (Some(Storage::Device(buffer)), Some(from)) = (column.storage(), column.ty()) else {
            return Ok(None);
        };
        let stream = self.streams[stream].clone();
        if buffer.device() != stream.device() {
            return Ok(None);
        }

        self.reservations.push(buffer.reserve()?);
        let conversion = Conversion {
            from,
            to: planned.ty,
            must_be_finite: must_check(column, planned),
        };
        if conversion.from == conversion.to && !conversion.must_be_finite {
            return Ok(Some(buffer.clone()));
        }
        if stream.device().info().shares_host_memory {
            return Ok(is_fine_on_host(column, planned).then(|| buffer.clone()));
        }
        self.convert(conversion, buffer, &stream)
    }

    fn convert(
        &mut self,
        conversion: Conversion,
        values: &Buffer<u8>,
        stream: &Stream,
    ) -> Result<Option<Buffer<u8>>> {
        let device = stream.device();
        let Some(kernel) = self.attempt.engine.conversions.get(conversion, device) else {
            return Ok(None);
        };

        // A failure skips the commands behind it, and the run is then done again with every wait.
        if self.attempt.mode != Mode::Waiting {
            self.has_assumed = true;
            return launch(&kernel, conversion, values, stream).map(Some);
        }
        let own_stream = device.stream("conversion")?;
        let converted = launch(&kernel, conversion, values, &own_stream)?;
        Ok(own_stream.take_error()?.is_none().then_some(converted))
    }
}

fn is_fine_on_host(column: &Column, slot: &Slot) -> bool {
    column.ty() == Some(slot.ty) && check_on_host(column, slot).is_ok()
}

fn launch(
    kernel: &Kernel,
    conversion: Conversion,
    values: &Buffer<u8>,
    stream: &Stream,
) -> Result<Buffer<u8>> {
    let Conversion { from, to, .. } = conversion;
    let rows = values.len() / from.size_bytes();
    let grid = Grid::items(rows);
    let input = Arg::untyped(values, from.into(), None);
    if from == to {
        stream.launch_safe(kernel, grid, &[input])?;
        return Ok(values.clone());
    }

    let converted = stream.alloc(values.name(), rows * to.size_bytes())?;
    let output = Arg::untyped(&converted, to.into(), None);
    stream.launch_safe(kernel, grid, &[input, output])?;
    Ok(converted)
}
