//! The side table `detector`: each layer's number, errors and material.
//!
//! It is checked and put in order on the host. The engine keeps the result with the table, so that
//! happens once and not for each event.

use std::ops::RangeInclusive;

use septum_sdk::{Context, Derived, Input, InputId, Result, Setup, Span};

use crate::error::DetectorError;
use crate::kernels::Sensor;
use crate::layer_numbers::Label;
use crate::settings::Settings;

const ERROR_RANGE_MM: RangeInclusive<f32> = 0.0..=100.0;
const MATERIAL_RANGE: RangeInclusive<f32> = 0.0..=0.5;

/// The constants of Highland's formula for the angle of multiple scattering.
const HIGHLAND_GEV: f64 = 13.6e-3;
const HIGHLAND_LOG_FACTOR: f64 = 0.038;
/// What a minimum-ionising particle loses on average in one radiation length of silicon.
pub(crate) const ENERGY_LOSS_GEV: f64 = 0.036;

/// The angle by which so many radiation lengths scatter a track of 1 GeV, in rad.
pub(crate) fn scattering_angle(material: f64) -> f64 {
    let log_term = 1.0 + HIGHLAND_LOG_FACTOR * libm::log(material);
    HIGHLAND_GEV * material.sqrt() * log_term.max(0.0)
}

pub(crate) struct DetectorTable {
    layer: Input<i32>,
    rphi_error: Input<f32>,
    z_error: Input<f32>,
    material: Option<Input<f32>>,
    labels: Derived<u64>,
    sensors: Derived<Sensor>,
    layer_count: usize,
    default_scattering: f32,
}

/// A row of the table.
struct Row {
    layer: i32,
    sensor: Sensor,
}

impl DetectorTable {
    /// It is `None` if the workflow has no such table, or the run leaves it out.
    pub fn new(setup: &mut Setup<'_>, settings: &Settings) -> Result<Option<Self>> {
        let required = ["detector.layer", "detector.rphi_error", "detector.z_error"];
        if !required.iter().any(|name| setup.has_column(name)) {
            return Ok(None);
        }

        let layer = setup.input("detector.layer")?;
        let rphi_error = setup.finite_input("detector.rphi_error")?;
        let z_error = setup.finite_input("detector.z_error")?;
        let material = if setup.has_column("detector.material") {
            Some(setup.finite_input("detector.material")?)
        } else {
            None
        };

        let mut columns: Vec<InputId> = vec![layer.into(), rphi_error.into(), z_error.into()];
        columns.extend(material.map(InputId::from));
        Ok(Some(Self {
            layer,
            rphi_error,
            z_error,
            material,
            labels: setup.derived("layer labels", &columns)?,
            sensors: setup.derived("sensors", &columns)?,
            layer_count: settings.layers,
            default_scattering: settings.scattering,
        }))
    }

    /// Each layer's label, from the inside out.
    pub fn labels<'a>(&self, cx: Context<'a>) -> Result<Span<'a, u64>> {
        cx.derived(self.labels, || {
            let rows = self.read(cx)?.into_iter();
            let labels: Vec<u64> = rows.map(|row| Label::plain(row.layer).to_bits()).collect();
            cx.upload("layer labels", &labels)
        })
    }

    /// Each layer's errors and material, from the inside out.
    pub fn sensors<'a>(&self, cx: Context<'a>) -> Result<Span<'a, Sensor>> {
        cx.derived(self.sensors, || {
            let sensors: Vec<Sensor> = self.read(cx)?.iter().map(|row| row.sensor).collect();
            cx.upload("sensors", &sensors)
        })
    }

    /// The rows, in the order of their layers.
    fn read(&self, cx: Context<'_>) -> Result<Vec<Row>> {
        let layers = cx.input(self.layer)?.read()?;
        if layers.len() != self.layer_count {
            let error = DetectorError::RowCount {
                rows: layers.len(),
                layers: self.layer_count,
            };
            return Err(error.into());
        }
        let rphi_errors = read_within(cx, self.rphi_error, "rphi_error", ERROR_RANGE_MM, "mm")?;
        let z_errors = read_within(cx, self.z_error, "z_error", ERROR_RANGE_MM, "mm")?;
        let unit = "radiation lengths, as a fraction and not in percent";
        let materials = self
            .material
            .map(|column| read_within(cx, column, "material", MATERIAL_RANGE, unit))
            .transpose()?;

        let mut rows = Vec::new();
        for (row, &layer) in layers.iter().enumerate() {
            let mut sensor = Sensor {
                rphi_error: rphi_errors[row],
                z_error: z_errors[row],
                scattering: self.default_scattering,
                energy_loss: 0.0,
            };
            if let Some(materials) = &materials {
                let material = f64::from(materials[row]);
                sensor.scattering = scattering_angle(material) as f32;
                sensor.energy_loss = (ENERGY_LOSS_GEV * material) as f32;
            }
            rows.push(Row { layer, sensor });
        }

        rows.sort_by_key(|row| row.layer);
        if let Some(pair) = rows.windows(2).find(|pair| pair[0].layer == pair[1].layer) {
            let layer = pair[0].layer;
            return Err(DetectorError::RepeatedLayer { layer }.into());
        }
        Ok(rows)
    }
}

fn read_within(
    cx: Context<'_>,
    input: Input<f32>,
    column: &'static str,
    range: RangeInclusive<f32>,
    unit: &'static str,
) -> Result<Vec<f32>> {
    let values = cx.input(input)?.read()?;
    if let Some(row) = values.iter().position(|value| !range.contains(value)) {
        let error = DetectorError::OutOfRange {
            row,
            column,
            value: values[row],
            max: *range.end(),
            unit,
        };
        return Err(error.into());
    }
    Ok(values)
}
