//! Random problems, against the all-pairs reference.

use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use septum::sdk::{Parameters, Table};
use septum::workflow::Engine;
use septum::{Device, Result};

use crate::reference::{Problem, Solution};
use crate::workflow::engine;

/// Where a problem's points lie.
///
/// Points on a coarse lattice make ties and duplicates. Scales and offsets make awkward extents.
#[derive(Clone, Copy)]
struct Lattice {
    dims: usize,
    points: usize,
    /// The unit of all coordinates and radii.
    scale: f32,
    /// The highest step along an axis.
    last_step: i32,
    /// The length of a step.
    pitch: f32,
}

/// One coordinate of all points.
#[derive(Debug)]
struct Axis {
    values: Vec<f32>,
    /// 0 if the axis is not periodic.
    period: f32,
}

fn problems(dims: &'static [usize], points: Range<usize>) -> impl Strategy<Value = Problem> {
    let scale = select(&[1.0_f32, 1.0, 0.1, 3e-7, 7e5, 1e-17, 1e17][..]);
    let steps = select(&[1, 3, 12, 60][..]);
    let pitch = select(&[1.0_f32, 0.37][..]);

    (select(dims), points, scale, steps, pitch).prop_flat_map(
        |(dims, points, scale, steps, pitch)| {
            let last_step = if dims > 3 { steps.min(3) } else { steps };
            problems_on(Lattice {
                dims,
                points,
                scale,
                last_step,
                pitch,
            })
        },
    )
}

fn problems_on(lattice: Lattice) -> impl Strategy<Value = Problem> {
    let weight = prop_oneof![
        Just(1.0_f32),
        (-3..40).prop_map(|tenths| tenths as f32 / 10.0),
        Just(0.0),
        Just(1e-9),
        Just(3e4)
    ];
    let batch = select(&[0_i64, -1, 7, i64::MAX][..]);
    let radius = select(&[0.5_f32, 1.0, 1.5, 2.0, 5.0, 100.0][..])
        .prop_map(move |radius| radius * lattice.scale);
    let rhoc = select(&[0.0_f32, 1.0, 2.5, 6.0][..]);
    let neighbour_weight = select(&[0.5_f32, 1.0, 0.3][..]);

    let axes = vec(axes_on(lattice), lattice.dims);
    let weights = prop::option::of(vec(weight, lattice.points));
    let batches = prop::option::of(vec(batch, lattice.points));
    let rule = (
        radius.clone(),
        radius.clone(),
        radius,
        rhoc,
        neighbour_weight,
    );

    (axes, weights, batches, rule).prop_map(|(axes, weights, batches, rule)| {
        let (dc, dm, seed_dc, rhoc, neighbour_weight) = rule;
        let periods = axes.iter().map(|axis| axis.period).collect();
        let coords = axes.into_iter().map(|axis| axis.values).collect();
        Problem {
            coords,
            periods,
            weights,
            batches,
            dc,
            dm,
            seed_dc,
            rhoc,
            neighbour_weight,
        }
    })
}

fn axes_on(lattice: Lattice) -> impl Strategy<Value = Axis> {
    let Lattice {
        scale,
        last_step,
        pitch,
        ..
    } = lattice;
    let outlier_shift = prop_oneof![30 => Just(0.0_f32), 1 => select(&[1e4_f32, -3e7, 1e12][..])];
    let points = vec((0..=last_step, outlier_shift), lattice.points);
    let offset = select(&[0.0_f32, 0.0, -5.5, 1e6][..]);

    (points, offset, 0..4).prop_map(move |(points, offset, one_in_four)| {
        let is_periodic = one_in_four == 0 && lattice.dims <= 3;
        let mut values = Vec::new();
        for (step, outlier_shift) in points {
            let shift = if is_periodic {
                -2.0
            } else {
                offset + outlier_shift
            };
            values.push(scale * (step as f32 * pitch + shift));
        }
        let period = if is_periodic {
            scale * (last_step + 1) as f32 * pitch
        } else {
            0.0
        };
        Axis { values, period }
    })
}

fn solve(engine: &Engine, problem: &Problem) -> Result<Solution> {
    let mut table = Table::new();
    for (dim, column) in problem.coords.iter().enumerate() {
        table.push(&format!("x{dim}"), &column[..])?;
    }
    if let Some(weights) = &problem.weights {
        table.push("weight", &weights[..])?;
    }
    if let Some(batches) = &problem.batches {
        table.push("batch", &batches[..])?;
    }

    let parameters = Parameters::new()
        .with("details", true)
        .with("periods", format!("{:?}", problem.periods))
        .with("dc", format!("{:?}", problem.dc))
        .with("dm", format!("{:?}", problem.dm))
        .with("seed_dc", format!("{:?}", problem.seed_dc))
        .with("rhoc", format!("{:?}", problem.rhoc))
        .with(
            "neighbour_weight",
            format!("{:?}", problem.neighbour_weight),
        );

    let outputs = engine.run(&table, &parameters)?;
    let points = outputs.table("points")?;
    Ok(Solution {
        cluster_id: points.values("cluster_id")?,
        is_seed: points.values("is_seed")?,
        rho: points.values("rho")?,
        delta: points.values("delta")?,
    })
}

/// Each number of dimensions is a compilation, except in prebuilt code.
pub fn is_prebuilt(device: &Device) -> bool {
    device.options().rtc.mode == septum::options::RtcMode::Never
}

fn check_problems(
    device: &Device,
    cases: u32,
    problems: impl Strategy<Value = Problem>,
) -> Result<()> {
    let config = Config {
        cases,
        failure_persistence: None,
        max_shrink_iters: 500,
        ..Config::default()
    };
    let engine = engine(device)?;
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
        .run(&problems, |problem| {
            prop_assert_eq!(solve(&engine, &problem)?, problem.solve());
            Ok(())
        })
        .unwrap();
    Ok(())
}

pub fn random_problems_match_the_reference(device: &Device) -> Result<()> {
    if is_prebuilt(device) {
        let dims = &[1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 10];
        check_problems(device, 600, problems(dims, 0..160))
    } else {
        check_problems(device, 100, problems(&[2, 10], 0..160))
    }
}

/// With this many points, cells as large as the far radius are crowded, and the tree is searched.
pub fn far_radii_match_the_reference(device: &Device) -> Result<()> {
    let dims: &[usize] = if is_prebuilt(device) {
        &[1, 2, 3, 5]
    } else {
        &[2]
    };
    let factors = select(&[[1e6_f32, 1.0], [1.0, 1e6], [1e6, 1e6], [40.0, 9.0]][..]);
    let with_far_radii = |(mut problem, [dm, seed_dc]): (Problem, [f32; 2])| {
        // The square of a larger radius overflows.
        problem.dm = (problem.dc * dm).min(1e19);
        problem.seed_dc = (problem.dc * seed_dc).min(1e19);
        problem
    };
    let problems = (problems(dims, 600..900), factors).prop_map(with_far_radii);
    check_problems(device, 60, problems)
}

/// The lowest and the highest points are the same place, less the rounding of their digits.
pub fn points_just_outside_the_period_match_the_reference(device: &Device) -> Result<()> {
    const PERIOD: f32 = 1000.0;
    let near_seam = (any::<bool>(), -12..40).prop_map(|(is_high, hundredths)| {
        let inside = hundredths as f32 / 100.0;
        if is_high { PERIOD - inside } else { inside }
    });
    let coords = vec(vec(near_seam, 40), 2);
    let radius = select(&[0.03_f32, 0.07, 0.2, 0.5][..]);
    let problems = (coords, radius).prop_map(|(coords, radius)| Problem {
        coords,
        periods: vec![PERIOD; 2],
        weights: None,
        batches: None,
        dc: radius,
        dm: radius,
        seed_dc: radius,
        rhoc: 1.5,
        neighbour_weight: 0.5,
    });
    check_problems(device, 60, problems)
}
