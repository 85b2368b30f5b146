//! The subcommands that list things.

use crate::sandbox::Sandbox;

fn listed(s: &Sandbox, line: &str) -> Vec<serde_json::Value> {
    serde_json::from_str(&s.sh(&format!("{line} --json")).out).unwrap()
}

#[test]
fn devices_explains_each_absence() {
    let s = Sandbox::new();
    let backends = listed(
        &s,
        "OCL_ICD_VENDORS=/nowhere OCL_ICD_FILENAMES= CUDA_VISIBLE_DEVICES= septum devices",
    );
    let names: Vec<_> = backends
        .iter()
        .map(|backend| {
            (
                backend["backend"].as_str().unwrap(),
                backend["reason"].is_string(),
            )
        })
        .collect();
    assert_eq!(
        names,
        [
            ("check", false),
            ("cpu", false),
            ("cuda", true),
            ("hip", true),
            ("opencl", true)
        ]
    );
    assert!(
        s.sh("CUDA_VISIBLE_DEVICES= septum devices")
            .out
            .contains("cuda is unavailable: ")
    );
}

#[test]
fn config_shows_where_each_value_came_from() {
    let s = Sandbox::new();
    s.write("a.toml", "\nstreams = 2\nthreads = 9");
    let entries = listed(
        &s,
        "SEPTUM_CONFIG=a.toml SEPTUM_RTC__MODE=never septum config --threads 3",
    );
    let source = |key: &str| {
        entries.iter().find(|entry| entry["key"] == key).unwrap()["source"]
            .as_str()
            .unwrap()
    };
    assert_eq!(
        ["streams", "rtc.mode", "threads", "device"].map(source),
        ["a.toml:2", "SEPTUM_RTC__MODE", "--threads", "default"]
    );
}

#[test]
fn a_profile_keeps_the_limits_of_the_site_and_a_file_replaces_them() {
    let s = Sandbox::new();
    s.write(
        "site.toml",
        "threads = 1\nstreams = 1\nmemory.device = '1 GiB'",
    );
    s.write("mine.toml", "");
    let keys_from_site = |flags: &str| {
        let line = format!("SEPTUM_ROOT=/opt SEPTUM_CONFIG=site.toml septum config {flags}");
        let sources = listed(&s, &line)
            .into_iter()
            .map(|entry| entry["source"].to_string());
        sources
            .filter(|source| source.contains("site.toml"))
            .count()
    };
    for (profile, _) in septum::config::PROFILES {
        assert_eq!(keys_from_site(&format!("-c {profile}")), 3, "{profile}");
    }
    assert_eq!(keys_from_site("-c cuda -c debug"), 3);
    assert_eq!(keys_from_site("-c mine.toml"), 0);
}

#[test]
fn kernels_have_signatures_origins_and_backends() {
    let s = Sandbox::new();
    s.write(
        "mine.cpp",
        "#include <septum.h>\nKERNEL(halve, INOUT(f32, x)) {}",
    );
    let [kernel] = &listed(&s, "septum kernels mine --set plugins=mine.cpp")[..] else {
        panic!()
    };
    assert!(
        kernel["signature"]
            .as_str()
            .unwrap()
            .contains("INOUT(f32, x)"),
        "{kernel}"
    );
    assert!(kernel["origin"] == "mine.cpp", "{kernel}");
    assert_eq!(
        kernel["backends"],
        serde_json::json!(["check", "cpu", "cuda", "hip"])
    );
    assert!(
        s.ok("kernels --stages")
            .out
            .contains("clue.cluster(dc, rhoc")
    );
}

#[test]
fn a_built_in_workflow_is_a_file_to_start_from() {
    let s = Sandbox::new();
    assert!(s.ok("workflows").out.contains("neighbour_weight"));
    s.sh("septum workflows clue > mine.toml");
    assert_eq!(
        s.ok("run mine.toml points.csv -p dc=1 -p rhoc=2").out,
        crate::sandbox::CLUSTERS
    );
}

#[test]
fn a_seed_fixes_the_sample() {
    let s = Sandbox::new();
    let sample = |seed: u32| {
        s.ok(&format!("generate clue -p points=50 --seed {seed}"))
            .out
    };
    assert!(sample(3) == sample(3) && sample(3) != sample(4) && sample(3).lines().count() == 51);
    assert!(s.ok("completions bash").out.contains("--keep-going"));
}
