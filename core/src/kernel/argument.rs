//! The arguments of a launch.

use septum_lang::{Layout, Scalar};

use crate::memory::BufferView;
use crate::{Buffer, Element, ElementInfo, Number, Place, Uniform};

/// A buffer, a uniform or a number, as a kernel's argument. [`args!`](crate::args) makes a list of
/// them.
#[derive(Clone, Copy)]
pub struct Arg<'a> {
    pub(super) value: ArgValue<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum ArgValue<'a> {
    Span(Span<'a>),
    Number(Scalar),
}

/// A buffer or a uniform, with its element type as a value.
#[derive(Clone, Copy)]
pub(super) struct Span<'a> {
    pub view: &'a BufferView,
    /// In elements.
    pub len: usize,
    pub layout: Layout,
    pub type_name: &'static str,
    /// The `u32` on the device that says how many elements are in use. See [`Buffer::counted`].
    pub count: Option<&'a BufferView>,
}

impl<'a> Arg<'a> {
    #[inline]
    pub(super) fn span(
        view: &'a BufferView,
        element: ElementInfo,
        count: Option<&'a BufferView>,
    ) -> Self {
        let value = ArgValue::Span(Span {
            view,
            len: view.size_bytes() / element.size_bytes(),
            layout: element.layout,
            type_name: element.name,
            count,
        });
        Self { value }
    }

    /// A buffer or a uniform as a span of `element`, and with `count` as in [`Buffer::counted`].
    pub fn untyped(
        bytes: &'a Buffer<u8, impl Place>,
        element: ElementInfo,
        count: Option<&'a Buffer<u8>>,
    ) -> Self {
        Self::span(&bytes.view, element, count.map(|count| &count.view))
    }

    pub(crate) fn view(&self) -> Option<&'a BufferView> {
        match self.value {
            ArgValue::Span(span) => Some(span.view),
            ArgValue::Number(_) => None,
        }
    }
}

impl<'a, T: Element> From<&'a Buffer<T>> for Arg<'a> {
    #[inline]
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self::span(&buffer.view, ElementInfo::of::<T>(), None)
    }
}

impl<'a, T: Element> From<&'a Uniform<T>> for Arg<'a> {
    #[inline]
    fn from(uniform: &'a Uniform<T>) -> Self {
        Self::span(&uniform.view, ElementInfo::of::<T>(), None)
    }
}

impl<'a, T: Element> From<Counted<'a, T>> for Arg<'a> {
    fn from(counted: Counted<'a, T>) -> Self {
        let Counted { buffer, count } = counted;
        Self::span(&buffer.view, ElementInfo::of::<T>(), Some(&count.view))
    }
}

impl<T: Number> From<T> for Arg<'_> {
    #[inline]
    fn from(number: T) -> Self {
        Self {
            value: ArgValue::Number(number.into()),
        }
    }
}

impl From<Scalar> for Arg<'_> {
    fn from(number: Scalar) -> Self {
        Self {
            value: ArgValue::Number(number),
        }
    }
}

/// A buffer whose length a kernel reads on the device. See [`Buffer::counted`].
#[derive(Clone, Copy)]
pub struct Counted<'a, T> {
    buffer: &'a Buffer<T>,
    count: &'a Buffer<u32>,
}

impl<T: Element> Buffer<T> {
    /// The buffer as a span of `count[0]` elements, or of all of them if it has fewer. `count` has
    /// one element.
    ///
    /// The kernel reads the count when it starts, so a chain with outputs of unknown size needs no
    /// round trip to the host.
    pub fn counted<'a>(&'a self, count: &'a Buffer<u32>) -> Counted<'a, T> {
        Counted {
            buffer: self,
            count,
        }
    }
}

/// The arguments of a launch, in the order of the signature and without its constants:
/// `args![&x, &y, 2.0_f32]`.
#[macro_export]
macro_rules! args {
    ($($argument:expr),* $(,)?) => { &[$($crate::Arg::from($argument)),*] };
}
