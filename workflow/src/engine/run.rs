//! One run of a plan: a try with the counts on the device and, if what that assumed was wrong, a
//! second one that waits for them.

use std::sync::atomic::Ordering::Relaxed;

use septum_core::{Error, ErrorKind, Result};
use septum_sdk::Column;

use super::executor::{Attempt, execute};
use super::history::{MAX_RECORDED_ROWS, Mode};
use super::inner::EngineInner;
use super::outputs::Outputs;
use super::prepared::Prepared;

/// What the caller knows about one run.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct RunHints {
    /// How many inputs are being worked on, if that is more than the engine sees.
    pub in_flight: usize,
    /// Whether the run is left out of the device's timers.
    pub is_exempt_from_timers: bool,
    /// Whether the outputs stay on their device, whatever the engine does with those of others.
    pub outputs_on_device: bool,
    /// Whether a run that could be recorded is [`Mode::Padded`], whatever the options.
    pub is_padded: bool,
}

/// Runs a plan, and waits for its outputs. `input` has one column for each that the plan wants.
pub(super) fn run(
    prepared: &Prepared,
    rows: usize,
    input: &[Column],
    hints: RunHints,
) -> Result<Outputs> {
    let Prepared {
        engine,
        loaded,
        bindings,
    } = prepared;
    let active = ActiveRun::begin(engine);
    let device = &engine.devices.main;

    // Small inputs run side by side, one to a thread, once they can keep half the threads busy.
    let in_flight = active.count.max(hints.in_flight);
    let has_company = in_flight > 1 && 2 * in_flight >= device.threads();

    // Timers and these options are about single commands and fresh memory.
    let is_timed = !hints.is_exempt_from_timers && device.has_timers_on();
    let debug = &device.options().debug;
    let may_record = bindings.note_run() && !is_timed && !debug.serialize && !debug.poison;

    let (mut mode, learned) = loaded.history.next_run(rows, may_record || hints.is_padded);
    if hints.is_padded && mode == Mode::Recorded {
        mode = Mode::Padded;
    }
    // A launch that prints cannot be recorded, and a second try would print its lines again.
    // What is derived and kept must rest on no assumption.
    if loaded.prints || bindings.has_arrays_to_derive() {
        mode = Mode::Waiting;
    }
    let mut attempt = Attempt {
        engine,
        loaded,
        bindings,
        outputs_on_device: engine.outputs_on_device || hints.outputs_on_device,
        rows,
        input,
        mode,
        learned: &learned,
        is_on_one_thread: has_company && rows <= MAX_RECORDED_ROWS,
        is_exempt_from_timers: hints.is_exempt_from_timers,
    };

    tracing::debug!("a run of {rows} rows is {mode:?}");
    let first = execute(&attempt);
    let error = match first.outputs {
        Ok(outputs) => {
            loaded.history.note_success(rows, mode, &first.findings);
            return Ok(outputs);
        }
        Err(error) => error,
    };

    let has_assumed = matches!(mode, Mode::Recorded | Mode::Padded) || first.has_assumed;
    let has_freed_memory = error.kind() == ErrorKind::OutOfMemory && engine.free_idle_memory();
    if is_about_the_device(&error) || !(has_assumed || has_freed_memory) {
        return Err(error);
    }

    // An input that really is bad fails again, with the error of a run that assumes nothing.
    tracing::debug!("it is done again, with every wait: {error}");
    attempt.mode = Mode::Waiting;
    let second = execute(&attempt);
    if second.outputs.is_ok() {
        loaded.history.note_redo(rows, &second.findings);
    }
    second.outputs
}

/// Whether another try would meet the same error, or hang.
fn is_about_the_device(error: &Error) -> bool {
    use ErrorKind::{DeviceLost, Forked, Stalled, Timeout};
    matches!(error.kind(), DeviceLost | Forked | Stalled | Timeout)
}

/// Counts a run among those at work, until it is dropped.
struct ActiveRun<'a> {
    engine: &'a EngineInner,
    /// How many there were with it, when it began.
    count: usize,
}

impl<'a> ActiveRun<'a> {
    fn begin(engine: &'a EngineInner) -> Self {
        let count = engine.active_runs.fetch_add(1, Relaxed) + 1;
        Self { engine, count }
    }
}

impl Drop for ActiveRun<'_> {
    fn drop(&mut self) {
        self.engine.active_runs.fetch_sub(1, Relaxed);
    }
}
