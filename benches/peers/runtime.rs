//! Launches, a loop and the primitives, beside programs in C++ and CUDA.
//!
//! Each program prints a line for each job: its name, a tab, and its time in microseconds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use rand::{Rng, SeedableRng};
use rayon::slice::ParallelSliceMut;
use septum::primitives::{Scan, Sort};
use septum::sdk::Toolkit;
use septum::{Device, Stream};

use crate::rounds::{Result, Rounds, microseconds_since, time};
use crate::saxpy::Saxpy;

/// Microseconds, by the name of the job.
type Times = BTreeMap<String, f64>;

const KEY_COUNT: usize = 1 << 24;
const SCAN_JOB: &str = "scan 2^24";
const SORT_JOB: &str = "sort 2^24";
/// How many launches are timed together, and the items of each. `timing.h` has the same numbers.
const CHAIN: usize = 1000;
const TINY_LEN: usize = 64;

/// A peer that is built from one source file.
struct PeerSource {
    name: &'static str,
    is_for_gpu: bool,
    file_name: &'static str,
    text: &'static str,
    build_command: &'static str,
}

const PEERS: [PeerSource; 4] = [
    PeerSource {
        name: "OpenMP",
        is_for_gpu: false,
        file_name: "openmp.cpp",
        text: include_str!("openmp.cpp"),
        build_command: "c++ openmp.cpp -O3 -march=native -fopenmp",
    },
    PeerSource {
        name: "oneTBB queue",
        is_for_gpu: false,
        file_name: "tbb.cpp",
        text: include_str!("tbb.cpp"),
        build_command: "c++ tbb.cpp -O3 -march=native -ltbb",
    },
    PeerSource {
        name: "raw OpenCL",
        is_for_gpu: false,
        file_name: "opencl.cpp",
        text: include_str!("opencl.cpp"),
        build_command: "c++ opencl.cpp -O3 -lOpenCL",
    },
    PeerSource {
        name: "CUDA and CUB",
        is_for_gpu: true,
        file_name: "cuda.cu",
        text: include_str!("cuda.cu"),
        build_command: "nvcc cuda.cu -O3 -arch=native -lcuda",
    },
];

/// A peer that has been built.
struct PeerProgram {
    name: &'static str,
    path: PathBuf,
}

/// The times of one round.
#[derive(Default)]
struct RoundTimes {
    own: Times,
    /// By the name of the peer.
    peers: BTreeMap<&'static str, Times>,
}

impl RoundTimes {
    fn add_own(&mut self, job: &str, time_us: f64) {
        self.own.insert(job.to_owned(), time_us);
    }

    fn add_peer(&mut self, peer: &'static str, job: &str, time_us: f64) {
        let times = self.peers.entry(peer).or_default();
        times.insert(job.to_owned(), time_us);
    }

    /// Pairs each job of a peer with the variants of it that septum ran, whose names start alike.
    fn add_to(&self, rounds: &mut Rounds) {
        for (peer, times) in &self.peers {
            for (peer_job, &peer_us) in times {
                for (own_job, &own_us) in &self.own {
                    if own_job.starts_with(peer_job) {
                        rounds.add(own_job, peer, own_us, peer_us);
                    }
                }
            }
        }
    }
}

pub fn measure(device: &Device, count: usize, rounds: &mut Rounds) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut random = rand_pcg::Pcg64::seed_from_u64(1);
    let keys: Vec<u32> = (0..KEY_COUNT).map(|_| random.random()).collect();
    let programs = build_peers(device, folder.path())?;

    for _ in 0..count {
        let mut times = time_in_process(device, &keys)?;
        for program in &programs {
            run_peer(program, &mut times)?;
        }
        times.add_to(rounds);
    }
    Ok(())
}

/// Builds the peers for this kind of device in `folder`.
fn build_peers(device: &Device, folder: &Path) -> Result<Vec<PeerProgram>> {
    std::fs::write(folder.join("timing.h"), include_str!("timing.h"))?;

    let mut programs = Vec::new();
    for peer in PEERS {
        if peer.is_for_gpu != device.info().is_accelerator {
            continue;
        }
        let source = folder.join(peer.file_name);
        std::fs::write(&source, peer.text)?;

        let PeerSource {
            name,
            build_command,
            ..
        } = peer;
        let path = source.with_extension("");
        let words: Vec<&str> = build_command.split(' ').collect();
        let status = Command::new(words[0])
            .args(&words[1..])
            .arg("-o")
            .arg(&path)
            .current_dir(folder)
            .status();
        match status {
            Ok(status) if status.success() => programs.push(PeerProgram { name, path }),
            failure => eprintln!("{name} is left out: `{build_command}` gave {failure:?}"),
        }
    }
    Ok(programs)
}

fn run_peer(program: &PeerProgram, times: &mut RoundTimes) -> Result<()> {
    let output = Command::new(&program.path).output()?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{} failed: {stderr}", program.name).into());
    }

    for line in String::from_utf8(output.stdout)?.lines() {
        if let Some((job, time_us)) = line.split_once('\t')
            && let Ok(time_us) = time_us.parse()
        {
            times.add_peer(program.name, job, time_us);
        }
    }
    Ok(())
}

/// Times septum, and the peers that are written in Rust.
fn time_in_process(device: &Device, keys: &[u32]) -> Result<RoundTimes> {
    let mut times = RoundTimes::default();
    let tiny = Saxpy::new(device, TINY_LEN)?;
    time_launches(device, &tiny, &mut times)?;
    time_saxpy(device, &mut times)?;
    time_primitives(device, &tiny.stream, keys, &mut times)?;
    Ok(times)
}

fn time_launches(device: &Device, tiny: &Saxpy, times: &mut RoundTimes) -> Result<()> {
    let one_by_one = || {
        for _ in 0..CHAIN {
            tiny.launch_and_wait(1)?;
        }
        Ok(())
    };
    times.add_own("launch and wait", time(9, CHAIN, one_by_one)?);

    let chained = || tiny.launch_and_wait(CHAIN);
    times.add_own("chained launch", time(9, CHAIN, chained)?);

    let stream = &tiny.stream;
    let graph = device.record_graph(&[stream], chained)?;
    let replay = || {
        // SAFETY: the kernel stays inside its spans whatever they hold.
        unsafe { stream.replay(&graph) }?;
        stream.synchronize()
    };
    times.add_own("launch in a graph", time(9, CHAIN, replay)?);
    Ok(())
}

fn time_saxpy(device: &Device, times: &mut RoundTimes) -> Result<()> {
    let is_gpu = device.info().is_accelerator;
    let sizes: &[(u32, usize)] = if is_gpu {
        &[(28, 9)]
    } else {
        &[(18, 501), (25, 5)]
    };

    for &(log2_len, samples) in sizes {
        let job = format!("saxpy 2^{log2_len}");
        let saxpy = Saxpy::new(device, 1 << log2_len)?;
        times.add_own(&job, time(samples, 1, || saxpy.launch_and_wait(1))?);

        if is_gpu {
            let job = format!("{job}, four to a thread");
            let saxpy = saxpy.by_four()?;
            times.add_own(&job, time(samples, 1, || saxpy.launch_and_wait(1))?);
        }
    }
    Ok(())
}

fn time_primitives(
    device: &Device,
    stream: &Stream,
    keys: &[u32],
    times: &mut RoundTimes,
) -> Result<()> {
    let is_gpu = device.info().is_accelerator;
    let original = stream.upload("keys", keys)?;
    let copied = stream.alloc::<u32>("copy", KEY_COUNT)?;
    let toolkit = Toolkit::new(device, |setup| {
        Ok((Sort::<u32>::new(setup)?, Scan::<u32>::new(setup)?))
    })?;

    // A scan reads and writes each value once, as a copy does.
    let copy = || {
        stream.copy(&original, &copied)?;
        stream.synchronize()
    };
    times.add_peer("a copy", SCAN_JOB, time(5, 1, copy)?);

    let scan = || {
        toolkit.run(stream, |(_, scan), session| {
            let values = session.span(&copied)?;
            scan.exclusive(session.context(), &values)?;
            stream.synchronize()
        })
    };
    times.add_own(SCAN_JOB, time(5, 1, scan)?);

    let sort = || {
        toolkit.run(stream, |(sort, _), session| {
            let keys = session.span(&original)?;
            let _sorted = sort.run(session.context(), &keys)?;
            stream.synchronize()
        })
    };
    let samples = if is_gpu { 5 } else { 1 };
    times.add_own(SORT_JOB, time(samples, 1, sort)?);

    if !is_gpu {
        let mut sorted = keys.to_vec();
        let start = Instant::now();
        sorted.par_sort_unstable();
        times.add_peer("rayon, keys only", SORT_JOB, microseconds_since(start));
    }
    Ok(())
}
