//! `y += a * x`, the kernel that the runtime and its peers are timed with.

use septum::{Buffer, Device, Grid, Kernel, Module, Result, Stream, args};

const SOURCE: &str = include_str!("saxpy.c");
/// How many items a block of `saxpy_by_four` takes at a time.
const TILE_ITEMS: usize = 1024;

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
        let stream = device.stream("bench")?;
        let x = device.alloc("x", len)?;
        let y = device.alloc("y", len)?;
        stream.fill(&x, 1.5)?;
        stream.fill(&y, 0.5)?;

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
            grid: Grid::blocks(self.y.len().div_ceil(TILE_ITEMS)),
            ..self
        })
    }

    /// Queues `count` launches, and waits for them.
    pub fn launch_and_wait(&self, count: usize) -> Result<()> {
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
