//! What all inputs of one run of a [`Runner`] share.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Instant;

use indexmap::IndexSet;
use parking_lot::{Mutex, RwLock};
use septum_core::Result;

use super::fingerprint::Fingerprint;
use super::in_flight::Turns;
use super::inputs::Input;
use super::job::Runner;
use super::merge::Merger;
use super::names::OutputNames;
use super::options::{Observer, RunOptions};
use crate::output::Protection;
use crate::{Engine, Guess, Prepared};

pub(super) struct RunContext<'a> {
    pub runner: &'a Runner,
    pub options: &'a RunOptions,
    pub observer: &'a dyn Observer,
    pub started: Instant,
    /// Those of all shards. An input's index is its position here.
    pub inputs: Vec<Input>,
    pub names: OutputNames,
    pub protection: Protection,
    pub engine: Engine,
    /// How often each input is computed.
    pub repeat: usize,
    /// How many inputs are worked on at once.
    pub in_flight: usize,
    pub timing: Timing,
    pub has_trace_for_each_input: bool,

    /// An input holds one while it is computed.
    pub turns: Turns,
    /// Held for reading by each input in flight, and for writing by one that needs all the memory.
    pub memory_lock: RwLock<()>,
    /// Only a run that keeps state computes it.
    pub shared_fingerprint: OnceLock<Result<Fingerprint>>,
    /// `None` inside if no input can be the reference.
    pub reference_guesses: OnceLock<Option<ReferenceGuesses>>,
    /// What the stages say about themselves, each note once.
    pub notes: Mutex<IndexSet<String>>,
    /// The backend of each step, by its name.
    pub placement: Mutex<BTreeMap<String, String>>,
    pub merger: Merger,
}

/// Which inputs the timers cover.
#[derive(Clone, Copy)]
pub(super) enum Timing {
    Off,
    /// A timed run is not replayed, and takes about twice as long if it is small. So a summary is
    /// made of the first few inputs, and then of one now and then.
    Sampled,
    All,
}

impl Timing {
    const FIRST_INPUTS: usize = 8;
    const INTERVAL: usize = 512;

    /// Whether it covers the input at this position of the shard's.
    pub fn covers(self, position: usize) -> bool {
        match self {
            Self::Off => false,
            Self::Sampled => {
                position < Self::FIRST_INPUTS || position.is_multiple_of(Self::INTERVAL)
            }
            Self::All => true,
        }
    }
}

/// The columns that stages pick for the first valid input. All other inputs must agree with them.
pub(super) struct ReferenceGuesses {
    /// The input's name.
    pub input: String,
    pub guesses: Vec<Guess>,
}

impl RunContext<'_> {
    /// Keeps what the report says of a plan.
    pub fn note_plan(&self, prepared: &Prepared) {
        self.notes.lock().extend(prepared.notes().iter().cloned());
        let mut placement = self.placement.lock();
        for (step, backend) in prepared.placement() {
            if !placement.contains_key(step) {
                placement.insert(step.to_owned(), backend.to_owned());
            }
        }
    }

    /// The parts of a fingerprint that are the same for all inputs.
    pub fn shared_fingerprint(&self) -> Result<Fingerprint> {
        let compute = || {
            let mut fingerprint = Fingerprint::of_job(self.runner, &self.options.keep)?;
            fingerprint.add_program(self.runner, self.engine.device())?;
            Ok(fingerprint)
        };
        self.shared_fingerprint.get_or_init(compute).clone()
    }
}
