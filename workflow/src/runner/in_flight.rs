//! How many inputs are worked on at once, and how many of those are computed at once.

use parking_lot::{Condvar, Mutex};
use septum_core::Device;
use septum_core::options::InFlight;

use super::inputs::Input;
use super::names::OutputNames;
use super::options::RunOptions;
use super::pipeline;

/// One input can then be read while another is computed and a third is written.
const MIN_AUTO_INPUTS: usize = 3;
const MAX_AUTO_INPUTS: usize = 64;
/// This many keep up with the files. Each more has to make streams and a recording of its own.
const AUTO_RUNS_ON_A_GPU: usize = 4;
/// A file of this size keeps all threads busy by itself.
const LARGE_INPUT_BYTES: u64 = 16 << 20;

/// The number that the caller or the configuration asks for.
fn requested(options: &RunOptions, device: &Device) -> Option<usize> {
    let is_repeated = options.repeat.is_some_and(|repeat| repeat > 1);
    match (options.in_flight, device.options().in_flight) {
        (Some(count), _) => Some(count.max(1)),
        (None, _) if is_repeated => Some(1),
        (None, InFlight::Exactly(count)) => Some(count.get()),
        (None, InFlight::Auto) => None,
    }
}

/// How many inputs are worked on. Unless a number is asked for, each thread gets one, since reading
/// and writing a small input takes longer than computing it.
pub(super) fn inputs(
    options: &RunOptions,
    device: &Device,
    inputs: &[Input],
    names: &OutputNames,
) -> usize {
    if let Some(count) = requested(options, device) {
        return count;
    }
    let mut count = (device.threads() + 1).clamp(MIN_AUTO_INPUTS, MAX_AUTO_INPUTS);
    let is_large = |input: &Input| input.size_bytes() >= LARGE_INPUT_BYTES;
    if inputs.iter().take(count).any(is_large) {
        count = MIN_AUTO_INPUTS;
    }
    count.min(pipeline::max_in_flight(names))
}

/// How many of the `inputs` in flight are computed at once.
pub(super) fn runs(options: &RunOptions, device: &Device, inputs: usize) -> usize {
    if device.info().is_accelerator && requested(options, device).is_none() {
        inputs.min(AUTO_RUNS_ON_A_GPU)
    } else {
        inputs
    }
}

/// Keeps to that number.
pub(super) struct Turns {
    free: Mutex<usize>,
    returned: Condvar,
}

/// The right to compute, until it is dropped.
pub(super) struct Turn<'a>(&'a Turns);

impl Turns {
    pub fn new(count: usize) -> Self {
        Self {
            free: Mutex::new(count),
            returned: Condvar::new(),
        }
    }

    pub fn take(&self) -> Turn<'_> {
        let mut free = self.free.lock();
        self.returned.wait_while(&mut free, |free| *free == 0);
        *free -= 1;
        Turn(self)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *self.0.free.lock() += 1;
        self.0.returned.notify_one();
    }
}
