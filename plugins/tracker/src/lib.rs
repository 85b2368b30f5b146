//! Tracks and primary vertices in a silicon barrel, frame by frame.
//!
//! Linking this crate registers the workflow `tracker`, its stages, and the generator
//! `tracker.hits`. The stages hand each other tables, which index one another: a step that
//! replaces one must keep those indices in range, or the run fails.

mod beam_search;
mod cells;
mod detector;
mod error;
mod fit;
mod frames;
mod generate;
mod hit_ids;
mod index;
mod indexed;
mod layer_numbers;
mod layers;
mod list;
mod ordering;
mod packed;
mod peaks;
mod radii;
mod roads;
mod select;
mod settings;
mod simulation;
mod tracklets;
mod triplets;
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
    "Finds the beam, and orders the hits around it: `hits`, `bins`, `frames`, `layers`",
    PARAMETERS
));
register!(
    StageInfo::new::<tracklets::Tracklets>(
        "tracker.tracklets",
        "Bounds the pairs that each hit can form with outer hits: `tracklets`",
        PARAMETERS
    )
    .continuing()
);
register!(
    StageInfo::new::<cells::Cells>(
        "tracker.cells",
        "Finds three hits in the inner layers that fit one helix: `cells`",
        PARAMETERS
    )
    .continuing()
);
register!(
    StageInfo::new::<roads::Roads>(
        "tracker.roads",
        "Follows the cells outwards with a Kalman filter: `roads`",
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
    StageInfo::new::<fit::Fit>(
        "tracker.fit",
        "Fits the chosen roads, and the beam's position: `tracks`, `beam`",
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
