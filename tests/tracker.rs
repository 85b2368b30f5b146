//! The tracker on every backend, against the truth of its simulation and of a TrackML event.

#[path = "support/shared.rs"]
mod shared;
#[path = "support/targets.rs"]
mod targets;

use std::collections::{BTreeMap, BTreeSet};

use septum::sdk::{Parameters, Ragged, Registry, Table};
use septum::workflow::files::{self, Format, ReadOptions, Source};
use septum::workflow::{Engine, Outputs, Workflow};
use septum::{Device, ErrorKind, Result};

fn parameters(text: &str) -> Parameters {
    text.split_whitespace()
        .filter_map(|pair| pair.split_once('='))
        .fold(Parameters::new(), |all, (name, value)| {
            all.with(name, value)
        })
}

fn simulate(text: &str) -> Result<Table> {
    Registry::linked()?
        .generator("tracker.hits")?
        .generate(&parameters(text), 7)
}

fn track(device: &Device, hits: &Table, text: &str) -> Result<Outputs> {
    Engine::new(&Workflow::find("tracker", &Registry::linked()?)?, device)?
        .run(hits, &parameters(text))
}

fn as_csv(outputs: &Outputs, device: &Device) -> Result<Vec<Vec<u8>>> {
    let csv = |(_, table)| {
        let mut text = Vec::new();
        files::write(table, Format::Csv.into(), &mut text, device).map(|()| text)
    };
    outputs.tables().map(csv).collect()
}

/// Runs on `device`, and checks that one thread of prebuilt code gives the same bytes.
fn track_and_compare(device: &Device, hits: &Table, text: &str) -> Result<Outputs> {
    let (outputs, cpu) = (
        track(device, hits, text)?,
        Device::open(&targets::options(&[
            "backend=cpu",
            "threads=1",
            "rtc.mode=never",
        ]))?,
    );
    assert!(
        as_csv(&outputs, device)? == as_csv(&track(&cpu, hits, text)?, &cpu)?,
        "the bytes differ from the CPU device's"
    );
    Ok(outputs)
}

/// Each track's hit ids.
fn hit_ids(outputs: &Outputs, layers: usize) -> Result<Vec<Vec<usize>>> {
    let tracks = outputs.table("tracks")?;
    let columns = (0..layers)
        .map(|layer| tracks.values::<u32>(&format!("h{layer}")))
        .collect::<Result<Vec<_>>>()?;
    Ok((0..tracks.rows())
        .map(|track| {
            columns
                .iter()
                .map(|column| column[track] as usize)
                .collect()
        })
        .collect())
}

/// By hit id: its particle (0 for noise), and that one's pT with the sign of its charge.
type Truth = BTreeMap<usize, (u64, f32)>;

/// Checks the charge and pT of the true tracks, and gives their particles.
fn true_tracks(outputs: &Outputs, layers: usize, truth: &Truth) -> Result<Vec<u64>> {
    let (tracks, mut particles, mut errors, mut wrong_signs) =
        (outputs.table("tracks")?, Vec::new(), Vec::new(), 0);
    for ((hits, pt), charge) in hit_ids(outputs, layers)?
        .iter()
        .zip(tracks.values::<f32>("pt")?)
        .zip(tracks.values::<f32>("charge")?)
    {
        let (particle, signed_pt) = truth[&hits[0]];
        if particle != 0 && hits.iter().all(|hit| truth[hit].0 == particle) {
            particles.push(particle);
            errors.push((pt / signed_pt.abs() - 1.0).abs());
            wrong_signs += usize::from(charge != signed_pt.signum());
        }
    }
    errors.sort_by(f32::total_cmp);
    assert!(
        wrong_signs * 100 <= errors.len() && errors[errors.len() / 2] < 0.05,
        "{wrong_signs}, {}",
        errors[errors.len() / 2]
    );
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
    let truth: Truth = hits
        .values::<u64>("true_particle")?
        .into_iter()
        .zip(hits.values("true_signed_pt")?)
        .enumerate()
        .collect();
    let (found, tracks) = (
        true_tracks(&outputs, layers, &truth)?,
        outputs.table("tracks")?,
    );
    let stiff = Ragged::group_by(
        hits.rows(),
        truth
            .values()
            .filter(|hit| hit.1.abs() > 0.3)
            .map(|hit| (hit.0, ())),
    );
    let findable: Vec<u64> = (1..hits.rows() as u64)
        .filter(|&particle| stiff.view(particle as usize).len() == layers)
        .collect();
    let efficiency = findable
        .iter()
        .filter(|particle| found.contains(particle))
        .count() as f64
        / findable.len() as f64;
    assert!(
        findable.len() > 500 && efficiency >= 0.95 && found.len() * 100 > tracks.rows() * 97,
        "{efficiency}, {} of {}",
        found.len(),
        tracks.rows()
    );

    let (vertices, true_z, ids) = (
        outputs.table("vertices")?,
        hits.values::<f32>("true_vertex_z")?,
        hit_ids(&outputs, layers)?,
    );
    let of_vertex = Ragged::group_by(
        vertices.rows(),
        tracks.values::<i32>("vertex")?.into_iter().zip(&ids),
    );
    let mut good = 0;
    for (vertex, (z, count)) in vertices
        .values::<f32>("z")?
        .into_iter()
        .zip(vertices.values::<u32>("tracks")?)
        .enumerate()
    {
        assert_eq!(of_vertex.view(vertex).len(), count as usize);
        good += usize::from(
            of_vertex
                .view(vertex)
                .iter()
                .any(|hits| (true_z[hits[0]] - z).abs() < 0.1),
        );
    }
    assert!(
        (47..=50).contains(&vertices.rows()) && good >= 47,
        "{good} of {}",
        vertices.rows()
    );
    Ok(())
}

fn four_simulated_layers_are_reconstructed(device: &Device) -> Result<()> {
    check_simulation(device, 4, "frames=5 collisions=10", "")
}

fn seven_simulated_layers_are_reconstructed(device: &Device) -> Result<()> {
    check_simulation(
        device,
        7,
        "geometry=its frames=5 collisions=10",
        "layers=7 field=0.5",
    )
}

fn the_trackml_event_meets_its_figures(device: &Device) -> Result<()> {
    let folder = shared::folder("tracker")?;
    let read = |name: &str| {
        Source::open(
            folder.join(format!("21000-{name}.csv.gz")),
            &ReadOptions::default(),
        )?
        .read_all(device)
    };
    let (hits, labels, particles) = (read("hits")?, read("labels")?, read("particles")?);
    let [px, py, charge] = ["px", "py", "q"].map(|name| particles.values::<f32>(name).unwrap());
    let signed_pt: BTreeMap<u64, f32> = particles
        .values("particle_id")?
        .into_iter()
        .enumerate()
        .map(|(at, id)| (id, charge[at] * px[at].hypot(py[at])))
        .collect();
    let label = |(hit, particle): (u32, u64)| {
        (
            hit as usize,
            (particle, signed_pt.get(&particle).copied().unwrap_or(0.0)),
        )
    };
    let truth: Truth = labels
        .values("hit_id")?
        .into_iter()
        .zip(labels.values("particle_id")?)
        .map(label)
        .collect();
    // The least efficiencies above 0.3 and 0.5 GeV and of vertices; the most fakes, duplicates, fake vertices and rms.
    let runs = [
        ("", "", [0.95, 0.97, 0.70], [0.03, 0.01, 0.03, 50.0]),
        (
            "frame=frame5 pt_min=0.2",
            "frame5",
            [0.98, 0.98, 0.97],
            [0.005, 0.01, 0.02, 40.0],
        ),
    ];
    for (settings, frame, least, most) in runs {
        let (outputs, out) = (
            track_and_compare(device, &hits, settings)?,
            tempfile::tempdir().unwrap(),
        );
        true_tracks(&outputs, 4, &truth)?;
        let paths = ["tracks", "vertices"].map(|name| out.path().join(name));
        paths
            .iter()
            .zip(as_csv(&outputs, device)?)
            .for_each(|(path, text)| std::fs::write(path, text).unwrap());
        let mut score = std::process::Command::new("python3");
        let said = score
            .args([folder.join("score.py"), folder.join("21000")])
            .args(paths)
            .args(frame.split_whitespace())
            .output()
            .unwrap();
        let scores: BTreeMap<String, f64> = serde_json::from_slice(&said.stdout).unwrap();
        assert!(
            ["efficiency_0.3", "efficiency_0.5", "vertex_efficiency"]
                .iter()
                .zip(least)
                .all(|(name, least)| scores[*name] >= least),
            "{scores:?}"
        );
        assert!(
            ["fakes", "duplicates", "vertex_fakes", "vertex_rms_um"]
                .iter()
                .zip(most)
                .all(|(name, most)| scores[*name] <= most),
            "{scores:?}"
        );
    }
    Ok(())
}

/// The rows that `keep` gives, with `edit` applied to each value.
fn edited(hits: &Table, rows: &[usize], edit: impl Fn(&str, f64) -> f64) -> Result<Table> {
    hits.columns()
        .try_fold(Table::new(), |table, (name, column)| {
            let values = column.to_vec::<f64>()?;
            table.with(
                name,
                rows.iter()
                    .map(|&row| edit(name, values[row]))
                    .collect::<Vec<_>>(),
            )
        })
}

fn row_order_frame_numbers_and_the_seam_of_phi_do_not_matter(device: &Device) -> Result<()> {
    let hits = simulate("frames=3 collisions=20")?;
    let found = |hits: &Table| {
        Ok::<_, septum::Error>(
            hit_ids(&track(device, hits, "")?, 4)?
                .into_iter()
                .collect::<BTreeSet<_>>(),
        )
    };
    let (plain, backwards) = (found(&hits)?, (0..hits.rows()).rev().collect::<Vec<_>>());
    let y = hits.values::<f32>("y")?;
    assert!(
        plain
            .iter()
            .filter(|hits| y[hits[0]] * y[hits[3]] < 0.0)
            .count()
            > 20
    );
    assert!(
        found(&edited(&hits, &backwards, |name, value| {
            if name == "frame" {
                5e12 - 1e13 * value
            } else {
                value
            }
        })?)?
            == plain
    );
    // Half a turn is exact, and moves the tracks at phi = 0 onto the seam.
    assert!(
        found(&edited(&hits, &backwards, |name, value| {
            if matches!(name, "x" | "y") {
                -value
            } else {
                value
            }
        })?)?
            == plain
    );
    Ok(())
}

fn missing_hits_give_no_tracks_and_bad_layers_an_error(device: &Device) -> Result<()> {
    let hits = simulate("frames=3")?;
    let (layer, frame) = (hits.values::<u32>("layer")?, hits.values::<u32>("frame")?);
    let frames_of = |keep: &dyn Fn(usize) -> bool| {
        let outputs = track(
            device,
            &edited(
                &hits,
                &(0..hits.rows())
                    .filter(|&row| keep(row))
                    .collect::<Vec<_>>(),
                |_, value| value,
            )?,
            "",
        )?;
        Ok::<_, septum::Error>(["tracks", "vertices"].map(|name| {
            BTreeSet::from_iter(outputs.table(name).unwrap().values::<u32>("frame").unwrap())
        }))
    };
    assert_eq!(
        frames_of(&|row| frame[row] != 1 || layer[row] == 0)?,
        [[0, 2].into(), [0, 2].into()]
    );
    for empty in [frames_of(&|_| false)?, frames_of(&|row| layer[row] != 2)?] {
        assert!(empty.iter().all(BTreeSet::is_empty));
    }
    let all: Vec<usize> = (0..hits.rows()).collect();
    for (shift, factor, words) in [
        (1.0, 1.0, "the layer is 4"),
        (-1.0, 1.0, "the layer is -1"),
        (3.0, -1.0, "inside out"),
    ] {
        let error = track(
            device,
            &edited(&hits, &all, |name, value| {
                if name == "layer" {
                    shift + factor * value
                } else {
                    value
                }
            })?,
            "",
        )
        .unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidInput && error.to_string().contains(words),
            "{error}"
        );
    }
    Ok(())
}

fn absurd_occupancy_ends_at_the_memory_limit(device: &Device) -> Result<()> {
    let mut options = device.options().clone();
    options.memory.device = septum::options::Limit::Bytes(64 << 20);
    let layer: Vec<u32> = (0..400).map(|hit| hit % 4).collect();
    let x: Vec<f32> = layer
        .iter()
        .map(|&layer| 40.0 * (layer + 1) as f32)
        .collect();
    let hits = Table::new()
        .with("layer", layer)?
        .with("x", x)?
        .with("y", vec![0.0_f32; 400])?
        .with("z", vec![0.0_f32; 400])?;
    let error = track(&Device::open(&options)?, &hits, "").unwrap_err();
    assert!(
        error.kind() == ErrorKind::OutOfMemory && error.to_string().contains("100000000 roads"),
        "{error}"
    );
    Ok(())
}

fn main() {
    let trials = targets::targets(&[2], &["ordering=strict", "debug.poison=true"]).into_iter().flat_map(|target| {
        targets::trials!(target; four_simulated_layers_are_reconstructed, seven_simulated_layers_are_reconstructed,
            the_trackml_event_meets_its_figures, row_order_frame_numbers_and_the_seam_of_phi_do_not_matter,
            missing_hits_give_no_tracks_and_bad_layers_an_error, absurd_occupancy_ends_at_the_memory_limit)
    });
    septum_conformance::run(trials.collect())
}
