//! Simulates hits, runs the tracker on them, and reads its outputs.

use septum::sdk::{Registry, Table};
use septum::workflow::files::{self, Format};
use septum::workflow::{Engine, Outputs, Workflow};
use septum::{Device, Result};

use crate::parameters::parse_parameters;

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

/// Each track's hit ids, from the innermost layer out.
pub fn hit_ids(outputs: &Outputs, layers: usize) -> Result<Vec<Vec<usize>>> {
    let tracks = outputs.table("tracks")?;
    let mut ids = vec![Vec::new(); tracks.rows()];
    for layer in 0..layers {
        let column = tracks.values::<u32>(&format!("h{layer}"))?;
        for (track, id) in ids.iter_mut().zip(column) {
            track.push(id as usize);
        }
    }
    Ok(ids)
}
