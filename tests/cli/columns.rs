//! What steps get of a table's columns, and what reaches an output.

use crate::sandbox::{CLUE, Sandbox};

/// A sandbox with the workflow `w.toml`, whose plugin `k` has these kernels.
fn with_workflow(kernels: &str, rest: &str) -> Sandbox {
    let s = Sandbox::new();
    s.write("k.c", format!("#include <septum.h>\n{kernels}"));
    s.write("w.toml", format!("plugins = ['k.c']\n{rest}"));
    s
}

fn with_lookup() -> Sandbox {
    let s = Sandbox::new();
    s.write(
        "w.toml",
        "tables.gains.path = 'gains.csv'
         steps = [{ stage = 'lookup', with = { from = 'gains', key = 'id', columns = ['gain'] } }]",
    );
    s
}

#[test]
fn rows_that_a_kernel_does_not_write_are_zeros() {
    let s = with_workflow(
        "KERNEL(k, IN(f32, x), OUT(f32, y)) { \
         FOR_EACH(i, LEN(x)) if (x[i] > 100.0f) y[i] = x[i]; }",
        "steps = [{ kernel = 'k' }]",
    );
    s.write("a.csv", "x\n111\n222\n");
    s.write("b.csv", "x\n1\n2\n");
    for flags in ["", "--set debug.poison=true"] {
        s.ok(&format!(
            "run w.toml a.csv b.csv -o out --in-flight 1 {flags}"
        ));
        assert_eq!(s.read("out/b.rows.csv"), "y\n0.0\n0.0\n");
    }
}

#[test]
fn a_kernel_takes_any_float() {
    let s = with_workflow(
        "KERNEL(k, IN(f32, delta), OUT(f32, y)) { FOR_EACH(i, LEN(y)) y[i] = -delta[i]; }",
        "steps = [{ kernel = 'k' }]",
    );
    for format in ["csv", "parquet", "npy"] {
        s.ok(&format!(
            "{CLUE} points.csv -p details=true -o clusters.{format}"
        ));
        assert_eq!(
            s.ok(&format!("run w.toml clusters.{format}")).out,
            "y\n-inf\n-1.0\n-inf\n-inf\n-0.5\n"
        );
    }
    s.write("large.csv", "delta\nNaN\n1e39\n");
    s.refused("run w.toml large.csv", 1, &["large.csv:3", "too large"]);
}

#[test]
fn a_stage_that_needs_finite_values_gets_none_other_from_a_step() {
    // An `f32` stays on the device, and an `f64` is converted on the host.
    for ty in ["f32", "f64"] {
        let s = with_workflow(
            &format!(
                "KERNEL(divide, IN(f32, weight), OUT({ty}, x)) {{ \
                 FOR_EACH(i, LEN(x)) x[i] = 1.0f / (weight[i] - 1.0f); }}"
            ),
            "steps = [{ kernel = 'divide' }, \
             { stage = 'clue.cluster', with = { dc = 1, rhoc = 2 } }]",
        );
        let words = [
            "points.csv",
            "`clue.cluster`",
            "column `x` from step `divide`",
            "row 3",
            "`inf` is not a finite",
        ];
        s.refused("run w.toml points.csv", 1, &words);
    }
}

#[test]
fn keys_have_any_width_and_sign() {
    let s = with_lookup();
    s.write("gains.csv", "id,gain\n18446744073709551615,2\n7,3\n");
    s.write("in.csv", "id\n7\n18446744073709551615\n");
    assert_eq!(s.ok("run w.toml in.csv").out, "gain\n3.0\n2.0\n");
    // It has the same bits as the largest `u64`.
    s.write("in.csv", "id\n7\n-1\n");
    s.refused("run w.toml in.csv", 1, &["row 2", "is -1"]);
    s.write("in.csv", "id\n18446744073709551614\n");
    s.refused("run w.toml in.csv", 1, &["is 18446744073709551614"]);
    s.write("in.csv", "id\n-1\n18446744073709551615\n");
    s.refused("run w.toml in.csv", 1, &["in.csv:3", "negative"]);
}

#[test]
fn a_side_table_is_read_by_the_rules_of_an_input() {
    let s = with_lookup();
    s.write("in.csv", "id\n1\n");
    s.write("gains.csv", "Gains of today\n\nid;gain\n1;2,5\n");
    assert_eq!(s.ok("run w.toml in.csv").out, "gain\n2.5\n");
    let cases: [(&str, &[&str]); 5] = [
        ("id,gain\n1,NaN\n", &["gains.csv:2", "finite"]),
        (
            "# gains\nid,gain\n\n1,2\n2,\n",
            &["error: gains.csv:5: column `gain`: the cell is empty"],
        ),
        ("id;gain\n1;1.200\n2;2,5\n", &["gains.csv:3", "thousands"]),
        (
            "id;gain;offset\n1;1.200;0,5\n",
            &["gains.csv:2", "--decimal point"],
        ),
        ("id,gain\n1,16777217\n", &["gains.csv:2", "exactly"]),
    ];
    for (text, words) in cases {
        s.write("gains.csv", text);
        s.refused("run w.toml in.csv", 1, words);
    }
}

#[test]
fn an_exact_spelling_wins() {
    let s = with_workflow(
        "KERNEL(first, IN(f32, x), OUT(f32, e)) { FOR_EACH(i, LEN(x)) e[i] = x[i]; }
         KERNEL(twice, INOUT(f32, y)) { FOR_EACH(i, LEN(y)) y[i] *= 2.0f; }
         KERNEL(second, IN(f32, E), IN(f32, Y), OUT(f32, sum)) {
             FOR_EACH(i, LEN(E)) sum[i] = E[i] + Y[i];
         }",
        "steps = [{ kernel = 'first' }, { kernel = 'twice' }, { kernel = 'second' }]",
    );
    s.write("in.csv", "x,E,Y\n1,50,3\n");
    // `twice` has updated the column `Y`, so the old one is gone.
    assert_eq!(
        s.ok("run w.toml in.csv --keep all").out,
        "x,E,e,y,sum\n1,50,1.0,6.0,56.0\n"
    );
}

#[test]
fn a_kept_column_is_never_dropped() {
    let s = Sandbox::new();
    s.write("in.csv", "x,cluster_id,,Is_Seed\n1,7,a,b\n");
    for keep in ["cluster_id", "all"] {
        s.refused(
            &format!("{CLUE} in.csv --keep {keep}"),
            1,
            &["in.csv", "`cluster_id` cannot be kept"],
        );
    }
    let ran = s.ok(&format!("{CLUE} in.csv --keep 'Is_Seed,Unnamed: 2'"));
    assert_eq!(ran.out, "Is_Seed,Unnamed: 2,cluster_id,is_seed\nb,a,-1,0\n");
}

#[test]
fn from_text_to_text_a_cell_stays_as_it_is() {
    let s = Sandbox::new();
    let cells: [&[u8]; 12] = [
        b"-z",
        b"+z",
        b"1e5",
        b"1.10",
        b"007",
        b"",
        b"\" padded \"",
        b"\"a\r\nb\"",
        b"\"1,50\"",
        b"Z\xfcrich",
        "Zürich".as_bytes(),
        b"'=1+1",
    ];
    let table = |header: &[u8], end: &[u8]| {
        let rows = cells
            .iter()
            .enumerate()
            .flat_map(|(row, cell)| [format!("{}0,", row + 1).as_bytes(), cell, end].concat());
        header.iter().copied().chain(rows).collect::<Vec<u8>>()
    };
    s.write("in.csv", table(b"x,Gr\xf6\xdfe\n", b"\n"));
    s.ok(&format!("{CLUE} in.csv --keep all -o out.csv"));
    assert_eq!(
        std::fs::read(s.path("out.csv")).unwrap(),
        table(b"x,Gr\xf6\xdfe,cluster_id,is_seed\n", b",-1,0\n")
    );

    s.refused(
        &format!("{CLUE} in.csv --keep all -o out.parquet"),
        1,
        &["in.csv:1", "UTF-8"],
    );
    s.write("in.csv", table(b"x,name\n", b"\n"));
    s.refused(
        &format!("{CLUE} in.csv --keep all -o out.parquet"),
        1,
        &["in.csv:12", "`name`", "UTF-8"],
    );
}

#[test]
fn forty_thousand_columns_are_kept() {
    let s = Sandbox::new();
    let names: String = (0..40_000).map(|index| format!(",c{index}")).collect();
    let cells: String = (0..40_000).map(|index| format!(",{index}")).collect();
    s.write("wide.csv", format!("x{names}\n1{cells}\n"));
    assert!(
        s.ok(&format!("{CLUE} wide.csv --keep all")).out
            == format!("x{names},cluster_id,is_seed\n1{cells},-1,0\n")
    );
    s.refused(
        &format!("{CLUE} wide.csv --keep all -o wide.npy"),
        1,
        &["NumPy loads no header"],
    );
}

#[test]
fn a_stage_in_c_says_what_it_needs() {
    let s = Sandbox::new();
    s.write("stage.c", include_str!("needs.c"));
    s.write(
        "w.toml",
        "plugins = ['libneeds.so']\nsteps = [{ stage = 'needs.copy' }]",
    );
    s.sh("septum plugin header > septum_plugin.h && cc -shared -fPIC -o libneeds.so stage.c");
    s.write("in.csv", "id,x\n18446744073709551615,1\n");
    assert_eq!(
        s.ok("run w.toml in.csv").out,
        "copy\n18446744073709551615\n"
    );
    s.write("in.csv", "id,x\n1,inf\n");
    s.refused("run w.toml in.csv", 1, &["in.csv:2", "finite"]);
    s.write("in.csv", "id,x,x_mm\n1,1,1\n");
    s.refused("run w.toml in.csv", 1, &["`x_mm`", "`position`"]);
}

#[test]
fn a_plot_takes_no_axis_from_a_side_table() {
    let s = with_workflow(
        "KERNEL(k, IN(f32, cuts), IN(f32, weight), OUT(i32, is_heavy)) {
            FOR_EACH(i, LEN(weight)) is_heavy[i] = weight[i] > cuts[0];
        }",
        "tables.limits.path = 'limits.csv'
        steps = [{ kernel = 'k', with = { cuts = 'limits.threshold' } }]",
    );
    s.write("limits.csv", "threshold\n1\n2\n");
    s.ok("run w.toml points.csv --plot p.svg");
    let picture = s.read("p.svg");
    assert!(picture.contains("\nweight\n") && !picture.contains("threshold"));
}
