//! Shared libraries in C that bring a backend, a format, a workflow, or a stage that uses primitives.

use crate::sandbox::Sandbox;

const BACKEND: &str = include_str!("libraries/backend.c");
const FORMAT: &str = include_str!("libraries/format.c");
const PRIMITIVES: &str = include_str!("libraries/primitives.c");

/// Builds `libown.so`.
fn build(s: &Sandbox, source: &str, flags: &str) {
    s.write("own.c", source);
    for header in ["plugin", "backend", "format"] {
        s.ok(&format!("plugin header {header} > septum_{header}.h"));
    }
    s.sh(&format!(
        "cc -Wall -Werror -shared -fPIC {flags} own.c -o libown.so -ldl"
    ));
}

fn with_toy_backend() -> Sandbox {
    let s = Sandbox::with_plugin();
    build(&s, BACKEND, "-DNAME='\"toy\"'");
    s
}

const ON_THE_TOY: &str = "--set plugins=libown.so --backend toy";

#[test]
fn a_backend_in_c_runs_a_kernel_that_the_host_translates_and_caches() {
    let s = with_toy_backend();
    let listed = s
        .ok("devices --set plugins=libown.so --set backends.toy.colour=red")
        .out;
    let row = listed.lines().find(|row| row.starts_with("toy ")).unwrap();
    assert!(
        row.contains("a toy") && row.contains("painted red"),
        "{listed}"
    );

    assert_eq!(s.run_plugin("", ON_THE_TOY).compiled, 1);
    assert_eq!(s.json("r.json")["backend"], "toy");
    assert_eq!(s.run_plugin("", ON_THE_TOY).compiled, 0);

    s.ok(&format!("compile p {ON_THE_TOY} -o bundle"));
    let from_bundle =
        format!("{ON_THE_TOY} --set rtc.bundles=bundle --set rtc.cache.enabled=false");
    assert_eq!(s.run_plugin("FAULT=compiler", &from_bundle).compiled, 0);
}

#[test]
fn a_backend_that_cannot_be_used_is_an_error_that_names_its_library() {
    let s = with_toy_backend();
    for (fault, reason) in [("open", "the cable is loose"), ("incomplete", "`record`")] {
        let ran = s.shell(&format!("FAULT={fault} septum run p {ON_THE_TOY}"));
        assert_eq!(ran.code, Some(1), "{ran:?}");
        for word in ["libown.so", "`toy`", reason] {
            assert!(ran.err.contains(word), "{ran:?}");
        }
    }

    build(&s, BACKEND, "-DNAME='\"cpu\"'");
    s.refused(
        "devices --set plugins=libown.so",
        1,
        &["libown.so", "`cpu`"],
    );
}

#[test]
fn a_device_that_opens_but_is_of_no_use_is_passed_over_with_the_reason() {
    let s = with_toy_backend();
    let faults = [
        ("compiler", "its compiler is missing"),
        ("memory", "others have all its memory"),
        ("maths", "it flushes denormals"),
    ];
    for backends in ["auto", "toy,cpu"] {
        // A real GPU of this machine's must not come first.
        let no_gpus = "CUDA_VISIBLE_DEVICES= HIP_VISIBLE_DEVICES=-1 OCL_ICD_VENDORS=/nonexistent";
        let flags = format!("--set plugins=libown.so --backend {backends}");
        s.run_plugin(no_gpus, &flags);
        assert_eq!(s.json("r.json")["backend"], "toy");

        for (fault, reason) in faults {
            let ran = s.run_plugin(&format!("{no_gpus} FAULT={fault}"), &flags);
            assert_eq!(s.json("r.json")["backend"], "cpu");
            assert!(ran.err.contains(reason), "{ran:?}");
        }
    }
}

#[test]
fn conformance_passes_a_sound_backend_and_fails_one_that_cannot_hold_a_stream() {
    let s = with_toy_backend();
    let in_order = s.ok(&format!(
        "conformance streams::commands_run_in_order {ON_THE_TOY}"
    ));
    assert!(in_order.out.contains("1 passed"), "{in_order:?}");

    let test = "conformance streams::a_stream_waits_for_many_events";
    assert!(s.ok(test).out.contains("1 passed"));
    let on_the_toy = s.shell(&format!("septum {test} {ON_THE_TOY}"));
    assert_eq!(on_the_toy.code, Some(1), "{on_the_toy:?}");
    assert!(
        on_the_toy.out.contains("cannot hold a stream"),
        "{on_the_toy:?}"
    );

    // The toy runs a call on the thread that enqueues it, and this test's call blocks.
    let stuck = "a_stream_is_busy_until_its_last_command_ends";
    let timed_out = s.shell(&format!(
        "septum conformance {stuck} --timeout 1 {ON_THE_TOY}"
    ));
    assert_eq!(timed_out.code, Some(1), "{timed_out:?}");
    assert!(timed_out.err.contains("has not ended"), "{timed_out:?}");

    s.refused("conformance no_such_test -q", 2, &["no_such_test"]);
}

#[test]
fn a_format_in_c_is_read_and_written() {
    let s = Sandbox::with_plugin();
    build(&s, FORMAT, "-DNAME='\"adc\"'");
    s.write("hits.adc", b"ADC1\x0a\x14\x1e");
    s.sh("gzip -k hits.adc");
    for input in ["hits.adc", "hits.adc.gz"] {
        let ran = s.ok(&format!("run p {input} --set plugins=libown.so"));
        assert_eq!(ran.out, s.read("p/expected.csv"));
    }

    // Here the workflow names the library.
    let workflow = "plugins = ['libown.so']
        steps = [{ stage = 'filter', with = { where = 'adc > 15' } }]
        outputs.rows = { table = 'input', columns = ['adc'] }";
    s.write("w.toml", workflow);
    s.ok("run w.toml hits.adc -o high.adc");
    assert_eq!(s.read("high.adc"), "ADC1\x14\x1e");
    s.ok("run w.toml hits.adc -o out/ --format adc");
    assert_eq!(s.read("out/hits.rows.adc"), "ADC1\x14\x1e");

    s.refused(
        "run w.toml hits.adc -o out/ --format tdc",
        2,
        &["`tdc`", "adc"],
    );

    s.write("empty.adc", "ADC1");
    s.refused(
        "run w.toml empty.adc",
        1,
        &["empty.adc", "it has no counts"],
    );
    s.refused(
        "run p hits.adc -o e.adc -q --set plugins=libown.so",
        1,
        &["one column of u8"],
    );

    build(&s, FORMAT, "-DNAME='\"csv\"'");
    s.refused(
        "devices --set plugins=libown.so",
        1,
        &["libown.so", "`csv`"],
    );
}

const HITS: &str = "layer,energy,keep,cell\n2,1.5,1,-7\n0,4,0,9\n2,0.25,1,9\n1,2,0,-7\n";
const RUN_BLOCKS: &str = "run blocks --set plugins=libown.so -q";

#[test]
fn a_stage_in_c_uses_the_primitives_from_a_workflow_that_its_library_carries() {
    const INPUTS: usize = 6;
    let s = Sandbox::new();
    build(&s, PRIMITIVES, "");
    // The later ones are replayed.
    for number in 0..INPUTS {
        s.write(&format!("in/{number}.csv"), HITS);
    }
    s.ok(&format!("{RUN_BLOCKS} in -o out --in-flight 1"));

    for number in 0..INPUTS {
        let table = |name: &str| s.read(&format!("out/{number}.{name}.csv"));
        assert_eq!(
            table("rows"),
            "before,first_row\n0.0,0\n1.5,1\n5.5,1\n5.75,0\n"
        );
        assert_eq!(table("kept"), "row\n0\n2\n");
        assert_eq!(table("layers"), "total\n4.0\n2.0\n1.75\n");
        assert_eq!(table("all"), "greatest\n4.0\n");
    }
}

#[test]
fn a_wrong_use_of_the_primitives_is_named() {
    let s = Sandbox::new();
    s.write("hits.csv", HITS);
    let mistakes: [(&str, &[&str]); 4] = [
        (
            "-DSORTED_TYPE=SEPTUM_F32",
            &["SEPTUM_SORT", "`u32`", "`prepare`"],
        ),
        ("-DSORTED_TYPE=SEPTUM_U8", &["32 or 64 bits", "`u8`"]),
        (
            "-DKERNEL_OF_SEPTUM='\"primitives.scan_tiles_u32\"'",
            &["libown.so", "primitives.scan_tiles_u32", "build it again"],
        ),
        (
            "-DKERNEL_OF_SEPTUM='\"rank_keys_u32\"'",
            &["libown.so", "septum's own kernel `rank_keys_u32`"],
        ),
    ];
    for (flags, words) in mistakes {
        build(&s, PRIMITIVES, flags);
        s.refused(&format!("{RUN_BLOCKS} hits.csv -o out/"), 1, words);
    }
}

/// A library that carries the workflow in `good.inc`, and a faulty one.
const WORKFLOWS: &str = r#"
#include "septum_plugin.h"
static const SeptumWorkflow good = {sizeof good, "good",
#include "good.inc"
};
static const SeptumWorkflow bad = {sizeof bad, "bad", "steps = [{ stage = 'absent' }]"};
const SeptumPlugin *septum_plugin(uint32_t host_version) {
    static const SeptumWorkflow *const workflows[] = {&good, &bad, NULL};
    static const SeptumPlugin plugin = {1, sizeof plugin, "own", .workflows = workflows};
    return &plugin;
}"#;

/// It has `1.0/libown.so` with its data, and a link to that library in `lib`.
fn with_carried_workflows() -> Sandbox {
    let s = Sandbox::new();
    s.write(
        "good.toml",
        "tables.gains.path = 'gains.csv'
        sample.file = 'sample.csv'
        [[steps]]
        stage = 'lookup'
        with = { from = 'gains', key = 'channel', columns = 'gain' }",
    );
    s.ok("plugin embed good.toml -o good.inc");
    build(&s, WORKFLOWS, "");
    s.write("1.0/gains.csv", "channel,gain\n1,1.5\n2,2.5\n");
    s.write("1.0/sample.csv", "channel\n2\n");
    s.sh("mv libown.so 1.0 && mkdir lib && ln -s ../1.0/libown.so lib");
    s
}

#[test]
fn a_carried_workflow_finds_its_files_beside_the_library() {
    let s = with_carried_workflows();
    s.write("gains.csv", "channel,gain\n1,8\n2,9\n");
    s.write("sample.csv", "channel\n1\n");
    s.ok("run good -o out.csv --set plugins=lib");
    assert_eq!(s.read("out.csv"), "gain\n2.5\n");
    let own_table = s.ok("run good sample.csv --table gains=gains.csv --set plugins=lib");
    assert!(own_table.out.starts_with("gain\n8"), "{own_table:?}");
}

#[test]
fn a_faulty_carried_workflow_does_not_hide_the_others() {
    let ran = with_carried_workflows().ok("workflows --set plugins=lib");
    assert!(
        ran.out.contains("good:") && ran.out.contains("clue:"),
        "{ran:?}"
    );
    assert!(
        ran.err.contains("workflow `bad` of lib/libown.so"),
        "{ran:?}"
    );
}
