//! Every kernel compiles for every kind of target. None of this needs a GPU.

#[path = "support/targets.rs"]
mod targets;

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

use libtest_mimic::{Completion, Failed, Trial};
use septum::lang::{Target, Translation};
use septum::sdk::Registry;
use septum::{ErrorKind, Module};

use crate::targets::skip;

fn with_nvrtc(module: &Module) -> Result<Completion, Failed> {
    let cuda = septum::backend::factories()
        .into_iter()
        .find(|factory| factory.name() == "cuda")
        .unwrap();
    let options = targets::options(&["rtc.arch=sm_90", "rtc.cache.enabled=false"]);
    let count_compiled = || -> septum::Result<_> {
        let compiler = cuda.precompiler(&options)?;
        compiler.compile(module, &[], None)?;
        Ok(compiler.stats().compiled)
    };

    match count_compiled() {
        Err(error) if error.kind() == ErrorKind::Unavailable => skip("nvrtc", error),
        Err(error) => Err(error.into()),
        Ok(0) => Err("nothing was compiled".into()),
        Ok(_) => Ok(Completion::Completed),
    }
}

/// Drivers accept more than the standard does, so clang is the judge.
fn with_clang(module: &Module, target: Target, flags: &[&str]) -> Result<Completion, Failed> {
    let text = module
        .source()
        .translate(&Translation::new(target, "test"))?
        .text;
    // clang takes these in OpenCL C, and NVIDIA's compiler does not.
    if target == Target::OpenCl && text.contains("__VA_ARGS__") {
        return Err("OpenCL C 1.2 has no variadic macros".into());
    }

    let spawned = Command::new("clang")
        .args(flags)
        .args(["-fsyntax-only", "-Werror", "-"])
        .stdin(Stdio::piped())
        .spawn();
    let mut clang = match spawned {
        Err(cause) => return skip("clang", format!("cannot start clang: {cause}")),
        Ok(clang) => clang,
    };
    clang.stdin.take().unwrap().write_all(text.as_bytes())?;
    if clang.wait()?.success() {
        Ok(Completion::Completed)
    } else {
        Err("clang refused it".into())
    }
}

fn main() {
    let registry = Registry::linked().unwrap();
    let modules: BTreeMap<u64, Arc<Module>> = registry
        .kernels()
        .iter()
        .map(|(_, module, _)| module)
        .chain(septum_conformance::modules().unwrap())
        .map(|module| (module.id(), module.clone()))
        .collect();
    for plugin in ["clue", "tracker", "primitives", "conformance"] {
        assert!(modules.values().any(|module| module.plugin() == plugin));
    }

    for module in modules
        .values()
        .filter(|module| module.plugin() != "conformance")
    {
        let source = module.source();
        let is_native = Target::ALL.iter().any(|&target| source.is_native(target));
        assert!(!is_native, "the built-in `{}` is native", source.name());
    }

    type Compile = fn(&Module) -> Result<Completion, Failed>;
    let compilers: [(&str, Compile); 4] = [
        ("nvrtc", with_nvrtc),
        ("opencl_c_1_2", |module| {
            with_clang(
                module,
                Target::OpenCl,
                &["-xcl", "-cl-std=CL1.2", "--target=spir64"],
            )
        }),
        ("clang", |module| {
            with_clang(module, Target::Cpu, &["-xc", "-Wno-psabi"])
        }),
        ("clang_for_neon", |module| {
            with_clang(
                module,
                Target::Cpu,
                &["-xc", "-Wno-psabi", "--target=aarch64-linux-gnu"],
            )
        }),
    ];

    let mut trials = Vec::new();
    for module in modules.values() {
        for (compiler, compile) in compilers {
            let name = format!("{compiler}::{}", module.source().name());
            let module = module.clone();
            trials.push(Trial::ignorable_test(name, move || compile(&module)));
        }
    }
    septum_conformance::run(trials)
}
