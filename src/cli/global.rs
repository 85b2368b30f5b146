//! The flags that every subcommand takes, and the configuration that they give.

use std::fmt;
use std::path::PathBuf;

use clap::ArgAction;
use clap::builder::StringValueParser;
use septum_config::{Config, Layers};
use septum_core::{Options, Result};
use tracing::Level;

use super::print;
use super::suggest::Suggest;

const SUGGESTED_BACKENDS: &[&str] = &["cpu", "cuda", "hip", "opencl", "auto"];

#[derive(clap::Args)]
#[command(next_help_heading = "Configuration")]
pub(super) struct Global {
    /// A configuration file, or a profile: cpu, cuda, hip, opencl, debug, check. Later ones win
    #[arg(short, long, value_name = "FILE", global = true)]
    config: Vec<PathBuf>,
    /// Set a configuration key, such as rtc.mode=always
    #[arg(long, value_name = "KEY=VALUE", global = true)]
    set: Vec<String>,
    /// The backend: cpu, cuda, hip, opencl, auto, or a list with commas
    #[arg(long, value_name = "NAME", global = true, overrides_with = "backend")]
    #[arg(value_parser = Suggest::new(StringValueParser::new(), SUGGESTED_BACKENDS))]
    #[arg(hide_possible_values = true)]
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

/// A configuration key that a flag sets.
pub(super) struct Override<'a> {
    pub key: &'a str,
    pub value: &'a str,
}

impl Global {
    /// The configuration's layers, with the flags on top.
    pub fn layers(&self) -> Result<Layers> {
        let mut layers = Layers::usual(&self.config)?;
        for assignment in &self.set {
            layers = layers.set(assignment)?;
        }
        for Override { key, value } in self.shorthand_overrides() {
            layers = layers.set_key(key, value, &format!("--{key}"))?;
        }
        Ok(layers)
    }

    /// All the keys that flags set. Later ones win.
    pub fn overrides(&self) -> Vec<Override<'_>> {
        let mut overrides = Vec::new();
        for assignment in &self.set {
            if let Some((key, value)) = assignment.split_once('=') {
                overrides.push(Override {
                    key: key.trim(),
                    value: value.trim(),
                });
            }
        }
        overrides.extend(self.shorthand_overrides());
        overrides
    }

    /// The keys that are set by a flag of the same name.
    fn shorthand_overrides(&self) -> Vec<Override<'_>> {
        let mut overrides = Vec::new();
        for (key, value) in [("backend", &self.backend), ("threads", &self.threads)] {
            if let Some(value) = value {
                overrides.push(Override { key, value });
            }
        }
        overrides
    }

    pub fn config(&self) -> Result<Config> {
        self.layers()?.build()
    }

    pub fn options(&self) -> Result<Options> {
        Ok(self.config()?.options().clone())
    }

    /// Prints a line on standard error, unless `--quiet` is given.
    pub fn say(&self, line: impl fmt::Display) {
        if !self.quiet {
            print::note(line);
        }
    }

    pub fn log_level(&self) -> Level {
        if self.quiet {
            return Level::ERROR;
        }
        match self.verbose {
            0 => Level::WARN,
            1 => Level::INFO,
            2 => Level::DEBUG,
            _ => Level::TRACE,
        }
    }
}
