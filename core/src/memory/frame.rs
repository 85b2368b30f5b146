//! Scratch frames: temporaries that all go back to the arena at the end of a scope.

use std::cell::RefCell;

use super::View;
use crate::{Buffer, Element, Result, Stream};

/// A scope for temporaries, from [`Stream::frame`].
///
/// When it is dropped, its buffers go back to the arena in stream order, whoever still has a handle.
/// A command that uses one of them later is refused.
pub struct Frame<'a> {
    stream: &'a Stream,
    name: &'a str,
    buffers: RefCell<Vec<View>>,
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
        let buffer = self.stream.alloc(&format!("{}/{name}", self.name), len)?;
        self.buffers.borrow_mut().push(buffer.view.clone());
        Ok(buffer)
    }
}

impl Drop for Frame<'_> {
    fn drop(&mut self) {
        let Ok(mut state) = self.stream.device().0.lock() else {
            return;
        };
        let state = &mut *state;
        for block in self
            .buffers
            .get_mut()
            .iter()
            .filter_map(|view| view.handle.block)
        {
            state.memory.release(block, &state.finished);
        }
    }
}
