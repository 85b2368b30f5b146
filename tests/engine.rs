//! The engine as a service uses it.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Condvar, Mutex};

use futures::FutureExt;
use futures::executor::block_on;
use septum::sdk::{Context, Parameters, Registry, Setup, Stage, StageInfo, Table, register};
use septum::workflow::{Engine, Workflow};
use septum::{Device, ErrorKind, Options, Result};

fn builder(text: &str) -> septum::workflow::EngineBuilder {
    Engine::builder(&Workflow::from_text("test.toml", text, &Registry::linked().unwrap()).unwrap())
}

fn device() -> Device {
    Device::open(&Options::default()).unwrap()
}

fn clue() -> Engine {
    Engine::new(
        &Workflow::find("clue", &Registry::linked().unwrap()).unwrap(),
        &device(),
    )
    .unwrap()
}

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
                    assert_eq!(
                        both.map(|outputs| outputs.unwrap().counts().unwrap()[1].1),
                        [5 - dc; 2]
                    );
                }
            });
        }
    });
}

#[test]
fn errors_have_kinds() {
    let (engine, good) = (clue(), Parameters::new().with("dc", 1).with("rhoc", 1));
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

static IS_OPEN: (Mutex<bool>, Condvar) = (Mutex::new(false), Condvar::new());
static ENTERED: AtomicUsize = AtomicUsize::new(0);

impl Stage for Turnstile {
    fn prepare(_: &mut Setup<'_>) -> Result<Self> {
        assert_eq!(std::thread::current().name(), Some("septum engine"));
        Ok(Self)
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        ENTERED.fetch_add(1, SeqCst);
        drop(
            IS_OPEN
                .1
                .wait_while(IS_OPEN.0.lock().unwrap(), |is_open| !*is_open),
        );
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
    let panicking = engine.submit(
        Table::new().with("x", Vec::<i64>::new()).unwrap(),
        Parameters::new(),
    );
    drop(engine);
    *IS_OPEN.0.lock().unwrap() = true;
    IS_OPEN.1.notify_all();
    assert!(
        runs.into_iter()
            .all(|run| block_on(run).unwrap().table("rows").unwrap().rows() == 5)
    );
    assert_eq!(
        (
            block_on(panicking).unwrap_err().kind(),
            ENTERED.load(SeqCst)
        ),
        (ErrorKind::Plugin, 4)
    );
}

#[test]
fn a_side_table_is_uploaded_once() {
    let text = "tables.t = {}\n[[steps]]\nstage = 'lookup'\nwith = { from = 't', key = 'x', columns = 'v' }";
    let side = Table::new()
        .with("x", (0..1000).collect::<Vec<i64>>())
        .unwrap()
        .with("v", vec![0.5_f32; 1000])
        .unwrap();
    let engine = builder(text).table("t", side).build(&device()).unwrap();
    engine.run(&line(), &Parameters::new()).unwrap();
    engine.device().set_timers(true).unwrap();
    let outputs = engine
        .run(
            &line().with("other", vec![1_u8; 5]).unwrap(),
            &Parameters::new(),
        )
        .unwrap();
    assert_eq!(
        outputs.table("rows").unwrap().values::<f32>("v").unwrap(),
        [0.5; 5]
    );
    let report = engine.device().timer_report().unwrap();
    assert!(
        report
            .rows()
            .iter()
            .find(|row| &*row.name == "copy to device")
            .unwrap()
            .size_bytes
            < 1000,
        "{report}"
    );
}
