//! Reads a process's shard from the variables of Slurm and of MPI launchers.
//!
//! Variables are inherited, so they may describe tasks that never run this command. Their inputs
//! would be left out with no error. Whatever is in doubt is therefore refused.

use std::fs;

use septum_core::{Error, ErrorDetail, ErrorKind};

use super::shard::Shard;

type Result<T> = std::result::Result<T, LauncherError>;

/// The variables for the rank, the number of ranks, and the rank on this node.
struct RankVariables {
    rank: &'static str,
    size: &'static str,
    local: &'static [&'static str],
}

const MPI_LAUNCHERS: [RankVariables; 3] = [
    RankVariables {
        rank: "OMPI_COMM_WORLD_RANK",
        size: "OMPI_COMM_WORLD_SIZE",
        local: &["OMPI_COMM_WORLD_LOCAL_RANK"],
    },
    RankVariables {
        rank: "MV2_COMM_WORLD_RANK",
        size: "MV2_COMM_WORLD_SIZE",
        local: &["MV2_COMM_WORLD_LOCAL_RANK"],
    },
    RankVariables {
        rank: "PMI_RANK",
        size: "PMI_SIZE",
        local: &["MPI_LOCALRANKID", "PMI_LOCAL_RANK", "PALS_LOCAL_RANKID"],
    },
];
const SRUN: RankVariables = RankVariables {
    rank: "SLURM_PROCID",
    size: "SLURM_STEP_NUM_TASKS",
    local: &[],
};

/// A batch system whose job arrays do not tell a task how many there are.
struct UnsupportedArray {
    system: &'static str,
    /// The variable for the task's index.
    index: &'static str,
    /// What the system sets that variable to outside an array, other than `undefined`.
    outside_array: Option<&'static str>,
}

const UNSUPPORTED_ARRAYS: [UnsupportedArray; 4] = [
    UnsupportedArray {
        system: "PBS",
        index: "PBS_ARRAY_INDEX",
        outside_array: None,
    },
    UnsupportedArray {
        system: "Torque",
        index: "PBS_ARRAYID",
        outside_array: None,
    },
    UnsupportedArray {
        system: "LSF",
        index: "LSB_JOBINDEX",
        outside_array: Some("0"),
    },
    UnsupportedArray {
        system: "Grid Engine",
        index: "SGE_TASK_ID",
        outside_array: None,
    },
];

/// Why the environment gives no shard.
#[derive(Debug, thiserror::Error)]
enum LauncherError {
    #[error("{variable} is `{value}`, which is no count")]
    NotACount { variable: String, value: String },
    #[error(
        "job arrays of {system} are not read; \
         pass `--shard I/N`, with I from ${variable} and counting from 0"
    )]
    UnsupportedArray {
        system: &'static str,
        variable: &'static str,
    },
    #[error(
        "neither a Slurm job array, nor `srun`, nor an MPI launcher started this process; \
         pass `--shard I/N`, or no `--shard` for all inputs"
    )]
    NoLauncher,
    #[error("{rank_variable} is {rank}, but {size_variable} is {size}")]
    RankOutOfRange {
        rank_variable: &'static str,
        rank: usize,
        size_variable: &'static str,
        size: usize,
    },
    #[error(
        "this is the shell of `srun --pty`, whose other {} tasks do not run the command; \
         start it with `srun`, or pass no `--shard`",
        tasks - 1
    )]
    InteractiveShell { tasks: usize },
    #[error("SLURM_ARRAY_TASK_COUNT is not set; pass `--shard I/N`")]
    NoArrayCount,
    #[error("the job array's indices are not evenly spaced; pass `--shard I/N`")]
    UnevenArray,
}

impl ErrorDetail for LauncherError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}

impl Shard {
    /// The shard that the variables of Slurm or of an MPI launcher give this process.
    pub fn from_environment() -> septum_core::Result<Self> {
        Launcher::new(&|name| std::env::var(name).ok())
            .shard()
            .map_err(|error| Error::from(error).context("`--shard auto`"))
    }
}

/// Whatever has started this process, as its environment describes it.
struct Launcher<'a> {
    variable: &'a dyn Fn(&str) -> Option<String>,
}

impl<'a> Launcher<'a> {
    fn new(variable: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self { variable }
    }

    /// A variable's value. An empty one counts as not set.
    fn text(&self, name: &str) -> Option<String> {
        (self.variable)(name).filter(|text| !text.is_empty())
    }

    fn number(&self, name: &str) -> Result<Option<usize>> {
        let Some(text) = self.text(name) else {
            return Ok(None);
        };
        match text.trim().parse::<u32>() {
            Ok(number) => Ok(Some(number as usize)),
            Err(_) => Err(LauncherError::NotACount {
                variable: name.to_owned(),
                value: text,
            }),
        }
    }

    /// A job array of jobs with several ranks gives each rank of each job a shard.
    fn shard(&self) -> Result<Shard> {
        for array in &UNSUPPORTED_ARRAYS {
            // Outside an array, Grid Engine sets the index to `undefined`.
            if let Some(index) = self.text(array.index)
                && index != "undefined"
                && Some(index.as_str()) != array.outside_array
            {
                return Err(LauncherError::UnsupportedArray {
                    system: array.system,
                    variable: array.index,
                });
            }
        }

        match (self.array_task()?, self.ranks()?) {
            (Some(task), Some(rank)) => Ok(Shard {
                index: task.index * rank.count + rank.index,
                count: task.count * rank.count,
                ..rank
            }),
            (Some(shard), None) | (None, Some(shard)) => Ok(shard),
            (None, None) => Err(LauncherError::NoLauncher),
        }
    }

    /// MPI comes first, since `mpirun` may run inside a Slurm step.
    fn ranks(&self) -> Result<Option<Shard>> {
        for launcher in &MPI_LAUNCHERS {
            if let Some(shard) = self.rank(launcher)? {
                return Ok(Some(shard));
            }
        }

        let Some(shard) = self.rank(&SRUN)? else {
            return Ok(None);
        };
        let may_be_inherited = shard.index == 0 && shard.count > 1;
        if may_be_inherited && !self.is_first_task_of_step(shard.count)? {
            return Ok(None);
        }
        Ok(Some(shard))
    }

    fn rank(&self, variables: &RankVariables) -> Result<Option<Shard>> {
        let rank = self.number(variables.rank)?;
        let size = self.number(variables.size)?;
        let Some((rank, size)) = rank.zip(size) else {
            return Ok(None);
        };
        if rank >= size {
            return Err(LauncherError::RankOutOfRange {
                rank_variable: variables.rank,
                rank,
                size_variable: variables.size,
                size,
            });
        }

        let mut local_rank = None;
        for name in variables.local.iter().chain(&["SLURM_LOCALID"]) {
            local_rank = local_rank.or(self.number(name)?);
        }
        Ok(Some(Shard {
            index: rank,
            count: size,
            local_rank,
        }))
    }

    /// Whether rank 0 is really one of `tasks` that `srun` started. A batch script has rank 0 too,
    /// and if it was submitted from inside a step it has that step's variables.
    fn is_first_task_of_step(&self, tasks: usize) -> Result<bool> {
        let task_pid = self.number("SLURM_TASK_PID")?;
        // An `srun` inside such a shell inherits the variable, but its tasks get no terminal.
        if self.text("SLURM_PTY_PORT").is_some() && task_pid.is_none_or(may_have_terminal) {
            return Err(LauncherError::InteractiveShell { tasks });
        }

        let is_in_step =
            self.text("SLURM_STEP_ID").is_some() || self.text("SLURM_STEPID").is_some();
        if !is_in_step || task_pid.is_some_and(is_batch_script) {
            return Ok(false);
        }
        let has_same_size = self.number("SLURM_NTASKS")?.is_none_or(|own| own == tasks);
        Ok(has_same_size && self.may_be_first_node())
    }

    /// Whether this node has as many tasks as the step's first, where rank 0 is.
    fn may_be_first_node(&self) -> bool {
        // Such as `4(x2),3`.
        let on_first_node = self
            .text("SLURM_STEP_TASKS_PER_NODE")
            .and_then(|counts| counts.split(['(', ',']).next()?.parse::<usize>().ok());
        let on_this_node = self
            .text("SLURM_GTIDS")
            .map(|ranks| ranks.split(',').count());

        match (on_first_node, on_this_node) {
            (Some(expected), Some(found)) => expected == found,
            _ => true,
        }
    }

    fn array_task(&self) -> Result<Option<Shard>> {
        let number = |part: &str| self.number(&format!("SLURM_ARRAY_TASK_{part}"));
        let Some(id) = number("ID")? else {
            return Ok(None);
        };
        let first = number("MIN")?.unwrap_or(0);
        let count = number("COUNT")?.unwrap_or(0);

        // For a list such as `--array=1,3,5` Slurm says that the step is 1. If a list is uneven,
        // the task whose index is off the grid fails.
        let step = match number("MAX")? {
            Some(last) if count > 1 && last > first => {
                if (last - first) % (count - 1) != 0 {
                    return Err(LauncherError::UnevenArray);
                }
                (last - first) / (count - 1)
            }
            _ => number("STEP")?.unwrap_or(1).max(1),
        };
        if count == 0 {
            return Err(LauncherError::NoArrayCount);
        }

        match id.checked_sub(first) {
            Some(offset) if offset % step == 0 && offset / step < count => Ok(Some(Shard {
                index: offset / step,
                count,
                local_rank: None,
            })),
            _ => Err(LauncherError::UnevenArray),
        }
    }
}

/// Whether a process's standard input is a terminal, or cannot be looked at.
fn may_have_terminal(pid: usize) -> bool {
    match fs::read_link(format!("/proc/{pid}/fd/0")) {
        Ok(stdin) => stdin.starts_with("/dev/pts"),
        Err(_) => true,
    }
}

/// Whether a process is the script of a batch job. Its name may follow an interpreter and a flag.
fn is_batch_script(pid: usize) -> bool {
    let command = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    command
        .split(|&byte| byte == 0)
        .take(3)
        .any(|word| word.ends_with(b"/slurm_script"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The index, the count and the local rank that `NAME=VALUE` pairs give.
    fn shard(variables: &str) -> Result<(usize, usize, Option<usize>)> {
        let variable = |name: &str| {
            let mut pairs = variables.split_whitespace();
            pairs.find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        Launcher::new(&variable)
            .shard()
            .map(|shard| (shard.index, shard.count, shard.local_rank))
    }

    fn refusal(variables: &str) -> String {
        shard(variables).unwrap_err().to_string()
    }

    fn array(id: usize, min: usize, max: usize, count: usize) -> String {
        format!(
            "SLURM_ARRAY_TASK_ID={id} SLURM_ARRAY_TASK_MIN={min} SLURM_ARRAY_TASK_MAX={max} \
             SLURM_ARRAY_TASK_STEP=1 SLURM_ARRAY_TASK_COUNT={count}"
        )
    }

    #[test]
    fn arrays_and_ranks_combine() {
        let array = array(5, 1, 7, 4);
        assert_eq!(
            shard(&format!("{array} SLURM_PROCID=0 SLURM_NTASKS=8")).unwrap(),
            (2, 4, None)
        );
        assert_eq!(
            shard(&format!(
                "{array} SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=1"
            ))
            .unwrap(),
            (5, 8, Some(1))
        );
        let mpi = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 \
                   OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=1";
        assert_eq!(shard(mpi).unwrap(), (3, 4, Some(1)));
        assert_eq!(
            shard("PMI_RANK=5 PMI_SIZE=8 PMI_LOCAL_RANK=1").unwrap(),
            (5, 8, Some(1))
        );
    }

    #[test]
    fn an_even_list_of_indices_is_an_array_and_an_uneven_one_is_refused() {
        for (index, id) in [1, 3, 5].into_iter().enumerate() {
            assert_eq!(shard(&array(id, 1, 5, 3)).unwrap(), (index, 3, None));
        }
        for id in [0, 1, 7] {
            assert!(refusal(&array(id, 0, 7, 3)).contains("not evenly spaced"));
        }
        assert!(refusal(&array(2, 1, 5, 3)).contains("not evenly spaced"));
    }

    #[test]
    fn inherited_variables_mark_no_task() {
        let step =
            "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_ID=0 SLURM_STEP_TASKS_PER_NODE=2(x2)";
        assert_eq!(
            shard(&format!("{step} SLURM_GTIDS=0,1 SLURM_NTASKS=4")).unwrap(),
            (0, 4, None)
        );
        assert!(refusal(&format!("{step} SLURM_GTIDS=0")).contains("neither"));
        assert!(refusal(&format!("{step} SLURM_NTASKS=1")).contains("neither"));
        assert!(refusal("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4").contains("neither"));
        assert!(refusal(&format!("{step} SLURM_PTY_PORT=4000")).contains("--pty"));
        assert_eq!(
            shard(&format!("{step} SLURM_GTIDS=0 {}", array(1, 0, 2, 3))).unwrap(),
            (1, 3, None)
        );
    }

    #[test]
    fn no_launcher_and_other_systems_arrays_are_refused() {
        assert!(refusal("LSB_JOBINDEX=0 SGE_TASK_ID=undefined").contains("neither"));
        for variable in UNSUPPORTED_ARRAYS.map(|array| array.index) {
            assert!(refusal(&format!("{variable}=2 PMI_RANK=0 PMI_SIZE=2")).contains(variable));
        }
    }
}
