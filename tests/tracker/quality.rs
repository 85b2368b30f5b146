//! How many of the true tracks and vertices are found, and how many fakes.

use std::collections::BTreeMap;

use septum::sdk::{Ragged, Table};
use septum::workflow::Outputs;
use septum::{Device, Result};

use crate::edits::{filtered, with_column};
use crate::workflow::{as_csv, hit_ids, run_and_compare, simulate, track, track_in};

/// The particle of a hit that is noise.
const NOISE: u64 = 0;
/// A particle above this that has enough hits should be found.
const FINDABLE_PT_GEV: f32 = 0.3;
/// A vertex is right if it is this near to a collision of one of its tracks.
const VERTEX_TOLERANCE_MM: f32 = 0.1;

/// What made a hit.
pub struct HitTruth {
    pub particle: u64,
    /// The particle's pT, with the sign of its charge.
    pub signed_pt: f32,
}

/// By hit id.
pub type Truth = BTreeMap<usize, HitTruth>;

/// Checks the charge and pT of the tracks whose hits are all of one particle, and returns those
/// particles.
pub fn check_true_tracks(outputs: &Outputs, layers: usize, truth: &Truth) -> Result<Vec<u64>> {
    let tracks = outputs.table("tracks")?;
    let pt = tracks.values::<f32>("pt")?;
    let charge = tracks.values::<f32>("charge")?;

    let mut particles = Vec::new();
    let mut pt_errors = Vec::new();
    let mut wrong_signs = 0;
    for (track, hits) in hit_ids(outputs, layers)?.iter().enumerate() {
        let HitTruth {
            particle,
            signed_pt,
        } = truth[&hits[0]];
        if particle != NOISE && hits.iter().all(|hit| truth[hit].particle == particle) {
            particles.push(particle);
            pt_errors.push((pt[track] / signed_pt.abs() - 1.0).abs());
            wrong_signs += usize::from(charge[track] != signed_pt.signum());
        }
    }

    pt_errors.sort_by(f32::total_cmp);
    let median_error = pt_errors[pt_errors.len() / 2];
    assert!(wrong_signs * 100 <= pt_errors.len(), "{wrong_signs}");
    assert!(median_error < 0.05, "{median_error}");
    Ok(particles)
}

fn check_simulation(
    device: &Device,
    layers: usize,
    simulation: &str,
    settings: &str,
) -> Result<()> {
    let hits = simulate(simulation)?;
    let outputs = run_and_compare(device, |device| track(device, &hits, settings))?;
    check_simulated_tracks(&hits, &outputs, layers, layers)?;
    check_simulated_vertices(&hits, &outputs, layers)
}

fn check_simulated_tracks(
    hits: &Table,
    outputs: &Outputs,
    layers: usize,
    min_hits: usize,
) -> Result<()> {
    let particles = hits.values::<u64>("true_particle")?;
    let signed_pts = hits.values::<f32>("true_signed_pt")?;
    let mut truth = Truth::new();
    for (hit, (particle, signed_pt)) in particles.into_iter().zip(signed_pts).enumerate() {
        truth.insert(
            hit,
            HitTruth {
                particle,
                signed_pt,
            },
        );
    }
    let found = check_true_tracks(outputs, layers, &truth)?;

    let high_pt_hits = truth
        .values()
        .filter(|hit| hit.signed_pt.abs() > FINDABLE_PT_GEV)
        .map(|hit| (hit.particle, ()));
    let by_particle = Ragged::group_by(hits.rows(), high_pt_hits);
    let findable: Vec<u64> = (1..hits.rows() as u64)
        .filter(|&particle| by_particle.view(particle as usize).len() >= min_hits)
        .collect();
    assert!(findable.len() > 500, "{}", findable.len());

    let matched = findable.iter().filter(|particle| found.contains(particle));
    let efficiency = matched.count() as f64 / findable.len() as f64;
    assert!(efficiency >= 0.95, "{efficiency}");

    let true_tracks = found.len();
    let all_tracks = outputs.table("tracks")?.rows();
    assert!(
        true_tracks * 100 > all_tracks * 97,
        "{true_tracks} of {all_tracks}"
    );
    Ok(())
}

/// Each simulation has 50 collisions.
fn check_simulated_vertices(hits: &Table, outputs: &Outputs, layers: usize) -> Result<()> {
    let true_z = hits.values::<f32>("true_vertex_z")?;
    let vertices = outputs.table("vertices")?;
    let found_z = vertices.values::<f32>("z")?;
    let track_counts = vertices.values::<u32>("tracks")?;

    let track_hits = hit_ids(outputs, layers)?;
    let track_vertices = outputs.table("tracks")?.values::<i32>("vertex")?;
    let by_vertex = Ragged::group_by(vertices.rows(), track_vertices.into_iter().zip(&track_hits));

    let mut good = 0;
    for (vertex, z) in found_z.into_iter().enumerate() {
        let tracks = by_vertex.view(vertex);
        assert_eq!(tracks.len(), track_counts[vertex] as usize);
        let is_good = tracks
            .iter()
            .any(|hits| (true_z[hits[0]] - z).abs() < VERTEX_TOLERANCE_MM);
        good += usize::from(is_good);
    }

    let count = vertices.rows();
    assert!(
        (47..=50).contains(&count) && good >= 47,
        "{good} of {count}"
    );
    Ok(())
}

pub fn four_simulated_layers_are_reconstructed(device: &Device) -> Result<()> {
    check_simulation(device, 4, "frames=5 collisions=10", "")
}

pub fn seven_simulated_layers_are_reconstructed(device: &Device) -> Result<()> {
    check_simulation(
        device,
        7,
        "geometry=its frames=5 collisions=10",
        "layers=7 field=0.5",
    )
}

pub fn a_pt_min_that_curls_up_inside_the_barrel_loses_no_tracks(device: &Device) -> Result<()> {
    check_simulation(device, 4, "frames=25 collisions=2", "pt_min=0.02")
}

pub fn three_simulated_layers_are_reconstructed(device: &Device) -> Result<()> {
    let all = simulate("frames=25 collisions=2")?;
    let layer = all.values::<u32>("layer")?;
    let hits = without_ids(&filtered(&all, |row| layer[row] < 3)?)?;
    let outputs = run_and_compare(device, |device| track(device, &hits, "layers=3"))?;
    check_simulated_tracks(&hits, &outputs, 3, 3)
}

pub fn strips_with_holes_and_a_moved_beam_are_reconstructed(device: &Device) -> Result<()> {
    let barrel = "geometry=barrel material=0.015";
    let detector = simulate(&format!("{barrel} table=detector"))?;
    let hits = simulate(&format!(
        "{barrel} frames=5 collisions=10 inefficiency=0.03 beam_x=-0.7 beam_y=1"
    ))?;
    let outputs = run_and_compare(device, |device| {
        track_in(device, &detector, &hits, "max_holes=2")
    })?;
    check_simulated_tracks(&hits, &outputs, 10, 8)?;
    check_simulated_vertices(&hits, &outputs, 10)
}

pub fn a_hole_may_be_on_any_layer(device: &Device) -> Result<()> {
    let all = simulate("frames=5 collisions=10")?;
    let layer = all.values::<u64>("layer")?;
    let particle = all.values::<u64>("true_particle")?;

    // A fifth of the particles miss each layer.
    let hits = without_ids(&filtered(&all, |row| particle[row] % 5 != layer[row])?)?;
    let outputs = run_and_compare(device, |device| track(device, &hits, "max_holes=1"))?;
    check_simulated_tracks(&hits, &outputs, 4, 3)?;

    for dead in 0..4 {
        let hits = without_ids(&filtered(&all, |row| layer[row] != dead)?)?;
        let outputs = track(device, &hits, "max_holes=1")?;
        check_simulated_tracks(&hits, &outputs, 4, 3)?;
        let ids = outputs
            .table("tracks")?
            .values::<i64>(&format!("h{dead}"))?;
        assert!(ids.iter().all(|&id| id == -1));
    }
    Ok(())
}

pub fn a_dense_frame_outgrows_its_first_guesses(device: &Device) -> Result<()> {
    let hits = simulate("frames=1 collisions=50")?;
    let expected = as_csv(&track(device, &hits, "max_holes=1")?, device)?;

    let mut options = device.options().clone();
    options.debug.shrink = 3;
    let cramped = Device::open(&options)?;
    let outputs = track(&cramped, &hits, "max_holes=1")?;
    assert!(as_csv(&outputs, &cramped)? == expected);
    check_simulated_tracks(&hits, &outputs, 4, 4)
}

/// The tracks then name their hits by row, as the checks here expect.
fn without_ids(hits: &Table) -> Result<Table> {
    with_column(hits, "hit_id", None)
}
