//! Launches, a loop and the primitives, beside programs in C++ and CUDA that print lines of a name and microseconds.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Instant;

use rand::{Rng, SeedableRng};
use rayon::slice::ParallelSliceMut;
use septum::Device;
use septum::primitives::{Scan, Sort};
use septum::sdk::Toolkit;

use crate::rounds::{Result, Rounds, time};
use crate::saxpy::Saxpy;

type Times = BTreeMap<String, f64>;

const KEYS: usize = 1 << 24;
const CHAIN: usize = 1000;

/// A name, whether it is for a GPU, a file with its text, and the command that builds it.
const PEERS: [(&str, bool, &str, &str, &str); 4] = [
    (
        "OpenMP",
        false,
        "openmp.cpp",
        include_str!("openmp.cpp"),
        "c++ openmp.cpp -O3 -march=native -fopenmp",
    ),
    (
        "oneTBB queue",
        false,
        "tbb.cpp",
        include_str!("tbb.cpp"),
        "c++ tbb.cpp -O3 -march=native -ltbb",
    ),
    (
        "raw OpenCL",
        false,
        "opencl.cpp",
        include_str!("opencl.cpp"),
        "c++ opencl.cpp -O3 -lOpenCL",
    ),
    (
        "CUDA and CUB",
        true,
        "cuda.cu",
        include_str!("cuda.cu"),
        "nvcc cuda.cu -O3 -arch=native -lcuda",
    ),
];

/// septum's times, and those of the peers that are Rust.
fn own_round(device: &Device, keys: &[u32]) -> Result<(Times, Vec<(&'static str, Times)>)> {
    let (tiny, is_gpu, mut own) = (
        Saxpy::new(device, 64)?,
        device.info().is_accelerator,
        Times::new(),
    );
    let stream = &tiny.stream;
    own.insert(
        "launch and wait".into(),
        time(9, CHAIN, || (0..CHAIN).try_for_each(|_| tiny.launches(1)))?,
    );
    own.insert(
        "chained launch".into(),
        time(9, CHAIN, || tiny.launches(CHAIN))?,
    );
    let graph = device.record_graph(&[stream], || tiny.launches(CHAIN))?;
    // SAFETY: the kernel stays inside its spans whatever they hold.
    own.insert(
        "launch in a graph".into(),
        time(9, CHAIN, || {
            unsafe { stream.replay(&graph) }.and_then(|()| stream.synchronize())
        })?,
    );
    for &(power, samples) in if is_gpu {
        &[(28, 9)][..]
    } else {
        &[(18, 501), (25, 5)]
    } {
        let large = Saxpy::new(device, 1 << power)?;
        own.insert(
            format!("saxpy 2^{power}"),
            time(samples, 1, || large.launches(1))?,
        );
        if is_gpu {
            let large = large.by_four()?;
            own.insert(
                format!("saxpy 2^{power}, four to a thread"),
                time(samples, 1, || large.launches(1))?,
            );
        }
    }
    let (from, to) = (
        stream.upload("keys", keys)?,
        stream.alloc::<u32>("copy", KEYS)?,
    );
    let tools = Toolkit::new(device, |setup| {
        Ok((Sort::<u32>::new(setup)?, Scan::<u32>::new(setup)?))
    })?;
    let copy = time(5, 1, || {
        stream.copy(&from, &to).and_then(|()| stream.synchronize())
    })?;
    let scan = || {
        tools.run(stream, |(_, scan), run| {
            scan.exclusive(run.context(), &run.span(&to)?)
                .and_then(|()| stream.synchronize())
        })
    };
    own.insert("scan 2^24".into(), time(5, 1, scan)?);
    let sort = || {
        tools.run(stream, |(sort, _), run| {
            sort.run(run.context(), &run.span(&from)?)
                .and_then(|_| stream.synchronize())
        })
    };
    own.insert(
        "sort 2^24".into(),
        time(if is_gpu { 5 } else { 1 }, 1, sort)?,
    );
    let mut peers = vec![("a copy", Times::from([("scan 2^24".into(), copy)]))];
    if !is_gpu {
        let (mut sorted, start) = (keys.to_vec(), Instant::now());
        sorted.par_sort_unstable();
        peers.push((
            "rayon, keys only",
            Times::from([("sort 2^24".into(), start.elapsed().as_secs_f64() * 1e6)]),
        ));
    }
    Ok((own, peers))
}

pub fn measure(device: &Device, count: usize, rounds: &mut Rounds) -> Result<()> {
    let (folder, mut random) = (tempfile::tempdir()?, rand_pcg::Pcg64::seed_from_u64(1));
    let (keys, mut programs) = (
        (0..KEYS).map(|_| random.random()).collect::<Vec<u32>>(),
        Vec::new(),
    );
    std::fs::write(folder.path().join("timing.h"), include_str!("timing.h"))?;
    for (name, _, file, text, build) in PEERS
        .into_iter()
        .filter(|peer| peer.1 == device.info().is_accelerator)
    {
        let (program, words) = (
            folder.path().join(file).with_extension(""),
            build.split(' ').collect::<Vec<_>>(),
        );
        std::fs::write(folder.path().join(file), text)?;
        match Command::new(words[0])
            .args(&words[1..])
            .arg("-o")
            .arg(&program)
            .current_dir(&folder)
            .status()
        {
            Ok(status) if status.success() => programs.push((name, program)),
            failure => eprintln!("{name} is left out: `{build}` gave {failure:?}"),
        }
    }
    for _ in 0..count {
        let (own, mut peers) = own_round(device, &keys)?;
        for (name, program) in &programs {
            let said = Command::new(program).output()?;
            if !said.status.success() {
                return Err(
                    format!("{name} failed: {}", String::from_utf8_lossy(&said.stderr)).into(),
                );
            }
            let parse = |line: &str| {
                line.split_once('\t')
                    .and_then(|(what, time)| Some((what.to_owned(), time.parse().ok()?)))
            };
            peers.push((
                name,
                String::from_utf8(said.stdout)?
                    .lines()
                    .filter_map(parse)
                    .collect(),
            ));
        }
        for (name, times) in peers {
            for (job, theirs) in times {
                let variants = own.iter().filter(|(own_job, _)| own_job.starts_with(&job));
                variants.for_each(|(own_job, &own)| rounds.add(own_job, name, own, theirs));
            }
        }
    }
    Ok(())
}
