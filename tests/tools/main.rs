//! The command together with tools that not every machine has.

mod compilers;
mod components;
mod debugger;
#[path = "../support/fast_maths.rs"]
mod fast_maths;
#[path = "../support/gallery.rs"]
mod gallery;
mod interchange;
mod launchers;
mod libraries;
mod mounts;
mod opencl;
mod owners;
mod porting;
#[path = "../cli/sandbox.rs"]
#[allow(dead_code, reason = "the tests of the command use the rest")]
mod sandbox;
mod system_calls;
#[path = "../support/targets.rs"]
mod targets;
mod tool;

use libtest_mimic::{Arguments, Trial};

use crate::tool::{
    ALPAKA, CGROUPS, CLANG, CMAKE, CUDA, GDB, HIPRTC, MOUNTS, MPI, NVRTC, OPENCL, PYTHON, ROOT,
    SLURM, STRACE,
};

/// A test for each line, with the tool that it needs.
macro_rules! trials {
    ($($tool:ident: $module:ident::$test:ident,)*) => {
        vec![$($tool.trial(stringify!($test), $module::$test)),*]
    };
}

fn main() {
    let mut trials = trials! {
        ALPAKA: porting::the_program_for_alpaka_prints_what_septum_does,
        CGROUPS: mounts::both_arenas_share_the_limit_of_the_cgroup,
        CLANG: compilers::a_wrapper_does_not_hide_a_change_of_the_real_compiler,
        CLANG: compilers::clang_can_be_the_watching_compiler,
        CLANG: compilers::clang_with_fast_maths_by_default_gives_the_same_bits,
        CMAKE: libraries::a_new_cpp_plugin_is_built_tested_installed_and_found_by_name,
        GDB: debugger::gdb_stops_at_a_line_of_the_users_kernel,
        HIPRTC: compilers::hiprtc_fills_a_bundle_and_an_unknown_architecture_is_an_error,
        MOUNTS: mounts::a_full_disk_leaves_the_old_set_of_outputs,
        MOUNTS: mounts::a_full_temporary_folder_is_named,
        MOUNTS: mounts::folders_that_forbid_executing_do_no_harm,
        MPI: launchers::two_ranks_under_mpirun_share_out_the_inputs,
        NVRTC: compilers::nvrtc_makes_a_cubin_or_else_ptx_or_names_both_versions,
        OPENCL: libraries::the_example_backend_gives_the_cpus_bytes_and_passes_the_suite,
        OPENCL: opencl::a_crash_names_the_kernel_and_the_input,
        OPENCL: opencl::a_large_private_array_runs_or_is_refused_by_its_size,
        OPENCL: opencl::a_stall_names_the_kernel_and_the_input_and_ends_the_run,
        OPENCL: opencl::ever_larger_inputs_may_run_side_by_side,
        OPENCL: opencl::a_plain_cast_diverges,
        OPENCL: opencl::one_step_can_stay_on_the_cpu_device,
        OPENCL: opencl::the_example_chain_gives_the_bytes_of_the_cpu_device,
        PYTHON: interchange::binary_files_are_read_whole_and_carried_unchanged,
        PYTHON: interchange::numpy_pandas_and_pyarrow_read_and_write_our_files,
        PYTHON: interchange::steps_on_tables_agree_with_pandas_and_fsum,
        PYTHON: interchange::the_schemas_accept_our_files_and_refuse_a_mistake,
        ROOT: owners::cached_code_is_taken_from_the_folders_owner_but_no_other_user,
        SLURM: launchers::a_slurm_job_array_shares_out_the_inputs,
        SLURM: launchers::a_job_that_a_task_submits_is_no_task,
        STRACE: system_calls::a_kill_at_any_rename_mixes_no_outputs,
        STRACE: system_calls::files_are_synced_in_groups_before_they_appear,
        STRACE: system_calls::each_folder_is_synced_once_after_its_outputs,
    };

    let name = "the_components_library_equals_a_union_find";
    trials.extend([
        Trial::test(format!("cpu::{name}"), || {
            components::the_library_equals_a_union_find("cpu");
            Ok(())
        }),
        CUDA.trial(name, || components::the_library_equals_a_union_find("cuda")),
        OPENCL.trial(name, || {
            components::the_library_equals_a_union_find("opencl")
        }),
    ]);
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
