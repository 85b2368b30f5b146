//! Shared libraries whose building or running takes other tools.

use crate::sandbox::Sandbox;

pub fn a_new_cpp_plugin_is_built_tested_installed_and_found_by_name() {
    let s = Sandbox::new();
    s.ok("plugin new my-cpp --lang cpp");
    s.sh("cd my-cpp && cmake -B build && cmake --build build && ctest --test-dir build");
    let expected = s.read("my-cpp/expected.csv");
    let built = s.ok("run my-cpp/library.toml my-cpp/sample.csv");
    assert_eq!(built.out, expected);

    s.sh("cmake --install my-cpp/build --prefix site && rm -r my-cpp");
    s.write("hits.csv", "adc\n30\n10\n20\n");
    let installed = "SEPTUM_PLUGIN_PATH=site/lib/septum SEPTUM_PLUGINS=my-cpp";
    assert_eq!(
        s.sh(&format!("{installed} septum run my-cpp hits.csv")).out,
        expected
    );
}

pub fn the_example_backend_gives_the_cpus_bytes_and_passes_the_suite() {
    let s = Sandbox::new();
    let tests = std::env::current_exe().unwrap();
    let library = tests.with_file_name("libseptum_example_backend.so");
    s.write(
        "site.toml",
        format!("backend = 'example'\nplugins = [{library:?}]"),
    );

    s.ok("run clue -o cpu.csv");
    s.ok("run clue -o example.csv -c site.toml --report r.json");
    assert_eq!(s.json("r.json")["backend"], "example");
    assert!(s.read("example.csv") == s.read("cpu.csv"));

    // The other groups test the compiler and the driver, and are run on `opencl`.
    for group in [
        "streams", "ordering", "errors", "memory", "threads", "graphs", "model",
    ] {
        s.ok(&format!("conformance ::{group}:: -c site.toml"));
    }
}
