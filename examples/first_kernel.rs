//! A first kernel. `SEPTUM_BACKEND=cuda cargo run --example first_kernel` moves it to a GPU.

use septum::{Grid, Module, args};

const SOURCE: &str = "
#include <septum.h>

KERNEL(calibrate, IN(f32, adc), OUT(f32, energy, LEN(adc)), VALUE(f32, gain)) {
    FOR_EACH(i, LEN(energy)) energy[i] = gain * adc[i];
}";

fn main() -> septum::Result<()> {
    let device = septum::open_from_env()?;
    device.register(Module::from_text("demo", SOURCE)?)?;
    let calibrate = device.kernel("demo.calibrate")?;

    let stream = device.stream("main")?;
    let adc = stream.upload("adc", &[10.0_f32, 20.0, 30.0])?;
    let energy = stream.alloc::<f32>("energy", adc.len())?;
    // SAFETY: the kernel stays inside both spans, whose lengths the launch compares.
    unsafe {
        stream.launch(
            &calibrate,
            Grid::items(adc.len()),
            args![&adc, &energy, 0.25_f32],
        )
    }?;

    let energy = stream.read(&energy)?;
    println!("{energy:?} on {}", device.info().name);
    assert_eq!(energy, [2.5, 5.0, 7.5]);
    Ok(())
}
