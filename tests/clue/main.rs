//! CLUE on every backend, against published results and against an all-pairs reference.

mod columns;
mod limits;
#[path = "../support/parameters.rs"]
mod parameters;
mod random;
mod reference;
mod results;
#[path = "../support/shared.rs"]
mod shared;
#[path = "../support/targets.rs"]
mod targets;
mod workflow;

use crate::columns::*;
use crate::limits::*;
use crate::random::*;
use crate::results::*;

fn main() {
    let mut trials = Vec::new();
    for target in targets::targets(&[1, 2], &["ordering=strict"]) {
        trials.extend(targets::trials!(target;
            published_cases_match_byte_for_byte,
            random_problems_match_the_reference,
            far_radii_match_the_reference,
            points_just_outside_the_period_match_the_reference,
            densities_may_fall_with_distance,
            the_summary_has_a_row_for_each_cluster,
            a_periodic_centroid_is_unwrapped_along_the_links,
            memory_is_under_150_bytes_a_point,
            large_inputs_match_their_batches,
            an_unused_column_with_a_telling_name_needs_its_parameter,
            a_coordinate_or_weight_is_never_the_default_batch,
            only_an_error_in_the_parameters_alone_is_an_invalid_argument,
            batches_may_be_any_64_bit_integers,
            a_column_wider_than_its_period_is_refused,
            coordinates_that_f32_rounds_too_far_are_refused,
            large_coordinates_that_rounding_cannot_harm_are_clustered,
            distances_that_f32_cannot_square_are_refused,
            a_huge_weight_changes_no_distant_density,
            sums_that_overflow_are_refused,
        ));
    }
    septum_conformance::run(trials)
}
