//! One run: where its data and messages go, and what it refuses.

use crate::sandbox::{CLUE, CLUSTERS, POINTS, SEPTUM, Sandbox};

#[test]
fn with_no_input_it_runs_on_a_sample_and_says_so() {
    let ran = Sandbox::new().ok("run clue");
    assert!(ran.out.is_empty(), "{ran:?}");
    for word in [
        "sample",
        "coordinates x0, x1",
        "clusters",
        "clue.link_points",
    ] {
        assert!(ran.err.contains(word), "{ran:?}");
    }
}

#[test]
fn data_goes_to_a_file_a_folder_or_standard_output() {
    let s = Sandbox::new();
    assert_eq!(s.ok(&format!("{CLUE} - < points.csv")).out, CLUSTERS);
    for (output, written) in [
        ("a.csv", "a.csv"),
        ("out", "out/points.points.csv"),
        ("'{dir}/{table}-{stem}.csv'", "points-points.csv"),
    ] {
        assert_eq!(s.ok(&format!("{CLUE} points.csv -q -o {output}")).err, "");
        assert_eq!(s.read(written), CLUSTERS);
    }
    s.sh(&format!(
        "gzip -k points.csv && septum {CLUE} points.csv.gz -o packed --format tsv.gz"
    ));
    assert_eq!(
        s.sh("gzip -dc packed/points.points.tsv.gz").out,
        CLUSTERS.replace(',', "\t")
    );
    assert_eq!(s.sh("septum generate clue -q | head -1").err, "");
}

#[test]
fn a_header_with_no_rows_gives_a_header_with_no_rows() {
    let s = Sandbox::new();
    s.write("empty.csv", "x0,x1,weight,layer\n");
    s.ok(&format!(
        "{CLUE} empty.csv -p summary=true -o out --plot empty.svg"
    ));
    assert_eq!(s.read("out/empty.points.csv"), "cluster_id,is_seed\n");
    assert_eq!(
        s.read("out/empty.clusters.csv"),
        "cluster_id,layer,size,weight,x0,x1,seed\n"
    );
}

#[test]
fn each_mistake_gives_one_message_and_no_output() {
    let s = Sandbox::new();
    s.write("text.csv", "x,y\n1,2\n3,four\n");
    s.write("nan.csv", "x,y\n1,2\n\nNaN,4\n");
    s.write("bad.toml", "\nthraeds = 2\n");
    let refused = |rest: &str, code, words: &[&str]| {
        s.refused(&format!("{CLUE} -o out.csv {rest}"), code, words)
    };
    refused("text.csv", 1, &["text.csv:3", "`y`", "`four`"]);
    refused("nan.csv", 1, &["nan.csv:4", "`x`", "finite"]);
    refused("absent.csv", 1, &["absent.csv"]);
    refused("points.csv -p coords=x,eta", 1, &["points.csv", "`eta`"]);
    refused("points.csv -p rohc=3", 2, &["`rohc`", "`rhoc`"]);
    refused("points.csv -p dc=wide", 2, &["`dc`", "`wide`"]);
    refused("points.csv -c bad.toml", 2, &["bad.toml:2", "`threads`"]);
    refused("points.csv --backend cuda --set device=99", 1, &["cuda"]);
    refused("points.csv text.csv", 2, &["would both be written"]);
    refused("points.csv --report out.csv", 2, &["would both be written"]);
    refused(
        "points.csv --report r.json --shard 0/2 --trace '{nmae}.json'",
        2,
        &["{nmae}"],
    );
    s.refused("run clue points.csv", 2, &["`dc` and `rhoc`", "-p"]);
    s.refused("run clu points.csv", 1, &["`clue`"]);
    s.refused(
        &format!("{CLUE} points.csv -o out.json"),
        2,
        &["`json`", "parquet"],
    );
}

#[test]
fn an_input_is_never_overwritten() {
    let s = Sandbox::new();
    s.sh("ln -s points.csv link.csv && ln points.csv same.csv");
    for flag in [
        "-o ./points.csv",
        "-o link.csv",
        "-o same.csv",
        "--report points.csv",
        "-o '{dir}/{stem}.csv'",
    ] {
        s.refused(
            &format!("{CLUE} points.csv {flag}"),
            2,
            &["overwrite", "points.csv"],
        );
    }
}

#[test]
fn the_report_has_the_fixed_fields_and_the_digests() {
    let s = Sandbox::new();
    s.ok(&format!(
        "{CLUE} points.csv -o out.csv --threads 2 --repeat 3 --report r.json --trace t.json"
    ));
    let report = s.json("r.json");
    assert!(report["backend"] == "cpu");
    assert!(report["threads"] == 2);
    assert!(report["streams"] == 4);
    assert!(report["device"].is_string());
    assert!(report["rtc"]["compiled"] == 0);
    assert!(report["rtc"]["cache_hits"] == 0);
    assert!(report["memory"]["peak_bytes"].as_u64() > Some(0));
    assert!(report["wall_ms"].as_f64() > report["compute_ms"].as_f64());
    assert!(report["compute_ms"].as_f64() > Some(0.0));
    assert!(report["parameters"]["neighbour_weight"] == "0.5");
    assert!(report["config"]["rtc"]["mode"] == "auto");

    let digest = |name: &str| s.sh(&format!("sha256sum {name}")).out[..64].to_owned();
    assert!(report["inputs"][0]["sha256"] == digest("points.csv"));
    assert!(report["inputs"][0]["outputs"][0]["sha256"] == digest("out.csv"));

    let trace = s.json("t.json");
    let events = trace["traceEvents"].as_array().unwrap();
    assert!(
        events
            .iter()
            .any(|event| event["name"] == "clue.link_points")
    );
}

#[test]
fn a_second_run_compiles_nothing_and_prebuilt_kernels_need_no_compiler() {
    let s = Sandbox::new();
    let counts = |line: &str| {
        assert_eq!(
            s.sh(&format!("{line} {CLUE} points.csv --report r.json"))
                .out,
            CLUSTERS
        );
        ["compiled", "cache_hits"].map(|key| s.json("r.json")["rtc"][key].as_u64().unwrap())
    };
    let [compiled, _] = counts("septum --set rtc.mode=always");
    assert!(compiled > 0);
    assert_eq!(counts("septum --set rtc.mode=always"), [0, compiled]);
    assert_eq!(counts(&format!("PATH=/nowhere {SEPTUM}")), [0, 0]);
}

#[test]
fn kept_text_stays_text() {
    let s = Sandbox::new();
    s.write(
        "named.csv",
        "id,x,=note\n007,1,=1+1\n008,-9,\"a, \"\"b\"\"\"\n",
    );
    let kept = "id,x,'=note,cluster_id,is_seed\n007,1,'=1+1,-1,0\n008,-9,\"a, \"\"b\"\"\",-1,0\n";
    assert_eq!(s.ok(&format!("{CLUE} named.csv --keep all")).out, kept);
    s.write("odd.csv", "<script>,y\n1,2\n");
    s.ok(&format!(
        "{CLUE} odd.csv -p 'coords=<script>,y' --plot odd.svg"
    ));
    assert!(s.read("odd.svg").contains("&lt;script&gt;") && !s.read("odd.svg").contains("<script"));
}

#[test]
fn the_picture_of_a_million_points_is_small() {
    let s = Sandbox::new();
    s.sh("septum generate clue -p points=1000000 -o many.npy && \
         septum run clue many.npy -p dc=1 -p rhoc=20 -o /dev/null --plot many.svg");
    let picture = s.read("many.svg");
    assert!(
        picture.matches("<path").count() >= 10 && picture.len() < 2 << 20,
        "{} bytes",
        picture.len()
    );
}

#[test]
fn the_summary_times_some_of_many_inputs_and_a_report_all() {
    let s = Sandbox::new();
    for number in 0..20 {
        s.write(&format!("in/{number}.csv"), POINTS);
    }
    let sampled = s.ok(&format!("{CLUE} in -o out")).err;
    assert!(sampled.contains("8 of the 20 inputs"), "{sampled}");
    let whole = s.ok(&format!("{CLUE} in -o out --report r.json")).err;
    assert!(!whole.contains("of the 20 inputs"), "{whole}");
}
