//! What a device does to its whole process: idle threads, forks, exits, limits and other thread pools.

#[path = "support/targets.rs"]
mod targets;

use std::process::Command;
use std::time::Duration;

use rayon::prelude::*;
use septum::{Device, ErrorKind, Grid, Module, Result, Stream, args};

/// Makes this program play one part in a child process.
const PART: &str = "TEST_PART";

fn triple(device: &Device, stream: &Stream, plugin: &str) -> Result<septum::Buffer<u32>> {
    let text =
        "#include <septum.h>\nKERNEL(triple, INOUT(u32, x)) { FOR_EACH(i, LEN(x)) x[i] *= 3u; }";
    device.register(Module::from_text(plugin, text)?)?;
    let x = stream.upload("x", &vec![2_u32; 200_000])?;
    // SAFETY: the kernel stays inside `x`.
    unsafe {
        stream.launch(
            &device.kernel(&format!("{plugin}.triple"))?,
            Grid::items(x.len()),
            args![&x],
        )
    }
    .map(|()| x)
}

fn reopened(device: &Device, change: impl FnOnce(&mut septum::Options)) -> Result<Device> {
    let mut options = device.options().clone();
    change(&mut options);
    Device::open(&options)
}

fn everything_works_inside_a_users_par_iter(device: &Device) -> Result<()> {
    for threads in [1, 3] {
        let device = reopened(device, |options| {
            (options.threads, options.rtc.cache.enabled) = (threads.into(), false)
        })?;
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let sector = |at: usize| {
            let stream = device.stream("sector")?;
            stream
                .read(&triple(&device, &stream, &format!("sector{}", at % 2))?)
                .map(|x| x[at])
        };
        assert_eq!(
            pool.install(|| (0..12)
                .into_par_iter()
                .map(sector)
                .collect::<Result<Vec<_>>>())?,
            [6; 12]
        );
    }
    Ok(())
}

fn process_cpu_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn an_idle_or_parked_device_uses_under_a_hundredth_of_a_core(device: &Device) -> Result<()> {
    const WINDOW: Duration = Duration::from_millis(500);
    let (a, b) = (device.stream("a")?, device.stream("b")?);
    a.read(&triple(device, &a, "idle")?)?;
    let gate = a.gate("closed")?;
    b.wait(&a.record()?)?;
    let x = triple(device, &b, "idle")?;
    // A thread that spins does so in every window.
    let mut windows = (0..6).map(|_| {
        let start = process_cpu_time();
        assert_eq!(
            b.synchronize_timeout(WINDOW).unwrap_err().kind(),
            ErrorKind::Timeout
        );
        process_cpu_time() - start
    });
    let mut seen = Vec::new();
    assert!(
        windows.any(|used| {
            seen.push(used);
            used < WINDOW / 100
        }),
        "{seen:?}"
    );
    gate.open();
    assert_eq!(b.read(&x)?[0], 6);
    Ok(())
}

fn a_forked_child_gets_a_prompt_error(device: &Device) -> Result<()> {
    let stream = device.stream("parent")?;
    let x = triple(device, &stream, "fork")?;
    let mut status = -1;
    // SAFETY: the child only makes calls that must be refused, and leaves without running destructors.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            let outcomes = [
                stream.read(&x).map(drop),
                device.synchronize(),
                device.stream("child").map(drop),
            ];
            libc::_exit(
                outcomes
                    .iter()
                    .any(|outcome| {
                        !outcome
                            .as_ref()
                            .is_err_and(|error| error.kind() == ErrorKind::Forked)
                    })
                    .into(),
            );
        }
        libc::waitpid(child, &mut status, 0);
    }
    assert_eq!((status, stream.read(&x)?[0]), (0, 6));
    Ok(())
}

fn child(device: &Device, part: &str, variables: &[(&str, &str)]) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command
        .env(PART, part)
        .env("SEPTUM_BACKEND", &device.info().backend)
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn a_process_may_end_with_work_in_flight(device: &Device) -> Result<()> {
    for part in ["exit", "return"] {
        assert_eq!(child(device, part, &[]), "queued");
    }
    Ok(())
}

fn threads_keep_to_the_affinity_and_the_batch_system(device: &Device) -> Result<()> {
    assert_eq!(child(device, "pinned", &[]), "1");
    assert_eq!(child(device, "count", &[("SLURM_CPUS_PER_TASK", "1")]), "1");
    Ok(())
}

fn a_thread_that_cannot_start_is_an_error(device: &Device) -> Result<()> {
    let said = child(
        device,
        "cramped",
        &[("SEPTUM_THREADS", "4000"), ("SEPTUM_BACKEND", "cpu")],
    );
    assert!(
        said.starts_with("error") && said.contains("thread"),
        "{said}"
    );
    Ok(())
}

fn play(part: &str) -> Result<()> {
    if part == "pinned" {
        // SAFETY: the set is zeroed, and as large as the call is told.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut set);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
        }
    }
    if part == "cramped" {
        let limit = libc::rlimit {
            rlim_cur: 1 << 30,
            rlim_max: 1 << 30,
        };
        // SAFETY: `limit` is readable.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
    }
    let device = Device::open(&targets::options(&[]))?;
    if matches!(part, "pinned" | "count") {
        print!("{}", device.threads());
        return Ok(());
    }
    let stream = device.stream("busy")?;
    let _buffers = (0..50)
        .map(|_| triple(&device, &stream, "busy"))
        .collect::<Result<Vec<_>>>()?;
    stream.call("last", || Ok(()))?;
    print!("queued");
    if part == "exit" {
        std::process::exit(0);
    }
    Ok(())
}

fn main() {
    if let Ok(part) = std::env::var(PART) {
        return play(&part).unwrap_or_else(|error| print!("error: {error}"));
    }
    let targets = targets::targets(&[2], &[])
        .into_iter()
        .filter(|target| !target.name().contains("prebuilt"));
    let trials = targets.flat_map(|target| {
        targets::trials!(target; everything_works_inside_a_users_par_iter, an_idle_or_parked_device_uses_under_a_hundredth_of_a_core,
            a_forked_child_gets_a_prompt_error, a_process_may_end_with_work_in_flight,
            threads_keep_to_the_affinity_and_the_batch_system, a_thread_that_cannot_start_is_an_error)
    });
    septum_conformance::run(trials.collect())
}
