//! The experiment's chain from oneTBB, built by CMake against the installed library.

use std::fmt::Write;
use std::fs::File;

use septum::sdk::{Parameters, Registry, Table};
use septum::workflow::files::{self, FileType};
use septum::workflow::{Engine, Workflow};
use septum::{Device, Options};

use crate::site::{CRATE, Site, beside_the_tests};

/// Those of the events. They have three sets of constants, and one comes back.
const RUNS: [u32; 8] = [1, 1, 3, 3, 3, 6, 2, 2];
const PASSES: usize = 5;

/// Writes the events and each run's gains. Gives what the example should print, from an engine that
/// takes the gains from the workflow's own file of ranges.
fn prepare(site: &Site) -> String {
    let registry = Registry::linked().unwrap();
    let path = format!("{CRATE}/../../examples/experiment");
    let mut options = Options::default();
    options.rtc.cache.dir = beside_the_tests("kernel-cache");
    let device = Device::open(&options).unwrap();
    let engine = Engine::new(&Workflow::find(path, &registry).unwrap(), &device).unwrap();

    let generator = registry.generator("pixels.digis").unwrap();
    let write = |name: String, table: &Table| {
        let mut file = File::create(site.path(&name)).unwrap();
        let csv = FileType::of_path(name.as_ref()).unwrap();
        files::write(table, csv, &mut file, &device).unwrap();
    };

    site.sh("mkdir gains events");
    let mut expected = String::new();
    for (seed, run) in (0..).zip(RUNS) {
        let parameters = Parameters::new().with("run", run);
        let digis = generator.generate(&parameters, seed).unwrap();
        write(format!("events/{seed}.csv"), &digis);
        let gains = generator.generate(&parameters.with("table", "gains"), 0);
        write(format!("gains/{run}.csv"), &gains.unwrap());

        let outputs = engine.run(&digis, &Parameters::new()).unwrap();
        let table = |name| outputs.table(name).unwrap();
        let charges = table("hits").values::<i64>("charge").unwrap();
        let momenta = table("tracks").values::<f64>("pt").unwrap();
        assert!(momenta.len() > 200);
        writeln!(
            expected,
            "run {run}: {} hits of {} electrons, {} tracks of {:.6} GeV, {} vertices",
            charges.len(),
            charges.iter().sum::<i64>(),
            momenta.len(),
            momenta.iter().sum::<f64>(),
            table("vertices").rows(),
        )
        .unwrap();
    }
    expected
}

fn build_and_run(site: &Site, cmake_flags: &str) {
    let expected = prepare(site);
    site.sh(&format!(
        "cp -r $ROOT/examples/experiment experiment
         cmake -S experiment/host -B build -DCMAKE_PREFIX_PATH=$PWD/prefix {cmake_flags}
         cmake --build build"
    ));
    let run = format!("build/reconstruct experiment gains {PASSES} events/*.csv");
    assert_eq!(site.sh(&run), expected);

    // The events of other runs are in flight when this one fails.
    let output = site.shell(&format!("cp gains/1.csv gains/6.csv; {run}"));
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{message}");
    assert!(message.contains("`run` is 6"), "{message}");
}

pub fn the_example_gives_what_the_rust_engine_does(site: &Site) {
    build_and_run(site, "");
}

pub fn the_example_is_clean_under_address_sanitizer(site: &Site) {
    let flags = "-DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS=-fsanitize=address";
    // By default a finding has the status of the example's own errors.
    site.sh(r#"echo 'extern "C" const char *__asan_default_options() { return "exitcode=99"; }' > asan.h"#);
    build_and_run(site, &format!("{flags}' -include '$PWD/asan.h"));
}
