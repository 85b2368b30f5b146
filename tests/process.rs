//! What a device does to its whole process: idle threads, forks, exits, limits and other thread
//! pools.

#[path = "support/targets.rs"]
mod targets;

use std::process::Command;
use std::time::Duration;

use rayon::prelude::*;
use septum::{Device, ErrorKind, Grid, Module, Result, Stream, args};

/// The variable that makes this program run one scenario as a child process, and no tests.
const SCENARIO_VARIABLE: &str = "TEST_PART";

/// Registers a kernel as `plugin`, and queues it on a buffer of twos, which it turns into sixes.
fn triple(device: &Device, stream: &Stream, plugin: &str) -> Result<septum::Buffer<u32>> {
    let text =
        "#include <septum.h>\nKERNEL(triple, INOUT(u32, x)) { FOR_EACH(i, LEN(x)) x[i] *= 3u; }";
    device.register(Module::from_text(plugin, text)?)?;
    let x = stream.upload("x", &vec![2_u32; 200_000])?;
    let kernel = device.kernel(&format!("{plugin}.triple"))?;
    // SAFETY: the kernel stays inside `x`.
    unsafe { stream.launch(&kernel, Grid::items(x.len()), args![&x]) }?;
    Ok(x)
}

fn reopened(device: &Device, change: impl FnOnce(&mut septum::Options)) -> Result<Device> {
    let mut options = device.options().clone();
    change(&mut options);
    Device::open(&options)
}

fn everything_works_inside_a_users_par_iter(device: &Device) -> Result<()> {
    for threads in [1, 3] {
        let device = reopened(device, |options| {
            options.threads = threads.into();
            options.rtc.cache.enabled = false;
        })?;
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();

        let run_sector = |sector: usize| {
            let stream = device.stream("sector")?;
            let x = triple(&device, &stream, &format!("sector{}", sector % 2))?;
            Ok(stream.read(&x)?[sector])
        };
        let values: Result<Vec<u32>> =
            pool.install(|| (0..12).into_par_iter().map(run_sector).collect());
        assert_eq!(values?, [6; 12]);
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
    let a = device.stream("a")?;
    let b = device.stream("b")?;
    a.read(&triple(device, &a, "idle")?)?;

    let gate = a.gate("closed")?;
    b.wait(&a.record()?)?;
    let x = triple(device, &b, "idle")?;

    // A thread that spins does so in every window, so one quiet window is enough.
    let is_quiet = |used: &Duration| *used < WINDOW / 100;
    let mut cpu_times = Vec::new();
    while cpu_times.len() < 6 && !cpu_times.iter().any(is_quiet) {
        let start = process_cpu_time();
        let error = b.synchronize_timeout(WINDOW).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Timeout);
        cpu_times.push(process_cpu_time() - start);
    }
    assert!(cpu_times.iter().any(is_quiet), "{cpu_times:?}");

    gate.open();
    assert_eq!(b.read(&x)?[0], 6);
    Ok(())
}

fn a_forked_child_gets_a_prompt_error(device: &Device) -> Result<()> {
    let stream = device.stream("parent")?;
    let x = triple(device, &stream, "fork")?;
    let is_refused =
        |result: Result<()>| result.is_err_and(|error| error.kind() == ErrorKind::Forked);

    let mut status = -1;
    // SAFETY: the child only makes calls that must be refused, and leaves without running
    // destructors.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            let outcomes = [
                stream.read(&x).map(drop),
                device.synchronize(),
                device.stream("child").map(drop),
            ];
            let all_refused = outcomes.into_iter().all(is_refused);
            libc::_exit(if all_refused { 0 } else { 1 });
        }
        libc::waitpid(child, &mut status, 0);
    }
    assert_eq!(status, 0);
    assert_eq!(stream.read(&x)?[0], 6);
    Ok(())
}

/// Starts this program again for a scenario of [`run_scenario`], and returns what it prints.
fn run_child(device: &Device, scenario: &str, variables: &[(&str, &str)]) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command
        .env(SCENARIO_VARIABLE, scenario)
        .env("SEPTUM_BACKEND", &device.info().backend)
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn a_process_may_end_with_work_in_flight(device: &Device) -> Result<()> {
    for scenario in ["exit", "return"] {
        assert_eq!(run_child(device, scenario, &[]), "queued");
    }
    Ok(())
}

fn threads_keep_to_the_affinity_and_the_batch_system(device: &Device) -> Result<()> {
    assert_eq!(run_child(device, "pinned", &[]), "1");
    for variable in ["SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS", "PBS_NUM_PPN"] {
        assert_eq!(run_child(device, "count", &[(variable, "1")]), "1");
    }
    Ok(())
}

fn a_thread_that_cannot_start_is_an_error(device: &Device) -> Result<()> {
    let message = run_child(
        device,
        "little_memory",
        &[("SEPTUM_THREADS", "4000"), ("SEPTUM_BACKEND", "cpu")],
    );
    assert!(
        message.starts_with("error") && message.contains("thread"),
        "{message}"
    );
    Ok(())
}

fn a_kernel_has_its_stack_on_a_small_thread_that_waits_for_it(device: &Device) -> Result<()> {
    // A native kernel may have the whole stack, since its size is not known.
    let text = "#pragma septum native
        #include <septum.h>
        KERNEL(deep, INOUT(u32, x)) {
            volatile u32 large[2u << 20];
            FOR_EACH(i, LEN(x)) large[x[i]] = 7u, x[i] = large[x[i]];
        }";
    device.register(Module::from_text("stack", text)?)?;
    let kernel = device.kernel("stack.deep")?;
    let stream = device.stream("small")?;
    // Either the waiting thread or a worker takes each launch, so many are made.
    let work = || {
        for _ in 0..200 {
            let x = stream.upload("x", &[0_u32])?;
            // SAFETY: the kernel stays inside `x` and its own array.
            unsafe { stream.launch(&kernel, Grid::items(1), args![&x]) }?;
            assert_eq!(stream.read(&x)?, [7]);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let small = std::thread::Builder::new().stack_size(256 << 10);
        small.spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}

fn a_stall_names_a_queued_kernel_and_its_input(device: &Device) -> Result<()> {
    let limit = septum::options::Timeout::After(Duration::from_millis(100));
    let device = reopened(device, |options| options.debug.stall_timeout = limit)?;
    let stream = device.stream("held")?;
    let timeout = Duration::from_secs(120);
    // A driver may not load code behind a closed gate, so the kernel runs once before.
    let x = triple(&device, &stream, "stall")?;
    stream.synchronize_timeout(timeout)?;

    let gate = stream.gate("closed")?;
    let scope = septum::working_on("hits.csv");
    let kernel = device.kernel("stall.triple")?;
    // SAFETY: the kernel stays inside `x`.
    unsafe { stream.launch(&kernel, Grid::items(x.len()), args![&x]) }?;
    drop(scope);
    stream.fill(&x, 0)?;
    let message = stream.synchronize().unwrap_err().to_string();
    gate.open();
    assert!(
        message.ends_with(": kernel `stall.triple` on input `hits.csv`"),
        "{message}"
    );
    stream.synchronize_timeout(timeout)
}

fn the_bodies_of_a_loop_work_on_the_input_of_its_caller(device: &Device) -> Result<()> {
    let _scope = septum::working_on("hits.csv");
    // It holds each body until the other has begun, so they are on two threads.
    let both = std::sync::Barrier::new(2);
    device.for_each(2, |_| {
        both.wait();
        assert_eq!(septum::current_input(), Some("hits.csv"));
        Ok(())
    })
}

/// What a child process does.
fn run_scenario(scenario: &str) -> Result<()> {
    if scenario == "pinned" {
        // SAFETY: the set is zeroed, and as large as the call is told.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut set);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
        }
    }
    if scenario == "little_memory" {
        let limit = libc::rlimit {
            rlim_cur: 1 << 30,
            rlim_max: 1 << 30,
        };
        // SAFETY: `limit` is readable.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
    }

    let device = Device::open(&targets::options(&[]))?;
    if matches!(scenario, "pinned" | "count") {
        print!("{}", device.threads());
        return Ok(());
    }

    let stream = device.stream("busy")?;
    let _buffers = (0..50)
        .map(|_| triple(&device, &stream, "busy"))
        .collect::<Result<Vec<_>>>()?;
    stream.call("last", || Ok(()))?;
    print!("queued");
    if scenario == "exit" {
        std::process::exit(0);
    }
    Ok(())
}

fn main() {
    if let Ok(scenario) = std::env::var(SCENARIO_VARIABLE) {
        if let Err(error) = run_scenario(&scenario) {
            print!("error: {error}");
        }
        return;
    }

    let targets = targets::targets(&[2], &[])
        .into_iter()
        .filter(|target| !target.name().contains("prebuilt"));
    let mut trials = Vec::new();
    for target in targets {
        trials.extend(targets::trials!(target;
            everything_works_inside_a_users_par_iter,
            an_idle_or_parked_device_uses_under_a_hundredth_of_a_core,
            a_forked_child_gets_a_prompt_error,
            a_process_may_end_with_work_in_flight,
            threads_keep_to_the_affinity_and_the_batch_system,
            a_thread_that_cannot_start_is_an_error,
            a_stall_names_a_queued_kernel_and_its_input,
        ));
        if target.name().starts_with("cpu") {
            trials.extend(targets::trials!(target;
                a_kernel_has_its_stack_on_a_small_thread_that_waits_for_it,
                the_bodies_of_a_loop_work_on_the_input_of_its_caller,
            ));
        }
    }
    septum_conformance::run(trials)
}
