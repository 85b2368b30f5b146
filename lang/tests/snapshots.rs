//! What each target is given for the kernel that `README.md` follows.
//!
//! `TEST_UPDATE_SNAPSHOTS=1` writes the files anew.

use std::path::Path;

use septum_lang::{Source, Target, Translation};

#[test]
fn each_target_is_given_its_snapshot() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots");
    let source = Source::from_file(folder.join("calibrate.c")).unwrap();
    // HIP differs from CUDA only in the prelude.
    for (target, name) in
        Target::ALL
            .into_iter()
            .zip(["cpu.txt", "cuda.txt", "opencl.txt", "cuda.txt"])
    {
        let text = source
            .translate(&Translation::new(target, "test"))
            .unwrap()
            .text;
        let (_prelude, code) = text.split_once("#line 1 \"septum/entry\"\n").unwrap();
        if std::env::var_os("TEST_UPDATE_SNAPSHOTS").is_some() {
            std::fs::write(folder.join(name), code).unwrap();
        }
        assert_eq!(
            code,
            std::fs::read_to_string(folder.join(name)).unwrap(),
            "{name}"
        );
    }
}
