//! Compilers other than the system's own.

use crate::gallery::check_bug;
use crate::sandbox::{CLUE, CLUSTERS, Sandbox};

pub fn a_wrapper_does_not_hide_a_change_of_the_real_compiler() {
    let s = Sandbox::with_plugin();
    s.script("wrapper", "exec $REAL \"$@\"");
    let compiled = ["cc", "clang", "cc"].map(|real| {
        let run = s.run_plugin(&format!("REAL={real}"), "--set rtc.compiler=./wrapper");
        run.compiled
    });
    assert_eq!(compiled, [1, 1, 0]);
    let line = format!("CC=clang septum {CLUE} points.csv --set rtc.mode=always");
    assert_eq!(s.sh(&line).out, CLUSTERS);
}

pub fn clang_can_be_the_watching_compiler() {
    let finding = ["race", "count", "counts"];
    check_bug("lost_counts", "--set rtc.compiler=clang", finding, None);
}

pub fn nvrtc_makes_a_cubin_or_else_ptx_or_names_both_versions() {
    let s = Sandbox::with_plugin();
    s.ok("compile p --arch sm_90 -o known");
    s.ok("compile p --arch sm_130 -o newer");
    s.ok("compile p --arch sm_90a");
    s.refused("compile p --arch sm_900", 2, &["sm_900", "latest GPU"]);
    let holds = |bundle, mark: &[u8]| {
        let mut files = s.files(bundle).into_iter();
        files.any(|(_, bytes)| bytes.windows(mark.len()).any(|part| part == mark))
    };
    assert!(holds("known", b"\x7fELF"));
    assert!(!holds("newer", b"\x7fELF"));
    assert!(holds("newer", b".visible .entry"));
    s.refused(
        "compile p --arch sm_20",
        1,
        &["driver's CUDA is", "NVRTC is"],
    );
}

pub fn hiprtc_fills_a_bundle_and_an_unknown_architecture_is_an_error() {
    let s = Sandbox::with_plugin();
    s.ok("compile p --arch gfx90a,gfx1100 -o bundle");
    let manifest = s.read("bundle/bundle.json");
    assert!(manifest.contains("gfx90a") && manifest.contains("gfx1100"));
    assert!(
        s.ok("compile p --arch gfx90a")
            .err
            .contains("compiled 0 units")
    );

    s.refused("compile p --arch gfx90b", 2, &["`gfx90b`", "did you mean"]);
    s.refused("compile p --arch hip:gfx90a:wrong+", 2, &["gfx90a:wrong+"]);
}

pub fn clang_with_fast_maths_by_default_gives_the_same_bits() {
    crate::fast_maths::check_wrappers_of("clang");
}
