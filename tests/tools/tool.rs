//! What a test may need from the machine, and what becomes of the test without it.

use libtest_mimic::{Completion, Trial};

use crate::sandbox::Sandbox;
use crate::targets::is_required;

/// Something that not every machine has.
#[derive(Clone, Copy)]
pub struct Tool {
    /// Its name in `TEST_NEEDS`, and the start of its tests' names.
    name: &'static str,
    /// A line for `sh` that succeeds if the tool is there.
    probe: &'static str,
}

pub const ALPAKA: Tool = Tool {
    name: "alpaka",
    probe: r#"c++ --version && ls "$ALPAKA_ROOT/include/alpaka/alpaka.hpp""#,
};
pub const CGROUPS: Tool = Tool {
    name: "cgroups",
    probe: "grep ^0:: /proc/self/cgroup && unshare -rm mount -t tmpfs none /sys/fs/cgroup",
};
pub const CLANG: Tool = Tool {
    name: "clang",
    probe: "clang --version",
};
pub const CMAKE: Tool = Tool {
    name: "cmake",
    probe: "cmake --version && c++ --version",
};
pub const CUDA: Tool = Tool {
    name: "cuda",
    probe: "septum devices | grep '^cuda  '",
};
pub const GDB: Tool = Tool {
    name: "gdb",
    probe: "gdb -nx -batch -ex run /bin/true | grep 'exited normally'",
};
pub const HIPRTC: Tool = Tool {
    name: "hiprtc",
    probe: "septum plugin new p --lang c && septum compile p --arch gfx90a",
};
pub const MOUNTS: Tool = Tool {
    name: "mounts",
    probe: "unshare -rm mount -t tmpfs -o noexec none .",
};
pub const MPI: Tool = Tool {
    name: "mpi",
    probe: "which mpirun",
};
pub const NVRTC: Tool = Tool {
    name: "nvrtc",
    probe: "septum plugin new p --lang c && septum compile p --arch sm_90",
};
pub const OPENCL: Tool = Tool {
    name: "opencl",
    probe: "septum devices | grep '^opencl  '",
};
pub const PYTHON: Tool = Tool {
    name: "python",
    probe: "python3 -c 'import jsonschema, numpy, pandas, pyarrow, tomllib'",
};
pub const ROOT: Tool = Tool {
    name: "root",
    probe: "chown 12345 points.csv",
};
pub const SLURM: Tool = Tool {
    name: "slurm",
    probe: "[ $(id -u) = 0 ] && which sbatch slurmctld slurmd munged",
};
pub const STRACE: Tool = Tool {
    name: "strace",
    probe: "strace -o /dev/null true",
};

impl Tool {
    /// A test that is ignored if the tool is absent, or fails if it is required too.
    pub fn trial(self, name: &str, test: fn()) -> Trial {
        Trial::ignorable_test(format!("{}::{name}", self.name), move || {
            if Sandbox::new().shell(self.probe).code == Some(0) {
                test();
                return Ok(Completion::Completed);
            }
            let reason = format!("it needs {}, and `{}` fails", self.name, self.probe);
            if is_required(self.name) {
                Err(reason.into())
            } else {
                Ok(Completion::ignored_with(reason))
            }
        })
    }
}
