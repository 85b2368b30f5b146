//! The stage that fills a histogram with equal bins.

use septum_sdk::{Argument, Context, Grid, KernelRef, Output, Result, Setup, Stage, arguments};

use crate::error::StepError;
use crate::expression::Formulas;
use crate::sums::{self, SumColumn, accumulators};

const SOURCE: &str = include_str!("../sources/histogram.c");
const DEFAULT_TABLE: &str = "histogram";
const DEFAULT_BINS: u32 = 100;
const MAX_BINS: u32 = 1_000_000;
/// With narrower bins than this share of the largest edge, rounding could put a value two bins off.
const MIN_RELATIVE_WIDTH: f64 = 64.0 * f64::EPSILON;

pub(crate) struct Histogram {
    axis: Axis,
    formulas: Formulas,
    has_weights: bool,
    lows: Output<f64>,
    highs: Output<f64>,
    counts: Output<i64>,
    sums: SumColumn,
    square_sums: SumColumn,
    write_edges: KernelRef,
    find_bins: KernelRef,
    fill: KernelRef,
    round_bins: KernelRef,
}

struct Axis {
    low: f64,
    high: f64,
    /// That of one bin.
    width: f64,
    bins: u32,
}

impl Axis {
    fn new(setup: &Setup<'_>) -> Result<Self> {
        let bins = setup.optional("bins")?.unwrap_or(DEFAULT_BINS);
        if !(1..=MAX_BINS).contains(&bins) {
            let limit = MAX_BINS;
            return Err(StepError::Bins { bins, limit }.into());
        }
        let (low, high) = match setup.required::<Vec<f64>>("range")?[..] {
            [low, high] if low < high => (low, high),
            _ => return Err(StepError::Range.into()),
        };

        let width = (high - low) / f64::from(bins);
        if !width.is_normal() || width < MIN_RELATIVE_WIDTH * low.abs().max(high.abs()) {
            return Err(StepError::BinWidth { bins, low, high }.into());
        }
        Ok(Self {
            low,
            high,
            width,
            bins,
        })
    }

    /// With the underflow and the overflow.
    fn rows(&self) -> usize {
        self.bins as usize + 2
    }

    /// Those of the source's `AXIS`.
    fn arguments(&self) -> [Argument<'static>; 4] {
        *arguments![self.low, self.high, self.width, self.bins]
    }
}

impl Stage for Histogram {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let axis = Axis::new(setup)?;
        let table: String = setup.optional("into")?.unwrap_or(DEFAULT_TABLE.to_owned());
        let value: String = setup.required("of")?;
        let weight: String = setup.optional("weight")?.unwrap_or_default();

        let mut formulas = Formulas::default();
        formulas.add(setup, "of", &value, "VALUE_OF_ROW")?;
        let mut definitions = String::new();
        if !weight.is_empty() {
            let ty = formulas.add(setup, "weight", &weight, "WEIGHT_OF_ROW")?;
            definitions = format!("#define WEIGHT {ty}\n");
        }
        let plugin =
            formulas.add_source(setup, &format!("{definitions}{}{SOURCE}", sums::SOURCE))?;

        let [lows, highs] = setup.outputs(&table, ["low", "high"])?;
        let counts = setup.output_in(&table, "count")?;
        setup.aggregate(&table, &["low".to_owned(), "high".to_owned()])?;
        let sums = SumColumn::new(setup, &table, "sumw")?;
        if !sums.reads_back() {
            setup.replayable();
        }
        Ok(Self {
            axis,
            formulas,
            has_weights: !weight.is_empty(),
            lows,
            highs,
            counts,
            sums,
            square_sums: SumColumn::new(setup, &table, "sumw2")?,
            write_edges: setup.kernel(&format!("{plugin}.write_edges"))?,
            find_bins: setup.kernel(&format!("{plugin}.find_bins"))?,
            fill: setup.kernel(&format!("{plugin}.fill"))?,
            round_bins: setup.kernel(&format!("{plugin}.round_bins"))?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let bins = self.axis.rows();
        let axis = self.axis.arguments();

        let lows = cx.scratch("low edges", bins)?;
        let highs = cx.scratch("high edges", bins)?;
        let edge_arguments = [&axis[..], arguments![&lows, &highs]].concat();
        cx.launch_safe(self.write_edges, Grid::items(bins), &edge_arguments)?;
        cx.output(self.lows, &lows)?;
        cx.output(self.highs, &highs)?;

        let bins_of_rows = cx.scratch::<u32>("bins of rows", cx.length())?;
        self.formulas
            .launch(cx, self.find_bins, (&bins_of_rows).into(), &axis)?;

        let weighted_bins = if self.has_weights { bins } else { 0 };
        let counts = cx.filled("counts", bins, 0_i64)?;
        let sums = accumulators(cx, "sums of weights", weighted_bins)?;
        let square_sums = accumulators(cx, "sums of squares", weighted_bins)?;
        let totals = arguments![&counts, &sums, &square_sums];
        self.formulas
            .launch(cx, self.fill, (&bins_of_rows).into(), totals)?;

        cx.output(self.counts, &counts)?;
        self.sums
            .output(cx, bins.into(), self.round_bins, arguments![&counts, &sums])?;
        self.square_sums.output(
            cx,
            bins.into(),
            self.round_bins,
            arguments![&counts, &square_sums],
        )
    }
}
