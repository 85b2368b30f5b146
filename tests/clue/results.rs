//! Clusters, densities and summaries whose right values are known.

use septum::sdk::{Parameters, Registry, Table};
use septum::workflow::files::{self, Format, ReadOptions, Source};
use septum::{Device, Result};

use crate::shared;
use crate::workflow::{cluster, engine};

fn as_csv(table: &Table, device: &Device) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    files::write(table, Format::CSV.into(), &mut bytes, device)?;
    Ok(bytes)
}

/// A line of `cases.tsv`.
struct PublishedCase<'a> {
    input_file: &'a str,
    expected_file: &'a str,
    parameters: Parameters,
    /// The counts that the workflow reports, as they print.
    counts: Vec<&'a str>,
}

impl<'a> PublishedCase<'a> {
    fn parse(line: &'a str) -> Self {
        let fields: Vec<&str> = line.split('\t').collect();
        let names = ["dc", "rhoc", "dm", "seed_dc", "neighbour_weight"];
        let mut parameters = Parameters::new();
        for (name, value) in names.iter().zip(&fields[2..]) {
            parameters.set(name, value);
        }
        let period = fields[7];
        if period != "0.0" {
            parameters.set("periods", format!("0,{period}"));
        }
        Self {
            input_file: fields[0],
            expected_file: fields[1],
            parameters,
            counts: fields[8..11].to_vec(),
        }
    }
}

/// The expected files are written as septum writes, so equal bytes here mean equal bytes on all
/// devices.
pub fn published_cases_match_byte_for_byte(device: &Device) -> Result<()> {
    let folder = shared::folder("clue")?;
    let engine = engine(device)?;
    let text = std::fs::read_to_string(folder.join("cases.tsv")).unwrap();
    let cases: Vec<_> = text.lines().skip(1).map(PublishedCase::parse).collect();
    assert_eq!(cases.len(), 34);

    for case in cases {
        let input = folder.join("input").join(case.input_file);
        let source = Source::open(input, &ReadOptions::default())?;
        let prepared = engine.prepare(source.schema(), &case.parameters)?;
        let outputs = prepared.run(&source.read(prepared.wanted(), device)?)?;

        let actual = as_csv(outputs.table("points")?, device)?;
        let expected = std::fs::read(folder.join("expected").join(case.expected_file)).unwrap();
        assert!(actual == expected, "{}", case.expected_file);

        let counts = outputs.counts()?;
        let counts: Vec<String> = counts.iter().map(|(_, count)| count.to_string()).collect();
        assert_eq!(counts, case.counts);
    }
    Ok(())
}

pub fn densities_may_fall_with_distance(device: &Device) -> Result<()> {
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
        for (value, expected) in found.iter().zip(expected) {
            assert!((value - expected).abs() < 2e-6, "{name}: {found:?}");
        }
    }
    Ok(())
}

pub fn the_summary_has_a_row_for_each_cluster(device: &Device) -> Result<()> {
    let table = Table::new()
        .with("x", vec![9.5_f32, 5.0, 0.5, 2.5, 5.0])?
        .with("weight", vec![1.0_f32, 2.0, 3.0, 0.5, 6.0])?;
    let parameters = Parameters::new()
        .with("dc", 1)
        .with("rhoc", 2)
        .with("periods", 10)
        .with("summary", true);
    let outputs = engine(device)?.run(&table.with("layer", vec![4, 4, 4, 4, 7])?, &parameters)?;

    let text = as_csv(outputs.table("clusters")?, device)?;
    let expected =
        "cluster_id,layer,size,weight,x,seed\n0,4,1,2.0,5.0,1\n1,4,2,4.0,0.25,2\n2,7,1,6.0,5.0,4\n";
    assert_eq!(String::from_utf8(text).unwrap(), expected);
    Ok(())
}

pub fn a_periodic_centroid_is_unwrapped_along_the_links(device: &Device) -> Result<()> {
    // Each point follows the one before it. The longest chain is a spiral of over two turns.
    for (start, step, count) in [(0.0, 1.0, 8), (6.0, 1.0, 8), (2.0, -1.0, 9), (9.0, 1.0, 25)] {
        let unwrapped: Vec<f32> = (0..count).map(|at| start + step * at as f32).collect();
        let weights: Vec<f32> = (0..count).map(|at| (count - at) as f32).collect();
        let x: Vec<f32> = unwrapped.iter().map(|x| x.rem_euclid(10.0)).collect();
        let y: Vec<f32> = (0..count).map(|at| at as f32 / 2.0).collect();
        let table = Table::new()
            .with("x", x)?
            .with("y", y)?
            .with("weight", &weights[..])?;

        let settings = "dc=0.5 dm=1.5 seed_dc=1.5 rhoc=2 periods=10,0 summary=true";
        let outputs = cluster(device, &table, settings)?;
        let found = outputs.table("clusters")?.values::<f32>("x")?;

        let moment: f32 = unwrapped
            .iter()
            .zip(&weights)
            .map(|(x, weight)| x * weight)
            .sum();
        let expected = moment / weights.iter().sum::<f32>();
        assert!(
            found.len() == 1 && (found[0] - expected).abs() < 1e-5,
            "{found:?}, {expected}"
        );
    }
    Ok(())
}

pub fn memory_is_under_150_bytes_a_point(device: &Device) -> Result<()> {
    const POINTS: usize = 300_000;
    let generator = Registry::linked()?.generator("clue.points")?;
    let shape = Parameters::new().with("points", POINTS).with("batches", 30);
    let sample = generator.generate(&shape, 1)?;

    engine(device)?.run(&sample, &Parameters::new().with("dc", 3).with("rhoc", 20))?;
    let report = device.memory_report()?;
    assert!(report.peak_bytes < 150 * POINTS, "{report}");
    Ok(())
}

/// Columns of this size go to a GPU on a stream of their own. Each batch alone is small, and goes
/// the plain way.
pub fn large_inputs_match_their_batches(device: &Device) -> Result<()> {
    const BATCH: usize = 100_000;
    let sample = Registry::linked()?
        .generator("clue.points")?
        .generate(&Parameters::new().with("points", BATCH), 1)?;
    let batches: Vec<i32> = (0..3 * BATCH).map(|row| (row / BATCH) as i32).collect();
    let mut large = Table::new().with("batch", batches)?;
    for name in ["x0", "x1", "weight"] {
        large.push(name, sample.values::<f32>(name)?.repeat(3))?;
    }

    let engine = engine(device)?;
    let parameters = Parameters::new()
        .with("dc", 3)
        .with("rhoc", 20)
        .with("details", true);
    let alone = engine.run(&sample, &parameters)?;
    let together = engine.run(&large, &parameters)?;
    for name in ["rho", "delta"] {
        let expected = alone.table("points")?.values::<f32>(name)?.repeat(3);
        assert!(
            together.table("points")?.values::<f32>(name)? == expected,
            "{name}"
        );
    }
    Ok(())
}
