//! The speed of a large copy, which is measured once for all cells on one device.

use septum_core::Device;
use septum_core::backend::DeviceInfo;

#[derive(Default)]
pub(super) struct CopySpeeds(Vec<Measured>);

struct Measured {
    info: DeviceInfo,
    /// The CPU device may copy faster with more of them.
    threads: usize,
    gb_per_s: f64,
}

impl CopySpeeds {
    /// That of `device` in GB/s. A tight limit of memory may leave no room to measure it.
    pub fn of(&mut self, device: &Device) -> Option<f64> {
        let is_same =
            |known: &&Measured| known.info == *device.info() && known.threads == device.threads();
        if let Some(known) = self.0.iter().find(is_same) {
            return Some(known.gb_per_s);
        }

        let gb_per_s = device.measure_copy_speed().ok()?;
        self.0.push(Measured {
            info: device.info().clone(),
            threads: device.threads(),
            gb_per_s,
        });
        Some(gb_per_s)
    }
}
