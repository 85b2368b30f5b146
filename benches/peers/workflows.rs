//! The built-in workflows on the files in `$PEER_DATA`: beside CLUEstering and ACTS, which `$PEER_PYTHON` runs, beside
//! copies of their own inputs and outputs, and from memory that is not the arena's.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use septum::Device;
use septum::sdk::{Column, Parameters, Registry, Table};
use septum::workflow::files::{ReadOptions, Source};
use septum::workflow::{Engine, Workflow};

use crate::rounds::{Result, Rounds, time};

/// A peer's name, and its text.
type Script = (&'static str, &'static str);

const SPARSE: &str = "dc=3 rhoc=8 dm=5 seed_dc=5";
const CLUESTERING: Script = ("CLUEstering", include_str!("cluestering_peer.py"));
const ACTS: Script = ("ACTS seeding", include_str!("acts_peer.py"));

/// A file's stem, the workflow and its parameters, the peer, and the stem of the peer's file.
const CASES: [(&str, &str, &str, Script, &str); 5] = [
    ("tiled", "clue", SPARSE, CLUESTERING, "tiled"),
    // The peer has no batches.
    ("layers", "clue", SPARSE, CLUESTERING, "tiled"),
    ("weights", "clue", SPARSE, CLUESTERING, "tiled"),
    (
        "dense",
        "clue",
        "dc=1.5 rhoc=10 dm=1.5 seed_dc=1.5",
        CLUESTERING,
        "dense",
    ),
    ("hits", "tracker", "", ACTS, "hits"),
];

/// A script that runs once for each line that it is sent, and answers with the microseconds.
struct Peer(Child, Lines<BufReader<ChildStdout>>);

impl Peer {
    fn start(python: &Path, script: &str, file: &Path, parameters: &str) -> Result<Self> {
        let mut command = Command::new(python);
        command
            .args(["-u", "-c", script])
            .arg(file)
            .args(parameters.split_whitespace());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let lines = BufReader::new(child.stdout.take().ok_or("the peer has no output")?).lines();
        Ok(Self(child, lines))
    }

    fn time(&mut self) -> Result<f64> {
        self.0
            .stdin
            .as_mut()
            .ok_or("the peer has no input")?
            .write_all(b"\n")?;
        let answer = self
            .1
            .by_ref()
            .map_while(|line| line.ok())
            .find_map(|line| line.parse().ok());
        Ok(answer.ok_or("the peer has ended")?)
    }
}

fn size_bytes(table: &Table) -> septum::Result<usize> {
    table
        .columns()
        .map(|(_, column)| column.with_bytes(|bytes| Ok(bytes.len()))?)
        .sum()
}

/// A copy in ordinary memory, which on a GPU's host is pageable.
fn plain(table: &Table) -> septum::Result<Table> {
    table
        .columns()
        .try_fold(Table::new(), |all, (name, column)| match column.ty() {
            Some(ty) => all.with(
                name,
                column.with_bytes(|bytes| Column::from_bytes(ty, bytes))?,
            ),
            None => all.with(name, column.clone()),
        })
}

pub fn measure(device: &Device, count: usize, rounds: &mut Rounds) -> Result<()> {
    let [folder, python] =
        ["PEER_DATA", "PEER_PYTHON"].map(|name| std::env::var_os(name).map(PathBuf::from));
    let path = |stem: &str| {
        folder
            .clone()
            .unwrap_or_default()
            .join(stem)
            .with_extension("csv")
    };
    for (stem, workflow, text, (peer_name, script), peer_stem) in CASES {
        if !(path(stem).exists() && path(peer_stem).exists()) {
            eprintln!("{stem} is left out: $PEER_DATA lacks {stem}.csv or {peer_stem}.csv");
            continue;
        }
        let pairs = text
            .split_whitespace()
            .filter_map(|pair| pair.split_once('='));
        let parameters = pairs.fold(Parameters::new(), |all, (name, value)| {
            all.with(name, value)
        });
        let source = Source::open(path(stem), &ReadOptions::default())?;
        let prepared = Engine::new(&Workflow::find(workflow, &Registry::linked()?)?, device)?
            .prepare(source.schema(), &parameters)?;
        let (table, stream) = (
            source.read(&prepared.wanted(), device)?,
            device.stream("floor")?,
        );
        let (pageable, outputs) = (plain(&table)?, prepared.run(&table)?);
        let sizes = [
            size_bytes(&table)?,
            outputs
                .tables()
                .map(|table| size_bytes(table.1))
                .sum::<septum::Result<_>>()?,
        ];
        let [input, output] = sizes.map(|len| device.host_buffer_from("floor", &vec![1_u8; len]));
        let (input, output, room) = (
            input?,
            output?,
            device.alloc::<u8>("floor", sizes[0].max(sizes[1]))?,
        );
        let (up, down) = (room.slice(0..sizes[0])?, room.slice(0..sizes[1])?);
        let start = |python: &PathBuf| Peer::start(python, script, &path(peer_stem), text);
        let mut peer = python
            .as_ref()
            .filter(|_| !device.info().is_accelerator)
            .map(start)
            .transpose()?;
        let job = format!("{workflow} {stem}");
        for _ in 0..count {
            let own = time(5, 1, || prepared.run(&table).map(drop))?;
            let copies = || {
                stream
                    .copy(&input, &up)
                    .and(stream.copy(&down, &output))
                    .and(stream.synchronize())
            };
            rounds.add(
                &job,
                "copying its input and output",
                own,
                time(5, 1, copies)?,
            );
            let run = || {
                prepared
                    .run(&pageable)?
                    .tables()
                    .try_for_each(|(_, table)| plain(table).map(drop))
            };
            rounds.add(
                &job,
                "septum from and to pageable memory",
                own,
                time(3, 1, run)?,
            );
            if let Some(peer) = &mut peer {
                rounds.add(&job, peer_name, own, peer.time()?);
            }
        }
        peer.map(|mut peer| peer.0.wait()).transpose()?;
    }
    Ok(())
}
