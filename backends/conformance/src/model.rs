//! Random programs, checked against a sequential model.
//!
//! Under `ordering = "auto"`, any program must give what it would give if each command ran at once,
//! in the order of the calls. The model is therefore plain vectors. A failure spreads along waits
//! and conflicts, so after a failing kernel the model tracks which streams and events depend on it,
//! and checks that exactly those report it.
//!
//! The suite runs a few short programs. Call [`run`] for a longer one.

use std::ops::Range;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_core::options::Ordering;
use septum_core::{Buffer, Device, Event, HostBuffer, Marker, Result, Stream};

use crate::case::test_cases;
use crate::fixture::{Fixture, LONG_TIMEOUT, blended, expect_kernel_failure, stirred};

const STREAMS: usize = 5;
const BUFFERS: u32 = 6;
const INITIAL_BUFFER_LEN: usize = 300;
/// A new buffer is usually shorter than this.
const SMALL_BUFFER_LEN: usize = 600;
/// Long enough for a device to split its commands between threads.
const LARGE_BUFFER_LEN: usize = 70_000;
/// How many of the latest events a program keeps.
const KEPT_EVENTS: usize = 8;
/// With more downloads than this, a program may stop to verify them.
const MANY_DOWNLOADS: usize = 20;

test_cases! { random_programs_match_the_model }

fn random_programs_match_the_model(fixture: &Fixture) -> Result<()> {
    for seed in 0..4 {
        run(&fixture.device, seed, 1500)?;
    }
    Ok(())
}

/// Runs a random program of `commands` steps, and then checks that no memory is left in use.
///
/// The program depends only on `seed`. It runs on a new device with the options of `device`.
///
/// # Panics
///
/// If the device differs from the model.
pub fn run(device: &Device, seed: u64, commands: usize) -> Result<()> {
    let fixture = Fixture::new(device)?.reopen(|options| options.ordering = Ordering::Auto)?;
    let used_at_start = used_bytes(&fixture.device)?;

    let mut program = Program::new(fixture.clone(), seed)?;
    for step in 0..commands {
        program
            .step()
            .map_err(|error| error.context(format_args!("seed {seed}, step {step}")))?;
    }
    program.verify()?;
    drop(program);

    fixture.device.synchronize_timeout(LONG_TIMEOUT)?;
    let used_at_end = used_bytes(&fixture.device)?;
    assert_eq!(used_at_end, used_at_start, "seed {seed}: memory leaked");
    Ok(())
}

fn used_bytes(device: &Device) -> Result<usize> {
    let report = device.memory_report()?;
    Ok(report.arenas.iter().map(|arena| arena.used_bytes).sum())
}

/// A stream, an event or a marker, with whether it must report a failure.
#[derive(Clone)]
struct Tracked<T> {
    handle: T,
    has_failed: bool,
}

impl<T> Tracked<T> {
    fn new(handle: T) -> Self {
        Self {
            handle,
            has_failed: false,
        }
    }
}

/// A buffer, with what it must hold once the commands so far have run.
struct Mirrored<B> {
    buffer: B,
    expected: Vec<u32>,
}

/// Some elements of one of a program's buffers.
struct Slice {
    buffer: usize,
    range: Range<usize>,
}

/// Whether the device must report the failure of a stream that was dropped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DroppedFailure {
    None,
    Unreported,
    /// It is reported only once, and a wait for an event may have done that.
    MaybeReported,
}

struct Program {
    fixture: Fixture,
    random: Pcg64,
    streams: Vec<Tracked<Stream>>,
    buffers: Vec<Mirrored<Buffer<u32>>>,
    events: Vec<Tracked<Event>>,
    marker: Tracked<Marker>,
    /// Copies on their way to the host.
    downloads: Vec<Mirrored<HostBuffer<u32>>>,
    /// Whether a kernel has failed since the last [`Program::verify`].
    has_failure: bool,
    dropped_failure: DroppedFailure,
}

impl Program {
    fn new(fixture: Fixture, seed: u64) -> Result<Self> {
        let streams = fixture.streams::<STREAMS>()?.map(Tracked::new).to_vec();
        let mut buffers = Vec::new();
        for value in 0..BUFFERS {
            let expected = vec![value; INITIAL_BUFFER_LEN];
            let buffer = fixture.buffer("start", &expected)?;
            buffers.push(Mirrored { buffer, expected });
        }
        Ok(Self {
            fixture,
            random: Pcg64::seed_from_u64(seed),
            streams,
            buffers,
            events: Vec::new(),
            marker: Tracked::new(Marker::new()),
            downloads: Vec::new(),
            has_failure: false,
            dropped_failure: DroppedFailure::None,
        })
    }

    /// Does one random thing on a random stream, to both the device and the model.
    fn step(&mut self) -> Result<()> {
        let index = self.random.random_range(0..self.streams.len());
        let stream = self.streams[index].handle.clone();
        let has_failed = self.streams[index].has_failed;

        // The ranges are percentages.
        match self.random.random_range(0..100) {
            // A failed stream is kept off the buffers, whose values would be undefined.
            0..60 if !has_failed => self.memory_step(&stream)?,
            0..68 => {
                self.record_event(index)?;
                let excess = self.events.len().saturating_sub(KEPT_EVENTS);
                self.events.drain(..excess);
            }
            68..78 => {
                if let Some(event) = self.events.choose(&mut self.random) {
                    stream.wait(&event.handle)?;
                    self.streams[index].has_failed |= event.has_failed;
                }
            }
            78..82 => {
                self.marker.handle.record(&stream)?;
                self.marker.has_failed = has_failed;
            }
            82..86 => {
                stream.wait_all(self.marker.handle.event())?;
                self.streams[index].has_failed |= self.marker.has_failed;
            }
            86..88 => self.replace_stream(index)?,
            88..91 => expect_failure_if(has_failed, stream.synchronize())?,
            91..94 => self.synchronize_an_event()?,
            94 if self.random.random_ratio(1, 2) => self.launch_failing_kernel(index)?,
            95 if self.has_failure || self.downloads.len() > MANY_DOWNLOADS => self.verify()?,
            _ => stream.call("nothing", || Ok(()))?,
        }
        Ok(())
    }

    fn record_event(&mut self, stream_index: usize) -> Result<()> {
        let stream = &self.streams[stream_index];
        self.events.push(Tracked {
            handle: stream.handle.record()?,
            has_failed: stream.has_failed,
        });
        Ok(())
    }

    fn replace_stream(&mut self, index: usize) -> Result<()> {
        if self.streams[index].has_failed {
            self.dropped_failure = DroppedFailure::Unreported;
        }
        self.streams[index] = Tracked::new(self.fixture.device.stream("new")?);
        Ok(())
    }

    fn synchronize_an_event(&mut self) -> Result<()> {
        let Some(event) = self.events.choose(&mut self.random) else {
            return Ok(());
        };
        if event.has_failed && self.dropped_failure == DroppedFailure::Unreported {
            self.dropped_failure = DroppedFailure::MaybeReported;
        }
        expect_failure_if(event.has_failed, event.handle.synchronize())
    }

    fn launch_failing_kernel(&mut self, stream_index: usize) -> Result<()> {
        let stream = &mut self.streams[stream_index];
        // It has a buffer of its own, so that no later command depends on the failure by accident.
        let buffer = self.fixture.buffer("bad", &[1])?;
        self.fixture.refuse(&stream.handle, &buffer, 0)?;
        drop(buffer);

        stream.has_failed = true;
        self.has_failure = true;
        self.record_event(stream_index)
    }

    /// Queues a random command on a random slice of a buffer.
    fn memory_step(&mut self, stream: &Stream) -> Result<()> {
        let count = self.buffers.len();
        let salt: u32 = self.random.random();
        let buffer = self.random.random_range(0..count);
        let slice = self.random_slice(buffer, usize::MAX);
        let other_buffer = (buffer + self.random.random_range(1..count)) % count;

        match self.random.random_range(0..12) {
            0..3 => {
                self.fixture.stir(stream, &self.on_device(&slice)?, salt)?;
                for value in self.in_model(&slice) {
                    *value = stirred(*value, salt);
                }
            }
            3 => {
                let [from, to] = self.random_pair(other_buffer, slice);
                stream.copy(&self.on_device(&from)?, &self.on_device(&to)?)?;
                let source = self.in_model(&from).to_vec();
                self.in_model(&to).copy_from_slice(&source);
            }
            4..7 => {
                let [from, to] = self.random_pair(other_buffer, slice);
                self.fixture
                    .blend(stream, &self.on_device(&from)?, &self.on_device(&to)?)?;
                let source = self.in_model(&from).to_vec();
                for (to, from) in self.in_model(&to).iter_mut().zip(source) {
                    *to = blended(from, *to);
                }
            }
            7 => {
                stream.fill(&self.on_device(&slice)?, salt)?;
                self.in_model(&slice).fill(salt);
            }
            8 => {
                let indices = slice.range.clone();
                let values: Vec<u32> = indices.map(|index| index as u32 ^ salt).collect();
                stream.write(&self.on_device(&slice)?, &values)?;
                self.in_model(&slice).copy_from_slice(&values);
            }
            9 => self.replace_buffer(buffer, stream, salt)?,
            _ => {
                let expected = self.in_model(&slice).to_vec();
                let buffer = stream.download(&self.on_device(&slice)?)?;
                self.downloads.push(Mirrored { buffer, expected });
            }
        }
        Ok(())
    }

    /// Drops a buffer, which may still be in use, for a new one that is filled with `value`.
    fn replace_buffer(&mut self, index: usize, stream: &Stream, value: u32) -> Result<()> {
        let len = if self.random.random_ratio(1, 20) {
            LARGE_BUFFER_LEN
        } else {
            self.random.random_range(0..SMALL_BUFFER_LEN)
        };
        let buffer = if value.is_multiple_of(4) {
            self.fixture.device.alloc("long-lived", len)?
        } else {
            stream.alloc("batch", len)?
        };
        stream.fill(&buffer, value)?;

        self.buffers[index] = Mirrored {
            buffer,
            expected: vec![value; len],
        };
        Ok(())
    }

    fn random_slice(&mut self, buffer: usize, max_len: usize) -> Slice {
        let buffer_len = self.buffers[buffer].expected.len();
        let max_len = max_len.min(buffer_len);
        let len = if self.random.random_ratio(1, 4) {
            max_len
        } else {
            self.random.random_range(0..=max_len)
        };
        let start = self.random.random_range(0..=buffer_len - len);
        Slice {
            buffer,
            range: start..start + len,
        }
    }

    /// A random slice of `source_buffer`, and `destination` cut to the same length.
    fn random_pair(&mut self, source_buffer: usize, mut destination: Slice) -> [Slice; 2] {
        let source = self.random_slice(source_buffer, destination.range.len());
        destination.range.end = destination.range.start + source.range.len();
        [source, destination]
    }

    fn on_device(&self, slice: &Slice) -> Result<Buffer<u32>> {
        self.buffers[slice.buffer].buffer.slice(slice.range.clone())
    }

    fn in_model(&mut self, slice: &Slice) -> &mut [u32] {
        &mut self.buffers[slice.buffer].expected[slice.range.clone()]
    }

    /// Compares all failures and values with the model, and clears the failures.
    fn verify(&mut self) -> Result<()> {
        for stream in &mut self.streams {
            let name = stream.handle.name();
            let has_error = stream.handle.take_error()?.is_some();
            assert_eq!(has_error, stream.has_failed, "stream `{name}`");
            stream.has_failed = false;
        }
        self.marker = Tracked::new(Marker::new());
        self.events.clear();
        self.has_failure = false;

        let result = self.fixture.device.synchronize();
        let must_fail = match self.dropped_failure {
            DroppedFailure::None => false,
            DroppedFailure::Unreported => true,
            DroppedFailure::MaybeReported => result.is_err(),
        };
        self.dropped_failure = DroppedFailure::None;
        expect_failure_if(must_fail, result)?;

        for Mirrored { buffer, expected } in self.downloads.drain(..) {
            let values = buffer.to_vec()?;
            assert!(values == expected, "a download differs from the model");
        }
        for Mirrored { buffer, expected } in &self.buffers {
            let values = self.streams[0].handle.read(buffer)?;
            assert!(values == *expected, "a buffer differs from the model");
        }
        Ok(())
    }
}

fn expect_failure_if(must_fail: bool, result: Result<()>) -> Result<()> {
    if !must_fail {
        return result;
    }
    expect_kernel_failure(result);
    Ok(())
}
