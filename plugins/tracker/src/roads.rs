//! Follows each cell outwards with a Kalman filter, which makes it a road.

use septum_sdk::{Context, Grid, Input, Output, Result, Setup, Stage};

use crate::cells::CELL_NAMES;
use crate::indexed::{IndexInputs, Indexed};
use crate::kernels::{FollowCells, FollowCellsArgs, ROAD_CURVATURE, ROAD_SCORE, ROAD_VALUES};
use crate::list::ListMaker;
use crate::settings::Settings;
use crate::triplets::{ScoredRoads, Triplets};

/// In the order in which `follow_cells` writes them, after the hits.
const VALUE_NAMES: [&str; ROAD_VALUES as usize] = ["chi2", "score", "curvature", "curvature_error"];

/// Most cells are chance alignments, which lead nowhere. This gives the first guess of the roads.
const CELLS_PER_CHANCE_ROAD: usize = 8;

pub(crate) struct Roads {
    index: IndexInputs,
    cells: [Input<u32>; CELL_NAMES.len()],
    hit_outputs: Vec<Output<u32>>,
    value_outputs: [Output<f32>; VALUE_NAMES.len()],
    follow_cells: FollowCells,
    list: ListMaker,
    triplets: Option<Triplets>,
}

impl Stage for Roads {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        let settings = Settings::new(setup)?;
        setup.replayable();
        let columns = settings.layers + VALUE_NAMES.len();
        Ok(Self {
            index: IndexInputs::new(setup, &settings)?,
            cells: setup.inputs("cells", CELL_NAMES)?,
            hit_outputs: settings.hit_outputs(setup, "roads")?,
            value_outputs: setup.outputs("roads", VALUE_NAMES)?,
            follow_cells: FollowCells::with_constants(setup, &settings.constants)?,
            list: ListMaker::new(setup, &settings, "roads", columns)?,
            triplets: Triplets::new(setup, &settings)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let indexed = self.index.get(cx)?;
        let Indexed {
            hits,
            frames,
            geometry,
        } = &indexed;
        let [inner, middle, outer] = cx.inputs(self.cells)?;

        let cell_count = inner.len();
        let guess = cell_count.min(hits.x.len() + cell_count / CELLS_PER_CHANCE_ROAD);
        let roads = self.list.make(cx, cell_count, guess, |appended| {
            let args = FollowCellsArgs {
                inner: &inner,
                middle: &middle,
                outer: &outer,
                x: &hits.x,
                y: &hits.y,
                z: &hits.z,
                layer: &hits.layer,
                frame: &hits.frame,
                bins: &hits.bins,
                frames,
                layer_table: &geometry.layers,
                seeds: &geometry.seeds,
                counts: &appended.counts,
                total: &appended.total,
                entries: &appended.entries,
            };
            self.follow_cells.launch(cx, Grid::items(cell_count), args)
        })?;

        for (index, &output) in self.hit_outputs.iter().enumerate() {
            cx.output(output, &roads.column(index)?)?;
        }

        let layers = self.hit_outputs.len();
        let value = |index: u32| roads.column(layers + index as usize)?.cast::<f32>();
        let mut values = [value(0)?, value(1)?, value(2)?, value(3)?];
        if let Some(triplets) = &self.triplets {
            let scored = ScoredRoads {
                hits: roads.first_columns(layers)?,
                curvatures: value(ROAD_CURVATURE)?,
                scores: value(ROAD_SCORE)?,
            };
            values[ROAD_SCORE as usize] = triplets.rescore(cx, &indexed, &scored)?;
        }
        for (output, column) in self.value_outputs.into_iter().zip(&values) {
            cx.output(output, column)?;
        }
        Ok(())
    }
}
