//! The programs that the manual sets side by side.

use crate::sandbox::{Sandbox, example};

pub fn the_program_for_alpaka_prints_what_septum_does() {
    let s = Sandbox::new();
    let values = (0..10_000).map(|i| format!("{}\n", i * i % 4093));
    s.write("adc.csv", format!("adc\n{}", values.collect::<String>()));
    let workflow = example("porting/histogram.toml");
    let expected = s.ok(&format!("run {workflow} adc.csv")).out;
    assert_eq!(expected.lines().count(), 9);

    let source = example("porting/histogram_alpaka.cpp");
    let flags = r#"-DALPAKA_ACC_CPU_B_SEQ_T_SEQ_ENABLED -isystem "$ALPAKA_ROOT/include""#;
    s.sh(&format!("c++ -std=c++17 -pthread {flags} {source} -o twin"));
    assert_eq!(s.sh("./twin").out, expected);
}
