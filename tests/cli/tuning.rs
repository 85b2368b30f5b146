//! Launch bounds, folded uniforms, and `septum tune`. What a search finds depends on the machine, so
//! these check only that it is right.

use crate::sandbox::Sandbox;

const SOURCE: &str = "#include <septum.h>
STRUCT(Calibration, FIELD(f32, gain), FIELD(f32, offset));
KERNEL(calibrate, IN(f32, x), OUT(f32, energy), UNIFORM(Calibration, calibration)) {
    FOR_EACH(i, LEN(energy)) energy[i] = calibration->gain * x[i] + calibration->offset;
}";
const WORKFLOW: &str = "plugins = ['k.c']
parameters = { gain = {}, offset = {} }
steps = [{ kernel = 'k.calibrate' }]";
const RUN: &str = "w.toml points.csv -p gain=2 -p offset=0.25";

fn with_source() -> Sandbox {
    let s = Sandbox::new();
    s.write("k.c", SOURCE);
    s.write("w.toml", WORKFLOW);
    s
}

#[test]
fn launch_bounds_are_listed_and_compiled_into_gpu_code() {
    let s = with_source();
    s.write(
        "site.toml",
        "plugins = ['k.c']\nrtc.launch.'k.calibrate' = 128\nrtc.min_blocks.'k.calibrate' = 4",
    );
    let usual = s.ok("kernels k.calibrate --set plugins=k.c").out;
    assert!(usual.contains("; blocks of 256\n"), "{usual}");
    let listed = s.ok("kernels k.calibrate -c site.toml").out;
    assert!(listed.contains("; blocks of 128, at least 4 on a multiprocessor"));

    let code = s.ok("kernels k.calibrate -c site.toml --emit cuda").out;
    assert!(code.contains("__launch_bounds__(128, 4)"), "{code}");
}

#[test]
fn a_folded_uniform_is_compiled_for_each_value_and_gives_the_same_bytes() {
    let s = with_source();
    let compiled = |flags: &str| {
        let ran = s.ok(&format!("run {flags} --report r.json"));
        (ran.out, s.json("r.json")["rtc"]["compiled"].clone())
    };
    let other = RUN.replace("gain=2", "gain=3");
    let (first, _) = compiled(RUN);
    let (second, count) = compiled(&other);
    assert!(first.starts_with("energy\n1.25\n"));
    assert_eq!(count, 0);

    for (run, expected) in [(RUN, first), (&other, second)] {
        let folded = compiled(&format!("{run} --set rtc.fold_uniforms=true"));
        assert_eq!(folded, (expected, 1.into()));
    }
}

#[test]
fn tune_writes_a_configuration_that_gives_the_same_bytes() {
    let s = with_source();
    s.ok(&format!("tune {RUN} --budget 3 -o site.toml"));
    assert!(s.read("site.toml").starts_with("# What `septum tune`"));
    let tuned = s.ok(&format!("run {RUN} -c site.toml"));
    assert_eq!(tuned.out, s.ok(&format!("run {RUN}")).out);

    s.write("mine.toml", "threads = 1");
    s.refused(&format!("tune {RUN} -o mine.toml"), 2, &["--force"]);
    s.refused(&format!("tune {RUN} -o points.csv"), 2, &["overwrite"]);
}
