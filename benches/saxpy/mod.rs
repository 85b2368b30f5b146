//! `y += a * x`, the kernel that the runtime and its peers are timed with.

use septum::{Buffer, Device, Grid, Kernel, Module, Result, Stream, args};

const SOURCE: &str = include_str!("saxpy.c");

pub struct Saxpy {
    pub stream: Stream,
    kernel: Kernel,
    grid: Grid,
    x: Buffer<f32>,
    y: Buffer<f32>,
}

impl Saxpy {
    pub fn new(device: &Device, len: usize) -> Result<Self> {
        device.register(Module::from_text("bench", SOURCE)?)?;
        let (stream, x, y) = (
            device.stream("bench")?,
            device.alloc("x", len)?,
            device.alloc("y", len)?,
        );
        stream.fill(&x, 1.5).and_then(|()| stream.fill(&y, 0.5))?;
        Ok(Self {
            stream,
            kernel: device.kernel("bench.saxpy")?,
            grid: Grid::items(len),
            x,
            y,
        })
    }

    /// The same with four items for each thread.
    #[allow(dead_code, reason = "one of the two benchmarks uses it")]
    pub fn by_four(self) -> Result<Self> {
        let kernel = self.stream.device().kernel("bench.saxpy_by_four")?;
        Ok(Self {
            kernel,
            grid: Grid::blocks(self.y.len().div_ceil(1024)),
            ..self
        })
    }

    /// Queues `count` launches, and waits for them.
    pub fn launches(&self, count: usize) -> Result<()> {
        for _ in 0..count {
            // SAFETY: the kernel stays inside both spans.
            unsafe {
                self.stream
                    .launch(&self.kernel, self.grid, args![&self.x, &self.y, 0.25_f32])
            }?;
        }
        self.stream.synchronize()
    }
}
