//! What the input calls its layers: the host's side of `kernels/layer_numbers.h`.

use std::collections::BTreeSet;
use std::fmt;

use septum_sdk::{Context, Grid, Input, Result, Setup, Span};

use crate::detector::DetectorTable;
use crate::error::{InputError, ParameterError};
use crate::kernels::{
    CollectLabels, CollectLabelsArgs, LABEL_SIGN_BIT, LABEL_SLOTS, LabelHits, LabelHitsArgs,
    ListLabels, ListLabelsArgs, NO_LABEL,
};
use crate::settings::{Settings, column_parameter};

/// A column of this name has the identifiers of ACTS, in which the volume and the layer are bits.
const GEOMETRY_ID: &str = "geometry_id";

/// What the input has for a layer. Labels are in the order of the layers, from the inside out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Label {
    /// It is 0 if the input has no volumes.
    volume: i32,
    layer: i32,
}

impl Label {
    pub fn plain(layer: i32) -> Self {
        Self { volume: 0, layer }
    }

    /// What the kernels' `pack_label` gives.
    pub fn to_bits(self) -> u64 {
        let ordered = |number: i32| u64::from(number.cast_unsigned() ^ LABEL_SIGN_BIT);
        ordered(self.volume) << u32::BITS | ordered(self.layer)
    }

    fn from_bits(bits: u64) -> Self {
        let number = |ordered: u64| (ordered as u32 ^ LABEL_SIGN_BIT).cast_signed();
        Self {
            volume: number(bits >> u32::BITS),
            layer: number(bits),
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.volume {
            0 => write!(f, "{}", self.layer),
            volume => write!(f, "{} of volume {volume}", self.layer),
        }
    }
}

/// The columns that the parameter `layer` names.
enum Columns {
    Layers(Input<i32>),
    InVolumes {
        volumes: Input<i32>,
        layers: Input<i32>,
    },
    GeometryIds(Input<u64>),
}

pub(crate) struct LayerNumbers {
    columns: Columns,
    layer_count: usize,
    label_hits: LabelHits,
    collect_labels: CollectLabels,
    list_labels: ListLabels,
}

pub(crate) struct Labels<'a> {
    pub by_row: Span<'a, u64>,
    pub by_layer: Span<'a, u64>,
    /// Whether those of the layers are the detector table's, and were not found in the rows.
    are_from_table: bool,
}

impl LayerNumbers {
    pub fn new(setup: &mut Setup<'_>, settings: &Settings) -> Result<Self> {
        let names = column_parameter(setup, "layer", &["layer"])?;
        let columns = match names.as_slice() {
            [name] if name.eq_ignore_ascii_case(GEOMETRY_ID) => {
                Columns::GeometryIds(setup.input(name)?)
            }
            [name] => Columns::Layers(setup.input(name)?),
            [volumes, layers] => Columns::InVolumes {
                volumes: setup.input(volumes)?,
                layers: setup.input(layers)?,
            },
            _ => {
                let error = ParameterError::ColumnCount {
                    parameter: "layer",
                    expected: "one column, or one of volumes and one of their layers",
                    given: names.len(),
                };
                return Err(error.into());
            }
        };
        Ok(Self {
            columns,
            layer_count: settings.layers,
            label_hits: LabelHits::with_constants(setup, &settings.constants)?,
            collect_labels: CollectLabels::with_constants(setup, &settings.constants)?,
            list_labels: ListLabels::with_constants(setup, &settings.constants)?,
        })
    }

    /// The label of each row and of each layer.
    pub fn labels<'a>(
        &self,
        cx: Context<'a>,
        detector: Option<&DetectorTable>,
    ) -> Result<Labels<'a>> {
        let by_row = self.label_rows(cx)?;
        // The table has one number for a layer, so it cannot name one in a volume.
        let table = detector.filter(|_| matches!(self.columns, Columns::Layers(_)));
        let by_layer = match table {
            Some(table) => table.labels(cx)?,
            None => self.find_layers(cx, &by_row)?,
        };
        Ok(Labels {
            by_row,
            by_layer,
            are_from_table: table.is_some(),
        })
    }

    fn label_rows<'a>(&self, cx: Context<'a>) -> Result<Span<'a, u64>> {
        let mut volumes = cx.scratch("volumes", 0)?;
        let mut numbers = cx.scratch("layers", 0)?;
        let mut geometry_ids = cx.scratch("geometry ids", 0)?;
        match self.columns {
            Columns::Layers(column) => numbers = cx.input(column)?,
            Columns::InVolumes {
                volumes: volume_column,
                layers: layer_column,
            } => {
                volumes = cx.input(volume_column)?;
                numbers = cx.input(layer_column)?;
            }
            Columns::GeometryIds(column) => geometry_ids = cx.input(column)?,
        }

        let labels = cx.scratch("labels", cx.length())?;
        let args = LabelHitsArgs {
            volumes: &volumes,
            numbers: &numbers,
            geometry_ids: &geometry_ids,
            labels: &labels,
        };
        self.label_hits.launch(cx, Grid::items(cx.rows()), args)?;
        Ok(labels)
    }

    fn find_layers<'a>(&self, cx: Context<'a>, labels: &Span<'_, u64>) -> Result<Span<'a, u64>> {
        let slots = cx.filled("label set", LABEL_SLOTS as usize, NO_LABEL)?;
        let args = CollectLabelsArgs {
            labels,
            slots: &slots,
        };
        let grid = crate::layers::grid_for_atomics(cx.rows());
        self.collect_labels.launch(cx, grid, args)?;

        let layer_labels = cx.scratch("layer labels", self.layer_count)?;
        let args = ListLabelsArgs {
            slots: &slots,
            layer_labels: &layer_labels,
        };
        self.list_labels.launch(cx, Grid::items(1), args)?;
        Ok(layer_labels)
    }
}

impl Labels<'_> {
    /// Reads each layer's label back. `unknown_row` is the first whose label is of no layer.
    pub fn read_checked(&self, unknown_row: Option<usize>) -> Result<Vec<Label>> {
        let bits = self.by_layer.read()?;
        let layers: Vec<Label> = bits.iter().copied().map(Label::from_bits).collect();
        if unknown_row.is_none() && !bits.contains(&NO_LABEL) {
            return Ok(layers);
        }

        let by_row = self.by_row.read()?;
        let error = match unknown_row {
            Some(row) if self.are_from_table => InputError::LayerNotInTable {
                row,
                layer: Label::from_bits(by_row[row]),
                known: layers,
            },
            _ => {
                let found: BTreeSet<Label> = by_row.into_iter().map(Label::from_bits).collect();
                InputError::LayerCount {
                    found: found.into_iter().collect(),
                    layer_count: layers.len(),
                }
            }
        };
        Err(error.into())
    }
}
