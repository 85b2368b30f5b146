//! The built-in workflows on streams of events.

use futures::executor::block_on;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum::sdk::{Column, Registry, Table};
use septum::workflow::files::{self, Format};
use septum::workflow::{Engine, Outputs, Workflow};
use septum::{Device, Error, Result};

use crate::parameters::parse_parameters;

pub const CLUE_SETTINGS: &str = "dc=2 rhoc=4 dm=4 summary=true details=true";

pub fn engine(workflow: &str, device: &Device) -> Result<Engine> {
    Engine::new(&Workflow::find(workflow, &Registry::linked()?)?, device)
}

fn generate(generator: &str, settings: &str, seed: u64) -> Result<Table> {
    let generator = Registry::linked()?.generator(generator)?;
    generator.generate(&parse_parameters(settings), seed)
}

/// Points in a square whose side is `side`.
pub fn points(rows: usize, side: f32, random: &mut Pcg64) -> Result<Table> {
    let mut coordinates =
        || -> Vec<f32> { (0..rows).map(|_| side * random.random::<f32>()).collect() };
    Table::new()
        .with("x", coordinates())?
        .with("y", coordinates())
}

/// All output tables, as CSV.
pub fn as_csv(outputs: &Outputs, device: &Device) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for (_, table) in outputs.tables() {
        files::write(table, Format::CSV.into(), &mut bytes, device)?;
    }
    Ok(bytes)
}

/// Compares many runs of the `events` in one engine, several at once and in a random order, with a
/// first run of each. It does so with the usual capacities, and with ones that are too small.
fn check_any_order(
    device: &Device,
    workflow: &str,
    settings: &str,
    events: &[Table],
) -> Result<()> {
    const RUNS_OF_EACH: usize = 6;
    let parameters = parse_parameters(settings);
    let mut expected = Vec::new();
    for event in events {
        let outputs = engine(workflow, device)?.run(event, &parameters)?;
        expected.push(as_csv(&outputs, device)?);
    }

    for shrink_seed in [0, 5, 23] {
        let mut options = device.options().clone();
        options.debug.shrink = shrink_seed;
        let device = Device::open(&options)?;
        let engine = engine(workflow, &device)?;

        let mut order = Vec::from_iter(0..events.len()).repeat(RUNS_OF_EACH);
        order.shuffle(&mut Pcg64::seed_from_u64(shrink_seed.into()));
        let submit = |&index: &usize| engine.submit(events[index].clone(), parameters.clone());
        let runs: Vec<_> = order.iter().map(submit).collect();

        // The outputs are read last, so that they show it if a later run overwrites them.
        let outputs = runs.into_iter().map(block_on).collect::<Result<Vec<_>>>()?;
        for (&index, outputs) in order.iter().zip(&outputs) {
            let is_same = as_csv(outputs, &device)? == expected[index];
            assert!(
                is_same,
                "event {index}, with `debug.shrink = {shrink_seed}`"
            );
        }
    }
    Ok(())
}

pub fn clusters_keep_their_bytes_for_mixed_sizes_in_any_order(device: &Device) -> Result<()> {
    let mut random = Pcg64::seed_from_u64(1);
    let mut events = Vec::new();
    // Several sizes share each class, and some lie on its edges.
    for rows in [
        0, 1, 2, 100, 255, 256, 257, 300, 320, 4097, 4500, 5000, 5120,
    ] {
        for side in [20.0, 300.0] {
            events.push(points(rows, side, &mut random)?);
        }
    }
    for seed in 0..3 {
        let settings = format!("points={} clusters=5 dims=3 batches=4", 900 + 50 * seed);
        events.push(generate("clue.points", &settings, seed)?);
    }
    check_any_order(device, "clue", CLUE_SETTINGS, &events)
}

pub fn tracks_keep_their_bytes_for_mixed_sizes_in_any_order(device: &Device) -> Result<()> {
    let mut events = Vec::new();
    for (seed, collisions) in (0..).zip([1, 1, 2, 5, 5, 5, 6, 20, 21]) {
        let settings = format!("collisions={collisions} frames={}", 1 + seed % 2);
        events.push(generate("tracker.hits", &settings, seed)?);
    }
    check_any_order(device, "tracker", "field=2", &events)
}

pub fn the_built_in_workflows_are_replayed(device: &Device) -> Result<()> {
    let with_frames = generate("tracker.hits", "collisions=5 frames=3", 1)?;
    let events = with_frames.column("frame")?.clone();
    let cases = [
        (
            "clue",
            CLUE_SETTINGS,
            generate("clue.points", "points=900 clusters=5", 1)?,
        ),
        (
            "clue",
            CLUE_SETTINGS,
            generate("clue.points", "points=900 clusters=5 dims=3 batches=4", 1)?,
        ),
        (
            "tracker",
            "field=2 frame=",
            generate("tracker.hits", "collisions=20", 1)?,
        ),
        ("tracker", "field=2", with_frames.clone()),
        ("tracker", "field=2", with_frames.with("event", events)?),
    ];

    for (number, (workflow, settings, event)) in cases.into_iter().enumerate() {
        let engine = engine(workflow, device)?;
        // Each length that a stage keeps on the device takes a buffer of this name.
        let counts_after = |runs: usize| -> Result<u64> {
            for _ in 0..runs {
                engine.run(&event, &parse_parameters(settings))?;
            }
            let buffers = device.memory_report()?.buffers;
            let counts = buffers
                .iter()
                .filter(|buffer| buffer.name == "count" && buffer.arena != "host");
            Ok(counts.map(|buffer| buffer.allocations).sum())
        };
        let before = counts_after(0)?;
        let when_recorded = counts_after(5)?;
        assert!(when_recorded > before, "case {number}");
        assert_eq!(counts_after(20)?, when_recorded, "case {number}");
    }
    Ok(())
}

/// The end of a message. Its start may name a stream, which differs from run to run.
fn reason(error: &Error) -> Option<String> {
    error.to_string().rsplit(": ").next().map(str::to_owned)
}

pub fn a_failing_event_fails_alone(device: &Device) -> Result<()> {
    const ROWS: usize = 500;
    let parameters = parse_parameters(CLUE_SETTINGS);
    let with_weight = |weight: f32| {
        let mut random = Pcg64::seed_from_u64(2);
        points(ROWS, 20.0, &mut random)?.with("weight", Column::from(vec![weight; ROWS]))
    };
    let good = with_weight(1.0)?;
    // The host finds the first fault, and a kernel the second, whose sums overflow.
    let bad = [with_weight(f32::NAN)?, with_weight(f32::MAX)?];

    let alone = |event| engine("clue", device)?.run(event, &parameters);
    let expected = as_csv(&alone(&good)?, device)?;
    let errors = bad.each_ref().map(|event| alone(event).unwrap_err());

    let engine = engine("clue", device)?;
    let fault_of = |number: usize| (number % 7 >= 5).then(|| number % 7 - 5);
    let submit = |number| {
        let event = fault_of(number).map_or(&good, |fault| &bad[fault]);
        engine.submit(event.clone(), parameters.clone())
    };
    let runs: Vec<_> = (0..100).map(submit).collect();
    for (number, run) in runs.into_iter().enumerate() {
        match (block_on(run), fault_of(number)) {
            (Ok(outputs), None) => assert!(as_csv(&outputs, device)? == expected, "{number}"),
            (Err(error), Some(fault)) => {
                assert_eq!(error.kind(), errors[fault].kind());
                assert_eq!(reason(&error), reason(&errors[fault]));
            }
            (outcome, _) => panic!("event {number}: {:?}", outcome.err()),
        }
    }
    Ok(())
}

/// `TEST_EVENTS=100000` makes it longer, and the events larger.
pub fn memory_stays_bounded_over_events_of_random_sizes(device: &Device) -> Result<()> {
    let (events, max_rows) = match std::env::var("TEST_EVENTS") {
        Ok(events) => (events.parse().unwrap(), 20_000),
        Err(_) => (1500, 1000),
    };
    let engine = engine("clue", device)?;
    let parameters = parse_parameters(CLUE_SETTINGS);
    let mut random = Pcg64::seed_from_u64(3);

    let mut used_bytes_after = |events: usize| -> Result<usize> {
        for _ in 0..events {
            let rows = random.random_range(0..max_rows);
            engine.run(&points(rows, 300.0, &mut random)?, &parameters)?;
        }
        device.synchronize()?;
        let arenas = device.memory_report()?.arenas;
        Ok(arenas.iter().map(|arena| arena.used_bytes).sum())
    };

    // By then each class of sizes has its recording.
    let early_bytes = used_bytes_after(events / 3)?;
    let early_reserved_bytes = device.memory_report()?.reserved_bytes;
    let late_bytes = used_bytes_after(events - events / 3)?;
    assert!(early_bytes > 0, "nothing was recorded");
    assert!(
        late_bytes <= early_bytes + early_bytes / 20,
        "{early_bytes}, then {late_bytes}"
    );
    assert_eq!(device.memory_report()?.reserved_bytes, early_reserved_bytes);
    Ok(())
}
