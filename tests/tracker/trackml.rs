//! The scores on a TrackML event, which come from the data set's own script.

use std::collections::BTreeMap;
use std::f64::consts::{PI, TAU};
use std::path::{Path, PathBuf};
use std::process::Command;

use septum::sdk::Table;
use septum::workflow::files::{ReadOptions, Source};
use septum::{Device, Result};

use crate::edits::{filtered, mapped};
use crate::quality::{HitTruth, Truth, check_true_tracks};
use crate::shared;
use crate::workflow::{as_csv, run_and_compare, track};

/// A run on the TrackML event, and the bounds on the scores that `score.py` gives it.
struct TrackMlCase {
    settings: &'static str,
    frame_column: Option<&'static str>,
    at_least: &'static [(&'static str, f64)],
    at_most: &'static [(&'static str, f64)],
}

const TRACKML_CASES: [TrackMlCase; 2] = [
    TrackMlCase {
        settings: "",
        frame_column: None,
        at_least: &[
            ("efficiency_0.3", 0.979),
            ("efficiency_0.5", 0.984),
            ("vertex_efficiency", 0.74),
        ],
        at_most: &[
            ("fakes", 0.024),
            ("duplicates", 0.01),
            ("vertex_fakes", 0.03),
            ("vertex_rms_um", 50.0),
        ],
    },
    TrackMlCase {
        settings: "frame=frame5 pt_min=0.2",
        frame_column: Some("frame5"),
        at_least: &[
            ("efficiency_0.3", 0.98),
            ("efficiency_0.5", 0.98),
            ("vertex_efficiency", 0.97),
        ],
        at_most: &[
            ("fakes", 0.005),
            ("duplicates", 0.01),
            ("vertex_fakes", 0.02),
            ("vertex_rms_um", 40.0),
        ],
    },
];

const DEAD_MODULES_CASE: TrackMlCase = TrackMlCase {
    settings: "max_holes=1",
    frame_column: None,
    at_least: &[("efficiency_0.3", 0.92), ("efficiency_0.5", 0.94)],
    at_most: &[
        ("fakes", 0.08),
        ("duplicates", 0.03),
        ("vertex_fakes", 0.03),
    ],
};

struct Event {
    folder: PathBuf,
    hits: Table,
    truth: Truth,
}

impl Event {
    fn read(device: &Device) -> Result<Self> {
        let folder = shared::folder("tracker")?;
        let read = |name: &str| {
            let path = folder.join(format!("21000-{name}.csv.gz"));
            Source::open(path, &ReadOptions::default())?.read_all(device)
        };
        Ok(Self {
            hits: read("hits")?,
            truth: trackml_truth(&read("labels")?, &read("particles")?)?,
            folder,
        })
    }

    /// Checks the tracks of `hits`, which are the event's own or an edited copy.
    fn check(&self, device: &Device, hits: &Table, case: &TrackMlCase) -> Result<()> {
        let outputs = run_and_compare(device, |device| track(device, hits, case.settings))?;
        check_true_tracks(&outputs, 4, &self.truth)?;

        let scores = score(&self.folder, as_csv(&outputs, device)?, case.frame_column);
        for &(name, bound) in case.at_least {
            assert!(scores[name] >= bound, "{name}: {scores:?}");
        }
        for &(name, bound) in case.at_most {
            assert!(scores[name] <= bound, "{name}: {scores:?}");
        }
        Ok(())
    }
}

pub fn the_trackml_event_meets_its_figures(device: &Device) -> Result<()> {
    let event = Event::read(device)?;
    for case in &TRACKML_CASES {
        event.check(device, &event.hits, case)?;
    }
    Ok(())
}

pub fn the_trackml_event_meets_them_with_the_beam_moved(device: &Device) -> Result<()> {
    let event = Event::read(device)?;
    let moved = mapped(&mapped(&event.hits, "x", |x| x - 0.6)?, "y", |y| y + 0.8)?;
    for case in &TRACKML_CASES {
        event.check(device, &moved, case)?;
    }
    Ok(())
}

pub fn the_trackml_event_with_dead_modules_meets_its_figures(device: &Device) -> Result<()> {
    // The modules of each layer around the beam, and their length in mm.
    const STAVES: [f64; 4] = [16.0, 32.0, 52.0, 78.0];
    const MODULE_LENGTH: f64 = 70.0;

    let event = Event::read(device)?;
    let layer = event.hits.values::<u32>("layer")?;
    let x = event.hits.values::<f64>("x")?;
    let y = event.hits.values::<f64>("y")?;
    let z = event.hits.values::<f64>("z")?;
    let is_alive = |row: usize| {
        let stave = (y[row].atan2(x[row]) + PI) / TAU * STAVES[layer[row] as usize];
        let ring = (z[row] / MODULE_LENGTH).floor();
        // One module in twenty, in another pattern on each layer.
        let pattern = stave as i64 * (1 + 2 * i64::from(layer[row] % 2)) + 7 * ring as i64;
        (pattern + 5 * i64::from(layer[row])).rem_euclid(20) != 0
    };

    let hits = filtered(&event.hits, is_alive)?;
    let lost = 1.0 - hits.rows() as f64 / event.hits.rows() as f64;
    assert!((0.045..0.06).contains(&lost), "{lost}");
    event.check(device, &hits, &DEAD_MODULES_CASE)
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
