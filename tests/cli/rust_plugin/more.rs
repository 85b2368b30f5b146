//! What the test adds to the crate of `septum plugin new --lang rust`.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use septum::formats::arrow_array::{ArrayRef, RecordBatch, UInt8Array};
use septum::formats::bytes::Bytes;
use septum::formats::{FormatError, ReadOptions, Reader, TableFormat, Threads};
use septum::primitives::Scan;
use septum_sdk::{
    BuiltinWorkflow, Context, Grid, Input, KernelRef, Output, Result, Setup, Stage, StageInfo, Whole,
    arguments,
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

/// Adds `before`, the sum of `adc` over the earlier rows.
struct RunningSum {
    adc: Input<u32>,
    before: Output<u32>,
    scan: Scan<u32>,
}

septum_sdk::register!(StageInfo::new::<RunningSum>("my-plugin.running_sum", "", &[]));
septum_sdk::register!(BuiltinWorkflow::new("sums", "steps = [{ stage = 'running_sum' }]"));

impl Stage for RunningSum {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            adc: setup.input("adc")?,
            before: setup.output("before")?,
            scan: Scan::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let sums = cx.scratch("sums", cx.rows())?;
        sums.copy_from(&cx.input(self.adc)?)?;
        self.scan.exclusive(cx, &sums)?;
        cx.output(self.before, &sums)
    }
}

/// Reads one count from each byte, and writes the number of rows.
struct Counts;

septum::formats::register_format!(Counts);

impl TableFormat for Counts {
    fn name(&self) -> &'static str {
        "adc"
    }

    fn recognises(&self, _: &[u8]) -> bool {
        false
    }

    fn has_signature(&self) -> bool {
        false
    }

    fn open(&self, bytes: Bytes, _: &ReadOptions) -> Result<Box<dyn Reader>, FormatError> {
        let column: ArrayRef = Arc::new(UInt8Array::from_iter_values(bytes));
        Ok(Box::new(RecordBatch::try_from_iter([("adc", column)])?))
    }

    fn write(
        &self,
        table: &RecordBatch,
        out: &mut (dyn Write + Send),
        _: &dyn Threads,
    ) -> Result<(), FormatError> {
        Ok(write!(out, "{} rows", table.num_rows())?)
    }
}
