//! CLUE: density clustering for calorimeters (Rovere, Chen, Di Pilato, Pantaleo, Seez; Front. Big
//! Data 3:591315, 2020).
//!
//! Linking this crate registers the workflow `clue`, the stages `clue.cluster` and
//! `clue.summarize`, and the generator `clue.points`.

mod cluster;
mod columns;
mod density;
mod error;
mod extents;
mod generate;
mod grid;
mod guess;
mod limits;
mod links;
mod names;
mod points;
mod settings;
mod sorting;
#[forbid(unsafe_code)]
mod summary;
mod tree;

use septum_sdk::{BuiltinWorkflow, Generator, StageInfo, register};

septum_sdk::include_kernels!(mod kernels);

// The kernels' limits, as array lengths.
const MAX_DIMS: usize = kernels::MAX_DIMS as usize;
const MAX_AXES: usize = kernels::MAX_AXES as usize;

register!(BuiltinWorkflow::new("clue", include_str!("../clue.toml")));
register!(Generator::new(
    "clue.points",
    generate::PARAMETERS,
    generate::points
));
register!(StageInfo::new::<cluster::Cluster>(
    "clue.cluster",
    "Adds `cluster_id` and `is_seed`, and with `details` also `rho` and `delta`",
    &[
        "dc",
        "rhoc",
        "dm",
        "seed_dc",
        "neighbour_weight",
        "density",
        "width",
        "coords",
        "weight",
        "batch",
        "periods",
        "details"
    ],
));
register!(
    StageInfo::new::<summary::Summary>(
        "clue.summarize",
        "Makes the table `clusters`, with each one's batch, size, weight, centroid and seed",
        &["coords", "weight", "batch", "periods"],
    )
    .continuing()
);
