//! The installed library, as programs in C, C++ and Python use it.

mod example;
mod header;
mod site;

use libtest_mimic::{Arguments, Completion, Trial};

use crate::site::Site;

const CXX: &str = "c++ --version";
const PKG_CONFIG: &str = "c++ --version && pkg-config --version";
const TBB: &str = "cmake --version && echo '#include <oneapi/tbb/version.h>' | c++ -E -x c++ -";
const MANUAL: &str = "ls $COMMAND_FOLDER/septum && pkg-config --exists tbb && cmake --version";
const OPENCL: &str = "c++ --version && ls /etc/OpenCL/vendors/*.icd";
const CUDA: &str = "c++ --version && nvidia-smi";
const PYARROW: &str = "python3 -c 'import pyarrow'";

const WARNINGS: &str = "-Wall -Wextra -Wpedantic -Werror";
const LINK: &str =
    "-I prefix/include -L prefix/lib -Wl,-rpath,$PWD/prefix/lib -lseptum_host -pthread";

fn calls_from_c_give_results_or_name_the_mistake(site: &Site) {
    site.sh(&format!(
        "cc -std=c99 {WARNINGS} $TESTS/calls.c -o calls {LINK} && ./calls $TESTS/scale.toml"
    ));
}

fn the_cpp_layer_is_built_by_pkg_config_from_a_prefix_that_has_moved(site: &Site) {
    site.sh("mv prefix moved");
    let flags = "$(PKG_CONFIG_PATH=$PWD/moved/lib/pkgconfig pkg-config --cflags --libs septum)";
    site.sh(&format!(
        "c++ -std=c++17 {WARNINGS} -fsanitize=address $TESTS/layer.cpp -o layer {flags}
         ./layer $TESTS/scale.toml"
    ));
}

fn one_file_can_include_the_headers_for_hosts_and_for_plugins(site: &Site) {
    let flags = "-fsyntax-only -I prefix/include -I $ROOT/plugins/sdk/include -x c++ /dev/null";
    site.sh(&format!(
        "c++ -std=c++20 {WARNINGS} -include septum_host.hpp -include septum_plugin.h {flags}
         c++ -std=c++17 {WARNINGS} -include septum_plugin.h -include septum_host.hpp {flags}"
    ));
}

fn buffers_on_the_callers_queue_are_read_in_its_order(site: &Site) {
    site.sh(&format!(
        "c++ -std=c++17 {WARNINGS} $TESTS/opencl.cpp -o opencl {LINK} -l:libOpenCL.so.1
         ./opencl $TESTS/scale.toml"
    ));
}

fn buffers_on_the_callers_cuda_stream_are_read_in_its_order(site: &Site) {
    site.sh(&format!(
        "c++ -std=c++17 {WARNINGS} $TESTS/cuda.cpp -o cuda {LINK} -l:libcuda.so.1
         ./cuda $TESTS/scale.toml"
    ));
}

fn tables_come_from_pyarrow_and_go_back(site: &Site) {
    site.sh("python3 $TESTS/arrow.py prefix/lib/libseptum_host.so $TESTS/scale.toml");
}

/// The page needs the command too, which the tests of the root package have had built.
fn the_examples_in_the_manual_run(site: &Site) {
    site.sh(
        "export PATH=$COMMAND_FOLDER:$PATH CMAKE_PREFIX_PATH=$PWD/prefix
         export PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig
         mkdir empty && cd empty && $ROOT/scripts/run-page $ROOT/docs/hosts.md",
    );
}

/// A test that is ignored if the shell line `probe` fails. In CI it fails too, unless it needs a GPU.
fn trial(name: &str, probe: &'static str, test: fn(&Site)) -> Trial {
    Trial::ignorable_test(name, move || {
        let site = Site::new();
        if site.shell(probe).status.success() {
            test(&site);
            return Ok(Completion::Completed);
        }
        let reason = format!("`{probe}` fails");
        if std::env::var_os("CI").is_some() && probe != CUDA {
            Err(reason.into())
        } else {
            Ok(Completion::ignored_with(reason))
        }
    })
}

macro_rules! trials {
    ($($probe:tt: $test:path,)*) => { vec![$(trial(stringify!($test), $probe, $test)),*] };
}

fn main() {
    let trials = trials! {
        "true": header::the_header_is_what_cbindgen_generates,
        "true": calls_from_c_give_results_or_name_the_mistake,
        CXX: one_file_can_include_the_headers_for_hosts_and_for_plugins,
        OPENCL: buffers_on_the_callers_queue_are_read_in_its_order,
        CUDA: buffers_on_the_callers_cuda_stream_are_read_in_its_order,
        PKG_CONFIG: the_cpp_layer_is_built_by_pkg_config_from_a_prefix_that_has_moved,
        PYARROW: tables_come_from_pyarrow_and_go_back,
        MANUAL: the_examples_in_the_manual_run,
        TBB: example::the_example_gives_what_the_rust_engine_does,
        TBB: example::the_example_is_clean_under_address_sanitizer,
    };
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
