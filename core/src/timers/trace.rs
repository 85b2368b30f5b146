//! The intervals as a trace that Perfetto and `chrome://tracing` open.

use std::io::{self, Write};
use std::time::Duration;

use serde_json::{Value, json};

use super::report::{Interval, Kind, TimerReport};

/// A GPU's timestamps are this coarse, so neighbours in a stream can seem to overlap by as much.
const TIMESTAMP_JITTER: Duration = Duration::from_micros(5);
/// The format groups tracks by process, and all of ours are in one.
const PROCESS_ID: u32 = 1;

/// A row of the trace, which the format calls a thread. Intervals on one must not overlap, so a
/// name has as many tracks as it needs.
struct Track {
    id: usize,
    name: String,
    busy_until: Duration,
}

impl TimerReport {
    /// Writes the intervals in the Trace Event Format, with a track for each stream, for stages and
    /// for the host.
    pub fn write_trace(&self, mut out: impl Write) -> io::Result<()> {
        let mut intervals: Vec<&Interval> = self.intervals().iter().collect();
        intervals.sort_by_key(|interval| interval.start);

        out.write_all(b"{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n")?;
        write!(out, "{}", process_name_event())?;

        let mut tracks: Vec<Track> = Vec::new();
        for interval in intervals {
            let name = track_name(interval);
            let free = tracks
                .iter()
                .position(|track| track.name == name && track.is_free_at(interval.start));
            let index = free.unwrap_or(tracks.len());
            if free.is_none() {
                let track = Track {
                    id: index + 1,
                    name,
                    busy_until: Duration::ZERO,
                };
                write!(out, ",\n{}", track.name_event())?;
                tracks.push(track);
            }
            write!(out, ",\n{}", tracks[index].append(interval))?;
        }
        out.write_all(b"\n]}\n")
    }
}

fn track_name(interval: &Interval) -> String {
    match &interval.stream {
        Some(stream) => format!("stream {stream}"),
        None if interval.kind == Kind::Stage => "stages".to_owned(),
        None if interval.kind == Kind::Stream => "streams".to_owned(),
        None => "host".to_owned(),
    }
}

/// The metadata event that names the process.
fn process_name_event() -> Value {
    json!({
        "ph": "M",
        "pid": PROCESS_ID,
        "name": "process_name",
        "args": {"name": "septum"},
    })
}

impl Track {
    fn is_free_at(&self, time: Duration) -> bool {
        self.busy_until <= time + TIMESTAMP_JITTER
    }

    /// The metadata event that names the track.
    fn name_event(&self) -> Value {
        json!({
            "ph": "M",
            "pid": PROCESS_ID,
            "tid": self.id,
            "name": "thread_name",
            "args": {"name": self.name},
        })
    }

    /// Puts an interval on the track, and returns its event. An overlap from jitter is cut off.
    fn append(&mut self, interval: &Interval) -> Value {
        let start = interval.start.max(self.busy_until);
        let end = start.max(interval.start + interval.duration);
        self.busy_until = end;
        json!({
            "ph": "X",
            "pid": PROCESS_ID,
            "tid": self.id,
            "cat": interval.kind.name(),
            "name": &*interval.name,
            "ts": micros(start),
            "dur": micros(end - start),
            "args": {"bytes": interval.size_bytes, "cpu_us": micros(interval.cpu_time)},
        })
    }
}

fn micros(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}
