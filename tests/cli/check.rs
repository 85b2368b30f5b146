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

#[test]
fn a_stage_that_is_wrongly_replayable_is_found_on_one_input() {
    let s = Sandbox::new();
    s.write(
        "w.toml",
        "plugins = ['libabove.so']\nsteps = [{ stage = 'above.rows' }]\n[outputs.hits]",
    );
    s.write("few.csv", "adc\n1\n9\n");
    // These rows fill a recording's capacity exactly.
    s.write("full.csv", format!("adc\n{}9\n", "1\n".repeat(255)));
    let build = |source: &str| {
        s.write("stage.c", source);
        s.sh("septum plugin header > septum_plugin.h && cc -shared -fPIC -o libabove.so stage.c");
    };

    let sound = include_str!("replayable.c");
    build(sound);
    s.ok("check w.toml few.csv full.csv");

    // This one gives its kernel the capacity as a value.
    let wrong = sound
        .replace("OUT(u32, count))", "OUT(u32, count), VALUE(u32, n))")
        .replace("rows[found] = row", "rows[found] = n - row")
        .replace(
            "septum_span(count),",
            "septum_span(count), septum_u32(cx->rows),",
        )
        .replace("arguments, 3", "arguments, 4");
    build(&wrong);
    for input in ["few.csv", "full.csv"] {
        let ran = s.shell(&format!("septum check w.toml {input}"));
        let is_found = ran.err.contains("replay in `above.rows`, at `row[0]`");
        assert!(ran.code == Some(1) && is_found, "{ran:?}");
    }
}
