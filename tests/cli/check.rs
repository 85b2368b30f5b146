//! Each bug of the gallery is found and named. Each fix is clean, as are the built-in workflows.

use crate::gallery::check_bug;
use crate::sandbox::{Sandbox, example};

macro_rules! gallery {
    ($($name:ident: $kind:literal $kernel:literal $argument:literal $index:expr;)*) => {$(
        #[test]
        fn $name() {
            let flags = if $kind == "endless" { "--timeout 1s" } else { "" };
            check_bug(stringify!($name), flags, [$kind, $kernel, $argument], $index);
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
fn the_built_in_workflows_are_clean() {
    let s = Sandbox::new();
    s.ok("generate clue -p points=10000 -p batches=3 -o p.csv && \
         septum generate tracker -p geometry=its -o its.csv");
    s.ok("check clue p.csv -p dc=3 -p rhoc=20 -p summary=true -p details=true");
    s.ok("check clue points.csv -p dc=3 -p rhoc=2 -p periods=0,10 -p density=gaussian --seed 5");
    s.ok("check tracker && septum check tracker its.csv -p layers=7 -p field=0.5");
    s.ok("check tracker -p max_holes=1");
    s.ok(&format!("check {}", example("chain")));
}

#[test]
fn it_runs_and_finds_bugs_under_a_limit_on_addresses() {
    let s = Sandbox::new();
    let limited = "ulimit -v 6000000; septum check --threads 2";
    s.sh(&format!("{limited} clue points.csv -p dc=1 -p rhoc=2"));
    let ran = s.shell(&format!("{limited} {}", example("bugs/past_the_end.toml")));
    assert!(
        ran.code == Some(1) && ran.err.contains("`time[8]`"),
        "{ran:?}"
    );
}
