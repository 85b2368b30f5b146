//! hiprtc's machine code, which must fuse no product but inside exact divisions and roots.
//!
//! This is a program of its own, since ROCm may bring a newer C++ library than NVRTC has loaded.

#[path = "support/targets.rs"]
mod targets;

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;

use libtest_mimic::{Completion, Failed, Trial};
use septum::sdk::Registry;
use septum::{ErrorKind, Module};

use crate::targets::skip;

const ARCHS: [&str; 2] = ["gfx90a", "gfx1100"];
const DISASSEMBLER: &str = "llvm-objdump-19";

/// An instruction that occurs once in each division or root, with the fused products of that.
const EXACT_SEQUENCES: [(&str, usize); 4] = [
    ("v_div_fixup_f32", 5),
    ("v_div_fixup_f64", 5),
    ("v_sqrt_f32", 2),
    ("v_rsq_f64", 7),
];

/// What became of one module on one architecture.
enum Outcome {
    Absent(String),
    /// The kernels that have more fused products than their divisions and roots account for.
    Fusing(Vec<String>),
}

fn main() {
    let registry = Registry::linked().unwrap();
    let modules: BTreeMap<u64, Arc<Module>> = registry
        .kernels()
        .iter()
        .map(|(_, module, _)| (module.id(), module.clone()))
        .collect();
    assert!(modules.values().any(|module| module.plugin() == "clue"));

    let mut trials = vec![Trial::ignorable_test(
        "a_fused_product_is_found",
        a_fused_product_is_found,
    )];
    for module in modules.into_values() {
        let name = module.source().name().to_owned();
        trials.push(Trial::ignorable_test(name, move || {
            check_both_archs(&module)
        }));
    }
    septum_conformance::run(trials)
}

fn check_both_archs(module: &Module) -> Result<Completion, Failed> {
    let outcomes = std::thread::scope(|scope| {
        let threads = ARCHS.map(|arch| scope.spawn(move || examine(module, arch, "")));
        threads.map(|thread| thread.join().unwrap())
    });
    for (arch, outcome) in ARCHS.iter().zip(outcomes) {
        match outcome? {
            Outcome::Absent(why) => return skip("hiprtc", why),
            Outcome::Fusing(kernels) => assert!(kernels.is_empty(), "{arch}: {kernels:?}"),
        }
    }
    Ok(Completion::Completed)
}

fn a_fused_product_is_found() -> Result<Completion, Failed> {
    let text = "KERNEL(k, INOUT(f32, x)) { FOR_EACH(i, LEN(x)) x[i] = 1.0f / x[i] + x[i] * 3.0f; }";
    let module = Module::from_text("sample", text)?;
    for arch in ARCHS {
        for (flag, expected) in [("", 0), ("'-ffp-contract=fast'", 1)] {
            match examine(&module, arch, flag)? {
                Outcome::Absent(why) => return skip("hiprtc", why),
                Outcome::Fusing(kernels) => assert_eq!(kernels.len(), expected, "{arch} {flag}"),
            }
        }
    }
    Ok(Completion::Completed)
}

fn examine(module: &Module, arch: &str, flags: &str) -> Result<Outcome, Failed> {
    let factories = septum::backend::factories();
    let hip = factories
        .iter()
        .find(|factory| factory.name() == "hip")
        .unwrap();
    let options = targets::options(&[
        &format!("rtc.arch={arch}"),
        &format!("rtc.flags=[{flags}]"),
        "rtc.cache.enabled=false",
    ]);
    let bundle = tempfile::tempdir()?;
    match hip
        .precompiler(&options)?
        .compile(module, &[], Some(bundle.path()))
    {
        Err(error) if error.kind() == ErrorKind::Unavailable => {
            return Ok(Outcome::Absent(error.to_string()));
        }
        compiled => compiled?,
    }

    let mut listing = String::new();
    for entry in bundle.path().read_dir()? {
        let bytes = std::fs::read(entry?.path())?;
        let Some(start) = bytes.windows(4).position(|part| part == b"\x7fELF") else {
            continue;
        };
        let code = tempfile::NamedTempFile::new()?;
        std::fs::write(&code, &bytes[start..])?;
        match Command::new(DISASSEMBLER)
            .arg("-d")
            .arg(code.path())
            .output()
        {
            Ok(output) => listing += &String::from_utf8_lossy(&output.stdout),
            Err(cause) => {
                return Ok(Outcome::Absent(format!(
                    "cannot start {DISASSEMBLER}: {cause}"
                )));
            }
        }
    }

    // Each function's listing starts with its name in angle brackets.
    let functions: Vec<&str> = listing
        .split("\n\n")
        .filter(|part| part.contains(">:\n"))
        .collect();
    assert!(functions.len() >= module.kernels().len(), "{listing}");
    let fusing = functions
        .into_iter()
        .filter(|function| fuses_more_than_it_must(function));
    Ok(Outcome::Fusing(
        fusing
            .map(|function| function.lines().next().unwrap().to_owned())
            .collect(),
    ))
}

fn fuses_more_than_it_must(function: &str) -> bool {
    let mut fused = 0;
    let mut allowed = 0;
    // A line of gfx1100's may have two instructions.
    for instruction in function
        .split_whitespace()
        .filter(|word| word.starts_with("v_"))
    {
        let is_of_floats = ["_f16", "_f32", "_f64"]
            .iter()
            .any(|ty| instruction.contains(ty));
        let is_product_and_sum = ["_fma", "_mad", "_mac"]
            .iter()
            .any(|op| instruction.contains(op));
        if is_of_floats && is_product_and_sum && !instruction.starts_with("v_div_fmas") {
            fused += 1;
        }
        let sequence = EXACT_SEQUENCES
            .iter()
            .find(|(mark, _)| instruction.starts_with(mark));
        allowed += sequence.map_or(0, |(_, products)| *products);
    }
    fused > allowed
}
