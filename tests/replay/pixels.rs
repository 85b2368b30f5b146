//! The pixel chain against plain code.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum::options::RtcMode;
use septum::sdk::{Parameters, Registry, Table};
use septum::workflow::{Engine, Outputs, Workflow};
use septum::{Device, Result};

use crate::events::{as_csv, engine};
use crate::targets::options;

const THRESHOLD: u32 = 1000;
const CLUSTER: &str = "
    steps = [{ stage = 'pixels.find_clusters' }]
    outputs = { digis = { table = 'input' }, hits = {} }";

#[derive(Clone, Copy)]
struct Digi {
    event: u32,
    module: u32,
    row: u32,
    column: u32,
    charge: u32,
}

fn root(parents: &[usize], mut digi: usize) -> usize {
    while parents[digi] != digi {
        digi = parents[digi];
    }
    digi
}

/// The digis of each cluster, in the order of the clusters' first ones.
fn union_find(digis: &[Digi]) -> Vec<Vec<usize>> {
    let counted = Vec::from_iter((0..digis.len()).filter(|&i| digis[i].charge >= THRESHOLD));
    let mut parents = Vec::from_iter(0..digis.len());
    for (position, &later) in counted.iter().enumerate() {
        for &earlier in &counted[..position] {
            let [a, b] = [digis[earlier], digis[later]];
            let is_near = a.row.abs_diff(b.row) <= 1 && a.column.abs_diff(b.column) <= 1;
            if is_near && a.module == b.module && a.event == b.event {
                let roots = [earlier, later].map(|digi| root(&parents, digi));
                parents[roots[0].max(roots[1])] = roots[0].min(roots[1]);
            }
        }
    }

    let mut clusters: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for digi in counted {
        clusters.entry(root(&parents, digi)).or_default().push(digi);
    }
    clusters.into_values().collect()
}

fn check_clusters(digis: &[Digi], outputs: &Outputs) -> Result<()> {
    let hits = outputs.table("hits")?;
    let clusters = union_find(digis);
    assert_eq!(hits.rows(), clusters.len());

    let mut labels = vec![-1; digis.len()];
    for (label, members) in (0..).zip(&clusters) {
        members.iter().for_each(|&digi| labels[digi] = label);
    }
    assert_eq!(outputs.table("digis")?.values::<i32>("cluster")?, labels);

    let [modules, sizes, charges, rows, columns] =
        ["module", "size", "charge", "row", "column"].map(|name| hits.values::<f64>(name).unwrap());
    for (hit, members) in clusters.iter().enumerate() {
        let weighted = |value: fn(Digi) -> u32| -> f64 {
            let term = |&i: &usize| f64::from(digis[i].charge) * f64::from(value(digis[i]));
            members.iter().map(term).sum()
        };
        let charge = weighted(|_| 1);
        assert_eq!(modules[hit], f64::from(digis[members[0]].module));
        assert_eq!(sizes[hit], members.len() as f64);
        assert_eq!(charges[hit], charge);
        assert!((rows[hit] - weighted(|digi| digi.row) / charge).abs() < 1e-4);
        assert!((columns[hit] - weighted(|digi| digi.column) / charge).abs() < 1e-4);
    }
    Ok(())
}

pub fn pixel_clusters_equal_a_plain_union_find(device: &Device) -> Result<()> {
    let workflow = Workflow::from_text("test.toml", CLUSTER, &Registry::linked()?)?;
    let engine = Engine::new(&workflow, device)?;
    let mut random = Pcg64::seed_from_u64(18);
    // From lone pixels to modules that are one cluster. Each size comes often enough to be replayed.
    for count in [0, 1, 40, 900, 2500] {
        for side in [200, 60, 30, 22, 5] {
            let random_digi = |_| Digi {
                event: random.random_range(0..2),
                module: 7 * random.random_range(0..3),
                row: random.random_range(0..side),
                column: random.random_range(0..side),
                charge: THRESHOLD - 1 + random.random_range(0..6_u32).pow(5),
            };
            let digis = Vec::from_iter((0..count).map(random_digi));
            let column = |field: fn(&Digi) -> u32| Vec::from_iter(digis.iter().map(field));
            let input = Table::new()
                .with("event", column(|digi| digi.event))?
                .with("module", column(|digi| digi.module))?
                .with("row", column(|digi| digi.row))?
                .with("column", column(|digi| digi.column))?
                .with("charge", column(|digi| digi.charge))?;
            check_clusters(&digis, &engine.run(&input, &Parameters::new())?)?;
        }
    }
    Ok(())
}

pub fn the_experiment_keeps_its_bytes_wherever_its_steps_are(device: &Device) -> Result<()> {
    let generator = Registry::linked()?.generator("pixels.digis")?;
    let all_bytes = |device: &Device| -> Result<Vec<Vec<u8>>> {
        let engine = engine("examples/experiment", device)?;
        let bytes_of = |run: u64| {
            let digis = generator.generate(&Parameters::new().with("run", run), run)?;
            let outputs = engine.run(&digis, &Parameters::new())?;
            assert!(outputs.table("tracks")?.rows() > 250);
            as_csv(&outputs, device)
        };
        (1..=7).map(bytes_of).collect()
    };
    let expected = all_bytes(&Device::open(&options(&["backend=cpu"]))?)?;

    // The steps on tables compile their own kernels.
    let mut own = device.options().clone();
    if own.rtc.mode == RtcMode::Never {
        own.rtc.mode = RtcMode::Auto;
    }
    assert!(all_bytes(&Device::open(&own)?)? == expected);

    let backend = &device.info().backend;
    let mut split = options(&["backend=cpu", "ordering=strict"]);
    for step in ["gains", "pixels.find_clusters", "tracker.*", "histogram"] {
        split.placement.insert(step.to_owned(), backend.clone());
    }
    split
        .placement
        .insert("tracker.cells".to_owned(), "cpu".to_owned());
    assert!(all_bytes(&Device::open(&split)?)? == expected);
    Ok(())
}
