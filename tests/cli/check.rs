//! Each bug of the gallery is found and named, each fix is clean, and so are the built-in workflows.

use crate::sandbox::{SEPTUM, Sandbox, example, has};

fn check_bug(name: &str, flags: &str, [kind, kernel, argument]: [&str; 3], index: Option<i64>) {
    let s = Sandbox::new();
    let line = format!(
        "septum check {} {flags} --json",
        example(&format!("bugs/{name}.toml"))
    );
    let ran = s.shell(&line);
    assert_eq!(ran.code, Some(1), "{ran:?}");
    let finding =
        &serde_json::from_str::<serde_json::Value>(&ran.out).expect(&ran.err)["findings"][0];
    assert!(
        finding["kind"] == kind
            && finding["kernel"] == format!("{name}.{kernel}")
            && finding["argument"] == argument,
        "{finding}"
    );
    assert!(
        index.is_none_or(|index| finding["index"] == index),
        "{finding}"
    );
    assert_eq!(
        s.shell(&format!(
            "{} --json",
            finding["reproduce"].as_str().unwrap()
        ))
        .out,
        ran.out
    );
    assert!(
        s.sh(&format!("{line} -p fixed=true"))
            .out
            .contains("\"findings\": []")
    );
}

macro_rules! gallery {
    ($($name:ident: $kind:literal $kernel:literal $argument:literal $index:expr;)*) => {$(
        #[test]
        fn $name() {
            check_bug(stringify!($name), if $kind == "endless" { "--timeout 1s" } else { "" }, [$kind, $kernel, $argument], $index);
        }
    )*};
}

gallery! {
    past_the_end: "out_of_bounds" "gaps" "time" Some(8);
    last_bin: "out_of_bounds" "fill" "bins" Some(4);
    assumes_block_size: "out_of_bounds" "largest" "tile" None;
    writes_its_input: "read_only" "clamp" "energy" None;
    divides_by_zero: "crash" "share" "" None;
    never_ends: "endless" "highest_bit" "" None;
    unwritten_rows: "uninitialised" "cut" "kept" Some(1);
    sum_not_zeroed: "uninitialised" "smooth" "sum" None;
    lost_counts: "race" "count" "counts" None;
    smooths_in_place: "race" "smooth" "smoothed" None;
    missing_barrier: "race" "reverse" "tile" None;
    order_of_arrival: "order_dependence" "number" "id" None;
    leaks_the_lanes: "order_dependence" "flag" "is_hot" Some(0);
    assumes_room: "out_of_bounds" "select_hot" "row" None;
    drops_the_overflow: "overflow" "select_hot" "row" None;
}

#[test]
fn plain_cast() {
    if has("opencl", &format!("{SEPTUM} devices | grep '^opencl  '")) {
        check_bug(
            "plain_cast",
            "--against opencl",
            ["divergence", "ticks", "tick"],
            Some(3),
        );
    }
}

#[test]
fn the_built_in_workflows_are_clean() {
    let s = Sandbox::new();
    s.ok("generate clue -p points=10000 -p batches=3 -o p.csv && septum generate tracker -p geometry=its -o its.csv");
    s.ok("check clue p.csv -p dc=3 -p rhoc=20 -p summary=true -p details=true");
    s.ok("check clue points.csv -p dc=3 -p rhoc=2 -p periods=0,10 -p density=gaussian --seed 5");
    s.ok("check tracker && septum check tracker its.csv -p layers=7 -p field=0.5");
    s.ok(&format!("check {}", example("chain")));
}

#[test]
fn clang_can_be_the_watching_compiler() {
    if has("clang", "clang --version") {
        check_bug(
            "lost_counts",
            "--set rtc.compiler=clang",
            ["race", "count", "counts"],
            None,
        );
    }
}
