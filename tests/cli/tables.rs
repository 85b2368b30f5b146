//! The steps on tables at their edges. `tests/tools/tables.py` compares them with pandas.

use crate::sandbox::Sandbox;

fn with_steps(steps: &str) -> Sandbox {
    let s = Sandbox::new();
    s.write("w.toml", format!("steps = [{steps}]"));
    s
}

fn with_filter(condition: &str) -> Sandbox {
    with_steps(&format!(
        "{{ stage = 'filter', with = {{ where = '{condition}' }} }}"
    ))
}

#[test]
fn a_bad_expression_is_named() {
    let cases = [
        ("wieght > 1", "`wieght`"),
        ("x >", "x >"),
        ("sqr(x) > 1", "`sqr`"),
        ("x > $cut", "cut"),
        ("x = 1", "x = 1"),
        ("1); } KERNEL(k) { (1", "where"),
        ("", "where"),
    ];
    for (condition, word) in cases {
        let ran = with_filter(condition).shell("septum run w.toml points.csv");
        let is_named = ran.err.contains("step `filter`") && ran.err.contains(word);
        assert!(
            ran.code != Some(0) && ran.out.is_empty() && is_named,
            "{condition}: {ran:?}"
        );
    }
}

#[test]
fn a_division_by_zero_fails_the_run() {
    let s = with_filter("8 % (i32)y == 0");
    let ran = s.shell("septum run w.toml points.csv");
    assert!(
        ran.code == Some(1) && ran.err.contains("by zero"),
        "{ran:?}"
    );
}

#[test]
fn text_follows_a_filter_as_it_was_written() {
    let s = with_filter("layer % 2 == 1 && x / 2 > 0");
    s.write(
        "a.csv",
        "layer,x,note\n1,1,007\n2,1,b\n3,1.50,\"c,d\"\n5,-1,e\n",
    );
    assert_eq!(
        s.ok("run w.toml a.csv").out,
        "layer,x,note\n1,1,007\n3,1.50,\"c,d\"\n"
    );
}

#[test]
fn a_new_value_of_a_parameter_needs_no_compiler() {
    let s = Sandbox::new();
    let workflow =
        "parameters.cut = 2\nsteps = [{ stage = 'filter', with = { where = 'x > cut' } }]";
    s.write("w.toml", workflow);
    assert_eq!(s.ok("run w.toml points.csv").out.lines().count(), 3);
    let ran = s.ok("run w.toml points.csv -p cut=9.25 --set rtc.mode=never");
    assert_eq!(ran.out, "x,y,weight\n9.5,9,1\n");
}

#[test]
fn values_that_are_not_finite_have_a_place() {
    let values = "x\nnan\n-inf\n0\n-0.0\ninf\n1\n";
    let s = with_steps("{ stage = 'histogram', with = { of = 'x', bins = 1, range = [0, 1] } }");
    s.write("a.csv", values);
    let histogram =
        "low,high,count,sumw,sumw2\n-inf,0.0,1,1.0,1.0\n0.0,1.0,2,2.0,2.0\n1.0,inf,3,3.0,3.0\n";
    assert_eq!(s.ok("run w.toml a.csv").out, histogram);

    let s = with_steps("{ stage = 'sort', with = { by = '-x' } }");
    s.write("a.csv", values);
    assert_eq!(
        s.ok("run w.toml a.csv").out,
        "x\ninf\n1\n0\n-0.0\n-inf\nnan\n"
    );
}

#[test]
fn a_filter_may_leave_no_rows_for_later_steps() {
    let s = with_steps(
        "{ stage = 'filter', with = { where = 'x > 100' } },
         { stage = 'sort', with = { by = 'x' } },
         { stage = 'group', with = { by = 'layer', sum = 'x' } }",
    );
    s.write("a.csv", "layer,x\n1,2.5\n");
    assert_eq!(s.ok("run w.toml a.csv").out, "layer,count,x_sum\n");
}

#[test]
fn a_merge_writes_nothing_if_an_input_fails() {
    let s = with_steps("{ stage = 'sort', with = { by = 'x' } }");
    s.write("in/a.csv", "x\n2\n1\n");
    s.write("in/b.csv", "x\n0\n");
    let merged = "source,x\nin/a.csv,1\nin/a.csv,2\nin/b.csv,0\n";
    assert_eq!(s.ok("run w.toml in --merge").out, merged);
    s.refused(
        "run w.toml in --merge -o all.csv --resume",
        2,
        &["--merge", "--resume"],
    );

    s.write("in/c.csv", "x\nnone\n");
    let ran = s.shell("septum run w.toml in --merge -o all.csv");
    assert!(
        ran.code == Some(1) && ran.err.contains("in/c.csv"),
        "{ran:?}"
    );
    assert!(!s.path("all.csv").exists());
}

#[test]
fn each_mention_of_text_is_a_double_unless_it_must_be_an_integer() {
    let s = with_filter("x / 2 > 1 && x % 2 == 1");
    s.write("a.csv", "x\n1\n3\n4\n");
    assert_eq!(s.ok("run w.toml a.csv").out, "x\n3\n");
}

#[test]
fn long_integers_in_text_are_exact_or_refused() {
    let times = "t,t0\n1700000000500000001,1700000000500000007\n1700000000500000000,5\n";
    let s = with_steps("{ stage = 'derive', with = { name = 'd', value = 't - t0' } }");
    s.write("a.csv", times);
    s.refused("run w.toml a.csv", 1, &["`t`", "(i64)t"]);

    let s = with_steps(
        "{ stage = 'derive', with = { name = 'd', value = '(i64)t - (i64)t0' } },
         { stage = 'sort', with = { by = 't' } }",
    );
    s.write("a.csv", times);
    let differences = s.sh("septum run w.toml a.csv | cut -d, -f3").out;
    assert_eq!(differences, "d\n1700000000499999995\n-6\n");
}

#[test]
fn a_short_input_adds_no_kept_column_to_a_merge() {
    let s = Sandbox::new();
    let workflow = "
        plugins = ['k.c']
        steps = [{ stage = 'group', with = { by = 'x' } }, { kernel = 'first', into = 'firsts', rows = 1 }]
        outputs = { rows = { columns = ['x'] }, groups = {}, firsts = {} }";
    s.write("w.toml", workflow);
    s.write(
        "k.c",
        "KERNEL(first, IN(i32, x), OUT(i32, first)) { FOR_EACH(i, 1) first[i] = x[i]; }",
    );
    s.write("in/a.csv", "id,run,x\n1,7,3\n");
    s.write("in/b.csv", "id,run,x\n2,8,4\n3,8,3\n");
    let summary = s.ok("run w.toml in --merge --keep id,run -o out").err;
    assert!(summary.contains(" 2 groups"), "{summary}");
    assert_eq!(s.read("out/merged.groups.csv"), "x,count\n3,2\n4,1\n");
    let firsts = "source,run,first\nin/a.csv,7,3\nin/b.csv,8,4\n";
    assert_eq!(s.read("out/merged.firsts.csv"), firsts);
}

const GOOD: &str = "{ stage = 'filter', with = { where = 'x > 1', into = 'good' } }";

#[test]
fn abs_keeps_the_fraction() {
    let s = with_filter("abs(eta) < 2.5");
    s.write("in.csv", "eta\n2.9\n-2.7\n-2.4\n");
    assert_eq!(s.ok("run w.toml in.csv -q").out, "eta\n-2.4\n");
}

#[test]
fn a_named_table_that_nothing_uses_gets_a_warning() {
    let sum = "stage = 'derive', with = { name = 'sum', value = 'x + y' }";
    let warns = |rest: &str| {
        let s = Sandbox::new();
        s.write(
            "w.toml",
            format!("parameters.on = false\nsteps = [{GOOD}, {rest}"),
        );
        let ran = s.ok("run w.toml points.csv -o out/");
        ran.err
            .contains("step `filter`: no step, output or plot uses its table `good`")
    };
    assert!(warns(&format!(
        "{{ {sum} }}]\noutputs.god = {{}}\noutputs.b.when = '$on'"
    )));
    assert!(!warns(&format!(
        "{{ {sum}, table = 'good' }}, {{ {sum}, when = '$on' }}]\noutputs.a.columns = ['x']"
    )));
    assert!(!warns(&format!(
        "{{ {sum} }}]\noutputs.rows = {{}}\noutputs.good.when = '$on'"
    )));
}

#[test]
fn a_column_of_another_table_leads_to_the_key_table() {
    let steps = [
        "stage = 'histogram', with = { of = 'good.x', range = [0, 9] }",
        "stage = 'sort', with = { by = 'good.x' }",
        "stage = 'group', with = { by = 'x', sum = 'good.x' }",
        "stage = 'derive', with = { name = 'b', value = 'twice' }",
        "stage = 'sort', with = { by = 'twice' }",
    ];
    let twice = "{ stage = 'derive', table = 'good', with = { name = 'twice', value = '2 * x' } }";
    for step in steps {
        let s = with_steps(&format!("{GOOD}, {twice}, {{ {step} }}"));
        s.write("in.csv", "x\n1\n2\n3\n");
        let ran = s.shell("septum run w.toml in.csv");
        let is_helpful = ran.err.contains("set `table = \"good\"`");
        assert!(ran.code != Some(0) && is_helpful, "{step}: {ran:?}");
    }
}

#[test]
fn sorted_rows_that_are_matched_by_position_get_a_warning() {
    let s = with_steps(
        "{ stage = 'sort', with = { by = '-x', into = 'sorted' } },
         { stage = 'derive', with = { name = 'other', value = 'sorted.x' } }",
    );
    let ran = s.ok("run w.toml points.csv");
    assert!(ran.err.contains("`sorted.x` is matched"), "{ran:?}");
}

#[test]
fn a_side_table_of_bare_numbers_is_told_to_have_a_header() {
    let s = Sandbox::new();
    s.write("gains.txt", "0 1.5\n1 2.5\n");
    let steps =
        "steps = [{ stage = 'lookup', with = { from = 'g', key = 'x', columns = 'gain' } }]";
    for declared in ["", ", columns = ['gain']"] {
        let table = format!("tables.g = {{ path = 'gains.txt'{declared} }}");
        s.write("w.toml", format!("{table}\n{steps}"));
        let ran = s.shell("septum run w.toml points.csv");
        assert!(ran.err.contains("needs a header"), "{ran:?}");
    }
}
