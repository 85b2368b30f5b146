//! A program against the API of the first release.

use septum::config::Layers;
use septum::primitives::{Operation, Reduce, Scan, Sort};
use septum::sdk::{
    self, Context, Input, Output, Parameters, Registry, Setup, Stage, StageInfo, Table, Toolkit,
};
use septum::workflow::files::{self, Format, ReadOptions, Source};
use septum::workflow::{Engine, Workflow};
use septum::{Constants, Device, ErrorKind, Grid, Module, Options, Result, args};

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

struct Running(Input<u32>, Output<u32>, Scan<u32>);

impl Stage for Running {
    fn prepare(setup: &mut Setup<'_>) -> Result<Self> {
        Ok(Self(
            setup.input("adc")?,
            setup.output("before")?,
            Scan::new(setup)?,
        ))
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let sums = cx.scratch("sums", cx.rows())?;
        sums.copy_from(&cx.input(self.0)?)?;
        self.2.exclusive(cx, &sums)?;
        cx.output(self.1, &sums)
    }
}

sdk::register!(StageInfo::new::<Running>(
    "program.running",
    "Adds `before`",
    &[]
));

#[test]
fn kernels_run_on_streams_and_in_graphs() -> Result<()> {
    let device = Device::open(
        Layers::new()
            .set("ordering=strict")?
            .set("rtc.cache.enabled=false")?
            .build()?
            .options(),
    )?;
    device.register(Module::from_text("kernels", include_str!("kernels.c"))?)?;
    let calibrate = device.kernel_with(
        "kernels.calibrate",
        &Constants::new().with("scale", 0.5_f32),
    )?;
    let count_inside = device.kernel("kernels.count_inside")?;
    let (a, b) = (device.stream("a")?, device.stream("b")?);
    let (adc, gain) = (
        a.upload("adc", &[2.0_f32, 4.0, 40.0])?,
        a.upload("gain", &[1.0_f32; 3])?,
    );
    let (energy, inside) = (
        device.alloc::<f32>("energy", 3)?,
        device.alloc::<u32>("inside", 1)?,
    );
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
            Grid::blocks(1),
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
    assert_eq!(
        (error.kind(), error.cause().and_then(|cause| cause.index)),
        (ErrorKind::Failed, Some(1))
    );

    a.launch_safe(
        &device.kernel("negate")?,
        Grid::items(3),
        args![&gain, &energy],
    )?;
    assert_eq!(a.read(&energy)?, [-1.0; 3]);
    assert!(device.memory_report()?.peak_bytes > 0);
    Ok(())
}

#[test]
fn primitives_work_on_buffers() -> Result<()> {
    let device = Device::open(&Options::default())?;
    let (stream, tools) = (
        device.stream("main")?,
        Toolkit::new(&device, |s| Ok((Sort::new(s)?, Reduce::new(s)?)))?,
    );
    let keys = stream.upload("keys", &[30_i32, -5, 7])?;
    let (rows, total) = tools.run(&stream, |(sort, reduce), session| {
        let (cx, keys) = (session.context(), session.span(&keys)?);
        Ok((
            session.buffer(&sort.run(cx, &keys)?.rows)?,
            reduce.all(cx, &keys, Operation::Sum)?.read()?,
        ))
    })?;
    assert_eq!((stream.read(&rows)?, total), (vec![1, 2, 0], vec![32]));
    Ok(())
}

#[test]
fn workflows_run_on_tables_and_files() -> Result<()> {
    let (device, registry) = (Device::open(&Options::default())?, Registry::linked()?);
    let workflow = Workflow::from_text(
        "running.toml",
        "steps = [{ stage = 'program.running' }]",
        &registry,
    )?;
    let hits = Source::open("tests/v1/hits.csv", &ReadOptions::default())?.read_all(&device)?;
    let (outputs, mut text) = (
        Engine::new(&workflow, &device)?.run(&hits, &Parameters::new())?,
        Vec::new(),
    );
    files::write(
        outputs.table("rows")?,
        Format::Csv.into(),
        &mut text,
        &device,
    )?;
    assert_eq!(text, b"before\n0\n4\n10\n11\n");

    let engine = Engine::builder(&Workflow::find("clue", &registry)?)
        .in_flight(2)
        .build(&device)?;
    let points = Table::new().with("x", vec![0.0_f32, 0.5, 9.0])?;
    let outputs = futures::executor::block_on(
        engine.submit(points, Parameters::new().with("dc", 1).with("rhoc", 1.5)),
    )?;
    assert_eq!(
        outputs.table("points")?.values::<i32>("cluster_id")?,
        [0, 0, -1]
    );
    Ok(())
}
