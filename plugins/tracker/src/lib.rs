//! Tracks and primary vertices in a silicon barrel, frame by frame.
//!
//! Linking this crate registers the workflow `tracker`, its stages, and the generator
//! `tracker.hits`. The stages hand each other tables, which index one another: a step that
//! replaces one must keep those indices in range, or the run fails.

mod cells;
mod error;
mod frames;
mod generate;
mod index;
mod layers;
mod list;
mod radii;
mod roads;
mod select;
mod settings;
mod simulation;
mod tracklets;
mod tracks;
mod vertices;

use septum_sdk::{BuiltinWorkflow, Generator, StageInfo, register};

use crate::settings::PARAMETERS;

septum_sdk::include_kernels!(mod kernels);

register!(BuiltinWorkflow::new(
    "tracker",
    include_str!("../tracker.toml")
));
register!(
    Generator::new("tracker.hits", generate::PARAMETERS, generate::hits)
        .suggesting(generate::suggested_parameters)
);
register!(StageInfo::new::<index::Index>(
    "tracker.index",
    "Orders the hits by frame, layer and phi: `hits`, `bins`, `frames`, `layers`",
    PARAMETERS
));
register!(
    StageInfo::new::<tracklets::Tracklets>(
        "tracker.tracklets",
        "Pairs hits of neighbouring layers: `tracklets`",
        PARAMETERS
    )
    .continuing()
);
register!(
    StageInfo::new::<cells::Cells>(
        "tracker.cells",
        "Joins tracklets that share a hit: `cells`",
        PARAMETERS
    )
    .continuing()
);
register!(
    StageInfo::new::<roads::Roads>(
        "tracker.roads",
        "Chains cells through all layers: `roads`",
        PARAMETERS
    )
    .continuing()
);
register!(
    StageInfo::new::<select::Select>(
        "tracker.select",
        "Picks the best roads that share no hit: `chosen`",
        PARAMETERS
    )
    .continuing()
);
register!(
    StageInfo::new::<tracks::Fit>(
        "tracker.fit",
        "Finds the chosen roads' parameters: `tracks`",
        PARAMETERS
    )
    .continuing()
);
register!(
    StageInfo::new::<vertices::Vertices>(
        "tracker.vertices",
        "Finds each frame's `vertices`, and adds `vertex` to the tracks",
        PARAMETERS
    )
    .continuing()
);
