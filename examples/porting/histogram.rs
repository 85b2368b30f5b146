//! Launches `histogram.c`, as `histogram.cu` and `histogram_alpaka.cpp` launch their kernels.

use septum::{Grid, Module, args};

const BINS: usize = 8;

fn main() -> septum::Result<()> {
    // Made-up values of a 12-bit ADC.
    let adc: Vec<u32> = (0..10_000).map(|i| i * i % 4093).collect();

    let device = septum::open_from_env()?;
    device.register(Module::from_text("demo", include_str!("histogram.c"))?)?;
    let histogram = device.kernel("demo.histogram")?;
    let stream = device.stream("main")?;

    let device_adc = stream.upload("adc", &adc)?;
    let device_counts = stream.alloc::<u32>("counts", BINS)?;
    stream.fill(&device_counts, 0)?;

    let grid = Grid::items(adc.len());
    stream.launch_safe(&histogram, grid, args![&device_adc, &device_counts])?;

    let counts = stream.read(&device_counts)?;

    println!("counts");
    for count in &counts {
        println!("{count}");
    }
    assert_eq!(counts, [1330, 1210, 1326, 1149, 1148, 1331, 1195, 1311]);
    Ok(())
}
