//! CLUE on every backend, against published results and against an all-pairs reference.

mod reference;
#[path = "../support/shared.rs"]
mod shared;
#[path = "../support/targets.rs"]
mod targets;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use reference::Problem;
use septum::sdk::{Parameters, Registry, Table};
use septum::workflow::files::{self, Format, ReadOptions, Source};
use septum::workflow::{Engine, Workflow};
use septum::{Device, ErrorKind, Result};

fn engine(device: &Device) -> Result<Engine> {
    Engine::new(&Workflow::find("clue", &Registry::linked()?)?, device)
}

/// The expected files are written as septum writes, so equal bytes here mean equal bytes on all devices.
fn published_cases_match_byte_for_byte(device: &Device) -> Result<()> {
    let (folder, engine) = (shared::folder("clue")?, engine(device)?);
    let cases = std::fs::read_to_string(folder.join("cases.tsv")).unwrap();
    assert_eq!(cases.lines().skip(1).count(), 34);
    for case in cases
        .lines()
        .skip(1)
        .map(|line| line.split('\t').collect::<Vec<_>>())
    {
        let names = ["dc", "rhoc", "dm", "seed_dc", "neighbour_weight"];
        let mut parameters = names
            .iter()
            .zip(&case[2..])
            .fold(Parameters::new(), |all, (name, value)| {
                all.with(name, value)
            });
        if case[7] != "0.0" {
            parameters.set("periods", format!("0,{}", case[7]));
        }
        let source = Source::open(folder.join("input").join(case[0]), &ReadOptions::default())?;
        let prepared = engine.prepare(source.schema(), &parameters)?;
        let outputs = prepared.run(&source.read(&prepared.wanted(), device)?)?;
        let mut text = Vec::new();
        files::write(
            outputs.table("points")?,
            Format::Csv.into(),
            &mut text,
            device,
        )?;
        assert!(
            text == std::fs::read(folder.join("expected").join(case[1])).unwrap(),
            "{}",
            case[1]
        );
        assert_eq!(
            outputs
                .counts()?
                .iter()
                .map(|count| count.1.to_string())
                .collect::<Vec<_>>(),
            case[8..11]
        );
    }
    Ok(())
}

/// Points on a coarse lattice make ties and duplicates. Scales and offsets make awkward extents.
fn problems(dims: &'static [usize]) -> impl Strategy<Value = Problem> {
    use prop::sample::select;
    let scale = select(&[1.0_f32, 1.0, 0.1, 3e-7, 7e5, 1e-24, 1e17][..]);
    let weight = prop_oneof![
        Just(1.0_f32),
        (-3..40).prop_map(|tenths| tenths as f32 / 10.0),
        Just(0.0),
        Just(1e-9),
        Just(3e4)
    ];
    (
        select(dims),
        0..160_usize,
        scale,
        select(&[1, 3, 12, 60][..]),
        select(&[1.0_f32, 0.37][..]),
    )
        .prop_flat_map(move |(dims, len, scale, cells, pitch)| {
            let spread = if dims > 3 { cells.min(3) } else { cells };
            let far = prop_oneof![30 => Just(0.0_f32), 1 => select(&[1e4_f32, -3e7, 1e12][..])];
            let column = (
                prop::collection::vec((0..=spread, far), len),
                select(&[0.0_f32, 0.0, -5.5, 1e6][..]),
                0..4,
            )
                .prop_map(move |(steps, offset, kind)| {
                    let is_periodic = kind == 0 && dims <= 3;
                    let value = |&(step, far): &(i32, f32)| {
                        scale
                            * (step as f32 * pitch + if is_periodic { -2.0 } else { offset + far })
                    };
                    (
                        steps.iter().map(value).collect::<Vec<f32>>(),
                        if is_periodic {
                            scale * (spread + 1) as f32 * pitch
                        } else {
                            0.0
                        },
                    )
                });
            let radius = || {
                select(&[0.5_f32, 1.0, 1.5, 2.0, 5.0, 100.0][..])
                    .prop_map(move |radius| radius * scale)
            };
            let weights = prop::option::of(prop::collection::vec(weight.clone(), len));
            let batches = prop::option::of(prop::collection::vec(
                select(&[0_i64, -1, 7, i64::MAX][..]),
                len,
            ));
            let rule = (
                radius(),
                radius(),
                radius(),
                select(&[0.0_f32, 1.0, 2.5, 6.0][..]),
                select(&[0.5_f32, 1.0, 0.3][..]),
            );
            (prop::collection::vec(column, dims), weights, batches, rule).prop_map(
                |(columns, weights, batches, rule)| {
                    let ((coords, periods), (dc, dm, seed_dc, rhoc, neighbour_weight)) =
                        (columns.into_iter().unzip(), rule);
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
                },
            )
        })
}

fn solve(engine: &Engine, problem: &Problem) -> Result<reference::Solution> {
    let mut table = Table::new();
    for (dim, column) in problem.coords.iter().enumerate() {
        table.push(&format!("x{dim}"), &column[..])?;
    }
    problem
        .weights
        .iter()
        .try_for_each(|weights| table.push("weight", &weights[..]))?;
    problem
        .batches
        .iter()
        .try_for_each(|batches| table.push("batch", &batches[..]))?;
    let Problem {
        dc,
        dm,
        seed_dc,
        rhoc,
        neighbour_weight,
        ..
    } = *problem;
    let numbers = [
        ("dc", dc),
        ("dm", dm),
        ("seed_dc", seed_dc),
        ("rhoc", rhoc),
        ("neighbour_weight", neighbour_weight),
    ];
    let start = Parameters::new()
        .with("details", true)
        .with("periods", format!("{:?}", problem.periods));
    let outputs = engine.run(
        &table,
        &numbers.iter().fold(start, |all, (name, value)| {
            all.with(name, format!("{value:?}"))
        }),
    )?;
    let points = outputs.table("points")?;
    Ok((
        points.values("cluster_id")?,
        points.values("is_seed")?,
        points.values("rho")?,
        points.values("delta")?,
    ))
}

fn random_problems_match_the_reference(device: &Device) -> Result<()> {
    // Each number of dimensions is a compilation, except in prebuilt code.
    let is_prebuilt = device.options().rtc.mode == septum::options::RtcMode::Never;
    let (dims, cases): (&[usize], _) = if is_prebuilt {
        (&[1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 10], 600)
    } else {
        (&[2, 10], 100)
    };
    let config = Config {
        cases,
        failure_persistence: None,
        max_shrink_iters: 500,
        ..Config::default()
    };
    let (mut runner, engine) = (
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha)),
        engine(device)?,
    );
    runner
        .run(&problems(dims), |problem| {
            prop_assert_eq!(solve(&engine, &problem)?, problem.solve());
            Ok(())
        })
        .unwrap();
    Ok(())
}

fn a_column_wider_than_its_period_is_refused(device: &Device) -> Result<()> {
    let table = |batches: [i32; 3]| {
        Table::new()
            .with("x", vec![0.0_f32; 3])?
            .with("y", vec![0.0_f32, 1.0, 7.0])?
            .with("layer", &batches[..])
    };
    let (engine, parameters) = (
        engine(device)?,
        Parameters::new()
            .with("dc", 1)
            .with("rhoc", 1)
            .with("periods", "0,6"),
    );
    let error = engine.run(&table([0, 0, 0])?, &parameters).unwrap_err();
    assert_eq!(
        (error.kind(), error.cause().unwrap().index),
        (ErrorKind::Failed, Some(2)),
        "{error}"
    );
    assert_eq!(
        engine
            .run(&table([0, 0, 1])?, &parameters)?
            .table("points")?
            .values::<i32>("cluster_id")?,
        [0, 0, 1]
    );
    Ok(())
}

fn densities_may_fall_with_distance(device: &Device) -> Result<()> {
    let table = Table::new()
        .with("x", vec![0.0_f32, 1.0, 3.0, 3.0, 9.0])?
        .with("weight", vec![1.0_f32, 2.0, 4.0, 8.0, 16.0])?;
    type Shape = fn(f32) -> f32;
    let shapes: [(&str, Shape); 2] = [
        ("gaussian", |d| (-d * d / 4.5).exp()),
        ("exponential", |d| (-d / 1.5).exp()),
    ];
    for (name, shape) in shapes {
        let parameters = Parameters::new()
            .with("dc", 2)
            .with("rhoc", 1)
            .with("density", name)
            .with("width", 1.5)
            .with("details", true);
        let found = engine(device)?
            .run(&table, &parameters)?
            .table("points")?
            .values::<f32>("rho")?;
        let expected = [
            1.0 + shape(1.0),
            2.0 + 0.5 * shape(1.0) + 6.0 * shape(2.0),
            8.0 + shape(2.0),
            10.0 + shape(2.0),
            16.0,
        ];
        assert!(
            found
                .iter()
                .zip(expected)
                .all(|(found, expected)| (found - expected).abs() < 2e-6),
            "{name}: {found:?}"
        );
    }
    Ok(())
}

fn the_summary_has_a_row_for_each_cluster(device: &Device) -> Result<()> {
    let table = Table::new()
        .with("x", vec![9.5_f32, 5.0, 0.5, 2.5, 5.0])?
        .with("weight", vec![1.0_f32, 2.0, 3.0, 0.5, 6.0])?;
    let parameters = Parameters::new()
        .with("dc", 1)
        .with("rhoc", 2)
        .with("periods", 10)
        .with("summary", true);
    let outputs = engine(device)?.run(&table.with("layer", vec![4, 4, 4, 4, 7])?, &parameters)?;
    let mut text = Vec::new();
    files::write(
        outputs.table("clusters")?,
        Format::Csv.into(),
        &mut text,
        device,
    )?;
    let expected =
        "cluster_id,layer,size,weight,x,seed\n0,4,1,2.0,5.0,1\n1,4,2,4.0,0.25,2\n2,7,1,6.0,5.0,4\n";
    assert_eq!(String::from_utf8(text).unwrap(), expected);
    Ok(())
}

fn memory_is_under_150_bytes_a_point(device: &Device) -> Result<()> {
    const POINTS: usize = 300_000;
    let sample = Registry::linked()?.generator("clue.points")?.generate(
        &Parameters::new().with("points", POINTS).with("batches", 30),
        1,
    )?;
    engine(device)?.run(&sample, &Parameters::new().with("dc", 3).with("rhoc", 20))?;
    let report = device.memory_report()?;
    assert!(report.peak_bytes < 150 * POINTS, "{report}");
    Ok(())
}

/// Columns of this size go to a GPU on a stream of their own. Each batch alone is small, and goes the plain way.
fn large_inputs_match_their_batches(device: &Device) -> Result<()> {
    const BATCH: usize = 100_000;
    let sample = Registry::linked()?
        .generator("clue.points")?
        .generate(&Parameters::new().with("points", BATCH), 1)?;
    let (engine, parameters) = (
        engine(device)?,
        Parameters::new()
            .with("dc", 3)
            .with("rhoc", 20)
            .with("details", true),
    );
    let mut large = Table::new().with(
        "batch",
        (0..3 * BATCH)
            .map(|row| (row / BATCH) as i32)
            .collect::<Vec<_>>(),
    )?;
    for name in ["x0", "x1", "weight"] {
        large.push(name, sample.values::<f32>(name)?.repeat(3))?;
    }
    let (alone, together) = (
        engine.run(&sample, &parameters)?,
        engine.run(&large, &parameters)?,
    );
    for name in ["rho", "delta"] {
        let expected = alone.table("points")?.values::<f32>(name)?.repeat(3);
        assert!(
            together.table("points")?.values::<f32>(name)? == expected,
            "{name}"
        );
    }
    Ok(())
}

fn main() {
    let trials = targets::targets(&[1, 2], &["ordering=strict"]).into_iter().flat_map(|target| {
        targets::trials!(target; published_cases_match_byte_for_byte, random_problems_match_the_reference,
            a_column_wider_than_its_period_is_refused, densities_may_fall_with_distance, the_summary_has_a_row_for_each_cluster, memory_is_under_150_bytes_a_point,
            large_inputs_match_their_batches)
    });
    septum_conformance::run(trials.collect())
}
