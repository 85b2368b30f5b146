//! The flags that every subcommand takes, and the configuration that they give.

use std::fmt;
use std::path::PathBuf;

use clap::ArgAction;
use clap::builder::StringValueParser;
use septum_config::{Config, Layers};
use septum_core::{Options, Result};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use super::print;
use super::suggest::Suggest;

#[derive(clap::Args)]
#[command(next_help_heading = "Configuration")]
pub(super) struct Global {
    /// A configuration file, or a profile: cpu, cuda, opencl, debug, check. Later ones win
    #[arg(short, long, value_name = "FILE", global = true)]
    config: Vec<PathBuf>,
    /// Set a configuration key, such as rtc.mode=always
    #[arg(long, value_name = "KEY=VALUE", global = true)]
    set: Vec<String>,
    /// The backend: cpu, cuda, opencl, auto, or a list with commas
    #[arg(long, value_name = "NAME", global = true, overrides_with = "backend")]
    #[arg(value_parser = Suggest(StringValueParser::new(), &["cpu", "cuda", "opencl", "auto"]), hide_possible_values = true)]
    pub backend: Option<String>,
    /// How many threads may compute at once
    #[arg(long, value_name = "N", global = true, overrides_with = "threads")]
    threads: Option<String>,
    /// Say more; twice for still more
    #[arg(short, long, action = ArgAction::Count, global = true)]
    verbose: u8,
    /// Say nothing but errors
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
}

impl Global {
    pub fn layers(&self) -> Result<Layers> {
        let mut layers = self
            .set
            .iter()
            .try_fold(Layers::usual(&self.config)?, |layers, assignment| {
                layers.set(assignment)
            })?;
        for (key, value) in [("backend", &self.backend), ("threads", &self.threads)] {
            if let Some(value) = value {
                layers = layers.set_key(key, value, &format!("--{key}"))?;
            }
        }
        Ok(layers)
    }

    /// The keys that flags set, with their values. Later ones win.
    pub fn keys(&self) -> Vec<(&str, &str)> {
        let set = self
            .set
            .iter()
            .filter_map(|assignment| assignment.split_once('='));
        let own = [("backend", &self.backend), ("threads", &self.threads)];
        let own = own
            .into_iter()
            .filter_map(|(key, value)| Some((key, value.as_deref()?)));
        set.map(|(key, value)| (key.trim(), value.trim()))
            .chain(own)
            .collect()
    }

    pub fn config(&self) -> Result<Config> {
        self.layers()?.build()
    }

    pub fn options(&self) -> Result<Options> {
        Ok(self.config()?.options().clone())
    }

    /// Writes a line for people, unless they asked for quiet.
    pub fn say(&self, line: impl fmt::Display) {
        if !self.quiet {
            print::note(line);
        }
    }

    pub fn start_logging(&self) {
        let levels = [Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];
        let level = if self.quiet {
            Level::ERROR
        } else {
            levels[usize::from(self.verbose).min(levels.len() - 1)]
        };
        // A program that calls `main` may have a subscriber of its own, which then stays.
        let _ = tracing_subscriber::fmt()
            .with_max_level(level)
            .with_writer(std::io::stderr)
            .event_format(Plain)
            .try_init();
    }
}

/// The CPU device with the configured threads, for work that needs no kernels.
pub(super) fn on_cpu(options: &Options) -> Options {
    let mut plain = Options::default();
    plain.threads = options.threads;
    plain
}

/// Log lines in the style of the command's own messages.
struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static>
    FormatEvent<S, N> for Plain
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
