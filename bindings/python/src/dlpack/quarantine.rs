//! Holds back the memory of results until no other library can still be using it.

use parking_lot::Mutex;
use septum::{Buffer, Device};

/// A quarantine is emptied before the next run once it has this much.
const MAX_QUARANTINE_BYTES: usize = 32 << 20;
const MAX_QUARANTINE_BUFFERS: usize = 1024;

/// Results that their borrowers have given back.
///
/// A library gives an array back as soon as it has queued its last use, on any of its streams. So the
/// memory is used again only after a wait for the whole GPU, which many results share.
pub struct Quarantine {
    device: Device,
    buffers: Mutex<Vec<Buffer<u8>>>,
}

impl Quarantine {
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            buffers: Mutex::default(),
        }
    }

    pub fn add(&self, buffer: Buffer<u8>) {
        self.buffers.lock().push(buffer);
    }

    pub fn is_full(&self) -> bool {
        let buffers = self.buffers.lock();
        let size_bytes: usize = buffers.iter().map(Buffer::len).sum();
        size_bytes >= MAX_QUARANTINE_BYTES || buffers.len() >= MAX_QUARANTINE_BUFFERS
    }

    /// Frees the buffers, and returns whether there were any.
    pub fn empty(&self) -> septum::Result<bool> {
        let buffers = std::mem::take(&mut *self.buffers.lock());
        if !buffers.is_empty() {
            self.device.synchronize_context()?;
        }
        Ok(!buffers.is_empty())
    }
}

/// Launches on other libraries' streams need the device too, so this waits even with no buffers.
impl Drop for Quarantine {
    fn drop(&mut self) {
        // A device that cannot be waited for does no more work.
        let _ = self.device.synchronize_context();
    }
}
