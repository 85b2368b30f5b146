//! Code that was written for stages, such as the primitives, on a program's own streams and buffers.

use septum_core::{
    Buffer, Constants, Device, Element, ElementInfo, Kernel, Result, ScalarType, Stream, bail,
};

use crate::host::{Ports, Session, SetupHost, new_kernel_number};
use crate::{Context, Setup, Span};

/// Tools that were prepared from a [`Setup`], with their kernels loaded on one device.
#[derive(Debug)]
pub struct Toolkit<T> {
    tools: T,
    kernels: Vec<(u32, Kernel)>,
}

struct Loader<'a>(&'a Device, Vec<(u32, Kernel)>);

// SAFETY: each kernel gets a new number.
unsafe impl SetupHost for Loader<'_> {
    fn parameter(&self, _name: &str) -> Option<String> {
        None
    }

    fn column(&self, _name: &str) -> Option<Option<ScalarType>> {
        None
    }

    fn input(&mut self, name: &str, _ty: ScalarType) -> Result<u32> {
        bail!(
            InvalidArgument,
            "column `{name}`: only a workflow has columns"
        )
    }

    fn output(&mut self, _table: &str, name: &str, ty: ScalarType) -> Result<u32> {
        self.input(name, ty)
    }

    fn kernel(&mut self, name: &str, constants: &Constants) -> Result<u32> {
        let number = new_kernel_number();
        self.1.push((number, self.0.kernel_with(name, constants)?));
        Ok(number)
    }

    fn note(&mut self, _text: &str) {}
}

impl<T> Toolkit<T> {
    /// Runs `prepare`, and loads the kernels that it asks for.
    pub fn new(device: &Device, prepare: impl FnOnce(&mut Setup<'_>) -> Result<T>) -> Result<Self> {
        let mut loader = Loader(device, Vec::new());
        Ok(Self {
            tools: prepare(&mut Setup::new(&mut loader))?,
            kernels: loader.1,
        })
    }

    /// Hands `work` the tools, and a context whose commands go to `stream`.
    pub fn run<R>(
        &self,
        stream: &Stream,
        work: impl FnOnce(&T, &Session<'_>) -> Result<R>,
    ) -> Result<R> {
        work(
            &self.tools,
            &Session::new(
                stream,
                Ports {
                    kernels: &self.kernels,
                    ..Ports::default()
                },
            ),
        )
    }
}

impl Session<'_> {
    /// The session as the tools take it.
    pub fn context(&self) -> Context<'_> {
        Context::new(self)
    }

    /// A buffer as a span. It is not copied.
    pub fn span<T: Element>(&self, buffer: &Buffer<T>) -> Result<Span<'_, T>> {
        Ok(self.context().span(
            self.lend(buffer.cast()?, ElementInfo::of::<T>()),
            buffer.len(),
        ))
    }

    /// A span as a buffer, which outlives the [`Session`]. It is not copied.
    pub fn buffer<T: Element>(&self, span: &Span<'_, T>) -> Result<Buffer<T>> {
        self.readable(span.id_in(self)?)?.cast()
    }
}
