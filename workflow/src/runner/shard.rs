//! Which inputs this process takes, and which GPU. A batch system or MPI does the scheduling.

use std::str::FromStr;

use septum_core::backend::factories;
use septum_core::options::DeviceChoice;
use septum_core::{Error, ErrorDetail, ErrorKind, Options, Result};
use serde::Serialize;

/// Every `count`th input, from the one at `index` on. It reads from `I/N`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Shard {
    pub(super) index: usize,
    pub(super) count: usize,
    /// The process's rank on its node.
    #[serde(skip)]
    pub(super) local_rank: Option<usize>,
}

impl Default for Shard {
    /// All inputs.
    fn default() -> Self {
        Self {
            index: 0,
            count: 1,
            local_rank: None,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`--shard {text}` must be `auto`, or I/N with I from 0 to N - 1")]
struct ParseShardError {
    text: String,
}

impl ErrorDetail for ParseShardError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some((index, count)) = text.split_once('/')
            && let Ok(index) = index.trim().parse()
            && let Ok(count) = count.trim().parse()
            && index < count
        {
            return Ok(Self {
                index,
                count,
                local_rank: None,
            });
        }
        let text = text.to_owned();
        Err(ParseShardError { text }.into())
    }
}

impl Shard {
    /// Which shard this is, from 0.
    pub fn index(self) -> usize {
        self.index
    }

    /// How many there are.
    pub fn count(self) -> usize {
        self.count
    }

    /// The shard that takes the input at this position of the list.
    pub(super) fn owner_of(self, input: usize) -> usize {
        input % self.count
    }

    /// The positions that this shard takes in a list of `len` inputs.
    pub(super) fn indices(self, len: usize) -> Vec<usize> {
        (self.index..len).step_by(self.count).collect()
    }

    /// Picks a GPU by the process's rank on its node, if a launcher gave one and there are GPUs.
    pub fn pick_gpu(self, options: &mut Options) {
        let Some(rank) = self.local_rank else { return };

        for name in options.backend.names().to_vec() {
            for factory in factories() {
                if name != "auto" && name != factory.name() {
                    continue;
                }
                let Ok(devices) = factory.devices(options) else {
                    continue;
                };

                let gpus: Vec<usize> = (0..devices.len())
                    .filter(|&index| devices[index].is_accelerator)
                    .collect();
                if !gpus.is_empty() {
                    // An index means nothing without its backend, so that is fixed too.
                    options.backend = factory.name().into();
                    options.device = DeviceChoice::Index(gpus[rank % gpus.len()]);
                    return;
                }
                // This backend will be the one that opens, so the GPUs of later ones do not count.
                if name != "auto" {
                    return;
                }
            }
        }
    }
}
