//! What must not depend on threads or lanes: the order of counted rows, exact sums, and a loop's form.

use crate::sandbox::Sandbox;

const ROWS: u32 = 20_000;

/// `w.toml` has one step, which runs the kernel `k` of `source`. `n.csv` counts from 0 to [`ROWS`].
fn with_step(source: &str, step: &str) -> Sandbox {
    let s = Sandbox::new();
    s.write("k.c", source);
    s.write(
        "w.toml",
        format!("plugins = ['k.c']\nsteps = [{{ kernel = 'k', {step} }}]"),
    );
    s.sh(&format!("(echo n; seq 0 {}) > n.csv", ROWS - 1));
    s
}

/// A step whose kernel runs `body`, and counts the rows of `y` in `count`.
fn counting(body: &str, step: &str) -> Sandbox {
    let source = format!("KERNEL(k, IN(u32, n), OUT(u32, y), INOUT(u32, count)) {{ {body} }}");
    with_step(&source, &format!("into = 'rows', count = 'count', {step}"))
}

fn column(values: impl IntoIterator<Item = u32>) -> String {
    let lines = values.into_iter().map(|value| format!("{value}\n"));
    format!("y\n{}", String::from_iter(lines))
}

/// Each item makes `n % 3` rows at once, and then one more if `n` is even. That one holds its own number.
const SEVERAL_ROWS: &str = "FOR_EACH(i, LEN(n)) {
    u32 at = ATOMIC_ADD(&count[0], n[i] % 3u);
    for (u32 k = 0u; k < n[i] % 3u; k++) if (at + k < LEN(y)) y[at + k] = 10u * n[i] + k;
    if (n[i] % 2u == 1u) continue;
    at = ATOMIC_ADD(count, 1u);
    if (at < LEN(y)) y[at] = at;
}";

fn several_rows() -> String {
    let mut rows = Vec::new();
    for n in 0..ROWS {
        rows.extend((0..n % 3).map(|k| 10 * n + k));
        if n % 2 == 0 {
            rows.push(rows.len() as u32);
        }
    }
    column(rows)
}

#[test]
fn counted_rows_are_in_the_order_of_their_items() {
    // The table must grow in both, from the input's length or from almost nothing.
    for step in ["", "rows = 3"] {
        let s = counting(SEVERAL_ROWS, step);
        // The checking backend shuffles blocks and threads.
        for flags in ["--threads 1", "--threads 8", "--backend check"] {
            let ran = s.ok(&format!("run w.toml n.csv -q {flags}"));
            assert!(ran.out == several_rows(), "{step} {flags}");
            assert_eq!(ran.err, "");
        }
    }
}

#[test]
fn counted_rows_keep_their_order_when_a_run_is_replayed() {
    let s = counting(SEVERAL_ROWS, "rows = 40000");
    s.sh("for i in 1 2 3 4 5; do cp n.csv $i.csv; done");
    s.ok("run w.toml [1-5].csv -o out -q --in-flight 1 --threads 8");
    let outputs = s.files("out");
    let tables = outputs.iter().filter(|(name, _)| name.ends_with(".csv"));
    let is_right = tables.map(|(_, bytes)| *bytes == several_rows().into_bytes());
    assert_eq!(Vec::from_iter(is_right), [true; 5]);
}

#[test]
fn rows_of_blocks_lanes_and_several_loops_have_a_fixed_order() {
    let take = "u32 at = ATOMIC_ADD(count, 1u); if (at < LEN(y)) y[at] = n[i];";
    let odd = || (0..ROWS).filter(|n| n % 2 == 1);
    let cases = [
        (
            format!("FOR_EACH(i, LEN(n)) if (n[i] % 2u) {{ {take} }} FOR_EACH(i, 5) {{ {take} }}"),
            column(odd().chain(0..5)),
        ),
        (
            format!(
                "FOR_EACH_BLOCK(b, (LEN(n) + BLOCK_SIZE - 1u) / BLOCK_SIZE) {{
                     u32 i = b * BLOCK_SIZE + THREAD;
                     if (i < LEN(n) && n[i] % 2u) {{ {take} }}
                 }}"
            ),
            column(odd()),
        ),
        (
            "FOR_EACH_LANES(i, LEN(n)) {
                 vu32 own = LOAD(n, i, LIVE(i));
                 vmask is_odd = own % 2u == 1u;
                 COMPRESS_STORE(y, ATOMIC_ADD(count, COUNT(is_odd)), own, is_odd);
             }"
            .to_owned(),
            column(odd()),
        ),
    ];
    for (body, expected) in cases {
        let s = counting(&body, "");
        for flags in ["--threads 8", "--backend check"] {
            let ran = s.ok(&format!("run w.toml n.csv -q {flags}"));
            assert!(ran.out == expected, "{body} {flags}");
        }
        s.ok("check w.toml n.csv -q");
    }
}

#[test]
fn a_kernel_that_counts_prints_once_and_no_rows_are_a_table() {
    let body = r#"FOR_EACH(i, LEN(n)) { if (i == 7u) printf("seven\n"); if (n[i] > 1u << 30) y[ATOMIC_ADD(count, 1u)] = 1u; }"#;
    let ran = counting(body, "").ok("run w.toml n.csv -q");
    assert_eq!((ran.out.as_str(), ran.err.as_str()), ("y\n", "seven\n"));
}

#[test]
fn a_table_grows_for_a_kernel_that_does_not_test_for_room() {
    let s = counting(
        "FOR_EACH(i, LEN(n)) { u32 at = ATOMIC_ADD(count, 2u); y[at] = y[at + 1u] = n[i]; }",
        "",
    );
    for flags in ["--threads 8", "--backend check"] {
        let ran = s.ok(&format!("run w.toml n.csv -q {flags}"));
        assert!(ran.out == column((0..ROWS).flat_map(|n| [n, n])), "{flags}");
    }
}

#[test]
fn check_finds_no_race_in_collectives_or_in_a_blocks_own_histogram() {
    let s = with_step(
        "KERNEL(k, IN(u32, n), INOUT(u32, counts), INOUT(ExactSum, sums)) {
             SHARED(u32, own_counts, 2);
             SHARED(ExactSum, own_sums, 2);
             u32 taken = 0u;
             FOR_EACH(i, LEN(n)) {
                 ATOMIC_ADD(&own_counts[n[i] % 2u], 1u);
                 EXACT_ADD(&own_sums[n[i] % 2u], 0.25f);
                 taken++;
             }
             u32 taken_by_block = BLOCK_SUM(taken);
             if (THREAD < 2u) {
                 ATOMIC_ADD(&counts[THREAD], own_counts[THREAD] + THREAD * taken_by_block);
                 EXACT_ADD(&sums[THREAD], &own_sums[THREAD]);
             }
         }",
        "into = 'bins', rows = 2",
    );
    let out = s.ok("run w.toml n.csv -q --threads 8").out;
    assert_eq!(
        out.replace(".0", ""),
        "counts,sums\n10000,2500\n30000,2500\n"
    );
    s.ok("check w.toml n.csv -q");
}

#[test]
fn rows_that_threads_race_for_are_all_there_and_get_a_warning() {
    let s = counting(
        "SHARED(u32, taken, 1);
         FOR_EACH_BLOCK(b, 50) if (ATOMIC_ADD(taken, 1u) == 0u) y[ATOMIC_ADD(count, 1u)] = b;",
        "",
    );
    let ran = s.ok("run w.toml n.csv --threads 8");
    let rows = ran.out.lines().skip(1).map(|line| line.parse().unwrap());
    let mut rows: Vec<u32> = rows.collect();
    rows.sort_unstable();
    assert_eq!(rows, Vec::from_iter(0..50));
    assert!(
        ran.err.contains("the order of the rows of `k.k`"),
        "{ran:?}"
    );
}

#[test]
fn a_step_makes_a_column_of_its_exact_sums() {
    let s = with_step(
        "KERNEL(k, IN(u32, n), INOUT(ExactSum, total), INOUT(ExactSum64, wide)) {
             FOR_EACH(i, LEN(n)) {
                 f32 large = n[i] % 4u < 2u ? 1e30f : -1e30f;
                 EXACT_ADD(&total[n[i] % 2u], large);
                 EXACT_ADD(&total[n[i] % 2u], (f32)n[i]);
                 EXACT_ADD(&wide[n[i] % 2u], 1e300 * (large > 0.0f ? 1.0 : -1.0));
                 EXACT_ADD(&wide[n[i] % 2u], 0.25);
             }
         }",
        "into = 'sums', rows = 2, with = { wide = 'quarters' }",
    );
    for flags in ["--threads 1", "--threads 8", "--backend check"] {
        let out = s.ok(&format!("run w.toml n.csv -q {flags}")).out;
        let numbers = out.split([',', '\n']).filter_map(|cell| cell.parse().ok());
        let numbers: Vec<f64> = numbers.collect();
        assert!(out.starts_with("total,quarters\n"), "{out}");
        assert_eq!(numbers, [99_990_000.0, 2500.0, 100_000_000.0, 2500.0]);
    }
}

#[test]
fn each_loop_tells_its_form_and_the_configuration_overrides_that() {
    let s = with_step(
        "KERNEL(k, IN(u32, n), OUT(u32, y, LEN(n)), OUT(u32, z, LEN(n))) {
             FOR_EACH(i, LEN(n)) y[i] = 3u * n[i];
             FOR_EACH(i, LEN(n)) z[i] = n[n[i] >> 1];
             FOR_EACH(i, LEN(n) / 1000u) printf(\"never\\n\");
             FOR_EACH(i, 1) y[i] = n[i];
         }",
        "",
    );
    let auto = s.ok("run w.toml n.csv -v");
    for line in [
        "k.c:2: the loop runs in lanes, since",
        "k.c:3: the loop runs in lanes where timing shows them to be faster, since its items read from scattered",
        "k.c:4: the loop is scalar, since it prints",
        "k.c:5: the loop is scalar, since its items do not fill a register",
    ] {
        assert!(auto.err.contains(line), "{}", auto.err);
    }

    for (setting, words) in [("k.k=scalar", "is scalar"), ("*=lanes", "runs in lanes")] {
        let ran = s.ok(&format!("run w.toml n.csv -v --set 'rtc.form.{setting}'"));
        let line = format!("k.c:3: the loop {words}, as configured");
        assert!(ran.err.contains(&line), "{}", ran.err);
        assert!(ran.out == auto.out);
    }
    s.refused(
        "run w.toml n.csv --set rtc.form.k.k=wide",
        2,
        &["wide", "scalar"],
    );
}
