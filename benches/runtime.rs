//! The runtime's own costs on each available backend, and with each number of threads:
//! `cargo bench --bench runtime`.

mod saxpy;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, Throughput};
use saxpy::Saxpy;
use septum::config::Layers;
use septum::options::Threads;
use septum::primitives::{Scan, Sort};
use septum::sdk::Toolkit;
use septum::{Buffer, Device, ErrorKind, Options, Result, Stream};

/// Each is a group of benchmarks, after those for the CPU's thread counts.
const OTHER_CONFIGURATIONS: [&str; 4] = [
    "backend=cpu rtc.mode=always",
    "backend=cuda",
    "backend=hip",
    "backend=opencl",
];

/// So few items that a launch is all overhead.
const TINY_LEN: usize = 64;
const KEY_COUNT: usize = 1 << 22;
const ALLOCATION_BYTES: usize = 1 << 20;
/// The multiplier of Fibonacci hashing, which scatters consecutive numbers.
const SCATTER: u32 = 0x9e37_79b1;

type Group<'a> = BenchmarkGroup<'a, WallTime>;

/// Benchmarks `work`, which handles `items` things in each call.
fn time(group: &mut Group<'_>, name: &str, items: usize, work: &dyn Fn() -> Result<()>) {
    group.throughput(Throughput::Elements(items as u64));
    group.bench_function(name, |bencher| bencher.iter(|| work().expect(name)));
}

fn time_overheads(group: &mut Group<'_>, tiny: &Saxpy, other: &Stream) {
    time(group, "launch and wait", 1, &|| tiny.launch_and_wait(1));
    time(group, "chained launches", 100, &|| {
        tiny.launch_and_wait(100)
    });
    time(group, "event hand-off", 1, &|| {
        other.wait(&tiny.stream.record()?)?;
        other.synchronize()
    });
    time(group, "allocation", 1, &|| {
        tiny.stream.alloc::<u8>("scratch", ALLOCATION_BYTES)?;
        Ok(())
    });
}

fn time_primitives(
    group: &mut Group<'_>,
    device: &Device,
    stream: &Stream,
    keys: &Buffer<u32>,
) -> Result<()> {
    let toolkit = Toolkit::new(device, |setup| {
        Ok((Sort::<u32>::new(setup)?, Scan::<u32>::new(setup)?))
    })?;
    time(group, "sort", KEY_COUNT, &|| {
        toolkit.run(stream, |(sort, _), session| {
            let keys = session.span(keys)?;
            let _sorted = sort.run(session.context(), &keys)?;
            stream.synchronize()
        })
    });
    time(group, "scan", KEY_COUNT, &|| {
        toolkit.run(stream, |(_, scan), session| {
            let keys = session.span(keys)?;
            scan.exclusive(session.context(), &keys)?;
            stream.synchronize()
        })
    });
    Ok(())
}

fn time_startup(group: &mut Group<'_>, options: &Options) {
    for (name, is_cached) in [
        ("open and compile", false),
        ("open and load from the cache", true),
    ] {
        let mut options = options.clone();
        options.rtc.cache.enabled = is_cached;
        time(group, name, 1, &|| {
            let device = Device::open(&options)?;
            Saxpy::new(&device, 1)?;
            Ok(())
        });
    }
}

fn measure(criterion: &mut Criterion, name: &str, options: &Options) -> Result<()> {
    let device = Device::open(options)?;
    let mut group = criterion.benchmark_group(name);

    let tiny = Saxpy::new(&device, TINY_LEN)?;
    let stream = &tiny.stream;
    let other = device.stream("other")?;
    time_overheads(&mut group, &tiny, &other);

    let keys: Vec<u32> = (0..KEY_COUNT as u32)
        .map(|index| index.wrapping_mul(SCATTER))
        .collect();
    let on_host = device.host_buffer_from("keys", &keys)?;
    let on_device = device.alloc::<u32>("keys", KEY_COUNT)?;
    time(&mut group, "copy to device", KEY_COUNT, &|| {
        stream.copy(&on_host, &on_device)?;
        stream.synchronize()
    });
    time(&mut group, "copy to host", KEY_COUNT, &|| {
        stream.copy(&on_device, &on_host)?;
        stream.synchronize()
    });

    time_primitives(&mut group, &device, stream, &on_device)?;
    time_startup(&mut group, options);
    Ok(())
}

/// The powers of two, and all that this process may use.
fn thread_counts() -> impl Iterator<Item = usize> {
    let most = Threads::Auto.count();
    (1..=most).filter(move |&count| count.is_power_of_two() || count == most)
}

fn main() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let on_cpu = thread_counts().map(|count| format!("backend=cpu threads={count}"));
    for name in on_cpu.chain(OTHER_CONFIGURATIONS.map(String::from)) {
        let mut layers = Layers::usual::<&str>(&[])?;
        for assignment in name.split(' ') {
            layers = layers.set(assignment)?;
        }
        let config = layers.build()?;

        match measure(&mut criterion, &name, config.options()) {
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                eprintln!("{name}: skipped: {error}");
            }
            result => result?,
        }
    }
    criterion.final_summary();
    Ok(())
}
