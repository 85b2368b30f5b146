//! The built-in workflows on the files in `$PEER_DATA`.
//!
//! Each is compared with CLUEstering or ACTS, which `$PEER_PYTHON` runs, with a plain copy of its
//! input and output, and with itself on pageable memory.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use septum::Device;
use septum::sdk::{Parameters, Registry, Table};
use septum::workflow::files::{ReadOptions, Source};
use septum::workflow::{Engine, Workflow};

use crate::rounds::{Result, Rounds, time};

/// A peer that is a Python program.
struct Script {
    name: &'static str,
    text: &'static str,
}

const CLUESTERING: Script = Script {
    name: "CLUEstering",
    text: include_str!("cluestering_peer.py"),
};
const ACTS: Script = Script {
    name: "ACTS seeding",
    text: include_str!("acts_peer.py"),
};

struct Case {
    /// The stem of a CSV file in `$PEER_DATA`.
    input: &'static str,
    workflow: &'static str,
    parameters: &'static str,
    peer: Script,
    /// The stem of the peer's file.
    peer_input: &'static str,
}

const TILED: Case = Case {
    input: "tiled",
    workflow: "clue",
    parameters: "dc=3 rhoc=8 dm=5 seed_dc=5",
    peer: CLUESTERING,
    peer_input: "tiled",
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
        peer: CLUESTERING,
        peer_input: "dense",
    },
    Case {
        input: "hits",
        workflow: "tracker",
        parameters: "field=2",
        peer: ACTS,
        peer_input: "hits",
    },
];

/// A running script. For each line that it is sent, it runs once and answers with the microseconds.
struct PeerProcess {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl PeerProcess {
    fn start(python: &Path, case: &Case) -> Result<Self> {
        let mut child = Command::new(python)
            .args(["-u", "-c", case.peer.text])
            .arg(data_path(case.peer_input))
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
        let Case {
            input, peer_input, ..
        } = case;
        if data_path(input).exists() && data_path(peer_input).exists() {
            measure_case(device, case, count, rounds)?;
        } else {
            eprintln!("{input} is left out: $PEER_DATA lacks {input}.csv or {peer_input}.csv");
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

    // The Python peers run on the CPU only.
    let mut peer = match std::env::var_os("PEER_PYTHON") {
        Some(python) if !device.info().is_accelerator => {
            Some(PeerProcess::start(Path::new(&python), case)?)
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
            compare(case.peer.name, peer.time()?);
        }
    }

    if let Some(mut peer) = peer {
        peer.child.wait()?;
    }
    Ok(())
}
