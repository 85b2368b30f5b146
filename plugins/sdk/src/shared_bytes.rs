//! Numbers in a program's own memory, without their type.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::Numeric;

/// The bytes of some numbers, aligned for their type, and what keeps them. Clones share them.
#[derive(Clone)]
pub struct SharedBytes(Arc<dyn AsRef<[u8]> + Send + Sync>);

struct Numbers<O, T> {
    owner: O,
    marker: PhantomData<fn() -> T>,
}

impl<O: AsRef<[T]>, T: Numeric> AsRef<[u8]> for Numbers<O, T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(self.owner.as_ref())
    }
}

impl SharedBytes {
    pub(crate) fn new<T: Numeric>(owner: impl AsRef<[T]> + Send + Sync + 'static) -> Self {
        Self(Arc::new(Numbers {
            owner,
            marker: PhantomData,
        }))
    }
}

impl AsRef<[u8]> for SharedBytes {
    fn as_ref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}

impl fmt::Debug for SharedBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.as_ref().len())
    }
}
