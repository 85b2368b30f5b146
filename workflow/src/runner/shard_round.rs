//! Makes sure that all shards of a run have the same list of inputs.
//!
//! A shard takes inputs by their position, so shards whose lists differ leave some out. Each shard
//! therefore joins a *round*: a folder under `.septum/shards` that is named after the list. A
//! round is removed when all its shards have finished, so a finished run leaves no trace of its
//! shards.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use septum_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::error::JobError;
use super::fingerprint::Fingerprint;
use super::shard::Shard;
use super::state::relative_path;
use crate::output::{digest, resolve};

const ROUNDS_FOLDER: &str = "shards";
const MANIFEST_FILE: &str = "round.json";
/// A round can be removed while a shard joins it.
const JOIN_ATTEMPTS: usize = 3;

/// What all shards of a round have in common.
#[derive(Serialize, Deserialize)]
struct Manifest {
    shards: usize,
    #[serde(rename = "causes")]
    job: Fingerprint,
    /// The path of each input's state, from the state folder.
    states: Vec<String>,
}

struct Round {
    folder: PathBuf,
    manifest: Manifest,
}

impl Round {
    /// The file whose presence says that `shard` has reached `status`.
    fn marker(&self, shard: usize, status: &str) -> PathBuf {
        self.folder.join(format!("{shard}.{status}"))
    }

    fn has_started(&self, shard: usize) -> bool {
        self.marker(shard, "started").exists()
    }

    fn has_finished(&self, shard: usize) -> bool {
        self.marker(shard, "finished").exists()
    }

    fn states(&self) -> HashSet<&String> {
        self.manifest.states.iter().collect()
    }

    /// Whether `other` is the same job with another list.
    fn conflicts_with(&self, other: &Self) -> bool {
        self.folder != other.folder
            && self.manifest.shards == other.manifest.shards
            && self.manifest.job == other.manifest.job
            && !self.states().is_disjoint(&other.states())
    }

    fn leave(&self, shard: usize) {
        let _ = fs::remove_file(self.marker(shard, "started"));
        if !(0..self.manifest.shards).any(|other| self.has_started(other)) {
            self.remove();
        }
    }

    /// Marks `shard` as started. `json` is the manifest.
    fn join(&self, shard: usize, json: &str) -> io::Result<()> {
        for _ in 1..JOIN_ATTEMPTS {
            match self.try_join(shard, json) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                outcome => return outcome,
            }
        }
        self.try_join(shard, json)
    }

    fn try_join(&self, shard: usize, json: &str) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        if !self.folder.join(MANIFEST_FILE).exists() {
            let partial = self.marker(shard, "partial");
            fs::write(&partial, json)?;
            fs::rename(partial, self.folder.join(MANIFEST_FILE))?;
        }
        fs::write(self.marker(shard, "started"), "")
    }

    /// Errors are ignored, since another shard may be doing the same.
    fn remove(&self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// The rounds in `folder`.
fn rounds(folder: &Path) -> Vec<Round> {
    let Ok(entries) = folder.read_dir() else {
        return Vec::new();
    };
    let read_round = |entry: fs::DirEntry| {
        let folder = entry.path();
        let json = fs::read(folder.join(MANIFEST_FILE)).ok()?;
        let manifest = serde_json::from_slice(&json).ok()?;
        Some(Round { folder, manifest })
    };
    entries.flatten().filter_map(read_round).collect()
}

/// A process's part in a round.
pub(super) struct Membership {
    /// The folder of all rounds.
    folder: PathBuf,
    round: Round,
    shard: usize,
}

impl Membership {
    /// Whether a sharded run into this state folder is unfinished.
    pub fn has_rounds(state_folder: &Path) -> bool {
        state_folder.join(ROUNDS_FOLDER).exists()
    }

    /// Joins the round for the inputs that have these `states`, unless other shards have another
    /// list.
    pub fn join(
        state_folder: &Path,
        shard: Shard,
        job: Fingerprint,
        states: &[PathBuf],
    ) -> Result<Self> {
        // Messages have the path as the user wrote it.
        let shown_folder = state_folder.join(ROUNDS_FOLDER);
        let write_error = |cause| Error::io("write", &shown_folder, cause);
        let state_folder = resolve(state_folder).map_err(write_error)?;

        let manifest = Manifest {
            shards: shard.count,
            job,
            states: states
                .iter()
                .map(|state| relative_path(state, &state_folder))
                .collect(),
        };
        let json = serde_json::json!(manifest).to_string();
        let folder = state_folder.join(ROUNDS_FOLDER);
        let round = Round {
            folder: folder.join(digest(&json)),
            manifest,
        };

        // Joining comes first, so that of two shards that start at once one sees the other.
        round.join(shard.index, &json).map_err(write_error)?;
        let membership = Self {
            folder,
            round,
            shard: shard.index,
        };
        membership.resolve_conflicts(shown_folder)?;
        Ok(membership)
    }

    /// Removes the rounds with other lists that are over. If one is not, this shard leaves its own.
    fn resolve_conflicts(&self, shown_folder: PathBuf) -> Result<()> {
        for other in rounds(&self.folder) {
            if !self.round.conflicts_with(&other) {
                continue;
            }

            let other_shard = (0..other.manifest.shards)
                .find(|&shard| shard != self.shard && other.has_started(shard));
            // A shard that has been through the old list and comes again starts the run anew.
            if let Some(other_shard) = other_shard
                && !other.has_finished(self.shard)
            {
                self.round.leave(self.shard);
                return Err(Error::from(JobError::ShardListsDiffer {
                    other_shard,
                    other_inputs: other.manifest.states.len(),
                    own_inputs: self.round.manifest.states.len(),
                    folder: shown_folder,
                }));
            }
            other.remove();
        }
        Ok(())
    }

    /// Says that this process has been through its inputs. The last shard to do so ends the round,
    /// and any unfinished one whose inputs it has covered.
    pub fn finish(self) {
        // Another round may have covered this one already.
        let _ = fs::write(self.round.marker(self.shard, "finished"), "");
        if !(0..self.round.manifest.shards).all(|shard| self.round.has_finished(shard)) {
            return;
        }

        let done = self.round.states();
        for round in rounds(&self.folder) {
            if round.states().is_subset(&done) {
                round.remove();
            }
        }
        // It stays if there are other rounds in it.
        let _ = fs::remove_dir(&self.folder);
    }
}
