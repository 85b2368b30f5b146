//! A stranger's stages, with lengths that stay on the device.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum::primitives::{Compact, Gather, Operation, ReduceByKey, Scan, Sort};
use septum::sdk::{
    Context, Input, Output, Parameters, Registry, Setup, Stage, StageInfo, Table, register,
};
use septum::workflow::{Engine, Workflow};
use septum::{Device, Result};

/// How often the `run` of a stage has been called.
static RUNS: AtomicUsize = AtomicUsize::new(0);

/// Makes the table `totals`: for each `key`, the sum of `value` over the rows to `keep`.
struct Totals {
    keep: Input<u8>,
    key: Input<u32>,
    value: Input<u32>,
    keys: Output<u32>,
    totals: Output<u32>,
    compact: Compact,
    gather: Gather<u32>,
    sort: Sort<u32>,
    reduce: ReduceByKey<u32>,
}

register!(StageInfo::new::<Totals>("test.totals", "Sums by key", &[]));

impl Stage for Totals {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        setup.replayable();
        Ok(Self {
            keep: setup.input("keep")?,
            key: setup.input("key")?,
            value: setup.input("value")?,
            keys: setup.output_in("totals", "key")?,
            totals: setup.output_in("totals", "value")?,
            compact: Compact::new(setup)?,
            gather: Gather::new(setup)?,
            sort: Sort::new(setup)?,
            reduce: ReduceByKey::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        RUNS.fetch_add(1, SeqCst);
        let rows = self.compact.select(cx, &cx.input(self.keep)?)?.exact()?;
        let keys = self.gather.run(cx, &cx.input(self.key)?, &rows)?;
        let values = self.gather.run(cx, &cx.input(self.value)?, &rows)?;

        let sorted = self.sort.run(cx, &keys)?;
        let values = self.gather.run(cx, &values, &sorted.rows)?;
        let runs = self.reduce.run(cx, &sorted.keys, &values, Operation::Sum)?;
        cx.output(self.keys, &runs.keys)?;
        cx.output(self.totals, &runs.totals)
    }
}

/// Replaces `value` by the sum over the earlier rows. The parameter `on` says where it adds, and
/// `replayable` what it declares.
struct RunningSum {
    value: Input<u32>,
    sums: Output<u32>,
    scan: Option<Scan<u32>>,
}

register!(StageInfo::new::<RunningSum>(
    "test.running_sum",
    "Sums earlier rows",
    &["on", "replayable"]
));

impl Stage for RunningSum {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        if setup.required("replayable")? {
            setup.replayable();
        }
        let is_on_device = setup.required::<String>("on")? == "device";
        Ok(Self {
            value: setup.input("value")?,
            sums: setup.output("value")?,
            scan: is_on_device.then(|| Scan::new(setup)).transpose()?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let values = cx.input(self.value)?;
        let Some(scan) = &self.scan else {
            return cx.output(
                self.sums,
                &cx.upload("sums", &running_sums(&values.read()?))?,
            );
        };
        let sums = cx.scratch("sums", cx.length())?;
        sums.copy_from(&values)?;
        scan.exclusive(cx, &sums)?;
        cx.output(self.sums, &sums)
    }
}

fn running_sums(values: &[u32]) -> Vec<u32> {
    let mut sum = 0_u32;
    let step = |&value: &u32| {
        let before = sum;
        sum = sum.wrapping_add(value);
        before
    };
    values.iter().map(step).collect()
}

/// Adds `picked`, which is `value` at the rows that the column `by` names.
struct Pick {
    value: Input<u32>,
    by: Input<u32>,
    picked: Output<u32>,
    gather: Gather<u32>,
}

register!(StageInfo::new::<Pick>("test.pick", "Gathers", &["by"]));

impl Stage for Pick {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        setup.replayable();
        let by: String = setup.required("by")?;
        Ok(Self {
            value: setup.input("value")?,
            by: setup.input(&by)?,
            picked: setup.output(&format!("by_{by}"))?,
            gather: Gather::new(setup)?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let picked = self
            .gather
            .run(cx, &cx.input(self.value)?, &cx.input(self.by)?)?;
        cx.output(self.picked, &picked)
    }
}

struct Event {
    keep: Vec<u8>,
    key: Vec<u32>,
    value: Vec<u32>,
}

impl Event {
    fn random(rows: usize, random: &mut Pcg64) -> Self {
        let kept_share = [0.0, 0.01, 0.5, 1.0][random.random_range(0..4)];
        let key_end = [1, 50, u32::MAX][random.random_range(0..3)];
        Self {
            keep: (0..rows)
                .map(|_| random.random_bool(kept_share).into())
                .collect(),
            key: (0..rows).map(|_| random.random_range(0..key_end)).collect(),
            value: (0..rows).map(|_| random.random_range(0..1000)).collect(),
        }
    }

    fn totals(&self) -> BTreeMap<u32, u32> {
        let mut totals = BTreeMap::new();
        for row in (0..self.keep.len()).filter(|&row| self.keep[row] != 0) {
            *totals.entry(self.key[row]).or_default() += self.value[row];
        }
        totals
    }

    fn table(&self) -> Result<Table> {
        Table::new()
            .with("keep", self.keep.clone())?
            .with("key", self.key.clone())?
            .with("value", self.value.clone())
    }
}

fn engine(steps: &str, device: &Device) -> Result<Engine> {
    let text = format!("steps = [{steps}]");
    Engine::new(
        &Workflow::from_text("test.toml", &text, &Registry::linked()?)?,
        device,
    )
}

/// Runs `totals` and then a running sum for each of `sums`, which are the steps' parameters, on
/// events of these sizes. Returns how often `totals` was called.
fn check_totals(
    device: &Device,
    sums: &[&str],
    sizes: impl Iterator<Item = usize>,
) -> Result<usize> {
    let mut text = "[[steps]]\nstage = 'totals'\n".to_owned();
    for (number, with) in sums.iter().enumerate() {
        text += &format!(
            "[[steps]]\nname = 'sum{number}'\nstage = 'running_sum'\ntable = 'totals'\nwith = {{ {with} }}\n"
        );
    }
    text += "[outputs.totals]\ncolumns = ['key', 'value']";
    let workflow = Workflow::from_text("test.toml", &text, &Registry::linked()?)?;
    let engine = Engine::new(&workflow, device)?;

    RUNS.store(0, SeqCst);
    let mut random = Pcg64::seed_from_u64(4);
    for rows in sizes {
        let event = Event::random(rows, &mut random);
        let outputs = engine.run(&event.table()?, &Parameters::new())?;

        let (keys, mut values): (Vec<u32>, Vec<u32>) = event.totals().into_iter().unzip();
        for _ in sums {
            values = running_sums(&values);
        }
        let totals = outputs.table("totals")?;
        assert!(totals.values::<u32>("key")? == keys, "{rows} rows");
        assert!(totals.values::<u32>("value")? == values, "{rows} rows");
    }
    Ok(RUNS.load(SeqCst))
}

const ON_DEVICE: &str = "on = 'device', replayable = true";

/// The first run shows that it can be recorded, and the second records it.
pub fn a_replayable_stage_runs_twice_for_a_class_of_sizes(device: &Device) -> Result<()> {
    assert_eq!(check_totals(device, &[ON_DEVICE], 900..1000)?, 2);
    Ok(())
}

pub fn primitives_take_counts_from_the_device(device: &Device) -> Result<()> {
    let sizes = [
        0, 1, 60, 70, 4095, 4096, 4097, 5000, 65_537, 70_000, 140_000,
    ];
    check_totals(
        device,
        &[ON_DEVICE],
        sizes.into_iter().flat_map(|rows| [rows; 6]),
    )?;
    Ok(())
}

pub fn a_stage_that_waits_ends_a_segment(device: &Device) -> Result<()> {
    let sums = [ON_DEVICE, "on = 'host', replayable = false", ON_DEVICE];
    assert_eq!(check_totals(device, &sums, 900..1000)?, 2);
    Ok(())
}

pub fn a_replayable_stage_that_reads_back_is_still_right(device: &Device) -> Result<()> {
    check_totals(device, &["on = 'host', replayable = true"], 900..950)?;
    Ok(())
}

pub fn a_failure_names_the_step_that_launched_the_kernel(device: &Device) -> Result<()> {
    let steps = "{ name = 'first', stage = 'pick', with = { by = 'a' } },
                 { name = 'second', stage = 'pick', with = { by = 'b' } }";
    let engine = engine(steps, device)?;
    let run = |a: u32, b: u32| {
        let input = Table::new()
            .with("value", vec![7_u32, 8])?
            .with("a", vec![0, a])?
            .with("b", vec![0, b])?;
        engine.run(&input, &Parameters::new())
    };

    for _ in 0..5 {
        // Row 2 is past the table's length, though within a recording's capacity.
        assert!(run(2, 1).unwrap_err().to_string().contains("`first`"));
        assert!(run(1, 2).unwrap_err().to_string().contains("`second`"));
        for _ in 0..3 {
            assert_eq!(run(1, 1)?.table("rows")?.values::<u32>("by_b")?, [7, 8]);
        }
    }
    Ok(())
}
