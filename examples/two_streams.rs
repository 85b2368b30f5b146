//! Two streams work side by side, and an event joins them. Under `strict`, leaving the wait out is an error.

use septum::options::Ordering;
use septum::{Device, ErrorKind, Grid, Module, Options, args};

const SOURCE: &str = "
#include <septum.h>

KERNEL(count, OUT(u32, x), VALUE(u32, step)) { FOR_EACH(i, LEN(x)) x[i] = i * step; }
KERNEL(add, IN(u32, x), INOUT(u32, y, LEN(x))) { FOR_EACH(i, LEN(y)) y[i] += x[i]; }";

fn main() -> septum::Result<()> {
    let mut options = Options::default();
    options.ordering = Ordering::Strict;
    let device = Device::open(&options)?;
    device.register(Module::from_text("demo", SOURCE)?)?;
    let (count, add) = (device.kernel("demo.count")?, device.kernel("demo.add")?);

    let (left, right, grid) = (
        device.stream("left")?,
        device.stream("right")?,
        Grid::items(4),
    );
    let (x, y) = (left.alloc::<u32>("x", 4)?, right.alloc::<u32>("y", 4)?);
    // SAFETY: each kernel stays inside its spans.
    unsafe {
        left.launch(&count, grid, args![&x, 1_u32])?;
        right.launch(&count, grid, args![&y, 10_u32])?;

        let too_early = right.launch(&add, grid, args![&x, &y]);
        assert!(
            too_early
                .inspect_err(|error| println!("{error}"))
                .is_err_and(|error| error.kind() == ErrorKind::MissingOrder)
        );

        right.wait(&left.record()?)?;
        right.launch(&add, grid, args![&x, &y])?;
    }
    assert_eq!(right.read(&y)?, [0, 11, 22, 33]);
    Ok(())
}
