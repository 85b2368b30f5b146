//! The room for a stage's outputs of unknown size, which grows from one try to the next.

use std::collections::BTreeMap;

use septum_core::{ErrorDetail, ErrorKind, Result};

/// A number for each of a stage's outputs of unknown size, by name.
pub(crate) type Sizes = BTreeMap<String, usize>;

/// The capacities that a stage has asked for, by name.
#[derive(Default)]
pub(super) struct Capacities(BTreeMap<String, Capacity>);

#[derive(Default)]
struct Capacity {
    given: usize,
    /// What an earlier try found that it needs, if that was more than it was given.
    needed: usize,
    /// Whether that made the try fail.
    is_exceeded: bool,
}

impl Capacities {
    /// The capacity that earlier runs have `learned`, or else the stage's `guess`, but at least what
    /// this run is known to need. `shrink_seed` is `debug.shrink`.
    pub fn grant(
        &mut self,
        name: &str,
        guess: usize,
        learned: Option<usize>,
        shrink_seed: u32,
    ) -> usize {
        let first_choice = match learned {
            Some(learned) => learned,
            None if shrink_seed != 0 => shrink(guess, name, shrink_seed),
            None => guess,
        };
        let capacity = self.0.entry(name.to_owned()).or_default();
        capacity.given = first_choice.max(capacity.needed);
        capacity.is_exceeded = false;
        capacity.given
    }

    /// What was granted under this name.
    pub fn given(&self, name: &str) -> Result<usize> {
        match self.0.get(name) {
            Some(capacity) => Ok(capacity.given),
            None => Err(CapacityError::Unknown {
                name: name.to_owned(),
            }
            .into()),
        }
    }

    /// Remembers a length that the stage has read before it allocated anything for it.
    pub fn note(&mut self, name: &str, needed: usize) {
        if let Some(capacity) = self.0.get_mut(name)
            && needed > capacity.given
        {
            capacity.needed = needed;
        }
    }

    /// What was needed of each capacity that was too small at first.
    pub fn shortfalls(&self) -> Sizes {
        let short = self.0.iter().filter(|(_, capacity)| capacity.needed > 0);
        short
            .map(|(name, capacity)| (name.clone(), capacity.needed))
            .collect()
    }

    /// Fails if `needed` does not fit, and remembers it for the next try.
    pub fn check_fit(&mut self, name: &str, needed: usize) -> Result<()> {
        let Some(capacity) = self.0.get_mut(name) else {
            return Err(CapacityError::Unknown {
                name: name.to_owned(),
            }
            .into());
        };
        if needed > capacity.given {
            capacity.needed = needed;
            capacity.is_exceeded = true;
            let error = CapacityError::TooSmall {
                name: name.to_owned(),
                needed,
                given: capacity.given,
            };
            return Err(error.into());
        }
        Ok(())
    }

    /// Whether the last try had room for all that it needed.
    pub fn all_fit(&self) -> bool {
        self.0.values().all(|capacity| !capacity.is_exceeded)
    }
}

/// From nothing up to an eighth of `guess`, by a hash of the seed and the name.
fn shrink(guess: usize, name: &str, seed: u32) -> usize {
    const GOLDEN_RATIO: u32 = 0x9e37_79b1;
    let mut hash = seed;
    for byte in name.bytes() {
        hash = (hash ^ u32::from(byte)).wrapping_mul(GOLDEN_RATIO);
    }
    (hash >> 8) as usize % (guess / 8 + 1)
}

#[derive(Debug, thiserror::Error)]
enum CapacityError {
    #[error("the stage asked for no capacity of `{name}`")]
    Unknown { name: String },
    #[error("`{name}` needs room for {needed} elements, and has {given}")]
    TooSmall {
        name: String,
        needed: usize,
        given: usize,
    },
}

impl ErrorDetail for CapacityError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Unknown { .. } => ErrorKind::InvalidArgument,
            Self::TooSmall { .. } => ErrorKind::OutOfMemory,
        }
    }
}
