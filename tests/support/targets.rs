//! The devices that tests run on.

#![allow(
    dead_code,
    unused_macros,
    unused_imports,
    reason = "each test program uses its own part"
)]

use libtest_mimic::{Completion, Failed};
use septum::Options;
use septum::backend::DeviceInfo;
use septum::config::Layers;
use septum_conformance::{Feature, Target};

/// In CI only a GPU may be absent. `TEST_NEEDS=cuda,opencl` makes those backends required anywhere.
pub fn is_required(what: &str) -> bool {
    let in_ci = std::env::var_os("CI").is_some() && !["cuda", "hip"].contains(&what);
    in_ci
        || std::env::var("TEST_NEEDS").is_ok_and(|needs| needs.split(',').any(|need| need == what))
}

/// The outcome of a test that cannot do without `what`, which is absent.
pub fn skip(what: &str, why: impl std::fmt::Display) -> Result<Completion, Failed> {
    if is_required(what) {
        Err(why.into())
    } else {
        Ok(Completion::ignored_with(format!("skipped: {why}")))
    }
}

/// Keys on top of the `SEPTUM_*` variables, with a cache that the tests share.
pub fn options(keys: &[&str]) -> Options {
    let cache = std::env::current_exe()
        .unwrap()
        .with_file_name("kernel-cache");
    let mut layers = Layers::usual::<&str>(&[])
        .unwrap()
        .set_key("rtc.cache.dir", cache.to_str().unwrap(), "the tests")
        .unwrap();
    for key in keys {
        layers = layers.set(key).unwrap();
    }
    layers.build().unwrap().options().clone()
}

/// The CPU device with each of these thread counts, prebuilt and compiled at run time; then
/// OpenCL, CUDA and HIP.
pub fn targets(thread_counts: &[usize], keys: &[&str]) -> Vec<Target> {
    let options = |own: &[&str]| options(&[keys, own].concat());
    let mut targets = Vec::new();
    for threads in thread_counts {
        for (name, mode) in [("prebuilt", "never"), ("rtc", "always")] {
            let options = options(&[
                "backend=cpu",
                &format!("threads={threads}"),
                &format!("rtc.mode={mode}"),
            ]);
            let target = Target::new(&format!("cpu_{name}_{threads}"), options);
            targets.push(target.required(true).lacking(Feature::NativeStreams));
        }
    }

    let with_driver = |backend: &str| {
        Target::new(backend, options(&[&format!("backend={backend}")]))
            .required(is_required(backend))
    };
    targets.push(with_driver("opencl").lacking(Feature::Cpp));
    targets.push(with_driver("cuda"));
    targets.push(with_driver("hip"));

    // This is a matter of the machine, whatever the backend.
    let is_small = |device: &DeviceInfo| device.largest_allocation_bytes <= 4 << 30;
    targets
        .into_iter()
        .map(|target| target.lacking_if(Feature::LargeBuffers, is_small))
        .collect()
}

/// A test on `target` for each function.
macro_rules! trials {
    ($target:expr; $($test:ident),* $(,)?) => { [$($target.trial(stringify!($test), $test)),*] };
}
pub(crate) use trials;
