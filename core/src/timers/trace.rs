//! The intervals as a trace that Perfetto and `chrome://tracing` open.

use std::io::{self, Write};
use std::time::Duration;

use serde_json::json;

use super::{Interval, Kind, TimerReport};

/// A row of the picture. Intervals on one must not overlap, so a name has as many as it needs.
struct Lane {
    name: String,
    busy_until: Duration,
}

impl TimerReport {
    /// Writes the intervals in the Trace Event Format, with a lane for each stream, for stages and for the host.
    pub fn write_trace(&self, mut out: impl Write) -> io::Result<()> {
        /// A GPU's timestamps are this coarse, so neighbours in a stream can seem to overlap by as much.
        const JITTER: Duration = Duration::from_micros(5);
        let micros = |time: Duration| time.as_nanos() as f64 / 1e3;
        let mut intervals: Vec<&Interval> = self.intervals().iter().collect();
        intervals.sort_by_key(|interval| interval.start);
        let mut lanes: Vec<Lane> = Vec::new();
        out.write_all(b"{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n")?;
        serde_json::to_writer(
            &mut out,
            &json!({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "septum"}}),
        )?;
        for interval in intervals {
            let name = match (&interval.stream, interval.kind) {
                (Some(stream), _) => format!("stream {stream}"),
                (None, Kind::Stage) => "stages".to_owned(),
                (None, _) => "host".to_owned(),
            };
            let is_free =
                |lane: &Lane| lane.name == name && lane.busy_until <= interval.start + JITTER;
            let index = lanes.iter().position(is_free).unwrap_or(lanes.len());
            if index == lanes.len() {
                let lane = json!({"ph": "M", "pid": 1, "tid": index + 1, "name": "thread_name", "args": {"name": name}});
                write!(out, ",\n{lane}")?;
                lanes.push(Lane {
                    name,
                    busy_until: Duration::ZERO,
                });
            }
            let start = interval.start.max(lanes[index].busy_until);
            let end = start.max(interval.start + interval.duration);
            lanes[index].busy_until = end;
            let event = json!({
                "ph": "X", "pid": 1, "tid": index + 1, "cat": interval.kind.name(), "name": &*interval.name,
                "ts": micros(start), "dur": micros(end - start),
                "args": {"bytes": interval.size_bytes, "cpu_us": micros(interval.cpu_time)},
            });
            write!(out, ",\n{event}")?;
        }
        out.write_all(b"\n]}\n")
    }
}
