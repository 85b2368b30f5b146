//! The engine as a service uses it.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Condvar, Mutex};

use futures::FutureExt;
use futures::executor::block_on;
use septum::sdk::{Context, Parameters, Registry, Setup, Stage, StageInfo, Table, register};
use septum::workflow::{Engine, EngineBuilder, Workflow};
use septum::{Device, ErrorKind, Grid, Module, Options, Result, args};

fn builder(text: &str) -> EngineBuilder {
    let workflow = Workflow::from_text("test.toml", text, &Registry::linked().unwrap()).unwrap();
    Engine::builder(&workflow)
}

fn device() -> Device {
    Device::open(&Options::default()).unwrap()
}

fn clue() -> Engine {
    let workflow = Workflow::find("clue", &Registry::linked().unwrap()).unwrap();
    Engine::new(&workflow, &device()).unwrap()
}

/// Five points on a line, with gaps of 1, 2, 3 and 4.
fn line() -> Table {
    Table::new().with("x", vec![0_i64, 1, 3, 6, 10]).unwrap()
}

#[test]
fn one_engine_serves_many_threads_with_their_own_parameters() {
    let engine = &clue();
    std::thread::scope(|scope| {
        for dc in 1..=4 {
            scope.spawn(move || {
                let parameters = Parameters::new().with("dc", dc).with("rhoc", 1);
                for _ in 0..50 {
                    let both = [
                        engine.run(&line(), &parameters),
                        block_on(engine.submit(line(), parameters.clone())),
                    ];
                    for outputs in both {
                        let (_, clusters) = outputs.unwrap().counts().unwrap()[1];
                        assert_eq!(clusters, 5 - dc);
                    }
                }
            });
        }
    });
}

#[test]
fn errors_have_kinds() {
    let engine = clue();
    let good = Parameters::new().with("dc", 1).with("rhoc", 1);
    let kind = |table: Result<Table>, parameters: &Parameters| {
        engine.run(&table.unwrap(), parameters).unwrap_err().kind()
    };
    assert_eq!(
        kind(Ok(line()), &Parameters::new()),
        ErrorKind::InvalidArgument
    );
    assert_eq!(
        kind(Table::new().with("eta", vec![1.0_f32]), &good),
        ErrorKind::NotFound
    );
    assert_eq!(
        kind(Table::new().with("x", vec![f32::NAN]), &good),
        ErrorKind::InvalidInput
    );
    assert_eq!(
        kind(Table::new().with("x", vec![(1_i64 << 24) + 1]), &good),
        ErrorKind::InvalidInput
    );
    assert!(engine.run(&line(), &good).is_ok());
}

/// A stage that waits for the test, and counts its runs.
struct Turnstile;

static IS_OPEN: Mutex<bool> = Mutex::new(false);
static OPENED: Condvar = Condvar::new();
static ENTERED: AtomicUsize = AtomicUsize::new(0);

impl Stage for Turnstile {
    fn prepare(_: &mut Setup<'_>) -> Result<Self> {
        assert_eq!(std::thread::current().name(), Some("septum engine"));
        Ok(Self)
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        ENTERED.fetch_add(1, SeqCst);
        drop(OPENED.wait_while(IS_OPEN.lock().unwrap(), |is_open| !*is_open));
        assert!(cx.rows() > 0, "no rows");
        Ok(())
    }
}

register!(StageInfo::new::<Turnstile>("test.turnstile", "Waits", &[]));

#[test]
fn futures_do_no_work_keep_to_the_limit_and_may_be_dropped() {
    let engine = builder("[[steps]]\nstage = 'turnstile'\n[outputs.rows]\ncolumns = ['x']")
        .in_flight(2)
        .build(&device())
        .unwrap();
    let mut runs: Vec<_> = (0..6)
        .map(|_| engine.submit(line(), Parameters::new()))
        .collect();
    while ENTERED.load(SeqCst) < 2 {
        std::thread::yield_now();
    }
    assert!(runs.iter_mut().all(|run| run.now_or_never().is_none()));
    std::thread::sleep(std::time::Duration::from_millis(30));
    assert_eq!(ENTERED.load(SeqCst), 2);

    // One of these is at work, and three have not started.
    runs.drain(1..5);
    let no_rows = Table::new().with("x", Vec::<i64>::new()).unwrap();
    let panicking = engine.submit(no_rows, Parameters::new());
    drop(engine);
    *IS_OPEN.lock().unwrap() = true;
    OPENED.notify_all();

    for run in runs {
        let outputs = block_on(run).unwrap();
        assert_eq!(outputs.table("rows").unwrap().rows(), 5);
    }
    assert_eq!(block_on(panicking).unwrap_err().kind(), ErrorKind::Plugin);
    assert_eq!(ENTERED.load(SeqCst), 4);
}

#[test]
fn a_side_table_is_uploaded_once() {
    let text = "tables.t = {}\n[[steps]]\nstage = 'lookup'\n\
                with = { from = 't', key = 'x', columns = 'v' }";
    let side = Table::new()
        .with("x", (0..1000).collect::<Vec<i64>>())
        .unwrap()
        .with("v", vec![0.5_f32; 1000])
        .unwrap();
    let engine = builder(text).table("t", side).build(&device()).unwrap();
    let copied_bytes = |input: &Table| {
        let outputs = engine.run(input, &Parameters::new()).unwrap();
        let values = outputs.table("rows").unwrap().values::<f32>("v").unwrap();
        assert_eq!(values, [0.5; 5]);

        let report = engine.device().timer_report().unwrap();
        let rows = report.rows();
        let uploads = rows.iter().find(|row| &*row.name == "copy to device");
        uploads.map_or(0, |row| row.size_bytes)
    };

    engine.device().set_timers(true).unwrap();
    assert_eq!(copied_bytes(&line()), 12_000);
    // Another schema gives another plan, and the CPU device reads the input in place.
    assert_eq!(
        copied_bytes(&line().with("other", vec![1_u8; 5]).unwrap()),
        0
    );
}

septum::sdk::kernel! {
    fn negate(x: &[f32], y: &mut [f32]) {
        for (y, x) in y.iter_mut().zip(x) {
            *y = -x;
        }
    }
}

const NEGATE_UNCHECKED: &str = "#include <septum.h>
    KERNEL(negate, UNCHECKED, IN(f32, x), OUT(f32, y, LEN(x))) {
        FOR_EACH(i, LEN(x)) y[i] = -x[i];
    }";

#[test]
fn a_kernel_in_rust_launches_without_unsafe_and_an_unchecked_one_does_not() {
    let device = device();
    let module = Module::from_text("in_c", NEGATE_UNCHECKED).unwrap();
    device.register(module).unwrap();
    let registry = Registry::linked().unwrap();
    let (in_rust, _) = registry.kernels().find("septum.negate").unwrap();
    device.register(in_rust).unwrap();

    let stream = device.stream("main").unwrap();
    let x = stream.upload("x", &[1.0_f32, -2.0]).unwrap();
    let y = stream.alloc::<f32>("y", 2).unwrap();
    let launch = |name: &str| {
        let kernel = device.kernel(name).unwrap();
        stream.launch_safe(&kernel, Grid::items(2), args![&x, &y])
    };

    let refusal = launch("in_c.negate").unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidArgument);
    launch("septum.negate").unwrap();
    assert_eq!(stream.read(&y).unwrap(), [-1.0, 2.0]);
}

#[test]
fn the_bodies_of_an_outer_loop_may_wait_for_submitted_runs() {
    let mut options = Options::default();
    options.threads = 1.into();
    let device = Device::open(&options).unwrap();
    let workflow = Workflow::find("clue", &Registry::linked().unwrap()).unwrap();
    let engine = Engine::new(&workflow, &device).unwrap();

    let body = |index: usize| {
        let parameters = Parameters::new().with("dc", index + 1).with("rhoc", 1);
        let (_, clusters) = block_on(engine.submit(line(), parameters))?.counts()?[1];
        assert_eq!(clusters, 4 - index);
        Ok(())
    };
    device.for_each(4, body).unwrap();
}
