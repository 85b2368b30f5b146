//! The number of threads, and what batch systems grant a job.

use std::num::NonZeroUsize;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::keys::SettingType;
use super::parse::{parse_count, string_or_number};

const MAX_THREADS: usize = 4096;

/// How many threads may compute at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Threads {
    /// As many as the affinity mask, the cgroup and the batch system allow.
    Auto,
    /// This many.
    Exactly(NonZeroUsize),
}

impl Threads {
    /// The number that this comes to in this process.
    pub fn count(self) -> usize {
        if let Self::Exactly(count) = self {
            return count.get();
        }
        let allowed = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        match granted_cores(|name| std::env::var(name).ok()) {
            Some(granted) => granted.min(allowed).get(),
            None => allowed.get(),
        }
    }

    fn parse(string: &str) -> Option<Self> {
        if string.eq_ignore_ascii_case("auto") {
            return Some(Self::Auto);
        }
        parse_count(string, MAX_THREADS).map(Self::from)
    }
}

impl SettingType for Threads {}

/// The variables in which batch systems say how many cores a job has.
const CORE_VARIABLES: [&str; 8] = [
    // Slurm
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    // Grid Engine
    "NSLOTS",
    // LSF
    "LSB_DJOB_NUMPROC",
    // PBS Pro and Torque
    "NCPUS",
    "PBS_NUM_PPN",
    // HTCondor
    "OMP_NUM_THREADS",
    "OMP_THREAD_LIMIT",
];

/// The lowest number of cores that a batch system grants. Several may apply at once, as when an
/// HTCondor slot is inside a larger Slurm job.
fn granted_cores(variable: impl Fn(&str) -> Option<String>) -> Option<NonZeroUsize> {
    let cores = |name: &str| {
        let value = variable(name)?;
        // OpenMP takes a list, with a number for each level of nesting.
        value.split(',').next()?.trim().parse().ok()
    };
    CORE_VARIABLES.into_iter().filter_map(cores).min()
}

/// Zero means [`Threads::Auto`].
impl From<usize> for Threads {
    fn from(count: usize) -> Self {
        NonZeroUsize::new(count).map_or(Self::Auto, Self::Exactly)
    }
}

impl Serialize for Threads {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Auto => "auto".serialize(serializer),
            Self::Exactly(count) => count.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Threads {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expected = format!("`auto` or a number from 1 to {MAX_THREADS}");
        string_or_number(deserializer, &expected, Self::parse)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn granted(variables: &[(&str, &str)]) -> Option<usize> {
        let lookup = |wanted: &str| {
            let (_, value) = variables.iter().find(|(name, _)| *name == wanted)?;
            Some(value.to_string())
        };
        granted_cores(lookup).map(NonZeroUsize::get)
    }

    #[test]
    fn the_lowest_grant_of_any_batch_system_counts() {
        assert_eq!(granted(&[("PBS_NUM_PPN", "3")]), Some(3));
        assert_eq!(granted(&[("OMP_NUM_THREADS", " 4,2")]), Some(4));
        assert_eq!(
            granted(&[("SLURM_CPUS_PER_TASK", "64"), ("OMP_NUM_THREADS", "2")]),
            Some(2)
        );
        assert_eq!(
            granted(&[("NSLOTS", "5"), ("OMP_NUM_THREADS", "0")]),
            Some(5)
        );
        assert_eq!(granted(&[("OMP_NUM_THREADS", "")]), None);
    }
}
