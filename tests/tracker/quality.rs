//! How many of the true tracks and vertices are found, and how many fakes.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use septum::sdk::{Ragged, Table};
use septum::workflow::Outputs;
use septum::workflow::files::{ReadOptions, Source};
use septum::{Device, Result};

use crate::workflow::{as_csv, hit_ids, simulate, track};
use crate::{shared, targets};

/// The particle of a hit that is noise.
const NOISE: u64 = 0;
/// A particle above this that crosses every layer should be found.
const FINDABLE_PT_GEV: f32 = 0.3;
/// A vertex is right if it is this near to a collision of one of its tracks.
const VERTEX_TOLERANCE_MM: f32 = 0.1;

/// What made a hit.
struct HitTruth {
    particle: u64,
    /// The particle's pT, with the sign of its charge.
    signed_pt: f32,
}

/// By hit id.
type Truth = BTreeMap<usize, HitTruth>;

/// Runs on `device`, and checks that one thread of prebuilt code gives the same bytes.
fn track_and_compare(device: &Device, hits: &Table, settings: &str) -> Result<Outputs> {
    let outputs = track(device, hits, settings)?;

    let options = targets::options(&["backend=cpu", "threads=1", "rtc.mode=never"]);
    let cpu = Device::open(&options)?;
    let expected = track(&cpu, hits, settings)?;
    assert!(
        as_csv(&outputs, device)? == as_csv(&expected, &cpu)?,
        "the bytes differ from the CPU device's"
    );
    Ok(outputs)
}

/// Checks the charge and pT of the tracks whose hits are all of one particle, and returns those
/// particles.
fn check_true_tracks(outputs: &Outputs, layers: usize, truth: &Truth) -> Result<Vec<u64>> {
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
    let outputs = track_and_compare(device, &hits, settings)?;
    check_simulated_tracks(&hits, &outputs, layers)?;
    check_simulated_vertices(&hits, &outputs, layers)
}

fn check_simulated_tracks(hits: &Table, outputs: &Outputs, layers: usize) -> Result<()> {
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
        .filter(|&particle| by_particle.view(particle as usize).len() == layers)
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

/// A run on the TrackML event, and the bounds on the scores that `score.py` gives it.
struct TrackMlCase {
    settings: &'static str,
    frame_column: Option<&'static str>,
    at_least: [(&'static str, f64); 3],
    at_most: [(&'static str, f64); 4],
}

const TRACKML_CASES: [TrackMlCase; 2] = [
    TrackMlCase {
        settings: "",
        frame_column: None,
        at_least: [
            ("efficiency_0.3", 0.95),
            ("efficiency_0.5", 0.97),
            ("vertex_efficiency", 0.70),
        ],
        at_most: [
            ("fakes", 0.03),
            ("duplicates", 0.01),
            ("vertex_fakes", 0.03),
            ("vertex_rms_um", 50.0),
        ],
    },
    TrackMlCase {
        settings: "frame=frame5 pt_min=0.2",
        frame_column: Some("frame5"),
        at_least: [
            ("efficiency_0.3", 0.98),
            ("efficiency_0.5", 0.98),
            ("vertex_efficiency", 0.97),
        ],
        at_most: [
            ("fakes", 0.005),
            ("duplicates", 0.01),
            ("vertex_fakes", 0.02),
            ("vertex_rms_um", 40.0),
        ],
    },
];

pub fn the_trackml_event_meets_its_figures(device: &Device) -> Result<()> {
    let folder = shared::folder("tracker")?;
    let read = |name: &str| {
        let path = folder.join(format!("21000-{name}.csv.gz"));
        Source::open(path, &ReadOptions::default())?.read_all(device)
    };
    let hits = read("hits")?;
    let truth = trackml_truth(&read("labels")?, &read("particles")?)?;

    for case in TRACKML_CASES {
        let outputs = track_and_compare(device, &hits, case.settings)?;
        check_true_tracks(&outputs, 4, &truth)?;

        let scores = score(&folder, as_csv(&outputs, device)?, case.frame_column);
        for (name, bound) in case.at_least {
            assert!(scores[name] >= bound, "{name}: {scores:?}");
        }
        for (name, bound) in case.at_most {
            assert!(scores[name] <= bound, "{name}: {scores:?}");
        }
    }
    Ok(())
}

fn trackml_truth(labels: &Table, particles: &Table) -> Result<Truth> {
    let px = particles.values::<f32>("px")?;
    let py = particles.values::<f32>("py")?;
    let charge = particles.values::<f32>("q")?;
    let particle_ids = particles.values::<u64>("particle_id")?;
    let mut signed_pts = BTreeMap::new();
    for (row, particle) in particle_ids.into_iter().enumerate() {
        signed_pts.insert(particle, charge[row] * px[row].hypot(py[row]));
    }

    let hits = labels.values::<u32>("hit_id")?;
    let mut truth = Truth::new();
    for (hit, particle) in hits.into_iter().zip(labels.values("particle_id")?) {
        let signed_pt = signed_pts.get(&particle).copied().unwrap_or(0.0);
        truth.insert(
            hit as usize,
            HitTruth {
                particle,
                signed_pt,
            },
        );
    }
    Ok(truth)
}

/// Runs the data set's `score.py` on the CSV of the tracks and of the vertices.
fn score(folder: &Path, tables: Vec<Vec<u8>>, frame_column: Option<&str>) -> BTreeMap<String, f64> {
    let scratch = tempfile::tempdir().unwrap();
    let paths = ["tracks", "vertices"].map(|name| scratch.path().join(name));
    for (path, bytes) in paths.iter().zip(tables) {
        std::fs::write(path, bytes).unwrap();
    }

    let output = Command::new("python3")
        .args([folder.join("score.py"), folder.join("21000")])
        .args(paths)
        .args(frame_column)
        .output()
        .unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}
