//! Prebuilt kernels keep their bits under a `CC` that has fast maths on.

use std::path::Path;
use std::process::{Command, Output};

use libtest_mimic::{Arguments, Failed, Trial};

/// Makes this program the build script of the source that it names.
const SOURCE: &str = "TEST_BUILD_SOURCE";

/// Fast maths reorders the sum, and then `main` gives 1.
const PROGRAM: &str = "#pragma septum native
#include <septum.h>
KERNEL(unused) {}
volatile f32 one = 1.0f;
int main(void) { return (int)(one + 1e9f - 1e9f); }";

/// Builds [`PROGRAM`] in `folder` as Cargo would, with a shell script as `CC`.
fn build(folder: &Path, wrapper: &str) -> Result<Output, Failed> {
    std::fs::write(folder.join("k.c"), PROGRAM)?;
    std::fs::write(folder.join("text"), format!("#!/bin/sh\n{wrapper}\n"))?;
    // By another process, so that no other test's child holds it open for writing when it is run.
    Command::new("install")
        .args(["text", "wrapper"])
        .current_dir(folder)
        .status()?;
    let arch = std::env::consts::ARCH;
    let target = format!("{arch}-unknown-linux-gnu");
    let output = Command::new(std::env::current_exe()?)
        .env(SOURCE, folder.join("k.c"))
        .env("CC", folder.join("wrapper"))
        // It would win over `CC`.
        .env_remove("HOST_CC")
        .env("OUT_DIR", folder)
        .envs([("HOST", &target), ("TARGET", &target)])
        .envs([("CARGO_CFG_TARGET_ARCH", arch), ("DEBUG", "false")])
        .envs([("CARGO_PKG_NAME", "p"), ("CARGO_PKG_VERSION", "1")])
        .output()?;
    Ok(output)
}

fn a_default_of_fast_maths_is_overruled() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let built = build(folder.path(), "exec cc -ffast-math \"$@\"")?;
    assert!(built.status.success(), "{built:?}");
    let ran = Command::new("sh")
        .args(["-c", "cc *baseline.o -o program && ./program"])
        .current_dir(&folder)
        .output()?;
    assert!(ran.status.success(), "{ran:?}");
    Ok(())
}

fn fast_maths_that_cannot_be_overruled_is_refused() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let built = build(folder.path(), "exec cc \"$@\" -ffast-math")?;
    let said = String::from_utf8_lossy(&built.stderr);
    assert!(
        !built.status.success() && said.contains("same bits"),
        "{said}"
    );
    Ok(())
}

fn main() {
    if let Some(source) = std::env::var_os(SOURCE) {
        return septum_build::kernels(&[source]);
    }
    let trials = vec![
        Trial::test(
            "a_default_of_fast_maths_is_overruled",
            a_default_of_fast_maths_is_overruled,
        ),
        Trial::test(
            "fast_maths_that_cannot_be_overruled_is_refused",
            fast_maths_that_cannot_be_overruled_is_refused,
        ),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
