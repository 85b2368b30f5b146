//! The tracker on every backend, against the truth of its simulation and of a TrackML event.

mod beam;
mod detector;
mod edits;
mod fit;
mod inputs;
#[path = "../support/parameters.rs"]
mod parameters;
mod quality;
#[path = "../support/shared.rs"]
mod shared;
#[path = "../support/targets.rs"]
mod targets;
mod trackml;
mod workflow;

use crate::beam::*;
use crate::detector::*;
use crate::fit::*;
use crate::inputs::*;
use crate::quality::*;
use crate::trackml::*;

fn main() {
    let mut trials = Vec::new();
    for target in targets::targets(&[2], &["ordering=strict", "debug.poison=true"]) {
        trials.extend(targets::trials!(target;
            four_simulated_layers_are_reconstructed,
            a_pt_min_that_curls_up_inside_the_barrel_loses_no_tracks,
            the_trackml_event_meets_its_figures,
            the_trackml_event_meets_them_with_the_beam_moved,
            row_order_frame_numbers_and_the_seam_of_phi_do_not_matter,
            events_never_mix,
            a_stray_hit_changes_no_track,
        ));
    }

    // These have many sets of parameters, and each would otherwise be compiled anew.
    let keys = [
        "ordering=strict",
        "debug.poison=true",
        "rtc.specialize=false",
    ];
    for target in targets::targets(&[2], &keys) {
        trials.extend(targets::trials!(target;
            seven_simulated_layers_are_reconstructed,
            three_simulated_layers_are_reconstructed,
            strips_with_holes_and_a_moved_beam_are_reconstructed,
            a_hole_may_be_on_any_layer,
            a_dense_frame_outgrows_its_first_guesses,
            the_trackml_event_with_dead_modules_meets_its_figures,
            pulls_are_standard_in_pixels,
            pulls_are_standard_with_strips_material_and_holes,
            the_beam_is_found_or_taken_as_given,
            a_few_tracks_are_enough_to_find_the_beam,
            a_wide_beam_gives_finite_vertices_or_is_refused,
            a_beam_that_is_too_far_is_refused_unless_given,
            soft_tracks_alone_give_the_beam_or_an_error,
            a_hit_apart_from_the_few_others_of_its_layer_is_on_its_track,
            the_loosest_cuts_lose_no_tracks,
            a_centred_beam_stays_on_the_axis_in_small_inputs_and_in_noise,
            layers_may_have_any_increasing_numbers,
            other_columns_may_have_the_coordinates_and_ids,
            the_detector_table_takes_the_place_of_the_parameters,
            a_wrong_detector_table_is_refused,
            missing_hits_give_no_tracks_and_bad_layers_an_error,
            the_field_is_required,
            other_units_and_a_wrong_count_of_layers_are_refused,
            absurd_occupancy_ends_at_the_memory_limit,
        ));
    }
    septum_conformance::run(trials)
}
