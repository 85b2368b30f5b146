//! The built-in workflows on the files in `$PEER_DATA`.
//!
//! Each is compared with a plain copy of its input and output, and with itself on pageable memory.
//! CLUE is also compared with CLUEstering, which `$PEER_PYTHON` runs. tracking.py has the tracker's peer.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use septum::Device;
use septum::sdk::{Parameters, Registry, Table};
use septum::workflow::files::{ReadOptions, Source};
use septum::workflow::{Engine, Workflow};

use crate::rounds::{Result, Rounds, time};

const CLUESTERING: &str = include_str!("cluestering_peer.py");

struct Case {
    /// The stem of a CSV file in `$PEER_DATA`.
    input: &'static str,
    workflow: &'static str,
    parameters: &'static str,
    /// The stem of CLUEstering's file, if it does this job.
    peer_input: Option<&'static str>,
}

const TILED: Case = Case {
    input: "tiled",
    workflow: "clue",
    parameters: "dc=3 rhoc=8 dm=5 seed_dc=5",
    peer_input: Some("tiled"),
};

const CASES: [Case; 5] = [
    TILED,
    // The peer has no batches, so it keeps the tiled file.
    Case {
        input: "layers",
        ..TILED
    },
    Case {
        input: "weights",
        ..TILED
    },
    Case {
        input: "dense",
        workflow: "clue",
        parameters: "dc=1.5 rhoc=10 dm=1.5 seed_dc=1.5",
        peer_input: Some("dense"),
    },
    Case {
        input: "hits",
        workflow: "tracker",
        parameters: "field=2",
        peer_input: None,
    },
];

/// A running script. For each line that it is sent, it runs once and answers with the microseconds.
struct PeerProcess {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl PeerProcess {
    fn start(python: &Path, input: &str, case: &Case) -> Result<Self> {
        let mut child = Command::new(python)
            .args(["-u", "-c", CLUESTERING])
            .arg(data_path(input))
            .args(case.parameters.split_whitespace())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let stdout = child.stdout.take().ok_or("the peer has no output")?;
        let answers = BufReader::new(stdout).lines();
        Ok(Self { child, answers })
    }

    fn time(&mut self) -> Result<f64> {
        let stdin = self.child.stdin.as_mut().ok_or("the peer has no input")?;
        stdin.write_all(b"\n")?;

        // The peer's library may print lines of its own.
        while let Some(Ok(line)) = self.answers.next() {
            if let Ok(time_us) = line.parse() {
                return Ok(time_us);
            }
        }
        Err("the peer has ended".into())
    }
}

fn data_path(stem: &str) -> PathBuf {
    let folder = std::env::var_os("PEER_DATA").unwrap_or_default();
    Path::new(&folder).join(stem).with_extension("csv")
}

fn parse_parameters(text: &str) -> Parameters {
    let mut parameters = Parameters::new();
    for assignment in text.split_whitespace() {
        if let Some((name, value)) = assignment.split_once('=') {
            parameters.set(name, value);
        }
    }
    parameters
}

fn size_bytes(table: &Table) -> septum::Result<usize> {
    table
        .columns()
        .map(|(_, column)| column.with_bytes(|bytes| bytes.len()))
        .sum()
}

pub fn measure(device: &Device, count: usize, rounds: &mut Rounds) -> Result<()> {
    for case in &CASES {
        let mut stems = case.peer_input.into_iter().chain([case.input]);
        match stems.find(|stem| !data_path(stem).exists()) {
            None => measure_case(device, case, count, rounds)?,
            Some(stem) => eprintln!("{} is left out: $PEER_DATA lacks {stem}.csv", case.input),
        }
    }
    Ok(())
}

fn measure_case(device: &Device, case: &Case, count: usize, rounds: &mut Rounds) -> Result<()> {
    let source = Source::open(data_path(case.input), &ReadOptions::default())?;
    let workflow = Workflow::find(case.workflow, &Registry::linked()?)?;
    let parameters = parse_parameters(case.parameters);
    let prepared = Engine::new(&workflow, device)?.prepare(source.schema(), &parameters)?;
    let table = source.read(prepared.wanted(), device)?;
    let stream = device.stream("floor")?;
    let pageable_table = table.copy_to_heap()?;
    let outputs = prepared.run(&table)?;

    // No run can be faster than copying its input to the device, and its output back.
    let input_bytes = size_bytes(&table)?;
    let mut output_bytes = 0;
    for (_, output) in outputs.tables() {
        output_bytes += size_bytes(output)?;
    }
    let host_input = device.host_buffer_from("floor", &vec![1_u8; input_bytes])?;
    let host_output = device.host_buffer_from("floor", &vec![1_u8; output_bytes])?;
    let on_device = device.alloc::<u8>("floor", input_bytes.max(output_bytes))?;
    let device_input = on_device.slice(0..input_bytes)?;
    let device_output = on_device.slice(0..output_bytes)?;

    let run = || prepared.run(&table).map(drop);
    let only_copy = || {
        stream.copy(&host_input, &device_input)?;
        stream.copy(&device_output, &host_output)?;
        stream.synchronize()
    };
    let run_pageable = || {
        for (_, output) in prepared.run(&pageable_table)?.tables() {
            output.copy_to_heap()?;
        }
        Ok(())
    };

    // The peer runs on the CPU only.
    let mut peer = match (std::env::var_os("PEER_PYTHON"), case.peer_input) {
        (Some(python), Some(input)) if !device.info().is_accelerator => {
            Some(PeerProcess::start(Path::new(&python), input, case)?)
        }
        _ => None,
    };

    let job = format!("{} {}", case.workflow, case.input);
    for _ in 0..count {
        let own_us = time(5, 1, run)?;
        let mut compare = |name: &str, peer_us: f64| rounds.add(&job, name, own_us, peer_us);
        compare("copying its input and output", time(5, 1, only_copy)?);
        compare(
            "septum from and to pageable memory",
            time(3, 1, run_pageable)?,
        );
        if let Some(peer) = &mut peer {
            compare("CLUEstering", peer.time()?);
        }
    }

    if let Some(mut peer) = peer {
        peer.child.wait()?;
    }
    Ok(())
}
