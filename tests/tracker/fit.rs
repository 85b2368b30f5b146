//! The fitted parameters and their errors, against the truth of the simulation.

use std::f64::consts::{PI, TAU};

use septum::sdk::Table;
use septum::workflow::Outputs;
use septum::{Device, Result};

use crate::workflow::{hit_ids, run_and_compare, simulate, track, track_in};

const PARAMETERS: [&str; 5] = ["d0", "z0", "phi", "eta", "q_over_pt"];

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.collect();
    values.iter().sum::<f64>() / values.len() as f64
}

#[track_caller]
fn assert_standard(name: &str, pulls: &[f64], max_bias: f64, max_width_error: f64) {
    let bias = mean(pulls.iter().copied());
    let width = mean(pulls.iter().map(|pull| (pull - bias).powi(2))).sqrt();
    assert!(
        bias.abs() < max_bias && (width - 1.0).abs() < max_width_error,
        "the pulls of {name} have a mean of {bias} and a width of {width}"
    );
}

/// A track whose hits are all of one particle.
struct TrueTrack {
    row: usize,
    first_hit: usize,
}

fn true_tracks(hits: &Table, outputs: &Outputs, layers: usize) -> Result<Vec<TrueTrack>> {
    let particle = hits.values::<u32>("true_particle")?;
    let mut tracks = Vec::new();
    for (row, ids) in hit_ids(outputs, layers)?.iter().enumerate() {
        let first_hit = ids[0];
        if ids.iter().all(|&hit| particle[hit] == particle[first_hit]) && particle[first_hit] != 0 {
            tracks.push(TrueTrack { row, first_hit });
        }
    }
    assert!(tracks.len() > 2000, "{}", tracks.len());
    Ok(tracks)
}

/// By hit: the true value of a parameter.
fn true_values(hits: &Table, parameter: &str) -> Result<Vec<f64>> {
    match parameter {
        "d0" => Ok(vec![0.0; hits.rows()]),
        "z0" => hits.values("true_vertex_z"),
        "q_over_pt" => {
            let signed_pt = hits.values::<f64>("true_signed_pt")?;
            Ok(signed_pt.into_iter().map(f64::recip).collect())
        }
        _ => hits.values(&format!("true_{parameter}")),
    }
}

fn check_tracks(hits: &Table, outputs: &Outputs, layers: usize) -> Result<()> {
    let table = outputs.table("tracks")?;
    let tracks = true_tracks(hits, outputs, layers)?;

    let mut all_pulls = Vec::new();
    let mut all_errors = Vec::new();
    for name in PARAMETERS {
        let fitted = table.values::<f64>(name)?;
        let errors = table.values::<f64>(&format!("{name}_error"))?;
        let truth = true_values(hits, name)?;
        let pull = |track: &TrueTrack| {
            let mut residual = fitted[track.row] - truth[track.first_hit];
            if name == "phi" {
                residual = (residual + PI).rem_euclid(TAU) - PI;
            }
            residual / errors[track.row]
        };
        let pulls: Vec<f64> = tracks.iter().map(pull).collect();
        assert_standard(name, &pulls, 0.1, 0.1);
        all_pulls.push(pulls);
        all_errors.push(errors);
    }

    // Two pulls are correlated as their covariance says.
    for (i, second) in PARAMETERS.iter().enumerate() {
        for (j, first) in PARAMETERS[..i].iter().enumerate() {
            let name = format!("cov_{first}_{second}");
            let covariance = table.values::<f64>(&name)?;
            let correlation = |track: &TrueTrack| {
                covariance[track.row] / (all_errors[i][track.row] * all_errors[j][track.row])
            };
            // Some have the sign of the charge or of eta, and would cancel in a plain mean.
            let products = all_pulls[i].iter().zip(&all_pulls[j]).map(|(a, b)| a * b);
            let signed = products.zip(&tracks);
            let seen = mean(signed.map(|(product, track)| product * correlation(track).signum()));
            let stated = mean(tracks.iter().map(|track| correlation(track).abs()));
            assert!((seen - stated).abs() < 0.12, "{name}: {seen}, not {stated}");
        }
    }

    // A wrong loss of energy would shift each charge's pulls in its own direction.
    let charge = table.values::<f64>("charge")?;
    let signed = all_pulls[4].iter().zip(&tracks);
    let bias = mean(signed.map(|(pull, track)| pull * charge[track.row]));
    assert!(bias.abs() < 0.15, "{bias}");

    let chi2: f64 = table.values::<f64>("chi2")?.iter().sum();
    let ndf: f64 = table.values::<f64>("ndf")?.iter().sum();
    assert!((chi2 / ndf - 1.0).abs() < 0.1, "{chi2} for {ndf}");
    Ok(())
}

/// Each frame has one collision, so that no two share a vertex.
fn check_vertices(hits: &Table, outputs: &Outputs, beam: [f64; 2]) -> Result<()> {
    let particle = hits.values::<u32>("true_particle")?;
    let hit_frame = hits.values::<u32>("frame")?;
    let true_z = hits.values::<f64>("true_vertex_z")?;
    let mut z_of_frame = vec![0.0; hits.rows()];
    for hit in (0..hits.rows()).filter(|&hit| particle[hit] != 0) {
        z_of_frame[hit_frame[hit] as usize] = true_z[hit];
    }

    let vertices = outputs.table("vertices")?;
    assert!(vertices.rows() >= 145, "{}", vertices.rows());
    let frame = vertices.values::<u32>("frame")?;
    let pulls_of = |name: &str, truth: &dyn Fn(usize) -> f64| -> Result<Vec<f64>> {
        let fitted = vertices.values::<f64>(name)?;
        let errors = vertices.values::<f64>(&format!("{name}_error"))?;
        let rows = 0..vertices.rows();
        Ok(rows
            .map(|row| (fitted[row] - truth(row)) / errors[row])
            .collect())
    };
    let z_pulls = pulls_of("z", &|row| z_of_frame[frame[row] as usize])?;
    assert_standard("a vertex's z", &z_pulls, 0.25, 0.2);

    // The simulated beam has no width, so these errors are too large.
    for (name, position) in ["x", "y"].into_iter().zip(beam) {
        let pulls = pulls_of(name, &|_| position)?;
        assert!(
            pulls.iter().all(|pull| pull.abs() < 3.0),
            "{name}: {pulls:?}"
        );
    }
    Ok(())
}

pub fn pulls_are_standard_in_pixels(device: &Device) -> Result<()> {
    let hits = simulate("frames=150 collisions=1")?;
    let outputs = run_and_compare(device, |device| track(device, &hits, ""))?;
    check_tracks(&hits, &outputs, 4)?;
    check_vertices(&hits, &outputs, [0.0, 0.0])
}

pub fn pulls_are_standard_with_strips_material_and_holes(device: &Device) -> Result<()> {
    let barrel = "geometry=barrel material=0.02";
    let detector = simulate(&format!("{barrel} table=detector"))?;
    let hits = simulate(&format!(
        "{barrel} frames=150 collisions=1 inefficiency=0.03 beam_x=1"
    ))?;
    let outputs = run_and_compare(device, |device| {
        track_in(device, &detector, &hits, "max_holes=2")
    })?;
    check_tracks(&hits, &outputs, 10)?;
    check_vertices(&hits, &outputs, [1.0, 0.0])
}
