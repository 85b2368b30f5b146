//! Workflow files: what steps can do, and how an error in one is named.

use crate::sandbox::{Sandbox, example};

const KERNELS: &str = "#include <septum.h>
STRUCT(Line, FIELD(f32, slope), FIELD(f32, knots, 2));
KERNEL(shift, INOUT(f32, x), UNIFORM(Line, line)) {
    FOR_EACH(i, LEN(x)) x[i] = line->slope * x[i] + line->knots[1];
}
KERNEL(scale, IN(f32, x), IN(f32, factors), OUT(f32, scaled)) {
    FOR_EACH(i, LEN(x)) scaled[i] = x[i] * factors[i % LEN(factors)];
}
KERNEL(bin, IN(f32, y), INOUT(u32, hits)) {
    FOR_EACH(i, LEN(y)) ATOMIC_ADD(&hits[MIN(f32_to_u32(y[i]), LEN(hits) - 1u)], 1u);
}
KERNEL(repeat, IN(u32, hits), OUT(u32, bin), INOUT(u32, made)) {
    FOR_EACH(one, 1u) for (u32 b = 0u; b < LEN(hits); b++) for (u32 k = 0u; k < 2u * hits[b]; k++) {
        if (made[0] < LEN(bin)) bin[made[0]] = b;
        made[0]++;
    }
}
KERNEL(positive, IN(f32, x), OUT(u8, ok), ERROR(sign, \"x is negative\")) {
    FOR_EACH(i, LEN(x)) if (!(ok[i] = x[i] >= 0.0f)) FAIL(sign, i);
}";

fn with_workflow(text: &str) -> Sandbox {
    let s = Sandbox::new();
    s.write("flow/k.c", KERNELS);
    s.write("flow/w.toml", format!("plugins = ['k.c']\n{text}"));
    s
}

#[test]
fn the_example_chain_gives_its_clusters() {
    let s = Sandbox::new();
    let run = format!("run {} --set ordering=strict -o", example("chain"));
    s.ok(&format!("{run} cpu"));
    let clusters = "cluster_id,event,layer,size,weight,x,y,seed\n0,1,0,3,8.0,0.25,0.25,0\n\
                    1,1,1,2,5.0,0.0,0.0,4\n2,2,0,2,8.0,4.25,4.0,6\n";
    assert_eq!(s.read("cpu/hits.clusters.csv"), clusters);
}

#[test]
fn a_lookup_names_a_missing_or_repeated_key() {
    let s = Sandbox::new();
    let run = format!(
        "run {} {} -o out --table calibration=c.csv",
        example("chain"),
        example("chain/hits.csv")
    );
    s.write(
        "c.csv",
        "channel,pedestal,gain\n100,1,1\n101,1,1\n103,1,1\n",
    );
    s.refused(&run, 1, &["row 3", "`channel` is 102", "`calibration`"]);
    s.write("c.csv", "channel,pedestal,gain\n100,1,1\n100,1,2\n");
    s.refused(&run, 1, &["key 100 again in row 2"]);
    s.refused(
        &run.replace("calibration=", "calibraton="),
        2,
        &["`calibration`"],
    );
}

#[test]
fn kernels_take_columns_parameters_structs_and_side_tables() {
    let s = with_workflow(
        "parameters = { slope = 2, offset = 1 }\ntables.side = {}
        [[steps]]\nkernel = 'shift'\nwith = { line = { knots = [0, '$offset'] } }
        [[steps]]\nkernel = 'k.scale'\nwith = { factors = 'side.f', scaled = 'twice' }",
    );
    s.write("side.csv", "f\n1\n10\n");
    let expected = "x,twice\n4.0,4.0\n6.0,60.0\n-37.25,-37.25\n21.0,210.0\n22.0,22.0\n";
    assert_eq!(
        s.ok("run flow/w.toml points.csv --table side=side.csv -p offset=3")
            .out,
        expected
    );
    s.refused("run flow/w.toml points.csv", 2, &["--table side="]);
}

#[test]
fn a_table_of_unknown_size_grows_and_is_never_cut_off() {
    let s = with_workflow(
        "[[steps]]\nkernel = 'bin'\ninto = 'bins'\nrows = 3
        [[steps]]\nkernel = 'repeat'\ntable = 'bins'\ninto = 'many'\ncount = 'made'",
    );
    assert_eq!(
        s.ok("run flow/w.toml points.csv").out,
        format!("bin\n{}{}", "0\n".repeat(4), "2\n".repeat(6))
    );
}

#[test]
fn independent_steps_use_different_streams_and_pass_under_strict() {
    let s = with_workflow(
        "[[steps]]\nkernel = 'scale'\nwith = { factors = 'y', scaled = 'a' }
        [[steps]]\nkernel = 'scale'\nwith = { factors = 'weight', scaled = 'b' }\nbackend = 'cpu'
        [[steps]]\nkernel = 'scale'\nwith = { x = 'a', factors = 'b', scaled = 'c' }
        [outputs.product]\ncolumns = ['c']",
    );
    let run = "run flow/w.toml points.csv --set ordering=strict --trace t.json";
    let product = s.ok(run).out;
    assert!(product.starts_with("c\n0.125\n0.84375\n"), "{product}");
    let trace = s.json("t.json");
    let lanes: Vec<_> = trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["cat"] == "kernel")
        .map(|event| event["tid"].as_u64())
        .collect();
    assert!(
        lanes.len() == 3 && lanes.iter().any(|lane| *lane != lanes[0]),
        "{lanes:?}"
    );
}

#[test]
fn an_error_is_named_with_its_file_and_line() {
    let cases: [(&str, &[&str]); 10] = [
        ("[[steps]]\nkernel = 'scael'", &["w.toml:3", "`k.scale`"]),
        ("[[steps]]\nkernal = 'scale'", &["w.toml:3", "`kernal`"]),
        (
            "[[steps]]\nkernel = 'scale'\nwith = { factor = 'y' }",
            &["w.toml:4", "`factors`"],
        ),
        (
            "[[steps]]\nkernel = 'scale'\nwith = { factors = '$f' }",
            &["w.toml:4", "`f`"],
        ),
        (
            "[[steps]]\nkernel = 'scale'",
            &["w.toml:2", "points.csv", "`factors`"],
        ),
        (
            "[parameters]\nrohc = 1\n[[steps]]\nstage = 'cluster'",
            &["w.toml:3", "`rohc`", "`rhoc`"],
        ),
        (
            "[[steps]]\nkernel = 'bin'\ntable = 'hits'",
            &["w.toml:2", "`hits`"],
        ),
        (
            "[[steps]]\nkernel = 'positive'\n[outputs.'../x']",
            &["w.toml:4", "`../x`"],
        ),
        (
            "[[steps]]\nkernel = 'positive'",
            &["w.toml:2", "points.csv", "index 2", "x is negative"],
        ),
        ("version = 2\nnovelty = 1", &["version 1, not 2"]),
    ];
    for (text, words) in cases {
        with_workflow(text).refused("run flow/w.toml points.csv -o out", 1, words);
    }
}

#[test]
fn a_counted_table_starts_as_long_as_its_source_in_every_run() {
    let s = Sandbox::new();
    s.write(
        "k.c",
        "#include <septum.h>
         KERNEL(positive, IN(f32, x), OUT(f32, kept), INOUT(u32, n)) {
             FOR_EACH(one, 1u) {
                 for (u32 i = 0u; i < LEN(kept); i++) if (x[i] > 0.0f) kept[n[0]++] = x[i];
             }
         }
         KERNEL(one_row, IN(f32, kept), OUT(u32, rows), INOUT(u32, n)) {
             FOR_EACH(one, 1u) {
                 if (LEN(rows) > 0u) rows[0] = LEN(kept);
                 n[0] = 1u;
             }
         }",
    );
    s.write(
        "w.toml",
        "plugins = ['k.c']
         steps = [
             { kernel = 'positive', into = 'positive', count = 'n' },
             { kernel = 'one_row', table = 'positive', into = 'sizes', count = 'n' },
         ]
         [outputs.sizes]",
    );
    // Short inputs follow long ones, whose values a recording would still hold.
    let positives = |number: usize| [30, 0, 2][number % 3];
    for number in 0..30 {
        let rows = "1\n".repeat(positives(number));
        s.write(&format!("in/{number:02}.csv"), format!("x\n-1\n{rows}"));
    }

    s.ok("run w.toml in -o out -q --in-flight 1");
    for number in 0..30 {
        // A kernel is not launched on an empty table.
        let expected = match positives(number) {
            0 => "rows\n".to_owned(),
            rows => format!("rows\n{rows}\n"),
        };
        assert_eq!(s.read(&format!("out/{number:02}.sizes.csv")), expected);
    }
}
