//! Two streams work side by side, and an event joins them.
//!
//! Under strict ordering, leaving the wait out is an error.

use septum::options::Ordering;
use septum::{Device, ErrorKind, Grid, Module, Options, args};

const SOURCE: &str = "
#include <septum.h>

KERNEL(count, OUT(u32, x), VALUE(u32, step)) {
    FOR_EACH(i, LEN(x)) x[i] = i * step;
}

KERNEL(add, IN(u32, x), INOUT(u32, y, LEN(x))) {
    FOR_EACH(i, LEN(y)) y[i] += x[i];
}";
const LEN: usize = 4;

fn main() -> septum::Result<()> {
    let mut options = Options::default();
    options.ordering = Ordering::Strict;
    let device = Device::open(&options)?;
    device.register(Module::from_text("demo", SOURCE)?)?;
    let count = device.kernel("demo.count")?;
    let add = device.kernel("demo.add")?;

    // Each stream fills a buffer of its own.
    let left = device.stream("left")?;
    let right = device.stream("right")?;
    let x = left.alloc::<u32>("x", LEN)?;
    let y = right.alloc::<u32>("y", LEN)?;
    let grid = Grid::items(LEN);
    left.launch_safe(&count, grid, args![&x, 1_u32])?;
    right.launch_safe(&count, grid, args![&y, 10_u32])?;

    // `left` may still be writing `x`, so a launch on `right` that reads it is refused.
    let too_early = right.launch_safe(&add, grid, args![&x, &y]);
    let error = too_early.expect_err("nothing orders the two streams");
    println!("{error}");
    assert_eq!(error.kind(), ErrorKind::MissingOrder);

    // An event orders them: `right` waits for all that `left` has queued so far.
    let x_is_written = left.record()?;
    right.wait(&x_is_written)?;
    right.launch_safe(&add, grid, args![&x, &y])?;

    assert_eq!(right.read(&y)?, [0, 11, 22, 33]);
    Ok(())
}
