//! Simulates hits, runs the tracker on them, and reads its outputs.

use septum::sdk::{Registry, Table};
use septum::workflow::files::{self, Format};
use septum::workflow::{Call, Engine, Outputs, SideTable, Workflow};
use septum::{Device, ErrorKind, Result};

use crate::parameters::parse_parameters;
use crate::targets;

const SIMULATION_SEED: u64 = 7;

pub fn simulate(settings: &str) -> Result<Table> {
    let generator = Registry::linked()?.generator("tracker.hits")?;
    generator.generate(&parse_parameters(settings), SIMULATION_SEED)
}

pub fn engine(device: &Device) -> Result<Engine> {
    Engine::new(&Workflow::find("tracker", &Registry::linked()?)?, device)
}

/// Runs the tracker. The field is 2 T, unless `settings` has another.
pub fn track(device: &Device, hits: &Table, settings: &str) -> Result<Outputs> {
    let parameters = parse_parameters(&format!("field=2 {settings}"));
    engine(device)?.run(hits, &parameters)
}

/// The same with a table `detector`.
pub fn track_in(
    device: &Device,
    detector: &Table,
    hits: &Table,
    settings: &str,
) -> Result<Outputs> {
    let call = Call::new(hits.clone())
        .parameters(parse_parameters(&format!("field=2 {settings}")))
        .table("detector", &SideTable::new(detector.clone()));
    engine(device)?.call(&call)
}

/// Runs on `device`, and checks that one thread of prebuilt code gives the same bytes.
pub fn run_and_compare(
    device: &Device,
    run: impl Fn(&Device) -> Result<Outputs>,
) -> Result<Outputs> {
    let outputs = run(device)?;

    let options = targets::options(&["backend=cpu", "threads=1", "rtc.mode=never"]);
    let cpu = Device::open(&options)?;
    assert!(
        as_csv(&outputs, device)? == as_csv(&run(&cpu)?, &cpu)?,
        "the bytes differ from the CPU device's"
    );
    Ok(outputs)
}

#[track_caller]
pub fn assert_refused(outcome: Result<Outputs>, words: &[&str]) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no `{word}` in: {error}");
    }
}

/// The bytes of each output table.
pub fn as_csv(outputs: &Outputs, device: &Device) -> Result<Vec<Vec<u8>>> {
    let mut tables = Vec::new();
    for (_, table) in outputs.tables() {
        let mut bytes = Vec::new();
        files::write(table, Format::CSV.into(), &mut bytes, device)?;
        tables.push(bytes);
    }
    Ok(tables)
}

/// Each track's hit ids, from the innermost layer out. Holes are left out.
pub fn hit_ids(outputs: &Outputs, layers: usize) -> Result<Vec<Vec<usize>>> {
    let tracks = outputs.table("tracks")?;
    let mut ids = vec![Vec::new(); tracks.rows()];
    for layer in 0..layers {
        let column = tracks.values::<i64>(&format!("h{layer}"))?;
        for (track, id) in ids.iter_mut().zip(column) {
            track.extend(usize::try_from(id));
        }
    }
    Ok(ids)
}
