//! A table as people save it gives the same result as a clean one, or a message; never other
//! values.

use crate::sandbox::{CLUE, POINTS, Sandbox};

/// Shows the values that were read, and not only their clusters.
const SHOW: &str = "-p summary=true -p rhoc=0 -p dc=0.01 -o out && cat out/t.clusters.csv";

fn with_rows(edit: impl Fn(usize, &str) -> String) -> String {
    POINTS
        .lines()
        .enumerate()
        .map(|(at, line)| edit(at, line) + "\n")
        .collect()
}

#[test]
fn other_spellings_give_the_same_result() {
    let s = Sandbox::new();
    let read = |bytes: &[u8], flags: &str| {
        s.write("t.csv", bytes);
        let ran = s.shell(&format!("septum {CLUE} t.csv -q {flags} {SHOW}"));
        (ran.out.to_lowercase(), ran.err)
    };
    let clean = read(POINTS.as_bytes(), "");
    let (clean_output, _) = &clean;
    assert!(clean_output.contains("-20.125"));

    let (_, rows) = POINTS.split_once('\n').unwrap();
    let spellings = [
        POINTS.replace(',', ";"),
        POINTS.replace(',', ";").replace('.', ","),
        POINTS.replace(',', "\t").replace('.', ","),
        POINTS.replace(',', "   "),
        POINTS.replace(',', " | "),
        POINTS.replace(',', ", "),
        POINTS.replace('\n', "\r\n"),
        POINTS.replace('\n', "\r"),
        POINTS.replace('\n', ",\n"),
        POINTS.replace('\n', "\n\n  \n"),
        with_rows(|at, line| {
            line.replace(',', ", ") + if at == 0 { ", note" } else { ", \"a, b\"" }
        }),
        with_rows(|at, line| format!("{line},{}", if at == 0 { "note" } else { "\"a\" b" })),
        with_rows(|at, line| format!("{line},{}", if at == 0 { "400,500,600" } else { "1,2,3" })),
        format!("{POINTS},,\n\"\",\"\",\"\"\n# the end\n,,\n"),
        POINTS.replace("0.25", "0.25000D+00").replace(',', " "),
        format!("# x y weight\n# mm mm GeV\n{}", rows.replace(',', " ")),
        format!("# x, y, weight\n{}", rows.replace(',', " ")),
        format!(
            "#class tools::wcsv::ntuple\n#title Cells\n#separator 59\n#column double x\n\
             #column double y\n#column float weight\n{}",
            rows.replace(',', ";")
        ),
        POINTS.replace('-', "\u{2212}"),
        POINTS.trim_end().to_owned(),
        format!("\u{feff}{POINTS}"),
        format!("sep=;\n{}", POINTS.replace(',', ";")),
        format!(" X , Y , Weight \n{rows}"),
        format!("# x,y,weight\n{rows}"),
        format!(
            "# made with dc, rhoc, dm\n# x y weight\n{}",
            rows.replace(',', " ")
        ),
        format!(
            "Run 42, taken in spring\n\n# it's 5\" wide\n{POINTS}# the end, at last, now\n#1,2,3\n"
        ),
        format!("Run;42;\n{}", POINTS.replace(',', ";")),
        with_rows(|at, line| {
            if at == 0 {
                format!(",{line}")
            } else {
                format!("{},{line}", at - 1)
            }
        }),
        with_rows(|_, line| format!("\"{}\"", line.replace(',', "\",\"").replace('.', ","))),
        with_rows(|at, line| {
            if at == 0 {
                format!("id,{line},note")
            } else {
                format!("#{at},{line},\"a;\n\"\"b\"\", NaN\"")
            }
        }),
    ];
    for text in spellings {
        assert_eq!(read(text.as_bytes(), ""), clean, "{text}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{}", POINTS.replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(read(&utf16, ""), clean);
    for text in [
        rows.to_owned(),
        POINTS.to_owned(),
        format!("# no names\n{}", rows.replace(',', " ")),
    ] {
        assert_eq!(
            read(text.as_bytes(), "--columns x,y,weight"),
            clean,
            "{text}"
        );
    }
}

#[test]
fn what_is_unclear_is_refused_with_its_place() {
    let s = Sandbox::new();
    let cases: [(&str, &str, &[&str]); 13] = [
        ("1,2\n3,4\n", "", &["t.csv:1", "--columns"]),
        ("", "", &["empty"]),
        ("x,y\n1,2\n3\n4,5\n", "", &["t.csv:3", "1 cell"]),
        ("x,y\n1,2,3\n4,5,6\n", "", &["t.csv:2", "3 cells"]),
        ("x,y\n1,\n", "", &["t.csv:2", "`y`", "empty"]),
        ("x,y\n#N/A,1\n2,3\n", "", &["t.csv:2", "#N/A"]),
        ("x,y\ncm,cm\n2,3\n", "", &["t.csv:2", "`cm`"]),
        ("x,y,x\n1,2,3\n", "", &["columns 1 and 3"]),
        ("x\ty\n1,234\t5\n", "", &["t.csv:2", "`x`", "--decimal"]),
        (
            "x;y\n0,5;1\n2;1.234\n",
            "",
            &["t.csv:3", "`y`", "thousands"],
        ),
        ("x,y,note\n1,2,\"open\n3,4,b\n", "", &["t.csv:2", "quote"]),
        (
            "0,1\n2.5,3.5\n",
            "--columns x,y",
            &["t.csv:1", "--skip-lines"],
        ),
        ("x,layer\n1,2.5\n", "", &["t.csv:2", "`layer`", "whole"]),
    ];
    for (text, flags, words) in cases {
        s.write("t.csv", text);
        s.refused(&format!("{CLUE} t.csv -o out.csv {flags}"), 1, words);
    }
    s.write("t.csv", "bad,2\n3,4\n5,6\n");
    s.refused(
        &format!("{CLUE} t.csv --columns x,y"),
        1,
        &["t.csv:1", "`bad`"],
    );
}

#[test]
fn no_row_vanishes_and_no_column_shifts() {
    let s = Sandbox::new();
    let cases: [(&str, &str, &[&str]); 9] = [
        ("name,x,n\na,1,2\n# b,3,\n", "", &["t.csv:3", "comment"]),
        ("x,y\n1,2\n,\n3,4\n", "", &["t.csv:3", "empty"]),
        ("x\ty\n\t\n3\t4\n", "", &["t.csv:2", "empty"]),
        ("x\n1\n\"\"\n3\n", "", &["t.csv:3", "empty"]),
        ("NA,NA\n1,2\n", "--columns x,y", &["t.csv:1", "`NA`"]),
        (",\n1,2\n", "--columns x,y", &["t.csv:1", "empty"]),
        (
            "name,x,y\na,1,2\n# of hits,3,4\n",
            "",
            &["t.csv:3", "comment"],
        ),
        (
            "x,y,note\n0,1,2,\n1,3,4,\n",
            "",
            &["t.csv:2", "one cell more"],
        ),
        (
            "\"x\" \"y\"\n\"1\" 5 6\n\"2\" 7 8\n",
            "",
            &["t.csv:2", "one cell more"],
        ),
    ];
    for (text, flags, words) in cases {
        s.write("t.csv", text);
        s.refused(&format!("{CLUE} t.csv {flags}"), 1, words);
    }
    s.write("t.csv", "tag,x\n7,1\n#8,5\nabc,9\n");
    assert_eq!(s.ok(&format!("{CLUE} t.csv")).out.lines().count(), 4);
    for missing in ["NA", ""] {
        s.write(
            "t.csv",
            format!("mu,ecal,{missing},1\nmu,ecal,0.5,5\nmu,hcal,0.5,9\n"),
        );
        let ran = s.ok(&format!(
            "{CLUE} t.csv --columns kind,part,delay,x --keep x"
        ));
        assert_eq!(ran.out, "x,cluster_id,is_seed\n1,-1,0\n5,-1,0\n9,-1,0\n");
    }
}

#[test]
fn a_refusal_names_its_cause() {
    let s = Sandbox::new();
    let cases: [(&[u8], &[&str]); 10] = [
        (b"id,x\n1,2\n2,3\nTotal,5\n\n", &["t.csv:4", "totals"]),
        (b"x,y\nmm,mm\n1,2\n", &["t.csv:2", "units"]),
        (b"x,y,note\n1,2,a\n3,4,b\0c\n", &["t.csv:3", "NUL"]),
        (b"x\0,\0y\0\n\0", &["t.csv:1", "UTF-16"]),
        (b"x,y\n\"1,234.5\",2\n", &["t.csv:2", "thousands"]),
        (b"x;y\n1 234;2\n", &["t.csv:2", "thousands"]),
        (b"x;y\n1'234.5;2\n", &["t.csv:2", "thousands"]),
        (
            b"x;y\n1.234;2\n",
            &["t.csv:2", "thousands", "--decimal point"],
        ),
        (b"a/F,b/F\n1,2\n", &["`a/F`, `b/F`"]),
        (
            b"version https://git-lfs.example/spec/v1\nsize 12\n",
            &["Git LFS"],
        ),
    ];
    for (text, words) in cases {
        s.write("t.csv", text);
        s.refused(&format!("{CLUE} t.csv"), 1, words);
    }
}

#[test]
fn gzip_may_have_several_members_and_zeros_at_its_end() {
    let s = Sandbox::new();
    s.sh(
        "{ head -n 2 points.csv | gzip; tail -n +3 points.csv | gzip; \
         head -c 512 /dev/zero; } > p.gz",
    );
    assert_eq!(s.ok(&format!("{CLUE} p.gz")).out, crate::sandbox::CLUSTERS);
    s.sh("{ gzip < points.csv; echo 7,7,7; } > p.gz");
    s.refused(&format!("{CLUE} p.gz"), 1, &["p.gz", "damaged"]);
}

#[test]
fn integers_in_text_are_exact_however_large_beside_the_radius() {
    let s = Sandbox::new();
    s.write("t.csv", "x\n9000000\n9000001\n9000003\n");
    let ran = s.ok(&format!("{CLUE} t.csv -p rhoc=1.5"));
    assert_eq!(ran.out, "cluster_id,is_seed\n0,0\n0,1\n-1,0\n");
    s.write("t.csv", "x\n9000000.4\n9000001.45\n");
    s.refused(&format!("{CLUE} t.csv"), 1, &["spacing"]);
}

#[test]
fn limits_are_named() {
    let s = Sandbox::new();
    s.refused(&format!("{CLUE} /dev/zero"), 1, &["1 MiB"]);
    s.sh("yes 1,2 | head -c 3000000 | gzip > bomb.csv.gz && \
         gzip -c points.csv | head -c 40 > cut.csv.gz");
    s.refused(
        &format!("{CLUE} bomb.csv.gz --max-input-size 1MiB"),
        1,
        &["bomb.csv.gz", "1 MiB"],
    );
    s.refused(&format!("{CLUE} cut.csv.gz"), 1, &["cut.csv.gz"]);
    s.write("wide.csv", "c,".repeat(100_000) + "x\n");
    s.refused(&format!("{CLUE} wide.csv"), 1, &["100000"]);
}

#[test]
fn a_damaged_binary_file_is_an_error_and_never_a_crash() {
    let s = Sandbox::new();
    for format in ["npy", "parquet", "arrow"] {
        s.ok(&format!("generate clue -p points=20 -o whole.{format}"));
        let whole = std::fs::read(s.path(&format!("whole.{format}"))).unwrap();
        for at in (8..whole.len()).step_by(whole.len() / 60) {
            s.write("cut", &whole[..at]);
            s.refused(&format!("{CLUE} cut"), 1, &["cut"]);
            s.write(
                "flipped",
                [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat(),
            );
            let ran = s.shell(&format!("septum {CLUE} flipped -q"));
            assert!(
                matches!(ran.code, Some(0 | 1)) && !ran.err.contains("panicked"),
                "{format} at {at}: {ran:?}"
            );
        }
    }
}
