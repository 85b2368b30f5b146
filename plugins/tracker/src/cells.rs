//! Finds the cells: three hits in the inner layers that agree with a helix from the beam line.

use septum_sdk::{Context, Grid, Input, Output, Result, Setup, Stage};

use crate::indexed::{IndexInputs, Indexed};
use crate::kernels::{
    CELL_COLUMNS, FindCells, FindCellsArgs, ITEMS_PER_BLOCK, KINDS_PER_MIDDLE, OrderCells,
    OrderCellsArgs, PadTotal, PadTotalArgs,
};
use crate::list::{List, ListMaker};
use crate::settings::Settings;
use crate::tracklets::REACH_NAMES;

/// In the order in which `find_cells` writes them.
pub(crate) const CELL_NAMES: [&str; CELL_COLUMNS as usize] = ["inner", "middle", "outer"];

/// The first guess of the cells for each hit. Seeds with a hole are more, and less pure.
const CELLS_PER_HIT: usize = 1;
const CELLS_PER_HIT_WITH_HOLES: usize = 6;
/// Most hits are on no middle layer, so each block takes several groups of items in turn.
const TURNS_PER_BLOCK: usize = 6;

pub(crate) struct Cells {
    index: IndexInputs,
    phi: Input<f32>,
    min_slope: Input<f32>,
    max_slope: Input<f32>,
    reaches: [Input<f32>; REACH_NAMES.len()],
    outputs: [Output<u32>; CELL_NAMES.len()],
    has_holes: bool,
    find_cells: FindCells,
    pad_total: PadTotal,
    order_cells: OrderCells,
    list: ListMaker,
}

impl Stage for Cells {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        setup.replayable();
        Ok(Self {
            index: IndexInputs::new(setup, &settings)?,
            phi: setup.input("tracklets.phi")?,
            min_slope: setup.input("tracklets.min_slope")?,
            max_slope: setup.input("tracklets.max_slope")?,
            reaches: setup.inputs("tracklets", REACH_NAMES)?,
            outputs: setup.outputs("cells", CELL_NAMES)?,
            has_holes: settings.max_holes != 0,
            find_cells: FindCells::with_constants(setup, &settings.constants)?,
            pad_total: PadTotal::with_constants(setup, &settings.constants)?,
            order_cells: OrderCells::with_constants(setup, &settings.constants)?,
            list: ListMaker::new(setup, &settings, "cells", CELL_NAMES.len())?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let Indexed {
            hits,
            frames,
            geometry,
        } = self.index.get(cx)?;
        let phi = cx.input(self.phi)?;
        let min_slope = cx.input(self.min_slope)?;
        let max_slope = cx.input(self.max_slope)?;
        let reaches = cx.input_columns(&self.reaches)?;

        let mut items = hits.x.len();
        let mut guess = hits.x.len() * CELLS_PER_HIT;
        if self.has_holes {
            items *= KINDS_PER_MIDDLE as usize;
            guess = hits.x.len() * CELLS_PER_HIT_WITH_HOLES;
        }

        let cells = self.list.make(cx, items, guess, |appended| {
            let args = FindCellsArgs {
                x: &hits.x,
                y: &hits.y,
                z: &hits.z,
                r: &hits.r,
                layer: &hits.layer,
                frame: &hits.frame,
                phi: &phi,
                min_slope: &min_slope,
                max_slope: &max_slope,
                reaches: &reaches,
                bins: &hits.bins,
                frames: &frames,
                layer_table: &geometry.layers,
                seeds: &geometry.seeds,
                counts: &appended.counts,
                total: &appended.total,
                entries: &appended.entries,
            };
            let blocks = items.div_ceil(ITEMS_PER_BLOCK as usize * TURNS_PER_BLOCK);
            self.find_cells.launch(cx, Grid::blocks(blocks), args)?;

            let args = PadTotalArgs {
                total: &appended.total,
                capacity: appended.capacity as u32,
            };
            self.pad_total.launch(cx, Grid::items(1), args)
        })?;
        self.write_in_order(cx, &cells)
    }
}

impl Cells {
    fn write_in_order(&self, cx: Context<'_>, cells: &List<'_>) -> Result<()> {
        let middle = cells.column(1)?;
        let inner = cx.scratch("cells", middle.length())?;
        let outer = cx.scratch("cells", middle.length())?;
        let args = OrderCellsArgs {
            inner: &cells.column(0)?,
            middle: &middle,
            outer: &cells.column(2)?,
            offsets: &cells.offsets,
            new_inner: &inner,
            new_outer: &outer,
        };
        self.order_cells
            .launch(cx, Grid::items(middle.len()), args)?;

        for (output, column) in self.outputs.into_iter().zip([inner, middle, outer]) {
            cx.output(output, &column)?;
        }
        Ok(())
    }
}
