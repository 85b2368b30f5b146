//! Changes of the input that must not change the tracks, and inputs that must be refused.

use std::collections::BTreeSet;

use septum::sdk::{Parameters, Table};
use septum::{Device, ErrorKind, Result};

use crate::edits::{edited, filtered, mapped, with_column};
use crate::workflow::{as_csv, assert_refused, engine, hit_ids, simulate, track};

pub fn row_order_frame_numbers_and_the_seam_of_phi_do_not_matter(device: &Device) -> Result<()> {
    let tracks_of = |hits: &Table| -> Result<BTreeSet<Vec<usize>>> {
        let outputs = track(device, hits, "")?;
        Ok(hit_ids(&outputs, 4)?.into_iter().collect())
    };
    let hits = simulate("frames=3 collisions=20")?;
    let expected = tracks_of(&hits)?;

    // Enough tracks cross y = 0 for the seam to be tested.
    let y = hits.values::<f32>("y")?;
    let crossing = expected.iter().filter(|ids| y[ids[0]] * y[ids[3]] < 0.0);
    assert!(crossing.count() > 20);

    let backwards: Vec<usize> = (0..hits.rows()).rev().collect();
    let renumbered = edited(&hits, &backwards, |name, value| match name {
        "frame" => 5e12 - 1e13 * value,
        _ => value,
    })?;
    assert!(tracks_of(&renumbered)? == expected);

    // Half a turn is exact, and moves the tracks at phi = 0 onto the seam.
    let rotated = edited(&hits, &backwards, |name, value| match name {
        "x" | "y" => -value,
        _ => value,
    })?;
    assert!(tracks_of(&rotated)? == expected);
    Ok(())
}

pub fn missing_hits_give_no_tracks_and_bad_layers_an_error(device: &Device) -> Result<()> {
    let hits = simulate("frames=3")?;
    let layer = hits.values::<u32>("layer")?;
    let frame = hits.values::<u32>("frame")?;
    let track_rows = |keep: &dyn Fn(usize) -> bool| track(device, &filtered(&hits, keep)?, "");

    let without_frame_1 = track_rows(&|row| frame[row] != 1 || layer[row] == 0)?;
    let without_hits = track_rows(&|_| false)?;
    for name in ["tracks", "vertices"] {
        let frames = without_frame_1.table(name)?.values::<u32>("frame")?;
        assert_eq!(BTreeSet::from_iter(frames), [0, 2].into());
        assert!(without_hits.table(name)?.values::<u32>("frame")?.is_empty());
    }

    let error = track_rows(&|row| layer[row] != 2).unwrap_err();
    assert!(error.to_string().contains("layer 2 has no hits"), "{error}");

    let backwards = mapped(&hits, "layer", |layer| 3.0 - layer)?;
    assert_refused(track(device, &backwards, ""), &["inside out"]);

    // Of 2, 4 and 8, nothing tells which layer is the missing one.
    let even = mapped(&filtered(&hits, |row| layer[row] != 2)?, "layer", |layer| {
        2.0 * layer + 2.0
    })?;
    assert_refused(track(device, &even, "max_holes=1"), &["3 layers (2, 4, 8)"]);

    let error = track(device, &hits, "max_holes=2").unwrap_err();
    assert!(error.to_string().contains("at most 1"), "{error}");
    Ok(())
}

pub fn the_field_is_required(device: &Device) -> Result<()> {
    let hits = simulate("")?;
    let error = engine(device)?.run(&hits, &Parameters::new()).unwrap_err();
    assert!(error.to_string().contains("`field`"), "{error}");
    Ok(())
}

pub fn other_units_and_a_wrong_count_of_layers_are_refused(device: &Device) -> Result<()> {
    for (simulation, layers) in [("", 4), ("geometry=its", 7)] {
        let hits = simulate(simulation)?;
        let all: Vec<usize> = (0..hits.rows()).collect();
        for (factor, unit) in [(0.1, "cm"), (0.001, "in m"), (1000.0, "µm")] {
            let scaled = edited(&hits, &all, |name, value| match name {
                "x" | "y" | "z" => value * factor,
                _ => value,
            })?;
            let outcome = track(device, &scaled, &format!("layers={layers}"));
            assert_refused(outcome, &["must be in mm", unit]);
        }

        let one_less = format!("layers={}", layers - 1);
        let found = format!("on {layers} layers (0, 1, 2, 3");
        assert_refused(track(device, &hits, &one_less), &[&found, "`layers`"]);

        let shifted = mapped(&hits, "layer", |layer| layer + 1.0)?;
        let one_more = format!("layers={}", layers + 1);
        assert_refused(
            track(device, &shifted, &one_more),
            &["layer 0 has no hits", "`layers`"],
        );
        let last = format!("layer {layers} has no hits");
        assert_refused(track(device, &hits, &one_more), &[&last]);
    }
    Ok(())
}

pub fn events_never_mix(device: &Device) -> Result<()> {
    let hits = simulate("frames=6 collisions=10")?;
    let frames = hits.values::<f64>("frame")?;
    let plain = track(device, &hits, "")?;
    let without_frames = with_column(&hits, "frame", None)?;
    let events = with_column(&without_frames, "event", Some(frames.clone()))?;
    assert!(as_csv(&track(device, &events, "")?, device)? == as_csv(&plain, device)?);

    // Two events of three frames. The second has a number that only `u64` holds.
    let event_of = |frame: f64| if frame < 3.0 { 5 } else { u64::MAX };
    let events: Vec<u64> = frames.iter().map(|&frame| event_of(frame)).collect();
    let frames_in_event = frames.iter().map(|frame| frame % 3.0).collect();
    let both = with_column(&hits, "frame", Some(frames_in_event))?.with("event", events)?;
    let outputs = track(device, &both, "")?;
    assert_eq!(hit_ids(&outputs, 4)?, hit_ids(&plain, 4)?);
    for name in ["tracks", "vertices"] {
        let frames = plain.table(name)?.values::<f64>("frame")?;
        let expected_events: Vec<u64> = frames.iter().map(|&frame| event_of(frame)).collect();
        let expected_frames: Vec<f64> = frames.iter().map(|frame| frame % 3.0).collect();
        let table = outputs.table(name)?;
        assert!(table.values::<u64>("event")? == expected_events);
        assert!(table.values::<f64>("frame")? == expected_frames);
    }

    for (name, parameter) in [
        ("evt", "event"),
        ("EventID", "event"),
        ("frame_id", "frame"),
    ] {
        let renamed = with_column(&without_frames, name, Some(frames.clone()))?;
        assert_refused(track(device, &renamed, ""), &[name, parameter]);
        let settled = track(device, &renamed, &format!("{parameter}={name}"))?;
        assert!(as_csv(&settled, device)? == as_csv(&plain, device)?);
    }
    Ok(())
}

/// `hits`, and after them a hit in frame 0 at each of these radii.
fn with_strays(hits: &Table, layer: f64, radii: &[f64]) -> Result<Table> {
    let mut table = Table::new();
    for name in ["frame", "layer", "x", "y", "z"] {
        let mut values = hits.values::<f64>(name)?;
        values.extend(radii.iter().map(|&radius| match name {
            "layer" => layer,
            "x" => radius,
            "z" => 3000.0,
            _ => 0.0,
        }));
        table.push(name, values)?;
    }
    Ok(table)
}

pub fn a_stray_hit_changes_no_track(device: &Device) -> Result<()> {
    let hits = simulate("frames=10")?;
    let plain = as_csv(&track(device, &hits, "")?, device)?;
    let strays: [(f64, &[f64]); 6] = [
        (3.0, &[9999.0]),
        (3.0, &[173.0]),
        // A whole number of the 8 mm after which the shells' bits repeat.
        (1.0, &[80.0]),
        (0.0, &[0.0]),
        (0.0, &[1e30]),
        (2.0, &[20.0, 500.0, 500.0]),
    ];
    for (layer, radii) in strays {
        let outputs = track(device, &with_strays(&hits, layer, radii)?, "")?;
        assert!(as_csv(&outputs, device)? == plain, "{layer}, {radii:?}");
    }

    let first_stray = format!("row {}", hits.rows() + 1);
    let many = with_strays(&hits, 3.0, &[9999.0; 100])?;
    assert_refused(track(device, &many, ""), &["layer 3", &first_stray]);
    Ok(())
}

pub fn a_hit_apart_from_the_few_others_of_its_layer_is_on_its_track(device: &Device) -> Result<()> {
    // Three straight tracks. The last hit of the last is on a module that is further out.
    let mut columns: [Vec<f32>; 4] = Default::default();
    for (phi, last_radius) in [(0.0_f32, 171.0), (2.0, 171.1), (4.0, 173.5)] {
        for (layer, radius) in [32.0, 72.0, 116.0, last_radius].into_iter().enumerate() {
            let hit = [
                layer as f32,
                radius * phi.cos(),
                radius * phi.sin(),
                2.0 * radius,
            ];
            for (column, value) in columns.iter_mut().zip(hit) {
                column.push(value);
            }
        }
    }
    let mut hits = Table::new();
    for (name, column) in ["layer", "x", "y", "z"].into_iter().zip(columns) {
        hits.push(name, column)?;
    }
    assert_eq!(track(device, &hits, "")?.table("tracks")?.rows(), 3);
    Ok(())
}

pub fn the_loosest_cuts_lose_no_tracks(device: &Device) -> Result<()> {
    let hits = simulate("geometry=its frames=20 collisions=1 noise=0")?;
    let count = |hits: &Table, settings: &str| -> Result<usize> {
        let outputs = track(device, hits, &format!("field=0.5 layers=7 {settings}"))?;
        Ok(outputs.table("tracks")?.rows())
    };
    let usual = count(&hits, "")?;
    assert!(count(&hits, "pt_min=1e-6")? >= usual);

    let layer = hits.values::<u32>("layer")?;
    let short = filtered(&hits, |row| layer[row] < 3)?;
    assert!(count(&short, "max_holes=4")? * 100 >= usual * 95);

    let no_seeds = filtered(&hits, |row| layer[row] >= 2)?;
    let outcome = track(device, &no_seeds, "field=0.5 layers=7 max_holes=2");
    assert_refused(outcome, &["layers 0 and 1 have no hits"]);
    Ok(())
}

pub fn absurd_occupancy_ends_at_the_memory_limit(device: &Device) -> Result<()> {
    let mut options = device.options().clone();
    options.memory.device = septum::options::Limit::Bytes(64 << 20);

    // 200 hits in one place on each of four layers make 200^3 cells.
    const HITS: usize = 800;
    let layer: Vec<u32> = (0..HITS as u32).map(|hit| hit % 4).collect();
    let x: Vec<f32> = layer
        .iter()
        .map(|&layer| 40.0 * (layer + 1) as f32)
        .collect();
    let hits = Table::new()
        .with("layer", layer)?
        .with("x", x)?
        .with("y", vec![0.0_f32; HITS])?
        .with("z", vec![0.0_f32; HITS])?;

    let error = track(&Device::open(&options)?, &hits, "beam_x=0 beam_y=0").unwrap_err();
    assert!(
        error.kind() == ErrorKind::OutOfMemory
            && error.to_string().contains("cells (raise `pt_min`"),
        "{error}"
    );
    Ok(())
}
