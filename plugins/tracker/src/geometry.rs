//! The table `layers`: the radii that the data has, and the errors and windows that follow from them.
//!
//! A tracklet takes the beam line as its third point. So a kick by an angle t at a radius p changes the curvature of
//! every later tracklet, between the radii a and b, by 2 t p / (a b).

use septum_sdk::{Result, bail};

use crate::settings::Settings;

/// - `k_max`: the largest curvature of a tracklet that starts on the layer.
/// - For a cell whose middle hit is on it, four squares. `dip_error` and `k_error` are what the hits' errors do to the
///   changes of dip and curvature, and `lever` is what one radian of scattering does to the latter. `q_error` is the
///   error of 1 / pT from the inner tracklet.
pub(crate) const COLUMNS: [&str; 7] = [
    "r_min",
    "r_max",
    "k_max",
    "dip_error",
    "k_error",
    "lever",
    "q_error",
];

/// How many of its errors a tracklet of `pt_min` may bend too much.
const MARGIN: f32 = 2.0;

fn squares(terms: impl IntoIterator<Item = f32>) -> f32 {
    terms.into_iter().map(|term| term * term).sum()
}

/// All [`COLUMNS`], one after another, from each layer's least and largest radius. An empty layer has zeros.
pub(crate) fn layers(ranges: &[[f32; 2]], settings: &Settings) -> Result<Vec<f32>> {
    let Settings {
        resolution,
        scattering,
        k_per_gev,
        pt_min,
        ..
    } = *settings;
    let radii: Vec<f32> = ranges
        .iter()
        .map(|range| range[0].midpoint(range[1]))
        .collect();
    let filled: Vec<(usize, f32)> = radii
        .iter()
        .copied()
        .enumerate()
        .filter(|layer| layer.1 > 0.0)
        .collect();
    if let Some([(one, inner), (other, outer)]) =
        filled.windows(2).find(|pair| pair[0].1 >= pair[1].1)
    {
        bail!(
            InvalidInput,
            "layer {one} is at a radius of {inner} and layer {other} at {outer}; layers must count from the inside out"
        );
    }
    let inside = |layer: usize| squares(radii[..=layer].iter().copied());
    // The error of the curvature of a tracklet of `pt_min` that starts on `layer`.
    let blur = |layer: usize| match radii[layer..] {
        [a, b, ..] if a > 0.0 && b > 0.0 => {
            let kicks = scattering / pt_min * inside(layer).sqrt() / (a * b);
            2.0 * squares([
                kicks,
                resolution / (a * (b - a)),
                resolution / (b * (b - a)),
            ])
            .sqrt()
        }
        _ => 0.0,
    };
    let row = |layer: usize| {
        let mut row = [
            ranges[layer][0],
            ranges[layer][1],
            k_per_gev.abs() / pt_min + MARGIN * blur(layer),
            0.0,
            0.0,
            0.0,
            0.0,
        ];
        if let (Some(before), &[b, c, ..]) = (layer.checked_sub(1), &radii[layer..])
            && radii[before] * b * c > 0.0
        {
            let a = radii[before];
            let (inner, outer) = (resolution / (b - a), resolution / (c - b));
            row[3] = squares([inner, inner + outer, outer]);
            row[4] = 4.0 * squares([inner / a, (inner + outer) / b, outer / c]);
            row[5] = 4.0 * squares([inside(before).sqrt() * (1.0 / a - 1.0 / c) / b, 1.0 / c]);
            row[6] = squares([blur(before) / k_per_gev]);
        }
        row
    };
    let rows: Vec<[f32; COLUMNS.len()]> = (0..ranges.len()).map(row).collect();
    Ok((0..COLUMNS.len())
        .flat_map(|column| rows.iter().map(move |row| row[column]))
        .collect())
}
