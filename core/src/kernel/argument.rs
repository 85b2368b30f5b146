//! The arguments of a launch.

use septum_lang::{Layout, Scalar};

use crate::memory::View;
use crate::{Buffer, Element, ElementInfo, Number, Place, Uniform};

/// A buffer, a uniform or a number, as a kernel's argument. [`args!`](crate::args) makes a list of them.
#[derive(Clone, Copy)]
pub struct Arg<'a>(pub(super) Kind<'a>);

#[derive(Clone, Copy)]
pub(super) enum Kind<'a> {
    Span(Span<'a>),
    Number(Scalar),
}

#[derive(Clone, Copy)]
pub(super) struct Span<'a> {
    pub view: &'a View,
    pub len: usize,
    pub layout: Layout,
    pub type_name: &'static str,
    pub count: Option<&'a View>,
}

impl<'a> Arg<'a> {
    #[inline]
    fn span<T: Element>(view: &'a View, len: usize, count: Option<&'a View>) -> Self {
        Self(Kind::Span(Span {
            view,
            len,
            layout: T::LAYOUT,
            type_name: T::NAME,
            count,
        }))
    }

    /// A buffer or a uniform as a span of `element`, and with `count` as in [`Buffer::counted`].
    pub fn untyped(
        bytes: &'a Buffer<u8, impl Place>,
        element: ElementInfo,
        count: Option<&'a Buffer<u8>>,
    ) -> Self {
        let (len, count) = (
            bytes.len() / element.size_bytes(),
            count.map(|count| &count.view),
        );
        Self(Kind::Span(Span {
            view: &bytes.view,
            len,
            layout: element.layout,
            type_name: element.name,
            count,
        }))
    }

    pub(crate) fn view(&self) -> Option<&'a View> {
        match self.0 {
            Kind::Span(span) => Some(span.view),
            Kind::Number(_) => None,
        }
    }
}

impl<'a, T: Element> From<&'a Buffer<T>> for Arg<'a> {
    #[inline]
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self::span::<T>(&buffer.view, buffer.len(), None)
    }
}

impl<'a, T: Element> From<&'a Uniform<T>> for Arg<'a> {
    #[inline]
    fn from(uniform: &'a Uniform<T>) -> Self {
        Self::span::<T>(&uniform.view, uniform.len(), None)
    }
}

impl<'a, T: Element> From<Counted<'a, T>> for Arg<'a> {
    fn from(counted: Counted<'a, T>) -> Self {
        Self::span::<T>(
            &counted.buffer.view,
            counted.buffer.len(),
            Some(&counted.count.view),
        )
    }
}

impl<T: Number> From<T> for Arg<'_> {
    #[inline]
    fn from(number: T) -> Self {
        Self(Kind::Number(number.into()))
    }
}

impl From<Scalar> for Arg<'_> {
    fn from(number: Scalar) -> Self {
        Self(Kind::Number(number))
    }
}

/// A buffer whose length a kernel reads on the device. See [`Buffer::counted`].
#[derive(Clone, Copy)]
pub struct Counted<'a, T> {
    buffer: &'a Buffer<T>,
    count: &'a Buffer<u32>,
}

impl<T: Element> Buffer<T> {
    /// The buffer as a span of `count[0]` elements, or of all of them if that is more. `count` has one element.
    ///
    /// The kernel reads the count when it starts, so a chain with outputs of unknown size needs no trip to the host.
    pub fn counted<'a>(&'a self, count: &'a Buffer<u32>) -> Counted<'a, T> {
        Counted {
            buffer: self,
            count,
        }
    }
}

/// The arguments of a launch, in the order of the signature and without its constants: `args![&x, &y, 2.0_f32]`.
#[macro_export]
macro_rules! args {
    ($($argument:expr),* $(,)?) => { &[$($crate::Arg::from($argument)),*] };
}
