//! The command on an OpenCL device.

use crate::gallery::check_bug;
use crate::sandbox::{Ran, Sandbox, example};

pub fn the_example_chain_gives_the_bytes_of_the_cpu_device() {
    let s = Sandbox::new();
    let run = format!("run {} --set ordering=strict -o", example("chain"));
    s.ok(&format!("{run} cpu"));
    s.ok(&format!("{run} opencl -c opencl"));
    assert!(!s.files("cpu").is_empty());
    assert!(s.files("opencl") == s.files("cpu"));
}

/// This is what makes PoCL abort, unless the backend orders the launches.
pub fn ever_larger_inputs_may_run_side_by_side() {
    let s = Sandbox::new();
    for number in 10..70 {
        let rows = (0..6 * number * number).map(|row| format!("{},{}\n", row % 300, row / 300));
        s.write(
            &format!("in/{number}.csv"),
            format!("x,y\n{}", String::from_iter(rows)),
        );
    }
    let run = "septum run clue in -p dc=3 -p rhoc=8 -q --in-flight 16 -o";
    s.sh(&format!("{run} cpu"));
    s.sh(&format!("POCL_MAX_PTHREAD_COUNT=8 {run} opencl -c opencl"));
    assert!(s.files("opencl") == s.files("cpu"));
}

const PRODUCT: &str = "#include <septum.h>
KERNEL(multiply, IN(f32, x), IN(f32, by), OUT(f32, product)) {
    FOR_EACH(i, LEN(x)) product[i] = x[i] * by[i];
}";

const STEP_ON_THE_CPU: &str = "
plugins = ['k.c']
steps = [
    { kernel = 'multiply', with = { by = 'y', product = 'a' } },
    { kernel = 'multiply', with = { by = 'weight', product = 'b' }, backend = 'cpu' },
    { kernel = 'multiply', with = { x = 'a', by = 'b', product = 'c' } },
]
outputs.product.columns = ['c']";

pub fn one_step_can_stay_on_the_cpu_device() {
    let s = Sandbox::new();
    s.write("k.c", PRODUCT);
    s.write("w.toml", STEP_ON_THE_CPU);
    let run = "run w.toml points.csv --set ordering=strict --trace t.json";
    let product = s.ok(run).out;
    assert!(product.starts_with("c\n0.125\n0.84375\n"), "{product}");
    assert_eq!(s.ok(&format!("{run} -c opencl")).out, product);
    assert_eq!(s.read("t.json").matches("\"kernel\"").count(), 2);
}

pub fn a_plain_cast_diverges() {
    let finding = ["divergence", "ticks", "tick"];
    check_bug("plain_cast", "--against opencl", finding, Some(3));
}

/// A driver for a CPU keeps the array on its stack, for each thread of a block.
pub fn a_large_private_array_runs_or_is_refused_by_its_size() {
    let s = Sandbox::new();
    s.write("w.toml", "plugins = ['k.c']\nsteps = [{ kernel = 'k' }]");
    s.write("a.csv", "a\n1\n2\n3\n");
    let run = |block: &str| {
        let source = format!(
            "#include <septum.h>
            KERNEL(k, {block} IN(u32, a), OUT(u32, out)) {{
                FOR_EACH(i, LEN(out)) {{
                    u32 bins[16384];
                    for (u32 j = 0; j < 16384u; j++) bins[j] = j * a[i];
                    out[i] = bins[a[i] * 7u % 16384u];
                }}
            }}"
        );
        s.write("k.c", source);
        s.shell("ulimit -S -s 8192; septum run w.toml a.csv -c opencl")
    };

    const EXPECTED: &str = "out\n7\n28\n63\n";
    let free = run("");
    assert_eq!(free.out, EXPECTED, "{free:?}");
    let fixed = run("BLOCK(256),");
    let is_refused = fixed.code == Some(1) && fixed.err.contains("stack for a block of 256");
    assert!(is_refused || fixed.out == EXPECTED, "{fixed:?}");
}

const FAULTY: &str = "#pragma septum native
#include <septum.h>
KERNEL(faulty, IN(f32, x), OUT(u32, y), VALUE(u32, zero)) {
    FOR_EACH(i, LEN(x)) {
        volatile u32 n = zero;
        y[i] = n;
        FAULT;
    }
}";

fn run_faulty(fault: &str, flags: &str) -> Ran {
    let s = Sandbox::new();
    s.write("k.c", FAULTY.replace("FAULT", fault));
    s.write(
        "w.toml",
        "plugins = ['k.c']\nparameters.zero = 0\nsteps = [{ kernel = 'faulty' }]",
    );
    let run = "septum run w.toml points.csv -c opencl";
    s.shell(&format!("ulimit -c 0; timeout -s KILL 120 {run} {flags}"))
}

/// On a CPU's driver that ends the process, and on a GPU's it loses the device.
pub fn a_crash_names_the_kernel_and_the_input() {
    let ran = run_faulty("*(volatile GLOBAL u32 *)(u64)(n + 8u) = 1u", "");
    assert_ne!(ran.code, Some(0), "{ran:?}");
    assert!(
        ran.err.contains("kernel `k.faulty` on input `points.csv`"),
        "{ran:?}"
    );
}

pub fn a_stall_names_the_kernel_and_the_input_and_ends_the_run() {
    let ran = run_faulty("while (n == 0u) {}", "--set debug.stall_timeout=1s");
    assert_eq!(ran.code, Some(1), "{ran:?}");
    assert!(
        ran.err.contains("kernel `k.faulty` on input `points.csv`"),
        "{ran:?}"
    );
}
