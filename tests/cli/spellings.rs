//! A table as people save it gives the same result as a clean one, or a message; never other values.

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
    let (clean, rows) = (
        read(POINTS.as_bytes(), ""),
        POINTS.split_once('\n').unwrap().1,
    );
    assert!(clean.0.contains("-20.125"));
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
        POINTS.replace('\n', "\n\n,,\n"),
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
fn limits_are_named() {
    let s = Sandbox::new();
    s.refused(&format!("{CLUE} /dev/zero"), 1, &["1 MiB"]);
    s.sh("yes 1,2 | head -c 3000000 | gzip > bomb.csv.gz && gzip -c points.csv | head -c 40 > cut.csv.gz");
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
