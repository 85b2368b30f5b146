//! `y += a * x`, the kernel that the runtime and its peers are timed with.

use septum::{Buffer, Device, Grid, Kernel, Module, Result, Stream, args};

const SOURCE: &str = "#include <septum.h>
KERNEL(saxpy, IN(f32, x), INOUT(f32, y, LEN(x)), VALUE(f32, a)) { FOR_EACH(i, LEN(y)) y[i] += a * x[i]; }";

pub struct Saxpy {
    pub stream: Stream,
    kernel: Kernel,
    x: Buffer<f32>,
    y: Buffer<f32>,
}

impl Saxpy {
    pub fn new(device: &Device, len: usize) -> Result<Self> {
        device.register(Module::from_text("bench", SOURCE)?)?;
        let (stream, x, y) = (device.stream("bench")?, device.alloc("x", len)?, device.alloc("y", len)?);
        stream.fill(&x, 1.5).and_then(|()| stream.fill(&y, 0.5))?;
        Ok(Self { stream, kernel: device.kernel("bench.saxpy")?, x, y })
    }

    /// Queues `count` launches, and waits for them.
    pub fn launches(&self, count: usize) -> Result<()> {
        for _ in 0..count {
            // SAFETY: the kernel stays inside both spans.
            unsafe { self.stream.launch(&self.kernel, Grid::items(self.y.len()), args![&self.x, &self.y, 0.25_f32]) }?;
        }
        self.stream.synchronize()
    }
}
