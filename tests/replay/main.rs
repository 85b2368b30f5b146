//! Many events through one engine, which records and replays their runs, on every backend.

mod conditions;
mod events;
mod own_memory;
#[path = "../support/parameters.rs"]
mod parameters;
mod pixels;
mod stages;
#[path = "../support/targets.rs"]
mod targets;

use crate::conditions::*;
use crate::events::*;
use crate::own_memory::*;
use crate::pixels::*;
use crate::stages::*;

fn main() {
    let mut trials = Vec::new();
    for target in targets::targets(&[2], &["ordering=strict"]) {
        trials.extend(targets::trials!(target;
            clusters_keep_their_bytes_for_mixed_sizes_in_any_order,
            tracks_keep_their_bytes_for_mixed_sizes_in_any_order,
            the_built_in_workflows_are_replayed,
            a_failing_event_fails_alone,
            memory_stays_bounded_over_events_of_random_sizes,
            a_replayable_stage_runs_twice_for_a_class_of_sizes,
            primitives_take_counts_from_the_device,
            a_stage_that_waits_ends_a_segment,
            a_replayable_stage_that_reads_back_is_still_right,
            a_failure_names_the_step_that_launched_the_kernel,
            columns_may_come_from_the_device_and_stay_there,
            device_columns_convert_like_those_on_the_host,
            a_columns_owner_is_dropped_after_its_last_use,
            a_large_pageable_column_is_checked_in_every_chunk,
            what_a_stage_derives_is_kept_with_each_side_table,
            a_lookup_builds_its_hash_table_for_the_first_event_alone,
            memory_is_bounded_over_a_thousand_runs_in_flight,
            pixel_clusters_equal_a_plain_union_find,
            the_experiment_keeps_its_bytes_wherever_its_steps_are,
        ));
    }
    septum_conformance::run(trials)
}
