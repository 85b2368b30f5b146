//! What the test adds to the crate of `septum plugin new --lang rust`.

use std::sync::atomic::{AtomicU32, Ordering};

use septum_sdk::{
    Context, Grid, Input, KernelRef, Output, Result, Setup, Stage, StageInfo, Whole, arguments,
};

use crate::kernels::{Scale, ScaleRows, ScaleRowsArgs, TILE};

septum_sdk::kernel! {
    fn tally(adc: &[u32], table: Whole<u32>, hits: &[AtomicU32]) {
        for &adc in adc {
            hits[table[adc as usize] as usize].fetch_add(1, Ordering::Relaxed);
        }
    }
}

struct Faulty;

septum_sdk::register!(StageInfo::new::<Faulty>("my-plugin.faulty", "", &[]));

impl Stage for Faulty {
    fn prepare(_: &mut Setup<'_>) -> Result<Self> {
        Ok(Self)
    }

    fn run(&self, _: Context<'_>) -> Result<()> {
        panic!("out of luck")
    }
}

/// Scales the first two rows with named arguments, and again with positional ones.
struct ScaleTwice {
    gain: f32,
    adc: Input<f32>,
    named: Output<f32>,
    positional: Output<f32>,
    handle: ScaleRows,
    kernel: KernelRef,
}

septum_sdk::register!(
    StageInfo::new::<ScaleTwice>("my-plugin.scale_twice", "", &["gain"]).continuing()
);

impl Stage for ScaleTwice {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            gain: setup.required("gain")?,
            adc: setup.input("adc")?,
            named: setup.output("named")?,
            positional: setup.output("positional")?,
            handle: ScaleRows::new(setup)?,
            kernel: setup.kernel("my-plugin.scale_rows")?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let adc = cx.input(self.adc)?;
        let count = cx.upload("count", &[2_u32])?;
        let scale = Scale {
            factors: [0.0, self.gain],
            r#type: 100,
        };
        let scale = cx.uniform("scale", &[scale])?;
        let grid = Grid::items(cx.rows());

        let named = cx.filled("named", cx.rows(), 0.0)?;
        let args = ScaleRowsArgs {
            scaled: &named,
            offset: TILE,
            r#in: 11,
            scale: &scale,
            adc: &adc.counted(&count),
        };
        self.handle.launch(cx, grid, args)?;
        cx.output(self.named, &named)?;

        let positional = cx.filled("positional", cx.rows(), 0.0_f32)?;
        let args = arguments![adc.counted(&count), &scale, 11_u32, TILE, &positional];
        // SAFETY: the kernel has its checks.
        unsafe { cx.launch(self.kernel, grid, args) }?;
        cx.output(self.positional, &positional)
    }
}
