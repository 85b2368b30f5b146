//! Which inputs this process takes, and which GPU. Slurm or MPI does the scheduling.

use septum_config::Config;
use septum_core::backend::factories;
use septum_core::options::DeviceChoice;
use septum_core::{Options, Result, bail};
use serde::Serialize;

/// Each launcher's variables for the rank, the number of ranks, and the rank on this node. MPI comes first, since
/// `mpirun` may run inside a Slurm step. A batch script has `SLURM_NTASKS` too, but only `srun` sets the step's count.
const LAUNCHERS: [[&str; 3]; 4] = [
    [
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_RANK",
    ],
    [
        "MV2_COMM_WORLD_RANK",
        "MV2_COMM_WORLD_SIZE",
        "MV2_COMM_WORLD_LOCAL_RANK",
    ],
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"],
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub(super) struct Shard {
    pub index: usize,
    pub count: usize,
    #[serde(skip)]
    local_rank: Option<usize>,
}

impl Shard {
    const ALONE: Self = Self {
        index: 0,
        count: 1,
        local_rank: None,
    };

    pub fn new(given: Option<&str>, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        match given {
            None => Ok(Self::ALONE),
            Some("auto") => Self::from_launcher(variable),
            Some(text) => match text
                .split_once('/')
                .map(|(index, count)| (index.trim().parse(), count.trim().parse()))
            {
                Some((Ok(index), Ok(count))) if index < count => Ok(Self {
                    index,
                    count,
                    local_rank: None,
                }),
                _ => bail!(
                    InvalidArgument,
                    "`--shard {text}` must be `auto`, or I/N with I from 0 to N - 1"
                ),
            },
        }
    }

    fn from_launcher(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let number = |name: &str| match variable(name).filter(|text| !text.is_empty()) {
            None => Ok(None),
            Some(text) => match text.trim().parse::<u32>() {
                Ok(number) => Ok(Some(number as usize)),
                Err(_) => bail!(
                    InvalidArgument,
                    "`--shard auto`: {name} is `{text}`, which is no count"
                ),
            },
        };
        let mut ranks = None;
        for [rank, size, local] in LAUNCHERS {
            if let (None, Some(index), Some(count)) = (ranks, number(rank)?, number(size)?) {
                if index >= count {
                    bail!(
                        InvalidArgument,
                        "`--shard auto`: {rank} is {index}, but {size} is {count}"
                    );
                }
                ranks = Some(Self {
                    index,
                    count,
                    local_rank: number(local)?.or(number("SLURM_LOCALID")?),
                });
            }
        }
        let array = |part: &str| number(&format!("SLURM_ARRAY_TASK_{part}"));
        let Some(id) = array("ID")? else {
            if ranks.is_none() {
                tracing::warn!(
                    "`--shard auto` found no job array, `srun` or MPI launcher, so this process takes all inputs"
                );
            }
            return Ok(ranks.unwrap_or(Self::ALONE));
        };
        let (first, step, tasks) = (
            array("MIN")?.unwrap_or(0),
            array("STEP")?.unwrap_or(1).max(1),
            array("COUNT")?.unwrap_or(0),
        );
        let task = id
            .checked_sub(first)
            .filter(|offset| offset % step == 0 && offset / step < tasks)
            .map(|offset| offset / step);
        let is_even = array("MAX")?.is_none_or(|last| last + step == first + tasks * step);
        let (Some(task), true) = (task, is_even) else {
            bail!(
                InvalidArgument,
                "`--shard auto`: the job array's indices are not evenly spaced; pass `--shard $SLURM_ARRAY_TASK_ID/N`"
            );
        };
        let ranks = ranks.unwrap_or(Self::ALONE);
        Ok(Self {
            index: task * ranks.count + ranks.index,
            count: tasks * ranks.count,
            ..ranks
        })
    }

    /// The shard that takes an input, by its place on the command line.
    pub fn of(self, input: usize) -> usize {
        input % self.count
    }

    /// The options, with this rank's own GPU unless the configuration names one.
    pub fn options(self, config: &Config) -> Options {
        let mut options = config.options().clone();
        let is_free = config
            .entries()
            .iter()
            .any(|entry| entry.key == "device" && entry.source == "default");
        if let Some(rank) = self.local_rank.filter(|_| is_free) {
            // The backends in their configured order. An index means nothing without its backend.
            let names = options.backend.names().to_vec();
            let of_name = |name: &String| {
                factories()
                    .into_iter()
                    .filter(|f| name == "auto" || name == f.name())
                    .collect::<Vec<_>>()
            };
            for (name, factory) in names.iter().flat_map(|name| {
                of_name(name)
                    .into_iter()
                    .map(move |factory| (name, factory))
            }) {
                let Ok(devices) = factory.devices(&options) else {
                    continue;
                };
                let gpus: Vec<usize> = (0..devices.len())
                    .filter(|&index| devices[index].is_accelerator)
                    .collect();
                if !gpus.is_empty() {
                    (options.backend, options.device) = (
                        factory.name().into(),
                        DeviceChoice::Index(gpus[rank % gpus.len()]),
                    );
                }
                if !gpus.is_empty() || name != "auto" {
                    break;
                }
            }
        }
        options
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn auto(variables: &str) -> Result<(usize, usize, Option<usize>)> {
        let variable = |name: &str| {
            variables
                .split(' ')
                .find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        Shard::new(Some("auto"), variable).map(|shard| (shard.index, shard.count, shard.local_rank))
    }

    #[test]
    fn arrays_and_ranks_combine() {
        let array = "SLURM_ARRAY_TASK_ID=5 SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_MAX=7 SLURM_ARRAY_TASK_STEP=2 SLURM_ARRAY_TASK_COUNT=4";
        assert_eq!(
            auto(&format!("{array} SLURM_PROCID=0 SLURM_NTASKS=8")).unwrap(),
            (2, 4, None)
        );
        assert_eq!(
            auto(&format!(
                "{array} SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=1"
            ))
            .unwrap(),
            (5, 8, Some(1))
        );
        let mpi = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=1";
        assert_eq!(auto(mpi).unwrap(), (3, 4, Some(1)));
    }

    #[test]
    fn an_array_with_gaps_is_refused_by_every_task() {
        for id in [0, 1, 7] {
            let array = format!(
                "SLURM_ARRAY_TASK_ID={id} SLURM_ARRAY_TASK_MIN=0 SLURM_ARRAY_TASK_MAX=7 SLURM_ARRAY_TASK_COUNT=3"
            );
            assert!(
                auto(&array)
                    .unwrap_err()
                    .to_string()
                    .contains("not evenly spaced")
            );
        }
    }
}
