//! Gates: waits in a stream that the host ends.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Release};

use super::Stream;
use crate::backend::HostCall;
use crate::order::WaitTarget;
use crate::{Device, ErrorKind, Result};

/// Holds a stream back until it is opened or dropped. See [`Stream::gate`].
#[must_use = "a gate opens when it is dropped"]
pub struct Gate {
    /// Ends the backend's hold. Only `drop` takes it.
    release: Option<HostCall>,
    /// Shared with the stream's timeline.
    is_open: Arc<AtomicBool>,
    device: Device,
}

impl Stream {
    /// Holds back later commands until the host opens the gate. No thread is taken up meanwhile.
    ///
    /// Load kernels first, and queue at most a few hundred commands behind a closed gate: a GPU's
    /// driver may block the caller in either case until the stream moves. CUDA may hold other
    /// streams behind a closed gate too, so opening it must not wait for work that was queued after
    /// it. On HIP, [`Stream::external`] and work on an adopted stream block the caller until the gates
    /// before them are open.
    pub fn gate(&self, name: &str) -> Result<Gate> {
        let submitter = self.lock()?;
        let is_open = Arc::new(AtomicBool::new(false));
        let mut actions = Vec::new();
        {
            let mut state = self.shared().lock()?;
            state.checkpoint_before_wait(self.index(), &mut actions);
            state.timelines[self.index()].push_wait(WaitTarget::Gate {
                name: name.to_owned(),
                is_open: is_open.clone(),
            });
        }

        // If the backend fails, dropping this marks the gate as open.
        let mut gate = Gate {
            release: None,
            is_open,
            device: self.device().clone(),
        };
        submitter.perform(actions)?;
        let release = submitter.guard.stream.hold();
        gate.release = Some(release.map_err(|error| self.shared().handle_backend_error(error))?);
        drop(submitter);

        self.shared().trim(self.index())?;
        Ok(gate)
    }
}

impl Gate {
    /// Lets the stream go on.
    pub fn open(self) {}
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.is_open.store(true, Release);
        let Some(release) = self.release.take() else {
            return;
        };
        match self.device.shared.check_usable() {
            // A forked child must not call into its parent's backend.
            Err(error) if error.kind() == ErrorKind::Forked => std::mem::forget(release),
            _ => release(),
        }
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Gate")
    }
}
