//! The beam's position, from the hits or from the parameters.

use septum::workflow::Outputs;
use septum::{Device, Result};

use crate::edits::filtered;
use crate::workflow::{assert_refused, simulate, track};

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
    for [x, y] in [[0.05, 0.0], [1.0, 0.0], [-0.3, 0.2], [-1.5, -2.4]] {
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

pub fn a_beam_that_is_too_far_is_refused_unless_given(device: &Device) -> Result<()> {
    // The first is inside the image of the search, and the second is beyond it.
    for y in [3.5, 6.0] {
        let hits = simulate(&format!("frames=15 collisions=20 beam_y={y}"))?;
        assert_refused(track(device, &hits, ""), &["within 3 mm", "`beam_x`"]);

        let given = track(device, &hits, &format!("beam_x=0 beam_y={y}"))?;
        assert!(track_count(&given)? > 4000, "{}", track_count(&given)?);
    }
    Ok(())
}

pub fn a_centred_beam_stays_on_the_axis_in_small_inputs_and_in_noise(
    device: &Device,
) -> Result<()> {
    for particles in [2, 3, 5, 10, 30] {
        let hits = simulate(&format!("frames=1 collisions=1 particles={particles}"))?;
        assert_eq!(beam_of(&track(device, &hits, "")?, "")?, [0.0, 0.0]);
    }

    let noisy = simulate("frames=1 collisions=1 noise=100")?;
    let particle = noisy.values::<u32>("true_particle")?;
    let outputs = track(device, &filtered(&noisy, |row| particle[row] == 0)?, "")?;
    assert_eq!(beam_of(&outputs, "")?, [0.0, 0.0]);
    Ok(())
}
