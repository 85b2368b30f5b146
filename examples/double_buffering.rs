//! While the device works on one batch, the host fills the next.
//!
//! Two async tasks do that on one thread, with any executor.

use septum::{Device, Grid, Kernel, Module, Result, args};

const SOURCE: &str = "
#include <septum.h>

KERNEL(square, INOUT(u64, x)) {
    FOR_EACH(i, LEN(x)) x[i] *= x[i];
}";
const BATCHES: u64 = 8;
const BATCH_LEN: usize = 100_000;

/// Sums the squares of every second batch, with a stream and buffers of its own.
async fn sum_alternate_batches(device: &Device, square: &Kernel, first_batch: u64) -> Result<u64> {
    let stream = device.stream(&format!("buffer {first_batch}"))?;
    let on_host = device.host_buffer::<u64>("batch", BATCH_LEN)?;
    let on_device = device.alloc::<u64>("x", BATCH_LEN)?;

    let mut total = 0;
    for batch in (first_batch..BATCHES).step_by(2) {
        on_host.write()?.fill(batch);

        stream.copy(&on_host, &on_device)?;
        stream.launch_safe(square, Grid::items(BATCH_LEN), args![&on_device])?;
        stream.copy(&on_device, &on_host)?;

        // The other task runs while this one waits.
        stream.completed().await?;
        total += on_host.read()?.iter().sum::<u64>();
    }
    Ok(total)
}

fn main() -> Result<()> {
    let device = septum::open_from_env()?;
    device.register(Module::from_text("demo", SOURCE)?)?;
    let square = device.kernel("demo.square")?;

    let both_tasks = futures::future::try_join(
        sum_alternate_batches(&device, &square, 0),
        sum_alternate_batches(&device, &square, 1),
    );
    let (even, odd) = futures::executor::block_on(both_tasks)?;
    let total = even + odd;
    println!("the squares add up to {total}");

    let expected: u64 = (0..BATCHES)
        .map(|batch| batch * batch * BATCH_LEN as u64)
        .sum();
    assert_eq!(total, expected);
    Ok(())
}
