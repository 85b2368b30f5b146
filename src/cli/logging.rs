//! Prints the library's log events on standard error.

use std::fmt;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

/// Prints the events up to `max_level` from now on.
pub(super) fn init(max_level: Level) {
    // This fails if the program that calls `main` has a subscriber of its own, which then stays.
    let _ = tracing_subscriber::fmt()
        .with_max_level(max_level)
        .with_writer(std::io::stderr)
        .event_format(PlainFormat)
        .try_init();
}

/// Formats an event like the command's own messages: `warning: …`.
struct PlainFormat;

impl<S, N> FormatEvent<S, N> for PlainFormat
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        match *event.metadata().level() {
            Level::WARN => write!(out, "warning: ")?,
            level => write!(out, "{}: ", level.as_str().to_lowercase())?,
        }
        context.format_fields(out.by_ref(), event)?;
        writeln!(out)
    }
}
