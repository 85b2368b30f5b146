//! Side tables that change from call to call, and what stages keep with them.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures::executor::block_on;
use septum::primitives::{Gather, Scan};
use septum::sdk::{
    Context, Derived, Input, Output, Registry, Setup, Stage, StageInfo, Table, register,
};
use septum::workflow::{Call, Engine, SideTable, Workflow};
use septum::{Device, Result};

/// How often `test.offsets` has derived its array.
static DERIVATIONS: AtomicUsize = AtomicUsize::new(0);

/// Adds `offset`: the sum of `sizes.size` over the rows before the one that `module` names.
struct Offsets {
    module: Input<u32>,
    sizes: Input<u32>,
    sums: Derived<u32>,
    offset: Output<u32>,
    scan: Scan<u32>,
    gather: Gather<u32>,
}

register!(StageInfo::new::<Offsets>(
    "test.offsets",
    "Adds `offset`",
    &[]
));

impl Stage for Offsets {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        setup.replayable();
        let sizes = setup.input("sizes.size")?;
        Ok(Self {
            module: setup.input("module")?,
            sizes,
            sums: setup.derived("sums", &[sizes.into()])?,
            offset: setup.output("offset")?,
            scan: Scan::new(setup)?,
            gather: Gather::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let sums = cx.derived(self.sums, || {
            DERIVATIONS.fetch_add(1, SeqCst);
            let sizes = cx.input(self.sizes)?;
            let sums = cx.scratch("sums", sizes.len())?;
            sums.copy_from(&sizes)?;
            self.scan.exclusive(cx, &sums)?;
            Ok(sums)
        })?;
        let offsets = self.gather.run(cx, &sums, &cx.input(self.module)?)?;
        cx.output(self.offset, &offsets)
    }
}

fn engine(text: &str, device: &Device) -> Result<Engine> {
    let workflow = Workflow::from_text("test.toml", text, &Registry::linked()?)?;
    Engine::new(&workflow, device)
}

pub fn what_a_stage_derives_is_kept_with_each_side_table(device: &Device) -> Result<()> {
    // The tests of all targets share the counter.
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _guard = ONE_AT_A_TIME.lock();
    let before = DERIVATIONS.load(SeqCst);

    let engine = engine("tables.sizes = {}\nsteps = [{ stage = 'offsets' }]", device)?;
    let with_size = |size: u32| Table::new().with("size", vec![size; 4]).map(SideTable::new);
    let tables = [with_size(10)?, with_size(20)?];
    for event in 0..40 {
        let which = event / 3 % 2;
        let input = Table::new().with("module", vec![3, 0, 1])?;
        let outputs = engine.call(&Call::new(input).table("sizes", &tables[which]))?;
        let size = 10 * (which as u32 + 1);
        let offsets = outputs.table("rows")?.values::<u32>("offset")?;
        assert_eq!(offsets, [3 * size, 0, size]);
    }
    assert_eq!(DERIVATIONS.load(SeqCst) - before, tables.len());
    Ok(())
}

const CHANNELS: i32 = 5000;
const LOOKUP: &str = "
    tables.gains = {}
    steps = [{ stage = 'lookup', with = { from = 'gains', key = 'channel', columns = 'gain' } }]";

fn gains_of(run: i32) -> Result<SideTable> {
    let gains = Vec::from_iter((0..CHANNELS).map(|channel| (run + channel) as f32));
    let table = Table::new().with("channel", Vec::from_iter(0..CHANNELS))?;
    Ok(SideTable::new(table.with("gain", gains)?))
}

pub fn memory_is_bounded_over_a_thousand_runs_in_flight(device: &Device) -> Result<()> {
    const EVENTS_IN_FLIGHT: usize = 8;
    let engine = engine(LOOKUP, device)?;
    let input = Table::new().with("channel", vec![CHANNELS - 1, 7])?;

    let mut pending = VecDeque::new();
    let mut early_bytes = 0;
    for run in 0..1000 {
        // Every tenth run is long enough to be recorded.
        let gains = gains_of(run)?;
        for _ in 0..if run % 10 == 0 { 12 } else { 2 } {
            let call = Call::new(input.clone()).table("gains", &gains);
            pending.push_back((run, engine.submit_call(call)));
        }
        while pending.len() > EVENTS_IN_FLIGHT {
            let (run, outputs) = pending.pop_front().unwrap();
            let found = block_on(outputs)?.table("rows")?.values::<i32>("gain")?;
            assert_eq!(found, [run + CHANNELS - 1, run + 7]);
        }
        if run == 100 {
            early_bytes = device.memory_report()?.reserved_bytes;
        }
    }

    // If nothing were freed, it would be ten times as much.
    let late_bytes = device.memory_report()?.reserved_bytes;
    assert!(
        late_bytes < 3 * early_bytes,
        "{early_bytes}, then {late_bytes}"
    );
    Ok(())
}

pub fn a_lookup_builds_its_hash_table_for_the_first_event_alone(device: &Device) -> Result<()> {
    let engine = engine(LOOKUP, device)?;
    let call = Call::new(Table::new().with("channel", vec![7])?).table("gains", &gains_of(1)?);
    device.set_timers(true)?;
    for is_first in [true, false, false] {
        let outputs = engine.call(&call)?;
        assert_eq!(outputs.table("rows")?.values::<i32>("gain")?, [8]);

        let report = device.timer_report()?;
        let has_run = |kernel: &str| report.rows().iter().any(|row| *row.name == *kernel);
        assert!(has_run("primitives.find_keys"));
        assert_eq!(has_run("primitives.enter_groups"), is_first);
        assert_eq!(has_run("tables.find_repeated"), is_first);
    }
    Ok(())
}
