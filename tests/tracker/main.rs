//! The tracker on every backend, against the truth of its simulation and of a TrackML event.

mod inputs;
#[path = "../support/parameters.rs"]
mod parameters;
mod quality;
#[path = "../support/shared.rs"]
mod shared;
#[path = "../support/targets.rs"]
mod targets;
mod workflow;

use crate::inputs::*;
use crate::quality::*;

fn main() {
    let mut trials = Vec::new();
    for target in targets::targets(&[2], &["ordering=strict", "debug.poison=true"]) {
        trials.extend(targets::trials!(target;
            four_simulated_layers_are_reconstructed,
            seven_simulated_layers_are_reconstructed,
            a_pt_min_that_curls_up_inside_the_barrel_loses_no_tracks,
            the_trackml_event_meets_its_figures,
            row_order_frame_numbers_and_the_seam_of_phi_do_not_matter,
            missing_hits_give_no_tracks_and_bad_layers_an_error,
            the_field_is_required,
            other_units_and_layers_from_one_are_refused,
            events_never_mix,
            a_stray_hit_changes_no_track,
            absurd_occupancy_ends_at_the_memory_limit,
        ));
    }
    septum_conformance::run(trials)
}
