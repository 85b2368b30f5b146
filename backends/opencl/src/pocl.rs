//! Works around a fault of PoCL, which aborts the process when streams launch one kernel with grids
//! of different sizes.
//!
//! PoCL adds an entry to a cache whenever a kernel gets a wider grid than before. A launch that
//! ends gives back the newest entry, and not its own, so a count falls below zero. That cannot
//! happen if the widest launch so far runs at no time when another of that kernel does.

use std::collections::HashMap;

use cl3::event::retain_event;
use cl3::platform::CL_PLATFORM_NAME;
use cl3::types::{cl_command_queue, cl_event, cl_int};
use septum_core::Result;

use crate::context::Context;
use crate::driver::{DeviceId, Owned};
use crate::event::own_event;

/// The launches of one kernel that later ones may have to wait for.
#[derive(Default)]
pub(crate) struct LaunchOrder {
    widest_grid: usize,
    widest_launch: Option<Owned>,
    /// The last launch of each queue since then, by the queue's address.
    later_launches: HashMap<usize, Owned>,
}

impl LaunchOrder {
    /// `None` for a device that does not need it.
    pub fn for_device(device: DeviceId) -> Result<Option<Self>> {
        let platform = device.platform_info_string(CL_PLATFORM_NAME)?;
        Ok((platform == "Portable Computing Language").then(Self::default))
    }

    /// What a launch of `grid` threads must wait for.
    pub fn wait_list(&self, context: &Context, grid: usize) -> Vec<cl_event> {
        // Those launches might be behind a gate, and other streams must not be.
        if context.has_holds() {
            return Vec::new();
        }
        let mut launches: Vec<&Owned> = self.widest_launch.iter().collect();
        if grid > self.widest_grid {
            launches.extend(self.later_launches.values());
        }
        launches.iter().map(|event| event.raw).collect()
    }

    /// # Safety
    ///
    /// `event` is the live event of a launch that has just been queued.
    pub unsafe fn add(
        &mut self,
        context: &Context,
        queue: cl_command_queue,
        grid: usize,
        event: cl_event,
    ) -> Result<(), cl_int> {
        // SAFETY: the event is alive, and the new reference goes to its owner.
        let event = unsafe {
            retain_event(event)?;
            own_event(event)
        };

        let mut replaced = Vec::new();
        if grid > self.widest_grid {
            self.widest_grid = grid;
            replaced.extend(self.widest_launch.replace(event));
            replaced.extend(self.later_launches.drain().map(|(_, event)| event));
        } else {
            replaced.extend(self.later_launches.insert(queue as usize, event));
        }
        for event in replaced {
            context.release(event);
        }
        Ok(())
    }
}
