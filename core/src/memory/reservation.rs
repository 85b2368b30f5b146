//! Keeping other threads from writing a buffer.

use std::thread;

use super::block::Borrow;
use super::buffer::{Buffer, Place};
use super::view::BufferView;
use crate::order::AccessMode;
use crate::{Element, Result};

/// From [`Buffer::reserve`]. It ends when it is dropped.
#[must_use = "a reservation ends when it is dropped"]
pub struct Reservation {
    view: BufferView,
    /// `None` for an empty buffer.
    borrow: Option<Borrow>,
}

impl<T: Element, P: Place> Buffer<T, P> {
    /// Refuses the commands of other threads that would write the buffer, while the result lives.
    ///
    /// A safe wrapper of several kernels needs this, if one of them trusts what another has found
    /// in the buffer.
    pub fn reserve(&self) -> Result<Reservation> {
        let borrow = self.view.access(AccessMode::Read).map(|access| Borrow {
            access,
            exempt_thread: Some(thread::current().id()),
        });
        if let Some(borrow) = &borrow {
            let mut state = self.device().shared.lock()?;
            let block = state.allocator.block_mut(borrow.access.block);
            block.check_access(&borrow.access, "a reservation")?;
            block.borrows.push(borrow.clone());
        }
        Ok(Reservation {
            view: self.view.clone(),
            borrow,
        })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(borrow) = &self.borrow
            && let Ok(mut state) = self.view.device().shared.lock()
        {
            let block = state.allocator.block_mut(borrow.access.block);
            block.end_borrow(borrow);
        }
    }
}
