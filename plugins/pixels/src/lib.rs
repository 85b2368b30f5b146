//! The front of a pixel detector's chain: from raw digis to hits in space.
//!
//! The kernel `pixels.calibrate` gives each digi its charge, the stage `pixels.find_clusters` joins digis and
//! finds the centroids, and the kernel `pixels.positions` places those. `lookup` brings them the
//! constants of each module.

#![forbid(unsafe_code)]

mod cluster;
mod detector;
mod generate;

use septum_sdk::{Generator, StageInfo, register};

septum_sdk::include_kernels!(mod kernels);

register!(StageInfo::new::<cluster::Cluster>(
    "pixels.find_clusters",
    "Joins the digis that touch in a module, and makes a table of the clusters",
    &["threshold", "into"],
));
register!(Generator::new(
    "pixels.digis",
    generate::PARAMETERS,
    generate::generate
));
