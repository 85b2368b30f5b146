//! Handles Ctrl-C and SIGTERM.
//!
//! Either ends the process at once, except that files which are being written are finished first.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use septum_core::{Activity, Error, ErrorKind, Result};
use septum_workflow::output::Publisher;
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};

use super::print;

static PUBLISHER: LazyLock<Publisher> = LazyLock::new(Publisher::new);

/// What every command writes its files with, so that a stop can wait for them.
pub(super) fn publisher() -> Publisher {
    PUBLISHER.clone()
}

/// Installs the handlers. After a signal, `last_message` is printed just before the process ends.
pub(super) fn watch(last_message: &'static str) -> Result<()> {
    spawn_watcher(last_message).map_err(|cause| {
        Error::new(
            ErrorKind::Unavailable,
            format!("cannot watch for signals: {cause}"),
        )
    })
}

fn spawn_watcher(last_message: &'static str) -> io::Result<()> {
    // A second signal ends the process without waiting for a slow disk or pipe.
    let is_stopping = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, is_stopping.clone())?;
        flag::register(signal, is_stopping.clone())?;
    }

    // With this signal caught, passing the file size limit is a write error, like a full disk.
    flag::register(SIGXFSZ, Arc::default())?;

    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    std::thread::Builder::new()
        .name("septum signals".to_owned())
        .spawn(move || {
            if let Some(signal) = signals.forever().next() {
                stop(signal, last_message);
            }
        })?;
    Ok(())
}

/// Reports what was running, waits for the files being written, and ends the process by `signal`.
fn stop(signal: i32, last_message: &str) {
    septum_cpu::stop_compilers();
    for activity in Activity::on_all_threads() {
        print::note(format_args!("\nstill running: {activity}"));
    }
    Activity::visit_unfinished(|activity| {
        print::note(format_args!("\nnot known to have finished: {activity}"));
    });

    PUBLISHER.stop(|synced| {
        if let Err(error) = synced {
            print::error(&error);
        }
        print::note(last_message);
        let _ = low_level::emulate_default_handler(signal);
    });
}
