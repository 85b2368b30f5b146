//! While the device works on one batch, the host fills the next. Two tasks do that on one thread, with any executor.

use septum::{Device, Grid, Kernel, Module, Result, args};

const SOURCE: &str = "
#include <septum.h>

KERNEL(square, INOUT(u64, x)) { FOR_EACH(i, LEN(x)) x[i] *= x[i]; }";
const BATCHES: u64 = 8;
const LEN: usize = 100_000;

/// Works through every second batch, with a stream and buffers of its own.
async fn every_second(device: &Device, square: &Kernel, first: u64) -> Result<u64> {
    let stream = device.stream(&format!("buffer {first}"))?;
    let (host, x) = (
        device.host_buffer::<u64>("batch", LEN)?,
        device.alloc::<u64>("x", LEN)?,
    );
    let mut total = 0;
    for batch in (first..BATCHES).step_by(2) {
        host.write()?.fill(batch);
        stream.copy(&host, &x)?;
        // SAFETY: the kernel stays inside `x`.
        unsafe { stream.launch(square, Grid::items(LEN), args![&x]) }?;
        stream.copy(&x, &host)?;
        stream.completed().await?;
        total += host.read()?.iter().sum::<u64>();
    }
    Ok(total)
}

fn main() -> Result<()> {
    let device = septum::open_from_env()?;
    device.register(Module::from_text("demo", SOURCE)?)?;
    let square = device.kernel("demo.square")?;
    let both = futures::future::try_join(
        every_second(&device, &square, 0),
        every_second(&device, &square, 1),
    );
    let (even, odd) = futures::executor::block_on(both)?;
    println!("the squares add up to {}", even + odd);
    assert_eq!(
        even + odd,
        (0..BATCHES)
            .map(|batch| batch * batch * LEN as u64)
            .sum::<u64>()
    );
    Ok(())
}
