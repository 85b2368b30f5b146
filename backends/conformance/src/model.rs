//! Random programs against a sequential model.
//!
//! Under `ordering = "auto"`, any program must give what it would give if each command ran at once, in the order of the
//! calls. The model is therefore plain vectors. A failure spreads along waits and conflicts, so after a failing kernel
//! the model tracks which streams and values depend on it, and checks that exactly those report it.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_core::{Buffer, Device, ErrorKind, Event, HostBuffer, Marker, Result, Stream};

use crate::fixture::{Fixture, PATIENCE, refusal, stirred};

crate::tests! { random_programs_match_the_model }

fn random_programs_match_the_model(f: &Fixture) -> Result<()> {
    (0..4).try_for_each(|seed| run(&f.device, seed, 1500))
}

/// Runs a random program of `commands` steps, and then checks that no memory is left in use.
///
/// # Panics
///
/// If the device differs from the model.
pub fn run(device: &Device, seed: u64, commands: usize) -> Result<()> {
    let f = Fixture::new(device)?
        .with(|options| options.ordering = septum_core::options::Ordering::Auto)?;
    let used = || {
        Ok::<usize, septum_core::Error>(
            f.device
                .memory_report()?
                .arenas
                .iter()
                .map(|arena| arena.used_bytes)
                .sum(),
        )
    };
    let at_start = used()?;
    let mut program = Program::new(f.clone(), seed)?;
    for step in 0..commands {
        program
            .step()
            .map_err(|error| error.context(format_args!("seed {seed}, step {step}")))?;
    }
    program.settle()?;
    drop(program);
    f.device.synchronize_timeout(PATIENCE)?;
    assert_eq!(used()?, at_start, "seed {seed}: memory leaked");
    Ok(())
}

struct Program {
    f: Fixture,
    random: Pcg64,
    /// Each with whether it must report a failure.
    streams: Vec<(Stream, bool)>,
    buffers: Vec<(Buffer<u32>, Vec<u32>)>,
    events: Vec<(Event, bool)>,
    marker: (Marker, bool),
    /// Copies on their way to the host, with what they must hold.
    downloads: Vec<(HostBuffer<u32>, Vec<u32>)>,
    has_failed: bool,
    /// Whether the device must report the failure of a dropped stream, if that is known.
    has_dropped_a_failure: Option<bool>,
}

/// A buffer's index, and a range in it.
type Part = (usize, std::ops::Range<usize>);

impl Program {
    fn new(f: Fixture, seed: u64) -> Result<Self> {
        let streams = f.streams::<5>()?.map(|stream| (stream, false)).to_vec();
        let buffers = (0..6)
            .map(|at| Ok((f.buffer("start", &[at; 300])?, vec![at; 300])))
            .collect::<Result<_>>()?;
        let (random, marker) = (Pcg64::seed_from_u64(seed), (Marker::new(), false));
        Ok(Self {
            f,
            random,
            streams,
            buffers,
            events: Vec::new(),
            marker,
            downloads: Vec::new(),
            has_failed: false,
            has_dropped_a_failure: Some(false),
        })
    }

    fn part(&mut self, buffer: usize, most: usize) -> Part {
        let whole = self.buffers[buffer].1.len();
        let len = if self.random.random_ratio(1, 4) {
            whole.min(most)
        } else {
            self.random.random_range(0..=whole.min(most))
        };
        let start = self.random.random_range(0..=whole - len);
        (buffer, start..start + len)
    }

    fn slice(&self, (buffer, range): &Part) -> Result<Buffer<u32>> {
        self.buffers[*buffer].0.slice(range.clone())
    }

    fn values(&mut self, (buffer, range): &Part) -> &mut [u32] {
        &mut self.buffers[*buffer].1[range.clone()]
    }

    fn step(&mut self) -> Result<()> {
        let at = self.random.random_range(0..self.streams.len());
        let (stream, is_failed) = self.streams[at].clone();
        match self.random.random_range(0..100) {
            // A failed stream is kept off the buffers, whose values would be undefined.
            0..60 if !is_failed => self.touch_memory(&stream)?,
            0..68 => {
                self.events.push((stream.record()?, is_failed));
                self.events.drain(..self.events.len().saturating_sub(8));
            }
            68..78 => {
                if let Some((event, has_failed)) = self.events.choose(&mut self.random) {
                    stream.wait(event)?;
                    self.streams[at].1 |= has_failed;
                }
            }
            78..82 => self
                .marker
                .0
                .record(&stream)
                .map(|()| self.marker.1 = is_failed)?,
            82..86 => stream
                .wait_all(self.marker.0.event())
                .map(|()| self.streams[at].1 |= self.marker.1)?,
            86..88 => {
                self.has_dropped_a_failure = if is_failed {
                    Some(true)
                } else {
                    self.has_dropped_a_failure
                };
                self.streams[at] = (self.f.device.stream("new")?, false);
            }
            88..91 => expect(stream.synchronize(), is_failed)?,
            91..94 => {
                if let Some((event, has_failed)) = self.events.choose(&mut self.random) {
                    expect(event.synchronize(), *has_failed)?;
                    // That may have been the one report of a dropped stream's failure.
                    self.has_dropped_a_failure = self
                        .has_dropped_a_failure
                        .filter(|&has| !(has && *has_failed));
                }
            }
            94 if self.random.random_ratio(1, 2) => {
                // Its own buffer, so that no later command is ordered behind the failure unasked.
                self.f.refuse(&stream, &self.f.buffer("bad", &[1])?, 0)?;
                (self.streams[at].1, self.has_failed) = (true, true);
                self.events.push((stream.record()?, true));
            }
            95 if self.has_failed || self.downloads.len() > 20 => self.settle()?,
            _ => stream.call("nothing", || Ok(()))?,
        }
        Ok(())
    }

    fn touch_memory(&mut self, stream: &Stream) -> Result<()> {
        let (count, salt) = (self.buffers.len(), self.random.random::<u32>());
        let first = self.random.random_range(0..count);
        let (to, second) = (
            self.part(first, usize::MAX),
            (first + self.random.random_range(1..count)) % count,
        );
        match self.random.random_range(0..12) {
            0..3 => {
                self.f.stir(stream, &self.slice(&to)?, salt)?;
                self.values(&to)
                    .iter_mut()
                    .for_each(|value| *value = stirred(*value, salt));
            }
            kind @ 3..7 => {
                let from = self.part(second, to.1.len());
                let (to, source) = (
                    (first, to.1.start..to.1.start + from.1.len()),
                    self.values(&from).to_vec(),
                );
                let (a, b, factor) = (
                    self.slice(&from)?,
                    self.slice(&to)?,
                    if kind == 3 { 0 } else { 7 },
                );
                if kind == 3 {
                    stream.copy(&a, &b)?
                } else {
                    self.f.blend(stream, &a, &b)?
                }
                self.values(&to)
                    .iter_mut()
                    .zip(source)
                    .for_each(|(to, from)| *to = to.wrapping_mul(factor).wrapping_add(from));
            }
            7 => stream
                .fill(&self.slice(&to)?, salt)
                .map(|()| self.values(&to).fill(salt))?,
            8 => {
                let values: Vec<u32> = to.1.clone().map(|at| at as u32 ^ salt).collect();
                stream
                    .write(&self.slice(&to)?, &values)
                    .map(|()| self.values(&to).copy_from_slice(&values))?;
            }
            9 => {
                let len = if self.random.random_ratio(1, 20) {
                    70_000
                } else {
                    self.random.random_range(0..600)
                };
                let buffer = if salt % 4 == 0 {
                    self.f.device.alloc("long-lived", len)?
                } else {
                    stream.alloc("batch", len)?
                };
                stream.fill(&buffer, salt)?;
                self.buffers[first] = (buffer, vec![salt; len]);
            }
            _ => {
                let expected = self.values(&to).to_vec();
                self.downloads
                    .push((stream.download(&self.slice(&to)?)?, expected));
            }
        }
        Ok(())
    }

    /// Takes each stream's error, and compares all values.
    fn settle(&mut self) -> Result<()> {
        for (stream, is_failed) in &mut self.streams {
            assert_eq!(
                stream.take_error()?.is_some(),
                std::mem::take(is_failed),
                "stream `{}`",
                stream.name()
            );
        }
        (self.marker, self.has_failed) = ((Marker::new(), false), false);
        self.events.clear();
        let outcome = self.f.device.synchronize();
        let must_fail = self
            .has_dropped_a_failure
            .replace(false)
            .unwrap_or(outcome.is_err());
        expect(outcome, must_fail)?;
        for (host, expected) in self.downloads.drain(..) {
            assert!(
                host.to_vec()? == expected,
                "a download differs from the model"
            );
        }
        for (buffer, expected) in &self.buffers {
            assert!(
                self.streams[0].0.read(buffer)? == *expected,
                "a buffer differs from the model"
            );
        }
        Ok(())
    }
}

fn expect(outcome: Result<()>, must_fail: bool) -> Result<()> {
    if !must_fail {
        return outcome;
    }
    refusal(outcome, ErrorKind::Failed, &["conformance.refuse"]);
    Ok(())
}
