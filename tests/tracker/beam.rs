//! The beam's position, from the hits or from the parameters.

use septum::sdk::Parameters;
use septum::workflow::Outputs;
use septum::{Device, Result};

use crate::edits::filtered;
use crate::workflow::{assert_refused, engine, simulate, track};

/// The columns `x` and `y` of the table `beam`, with `suffix` after their names.
fn beam_of(outputs: &Outputs, suffix: &str) -> Result<[f32; 2]> {
    let beam = outputs.table("beam")?;
    let column = |name: &str| beam.values::<f32>(&format!("{name}{suffix}"));
    Ok([column("x")?[0], column("y")?[0]])
}

fn track_count(outputs: &Outputs) -> Result<usize> {
    Ok(outputs.table("tracks")?.rows())
}

pub fn the_beam_is_found_or_taken_as_given(device: &Device) -> Result<()> {
    for [x, y] in [
        [0.05, 0.0],
        [1.0, 0.0],
        [-0.3, 0.2],
        [-1.5, -2.4],
        [0.0, 5.0],
    ] {
        let hits = simulate(&format!("frames=3 collisions=20 beam_x={x} beam_y={y}"))?;
        let given = track(device, &hits, &format!("beam_x={x} beam_y={y}"))?;
        assert_eq!(beam_of(&given, "")?, [x, y]);
        assert_eq!(beam_of(&given, "_error")?, [0.0, 0.0]);

        for settings in [String::new(), format!("beam_x={x}")] {
            let found = track(device, &hits, &settings)?;
            let position = beam_of(&found, "")?;
            let errors = beam_of(&found, "_error")?;
            for (axis, truth) in [x, y].into_iter().enumerate() {
                let is_near = (position[axis] - truth).abs() <= 4.0 * errors[axis];
                assert!(is_near && errors[axis] < 0.01, "{position:?} ± {errors:?}");
            }
            assert!(track_count(&found)? * 100 >= track_count(&given)? * 99);
        }
    }
    Ok(())
}

pub fn a_few_tracks_are_enough_to_find_the_beam(device: &Device) -> Result<()> {
    for [x, y] in [[1.0, -1.0], [-3.0, 2.0]] {
        for particles in [3, 4, 6, 9] {
            let beam = format!("beam_x={x} beam_y={y}");
            let hits = simulate(&format!(
                "frames=1 collisions=1 particles={particles} {beam}"
            ))?;
            let expected = track_count(&track(device, &hits, &beam)?)?;
            assert!(expected >= 2);
            assert_eq!(track_count(&track(device, &hits, "")?)?, expected);
        }
    }
    Ok(())
}

pub fn a_wide_beam_gives_finite_vertices_or_is_refused(device: &Device) -> Result<()> {
    let hits = simulate("")?;
    let outputs = track(device, &hits, "beam_width=1")?;
    let positions = outputs.table("vertices")?.values::<f32>("x")?;
    assert!(!positions.is_empty() && positions.iter().all(|x| x.is_finite()));

    let error = track(device, &hits, "beam_width=1.5").unwrap_err();
    assert!(error.to_string().contains("`beam_width`"), "{error}");
    Ok(())
}

pub fn a_beam_that_is_too_far_is_refused_unless_given(device: &Device) -> Result<()> {
    // Sparse frames with the beam at the edge of their image, then dense ones with it at the edge
    // and beyond.
    for (frames, collisions, y) in [(40, 5, 6.3), (4, 50, 3.5), (4, 50, 6.0)] {
        let hits = simulate(&format!(
            "frames={frames} collisions={collisions} beam_y={y}"
        ))?;
        assert_refused(track(device, &hits, ""), &["the beam", "`beam_x`"]);

        let given = track(device, &hits, &format!("beam_x=0 beam_y={y}"))?;
        assert!(track_count(&given)? > 4000, "{}", track_count(&given)?);
    }
    Ok(())
}

pub fn soft_tracks_alone_give_the_beam_or_an_error(device: &Device) -> Result<()> {
    let soft_hits = |frames: &str| {
        let hits = simulate(&format!("{frames} beam_x=1 beam_y=-1"))?;
        let pt = hits.values::<f32>("true_signed_pt")?;
        filtered(&hits, |row| pt[row].abs() < 0.6)
    };
    let sparse = track(device, &soft_hits("frames=10 collisions=10")?, "")?;
    let [x, y] = beam_of(&sparse, "")?;
    assert!((x - 1.0).abs() < 0.02 && (y + 1.0).abs() < 0.02, "{x}, {y}");

    let dense = track(device, &soft_hits("frames=1 collisions=80")?, "");
    assert_refused(dense, &["tracks were lost", "`beam_x`"]);
    Ok(())
}

pub fn a_centred_beam_stays_on_the_axis_in_small_inputs_and_in_noise(
    device: &Device,
) -> Result<()> {
    for particles in [2, 3, 5, 10, 30] {
        let hits = simulate(&format!("frames=1 collisions=1 particles={particles}"))?;
        assert_eq!(beam_of(&track(device, &hits, "")?, "")?, [0.0, 0.0]);
    }

    // Now and then, two or three soft tracks cross away from the axis.
    let engine = engine(device)?;
    let parameters = Parameters::new().with("field", 2);
    let frames = simulate("frames=100 collisions=1 particles=3")?;
    let frame = frames.values::<u32>("frame")?;
    for number in 0..100 {
        let hits = filtered(&frames, |row| frame[row] == number)?;
        // A layer may have no hits, which is refused.
        if let Ok(outputs) = engine.run(&hits, &parameters) {
            let [x, y] = beam_of(&outputs, "")?;
            assert!(x.hypot(y) < 0.3, "frame {number}: {x}, {y}");
        }
    }

    // The first three layers alone give a blurred image.
    let blurred = simulate("geometry=its field=1 resolution=0.03")?;
    let outputs = track(device, &blurred, "field=1 layers=7 resolution=0.03")?;
    assert_eq!(beam_of(&outputs, "")?, [0.0, 0.0]);

    let layer = blurred.values::<u32>("layer")?;
    let inner = filtered(&blurred, |row| layer[row] < 3)?;
    let outputs = track(device, &inner, "field=1 layers=3 resolution=0.03")?;
    assert_eq!(beam_of(&outputs, "")?, [0.0, 0.0]);

    // Hits on one side only are no sign of a beam on that side.
    let all = simulate("frames=1 collisions=200")?;
    let y = all.values::<f32>("y")?;
    let pt = all.values::<f32>("true_signed_pt")?;
    let half = filtered(&all, |row| y[row] > 0.0 && pt[row].abs() < 0.6)?;
    assert_eq!(beam_of(&track(device, &half, "")?, "")?, [0.0, 0.0]);

    let noisy = simulate("frames=1 collisions=1 noise=100")?;
    let particle = noisy.values::<u32>("true_particle")?;
    let outputs = track(device, &filtered(&noisy, |row| particle[row] == 0)?, "")?;
    assert_eq!(beam_of(&outputs, "")?, [0.0, 0.0]);
    Ok(())
}
