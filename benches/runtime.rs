//! The runtime's own costs, on each backend that this machine has: `cargo bench --bench runtime`.

mod saxpy;

use criterion::{Criterion, Throughput};
use saxpy::Saxpy;
use septum::config::Layers;
use septum::primitives::{Scan, Sort};
use septum::sdk::Toolkit;
use septum::{Device, Options, Result};

const LARGE: usize = 1 << 22;

fn measure(criterion: &mut Criterion, name: &str, options: &Options) -> Result<()> {
    let device = Device::open(options)?;
    let (mut group, tiny, other) = (
        criterion.benchmark_group(name),
        Saxpy::new(&device, 64)?,
        device.stream("other")?,
    );
    let stream = &tiny.stream;
    let mut time = |name: &str, items: usize, work: &dyn Fn() -> Result<()>| {
        group
            .throughput(Throughput::Elements(items as u64))
            .bench_function(name, |bencher| bencher.iter(|| work().expect(name)));
    };
    time("launch and wait", 1, &|| tiny.launches(1));
    time("chained launches", 100, &|| tiny.launches(100));
    time("event hand-off", 1, &|| {
        other
            .wait(&stream.record()?)
            .and_then(|()| other.synchronize())
    });
    time("allocation", 1, &|| {
        stream.alloc::<u8>("scratch", 1 << 20).map(drop)
    });

    let keys: Vec<u32> = (0..LARGE as u32)
        .map(|at| at.wrapping_mul(0x9e37_79b1))
        .collect();
    let (host, on_device) = (
        device.host_buffer_from("keys", &keys)?,
        device.alloc::<u32>("keys", LARGE)?,
    );
    time("copy to device", LARGE, &|| {
        stream
            .copy(&host, &on_device)
            .and_then(|()| stream.synchronize())
    });
    time("copy to host", LARGE, &|| {
        stream
            .copy(&on_device, &host)
            .and_then(|()| stream.synchronize())
    });
    let tools = Toolkit::new(&device, |setup| {
        Ok((Sort::<u32>::new(setup)?, Scan::<u32>::new(setup)?))
    })?;
    time("sort", LARGE, &|| {
        tools.run(stream, |(sort, _), run| {
            sort.run(run.context(), &run.span(&on_device)?)
                .and_then(|_| stream.synchronize())
        })
    });
    time("scan", LARGE, &|| {
        tools.run(stream, |(_, scan), run| {
            scan.exclusive(run.context(), &run.span(&on_device)?)
                .and_then(|()| stream.synchronize())
        })
    });

    for (name, is_cached) in [
        ("open and compile", false),
        ("open and load from the cache", true),
    ] {
        let mut options = options.clone();
        options.rtc.cache.enabled = is_cached;
        time(name, 1, &|| {
            Saxpy::new(&Device::open(&options)?, 1).map(drop)
        });
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    for keys in [
        "backend=cpu threads=1",
        "backend=cpu",
        "backend=cpu rtc.mode=always",
        "backend=cuda",
        "backend=opencl",
    ] {
        let config = keys
            .split(' ')
            .try_fold(Layers::usual::<&str>(&[])?, Layers::set)?
            .build()?;
        match measure(&mut criterion, keys, config.options()) {
            Err(error) if error.kind() == septum::ErrorKind::Unavailable => {
                eprintln!("{keys}: skipped: {error}")
            }
            outcome => outcome?,
        }
    }
    criterion.final_summary();
    Ok(())
}
