//! What a command may replace, and what it never does.

use std::os::unix::fs::PermissionsExt;

use crate::sandbox::{CLUE, CLUSTERS, POINTS, Sandbox};

const OTHER_POINTS: &str = "x,y,weight\n5,5,9\n";
const OTHER_CLUSTERS: &str = "cluster_id,is_seed\n0,1\n";

#[test]
fn no_file_that_a_run_reads_is_replaced_even_by_force() {
    let s = Sandbox::new();
    s.write("gain.h", "#define GAIN 2.0f\n");
    s.write(
        "k.c",
        "#include <septum.h>\n#include \"gain.h\"\n\
         KERNEL(k, IN(f32, x), OUT(f32, e)) { FOR_EACH(i, LEN(x)) e[i] = GAIN * x[i]; }",
    );
    s.write(
        "w.toml",
        "plugins = ['k.c']\ntables.side.path = 'side.csv'\nsteps = [{ kernel = 'k' }]",
    );
    s.write("side.csv", "a\n1\n");
    s.write("site.toml", "threads = 1");
    s.write("list.txt", "points.csv\n");
    let run = "run w.toml --inputs-from list.txt -c site.toml --force";
    for file in [
        "points.csv",
        "side.csv",
        "w.toml",
        "k.c",
        "gain.h",
        "site.toml",
        "list.txt",
    ] {
        for flag in ["-o", "--report", "--trace"] {
            s.refused(&format!("{run} {flag} {file}"), 2, &["overwrite", file]);
        }
    }
    for line in [
        "points.csv -o new/../points.csv",
        "- -o points.csv < points.csv",
        "points.csv >> points.csv",
    ] {
        s.refused(
            &format!("{CLUE} --force {line}"),
            2,
            &["overwrite", "points.csv"],
        );
    }
    assert!(!s.path("new").exists());
}

#[test]
fn a_write_protected_file_stays_even_by_force() {
    let s = Sandbox::new();
    s.sh(&format!(
        "septum {CLUE} points.csv -o out.csv && chmod a-w out.csv"
    ));
    s.refused(
        &format!("{CLUE} points.csv -o out.csv --force"),
        2,
        &["out.csv", "write-protected"],
    );
    s.refused(
        "generate clue -o out.csv --force",
        2,
        &["out.csv", "write-protected"],
    );
}

#[test]
fn a_table_that_looks_like_an_input_is_replaced_only_by_force() {
    let s = Sandbox::new();
    s.write("data.csv", OTHER_POINTS);
    s.write("bare.csv", "1,2,3\n4,5,6\n");
    s.ok("generate clue -p points=10 -o data.parquet");
    // What the shell makes of `-o *.csv`.
    s.refused(
        &format!("{CLUE} -o data.csv points.csv"),
        2,
        &["data.csv", "--force"],
    );
    s.refused(
        &format!("{CLUE} -o data.parquet points.csv"),
        2,
        &["data.parquet", "--force"],
    );
    s.refused(
        &format!("{CLUE} -o bare.csv points.csv --columns x,y,weight"),
        2,
        &["bare.csv", "--force"],
    );
    s.write("doubtful.csv", "x,y,energy\n1,2,3\n");
    s.refused(
        &format!("{CLUE} -o doubtful.csv points.csv"),
        2,
        &["doubtful.csv", "--force"],
    );
    s.write(
        "k.c",
        "#include <septum.h>\nKERNEL(k, INOUT(f32, x)) { FOR_EACH(i, LEN(x)) x[i] += 1.0f; }",
    );
    s.write(
        "update.toml",
        "plugins = ['k.c']\nsteps = [{ kernel = 'k' }]",
    );
    for _ in 0..2 {
        s.ok("run update.toml points.csv -o updated.csv");
    }
    s.refused(
        "run update.toml points.csv -o data.csv",
        2,
        &["data.csv", "--force"],
    );

    s.ok(&format!("{CLUE} -o data.csv points.csv --force"));
    assert_eq!(s.read("data.csv"), CLUSTERS);
}

#[test]
fn a_command_replaces_its_own_output() {
    let s = Sandbox::new();
    let extras = "--report r.json --trace t.json --plot p.svg";
    for flags in [
        "-o a.csv --keep all",
        "-o a.parquet --keep all",
        "-o out -p summary=true",
        "-o b.csv",
    ] {
        s.ok(&format!("{CLUE} points.csv {flags} {extras} -p dc=100"));
        s.ok(&format!("{CLUE} points.csv {flags} {extras}"));
    }
    assert_eq!(s.read("b.csv"), CLUSTERS);
    assert_eq!(s.read("out/points.points.csv"), CLUSTERS);
    s.write("other.csv", OTHER_POINTS);
    s.ok(&format!("{CLUE} other.csv -o b.csv"));
    assert_eq!(s.read("b.csv"), OTHER_CLUSTERS);
}

#[test]
fn a_report_a_trace_or_a_plot_replaces_only_its_own_kind() {
    let s = Sandbox::new();
    s.write("data.csv", OTHER_POINTS);
    s.write("settings.json", "{\"inputs\": []}");
    s.write("notes.svg", "not a picture");
    s.write(
        "matrix.toml",
        "repeats = 1\ncases = [{ workflow = 'clue', inputs = ['points.csv'], \
         parameters = { dc = 1, rhoc = 2 } }]",
    );
    s.ok(&format!("{CLUE} points.csv --report r.json --trace t.json"));
    let slips = [
        "--trace data.csv",
        "--report data.csv",
        "--report settings.json",
        "--report t.json",
        "--trace r.json",
        "--plot notes.svg",
    ];
    for flag in slips {
        s.refused(&format!("{CLUE} points.csv {flag}"), 2, &["--force"]);
    }
    for flag in ["-o data.csv", "-o settings.json", "--best data.csv"] {
        s.refused(&format!("bench matrix.toml {flag}"), 2, &["--force"]);
    }
    for _ in 0..2 {
        s.ok("bench matrix.toml -o b.json -o b.csv -o b.md -o b.svg --best best.toml");
    }
    s.ok(&format!("{CLUE} points.csv --trace data.csv --force"));
    assert!(s.json("data.csv")["traceEvents"].is_array());
}

#[test]
fn the_output_of_another_input_is_replaced_only_by_force() {
    let s = Sandbox::new();
    s.write("monday/run.csv", POINTS);
    s.write("copy/run.csv", POINTS);
    s.write("tuesday/run.csv", OTHER_POINTS);
    for output in ["out", "'by-pattern/{stem}.csv'"] {
        s.ok(&format!("{CLUE} monday/run.csv -o {output}"));
        for flag in ["", "--resume"] {
            s.refused(
                &format!("{CLUE} tuesday/run.csv -o {output} {flag}"),
                2,
                &["monday/run.csv", "--force"],
            );
        }
    }
    let from_inside = s.shell(&format!("cd tuesday && septum {CLUE} run.csv -o ../out"));
    assert_eq!(from_inside.code, Some(2), "{from_inside:?}");
    s.refused(
        &format!("{CLUE} tuesday/run.csv -o out/run.points.csv"),
        2,
        &["--force"],
    );

    // The same contents under another path, and then other contents under the same path.
    s.ok(&format!("{CLUE} copy/run.csv -o out"));
    s.write("copy/run.csv", OTHER_POINTS);
    s.ok(&format!("{CLUE} copy/run.csv -o out"));
    assert_eq!(s.read("out/run.points.csv"), OTHER_CLUSTERS);
    s.ok(&format!("{CLUE} monday/run.csv -o out --force"));
    assert_eq!(s.read("out/run.points.csv"), CLUSTERS);
}

#[test]
fn a_sample_replaces_no_file_that_differs() {
    let s = Sandbox::new();
    s.ok(&format!("{CLUE} points.csv -o result.csv"));
    s.refused(
        &format!("{CLUE} -o result.csv < points.csv"),
        2,
        &["result.csv", "no input"],
    );
    s.refused("generate clue -o points.csv", 2, &["points.csv", "--force"]);
    for flag in ["--resume", "--shard 0/2"] {
        s.refused(&format!("{CLUE} -o out {flag}"), 2, &["no input"]);
    }
    s.refused(
        &format!("{CLUE} -o out --inputs-from - < /dev/null"),
        2,
        &["no input"],
    );
    for _ in 0..2 {
        s.ok("run clue -o sample.csv");
        s.ok("generate clue -p points=10 -o generated.csv");
    }
    s.ok("generate clue -p points=20 -o generated.csv --force");
    assert_eq!(s.read("generated.csv").lines().count(), 21);
}

#[test]
fn a_descriptor_is_written_in_place_and_a_link_is_followed() {
    let s = Sandbox::new();
    let run = format!("septum {CLUE} points.csv -q");
    s.sh(
        "ln -s /proc/self/fd/1 my-stdout && ln -s /proc/self/fd/2 my-stderr && \
         ln -s /proc/self/fd/7 seven",
    );
    s.sh(&format!(
        "{{ echo first; {run} -o my-stdout; {run} -o my-stdout; echo last; }} > log"
    ));
    assert_eq!(s.read("log"), format!("first\n{CLUSTERS}{CLUSTERS}last\n"));
    s.sh(&format!(
        "{{ echo first >&7; {run} -o seven; echo last >&7; }} 7> log"
    ));
    assert_eq!(s.read("log"), format!("first\n{CLUSTERS}last\n"));
    for name in ["my-stderr", "log"] {
        s.sh(&format!(
            "{{ echo first >&2; {run} --report {name}; echo last >&2; }} 2> log"
        ));
        assert!(
            s.read("log").starts_with("first\n{") && s.read("log").ends_with("}\nlast\n"),
            "{name}"
        );
    }

    s.sh(&format!(
        "ln -s far/away.csv dangling.csv && {run} -o dangling.csv"
    ));
    assert_eq!(s.read("far/away.csv"), CLUSTERS);
    for link in ["my-stdout", "my-stderr", "seven", "dangling.csv"] {
        assert!(s.path(link).is_symlink(), "{link}");
    }
    s.sh(&format!(
        "mkfifo pipe && {{ cat pipe > piped & {run} -o pipe; wait; }} && test -p pipe"
    ));
    assert_eq!(s.read("piped"), CLUSTERS);
}

#[test]
fn a_replaced_output_keeps_its_mode() {
    let s = Sandbox::new();
    let run = format!("umask 002; septum {CLUE} points.csv -p summary=true -o out --report r.json");
    let mode = |name: &str| s.path(name).metadata().unwrap().permissions().mode() & 0o777;
    let files = ["out/points.points.csv", "out/points.clusters.csv", "r.json"];
    s.sh(&run);
    assert_eq!(files.map(mode), [0o664; 3]);
    s.sh(&format!("chmod 600 {}; {run}", files.join(" ")));
    assert_eq!(files.map(mode), [0o600; 3]);
}
