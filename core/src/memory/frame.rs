//! Scratch frames: temporaries that all go back to the arena at the end of a scope.

use std::cell::RefCell;

use super::view::BufferView;
use crate::{Buffer, Element, Result, Stream};

/// A scope for temporaries, from [`Stream::frame`].
///
/// When it is dropped, its buffers go back to the arena in stream order, even if they still have
/// handles. A command that uses one of them later is refused.
pub struct Frame<'a> {
    stream: &'a Stream,
    name: &'a str,
    buffers: RefCell<Vec<BufferView>>,
}

impl Stream {
    /// Opens a scratch frame. Reports call its buffers `name/…`.
    pub fn frame<'a>(&'a self, name: &'a str) -> Frame<'a> {
        Frame {
            stream: self,
            name,
            buffers: RefCell::default(),
        }
    }
}

impl Frame<'_> {
    /// A temporary of `len` elements, whose contents are unspecified.
    pub fn alloc<T: Element>(&self, name: &str, len: usize) -> Result<Buffer<T>> {
        let full_name = format!("{}/{name}", self.name);
        let buffer = self.stream.alloc(&full_name, len)?;
        self.buffers.borrow_mut().push(buffer.view.clone());
        Ok(buffer)
    }
}

impl Drop for Frame<'_> {
    fn drop(&mut self) {
        let Ok(mut state) = self.stream.shared().lock() else {
            return;
        };
        let state = &mut *state;
        for view in self.buffers.get_mut() {
            // Memory that the host still reads goes back with its last handle.
            if let Some(block) = view.handle.block
                && state.allocator.block(block).borrows.is_empty()
            {
                state.allocator.release(block, &state.finished);
            }
        }
    }
}
