//! Turning a device's timers on and off, and taking their report.

use std::time::Instant;

use super::recorder::Epoch;
use super::report::TimerReport;
use crate::backend::Timing;
use crate::device::{SERVICE_STREAM, Submitter, WaitLimit};
use crate::{Device, Result};

impl Device {
    /// Turns the timers on or off. `debug.timers` turns them on from the start.
    pub fn set_timers(&self, on: bool) -> Result<()> {
        let timers = &self.shared.timers;
        if on && timers.log.lock().epoch.is_none() {
            let epoch = self.record_epoch()?;
            // Another thread may have set one meanwhile, which then stays.
            timers.log.lock().epoch.get_or_insert(epoch);
        }
        timers.set_on(on);
        Ok(())
    }

    /// Whether the timers are on.
    pub fn has_timers_on(&self) -> bool {
        self.shared.timers.is_on()
    }

    fn record_epoch(&self) -> Result<Epoch> {
        let raw = self.shared.lock()?.timelines[SERVICE_STREAM].raw.clone();
        let checkpoint = Submitter::lock(&self.shared, SERVICE_STREAM, &raw)?.record(Timing::On)?;
        let event = checkpoint.event;
        self.shared
            .wait_for_event(&*event, WaitLimit::StallTimeout)?;
        Ok(Epoch {
            instant: Instant::now(),
            event,
        })
    }

    /// Whether the timers keep each measurement for a trace, as they do at first. The sums alone
    /// take constant memory.
    pub fn set_tracing(&self, on: bool) {
        self.shared.timers.log.lock().keeps_only_sums = !on;
    }

    /// Waits for the timed work, and takes all that was measured since the last report.
    pub fn timer_report(&self) -> Result<TimerReport> {
        let shared = &self.shared;
        shared.check_usable()?;
        shared.timers.resolve(|event| {
            shared.wait_for_event(event, WaitLimit::StallTimeout)?;
            Ok(true)
        })?;
        Ok(shared.timers.log.lock().take_report())
    }
}
