//! Ctrl-C and SIGTERM end the process at once, except that files which are being written are finished first.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use septum_core::{Error, ErrorKind, Result};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};

use crate::cli::print;

static WRITING: RwLock<()> = RwLock::new(());

/// Puts off a stop until the guard is dropped.
pub(super) fn hold() -> RwLockReadGuard<'static, ()> {
    WRITING.read().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn watch_signals() -> Result<()> {
    let watch = || {
        let is_stopping = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // A second signal does not wait for a slow disk or pipe.
            flag::register_conditional_default(signal, is_stopping.clone())?;
            flag::register(signal, is_stopping.clone())?;
        }
        // Caught, a limit on the size of files is an error like a full disk.
        flag::register(SIGXFSZ, Arc::default())?;
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        std::thread::Builder::new().name("septum signals".to_owned()).spawn(move || {
            if let Some(signal) = signals.forever().next() {
                let _no_more_writing = WRITING.write();
                print::note("\nstopped; each output that is there is whole, and `--resume` goes on from here");
                let _ = low_level::emulate_default_handler(signal);
            }
        })
    };
    watch().map(drop).map_err(|cause| {
        Error::new(
            ErrorKind::Unavailable,
            format!("cannot watch for signals: {cause}"),
        )
    })
}
