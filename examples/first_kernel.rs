//! A first kernel. `SEPTUM_BACKEND=cuda cargo run --example first_kernel` moves it to a GPU.

use septum::{Grid, Module, args};

const SOURCE: &str = "
#include <septum.h>

KERNEL(calibrate, IN(f32, adc), OUT(f32, energy, LEN(adc)), VALUE(f32, gain)) {
    FOR_EACH(i, LEN(energy)) energy[i] = gain * adc[i];
}";

fn main() -> septum::Result<()> {
    // Open the device that the `SEPTUM_*` variables name, and give it the kernel's source.
    let device = septum::open_from_env()?;
    device.register(Module::from_text("demo", SOURCE)?)?;
    let calibrate = device.kernel("demo.calibrate")?;

    // A stream runs its commands in order, while the host goes on.
    let stream = device.stream("main")?;
    let adc = stream.upload("adc", &[10.0_f32, 20.0, 30.0])?;
    let energy = stream.alloc::<f32>("energy", adc.len())?;
    let gain = 0.25_f32;
    let grid = Grid::items(adc.len());
    stream.launch_safe(&calibrate, grid, args![&adc, &energy, gain])?;

    // Reading waits for the kernel, and copies its result to the host.
    let energy = stream.read(&energy)?;
    println!("{energy:?} on {}", device.info().name);
    assert_eq!(energy, [2.5, 5.0, 7.5]);
    Ok(())
}
