//! A newcomer's mistakes are corrected or pointed out, and give no plausible wrong result.

use crate::sandbox::{CLUE, Sandbox};

fn with_kernel(before: &str, body: &str) -> Sandbox {
    let s = Sandbox::new();
    s.write(
        "k.c",
        format!("#include <septum.h>\n{before}\nKERNEL(k, IN(f32, x), OUT(f32, y)) {{ {body} }}\n"),
    );
    s.write("w.toml", "plugins = ['k.c']\nsteps = [{ kernel = 'k' }]");
    s
}

const DOUBLE: &str = "FOR_EACH(i, LEN(x)) y[i] = 2.0f * x[i];";

#[test]
fn auto_takes_a_gpu_or_else_the_cpu_device() {
    let s = Sandbox::new();
    s.ok(&format!("{CLUE} points.csv --backend auto --report r.json"));
    let has_gpu = s
        .ok("devices --json")
        .out
        .contains("\"is_accelerator\": true");
    let backend = s.json("r.json")["backend"].clone();
    assert!(
        backend != "check" && (backend == "cpu") != has_gpu,
        "{backend}"
    );
    s.refused("run clue --backend gpu", 2, &["`auto`"]);
}

#[test]
fn the_checks_do_not_pass_for_a_backend_that_they_never_used() {
    let s = with_kernel("", DOUBLE);
    s.refused(
        "check w.toml points.csv --backend cuda",
        2,
        &["--against cuda"],
    );
    assert!(
        s.ok("check w.toml points.csv -c opencl")
            .err
            .contains("--against opencl")
    );
}

#[test]
fn a_summary_uses_the_columns_of_the_latest_clustering() {
    let s = Sandbox::new();
    s.write("t.csv", "u,e,evt\n0,1,5\n1,3,5\n0,4,6\n");
    let summary = |steps: &str| {
        let head = "parameters = { dc = 1, rhoc = 2 }\noutputs.clusters = {}";
        let first =
            "{ stage = 'clue.cluster', with = { coords = 'u', weight = 'e', batch = 'evt' } }";
        s.write("w.toml", format!("{head}\nsteps = [{first}, {steps}]"));
        s.ok("run w.toml t.csv").out
    };
    let weighted = "cluster_id,evt,size,weight,u,seed\n0,5,2,4.0,0.75,1\n1,6,1,4.0,0.0,2\n";
    assert_eq!(summary("{ stage = 'clue.summarize' }"), weighted);
    let unweighted = "cluster_id,evt,size,weight,u,seed\n0,5,2,2.0,0.5,1\n1,6,1,1.0,0.0,2\n";
    assert_eq!(
        summary("{ stage = 'clue.summarize', with.weight = '' }"),
        unweighted
    );
    let again = "{ stage = 'clue.cluster', with = { coords = 'u', weight = '', batch = '' } }, \
                 { stage = 'clue.summarize' }";
    assert!(summary(again).starts_with("cluster_id,size,weight,u,seed\n0,3,3.0,"));
}

#[test]
fn a_setting_of_the_trackers_first_stage_holds_for_the_rest() {
    let s = Sandbox::new();
    s.ok("generate tracker -o hits.csv");
    let text = s
        .ok("workflows tracker")
        .out
        .replace("\"tracker.index\"", "\"tracker.index\"\nwith.field = 2.5");
    s.write("w.toml", text);
    s.sh("septum run w.toml hits.csv -p field=2 -o a/ && \
         septum run tracker hits.csv -p field=2.5 -o b/");
    s.ok("run tracker hits.csv -p field=2 -o c/");
    let [a, b, c] = ["a", "b", "c"].map(|folder| s.read(&format!("{folder}/hits.tracks.csv")));
    assert!(a == b && a != c);
}

#[test]
fn doubtful_columns_are_pointed_out() {
    let s = with_kernel("", DOUBLE);
    s.write("both.csv", "x,y,x0\n0,0,0\n");
    s.refused(
        &format!("{CLUE} both.csv"),
        1,
        &["`x0` and `x`", "`coords`"],
    );
    s.write("one.csv", "x,y_mm\n0,0\n");
    s.refused(&format!("{CLUE} one.csv"), 1, &["`y_mm`", "coords"]);
    s.refused(
        "run w.toml points.csv --keep all",
        1,
        &["`y` cannot be kept"],
    );
}

#[test]
fn a_text_column_of_integers_survives_and_one_of_floats_is_rounded() {
    let s = with_kernel("", DOUBLE);
    s.write("t.csv", "x\n3\n16777217\n");
    s.refused("run w.toml t.csv", 1, &["t.csv:3", "`x`", "`16777217`"]);
    // The float is in another chunk.
    s.write(
        "t.csv",
        format!("x\n16777217\n{}0.5\n", "1\n".repeat(600_000)),
    );
    assert!(
        s.ok("run w.toml t.csv")
            .out
            .starts_with("y\n33554432.0\n2.0\n")
    );
}

#[test]
fn a_kernels_mistakes_are_named() {
    let fault =
        |before: &str, body: &str| with_kernel(before, body).shell("septum run w.toml points.csv");
    let header = fault("#include <unistd.h>", DOUBLE).err;
    assert!(
        header.contains("k.c:2: ") && header.contains("unistd.h"),
        "{header}"
    );
    assert_eq!(fault("#include <math.h>", DOUBLE).code, Some(0));
    assert_eq!(
        fault("#if defined(SEPTUM_CPU)\n#include <math.h>\n#endif", DOUBLE).code,
        Some(0)
    );
    let unknown = fault("", "y[0] = absent;").err;
    assert!(
        unknown.contains("k.c:3: ") && unknown.contains("`absent`"),
        "{unknown}"
    );
    let outside = fault("", "FOR_EACH(i, LEN(x)) y[i] = x[i + 1u];");
    let message = "failed at item 4: k.c:3: index 5 is outside `x`, which has 5 elements";
    assert!(
        outside.code == Some(1) && outside.err.contains(message),
        "{outside:?}"
    );
    let crash = fault(
        "#pragma septum native",
        "*(volatile f32 *)((u64)LEN(x) * 4u) = 0.0f;",
    );
    assert!(
        crash.code != Some(0) && crash.err.contains("`septum check`"),
        "{crash:?}"
    );
}

#[test]
fn a_file_or_a_key_in_the_wrong_place_gets_a_hint() {
    let s = with_kernel("", DOUBLE);
    s.refused("run k.c points.csv", 2, &["plugins = [\"k.c\"]"]);
    s.refused("bench w.toml", 1, &["cases = "]);
    assert!(s.ok("kernels k.c").err.contains("plugins=FILE"));
    let slips = [
        ("steps = [{ kernel = 'clue.cluster' }]", "is a stage"),
        ("steps = [{ kernel = 'k' }]", "no `plugins"),
        ("backend = 'cuda'\nsteps = []", "-c cuda"),
        ("steps = [{ kernel = 'k', backend = 'hip' }]", "[placement]"),
        (
            "parameters.dc = 1\nsteps = [{ stage = 'clue.cluster', with.dc = 'dc' }]",
            "\"$dc\"",
        ),
    ];
    for (text, hint) in slips {
        s.write("w.toml", text);
        s.refused("run w.toml points.csv", 1, &[hint]);
    }
}

#[test]
fn a_flag_narrows_a_matrix_and_a_shell_offers_its_values() {
    let s = Sandbox::new();
    s.write(
        "m.toml",
        "repeats = 1\nconfig.threads = [1, 2]\ncases = [{ workflow = 'clue' }]",
    );
    s.ok("bench m.toml --threads 2 -o r.json --best best.toml");
    assert_eq!(s.json("r.json")["cells"].as_array().unwrap().len(), 1);
    assert!(s.read("best.toml").contains("threads = 2"));
    let script = s.ok("completions bash").out;
    assert!(script.contains("cpu cuda hip opencl auto"));
    assert!(script.contains("arrow csv npy parquet tsv csv.gz tsv.gz"));
}
