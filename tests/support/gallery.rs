//! The gallery of bugs in `examples/bugs`.

use crate::sandbox::{Sandbox, example};

/// The bug gives this finding, the same one again, and none once it is fixed.
pub fn check_bug(name: &str, flags: &str, [kind, kernel, argument]: [&str; 3], index: Option<i64>) {
    let s = Sandbox::new();
    let line = format!(
        "septum check {} {flags} --json",
        example(&format!("bugs/{name}.toml"))
    );

    let ran = s.shell(&line);
    assert_eq!(ran.code, Some(1), "{ran:?}");
    let report: serde_json::Value = serde_json::from_str(&ran.out).expect(&ran.err);
    let finding = &report["findings"][0];
    assert_eq!(finding["kind"], kind, "{finding}");
    assert_eq!(finding["kernel"], format!("{name}.{kernel}"), "{finding}");
    assert_eq!(finding["argument"], argument, "{finding}");
    if let Some(index) = index {
        assert_eq!(finding["index"], index, "{finding}");
    }
    // The kernel's own checks find these, and know the line.
    if matches!(kind, "out_of_bounds" | "read_only" | "crash") {
        let message = finding["message"].as_str().unwrap();
        assert!(message.contains(&format!("{name}.c:")), "{finding}");
    }

    let reproduce = finding["reproduce"].as_str().unwrap();
    let again = s.shell(&format!("{reproduce} --json"));
    assert_eq!(again.out, ran.out);

    let fixed = s.sh(&format!("{line} -p fixed=true"));
    assert!(fixed.out.contains("\"findings\": []"));
}
