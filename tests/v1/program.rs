//! A program against the API of the first release, as its manual, examples and templates show it.

use septum::config::Layers;
use septum::sdk::{
    self, Context, Input, Output, Parameters, Registry, Setup, Stage, StageInfo, Table,
};
use septum::workflow::files::{ReadOptions, Source};
use septum::workflow::{Engine, Workflow};
use septum::{Constants, Device, Grid, Module, Options, Result, args};

septum::device_struct! {
    struct Cuts {
        low: f32,
        high: f32,
    }
}

sdk::kernel! {
    fn negate(x: &[f32], y: &mut [f32]) {
        y.iter_mut().zip(x).for_each(|(y, x)| *y = -x);
    }
}

struct Rename {
    adc: Input<f32>,
    x: Output<f32>,
}

impl Stage for Rename {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self {
            adc: setup.input("adc")?,
            x: setup.output("x")?,
        })
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        cx.output(self.x, &cx.input(self.adc)?)
    }
}

sdk::register!(StageInfo::new::<Rename>("program.rename", "Adds `x`", &[]));

#[test]
fn kernels_run_on_streams_and_in_graphs() -> Result<()> {
    let config = Layers::new()
        .set("ordering=strict")?
        .set("rtc.cache.enabled=false")?
        .build()?;
    let device = Device::open(config.options())?;
    device.register(Module::from_text("kernels", include_str!("kernels.c"))?)?;
    let constants = Constants::new().with("scale", 0.5_f32);
    let calibrate = device.kernel_with("kernels.calibrate", &constants)?;
    let count_inside = device.kernel("kernels.count_inside")?;

    let a = device.stream("a")?;
    let b = device.stream("b")?;
    let adc = a.upload("adc", &[2.0_f32, 4.0, 40.0])?;
    let gain = a.upload("gain", &[1.0_f32; 3])?;
    let energy = device.alloc::<f32>("energy", 3)?;
    let inside = device.alloc::<u32>("inside", 1)?;
    // SAFETY: the kernel stays inside its spans, whose lengths the launch compares.
    let graph = device.record_graph(&[&a], || unsafe {
        a.launch(&calibrate, Grid::items(3), args![&adc, &gain, &energy])
    })?;

    b.wait(&a.record()?)?;
    b.fill(&inside, 0)?;
    let cuts = b.uniform(
        "cuts",
        &[Cuts {
            low: 0.5,
            high: 9.0,
        }],
    )?;
    // SAFETY: `cuts` and `inside` have the one element that the kernel uses.
    unsafe {
        b.launch(
            &count_inside,
            Grid::items(3),
            args![&energy, &cuts, &inside],
        )
    }?;
    let host = b.download(&inside)?;
    futures::executor::block_on(b.completed())?;
    assert_eq!(*host.read()?, [2]);

    a.write(&adc.slice(1..2)?, &[-1.0])?;
    // SAFETY: as at its recording.
    unsafe { a.replay(&graph) }?;
    let error = a.take_error()?.expect("a count is negative");
    assert!(error.to_string().contains("index 1"), "{error}");
    Ok(())
}

#[test]
fn workflows_run_on_tables_and_files() -> Result<()> {
    let device = Device::open(&Options::default())?;
    let registry = Registry::linked()?;
    let steps = "steps = [{ stage = 'program.rename' }, { kernel = 'negate' }]";
    let workflow = Workflow::from_text("negate.toml", steps, &registry)?;
    let hits = Source::open("tests/v1/hits.csv", &ReadOptions::default())?.read_all(&device)?;
    let outputs = Engine::new(&workflow, &device)?.run(&hits, &Parameters::new())?;
    assert_eq!(
        outputs.table("rows")?.values::<f32>("y")?,
        [-4.0, -6.0, -1.0, -10.0]
    );

    let engine = Engine::builder(&Workflow::find("clue", &registry)?)
        .in_flight(2)
        .build(&device)?;
    let points = Table::new().with("x", vec![0.0_f32, 0.5, 9.0])?;
    let parameters = Parameters::new().with("dc", 1).with("rhoc", 1.5);
    let outputs = futures::executor::block_on(engine.submit(points, parameters))?;
    assert_eq!(
        outputs.table("points")?.values::<i32>("cluster_id")?,
        [0, 0, -1]
    );
    Ok(())
}
