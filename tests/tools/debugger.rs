//! A kernel under gdb.

use crate::sandbox::Sandbox;

const SOURCE: &str = "#include <septum.h>
KERNEL(k, IN(f32, x), OUT(f32, twice)) {
    FOR_EACH(i, LEN(x)) {
        twice[i] = 2.0f * x[i];
    }
}
";

pub fn gdb_stops_at_a_line_of_the_users_kernel() {
    let s = Sandbox::new();
    s.write("k.c", SOURCE);
    s.write("w.toml", "plugins = ['k.c']\nsteps = [{ kernel = 'k' }]");

    // The second run has the code from the cache.
    for _ in 0..2 {
        let ran = s.sh(
            "timeout -s KILL 120 gdb -nx -batch -ex 'set breakpoint pending on' \
             -ex 'break k.c:4' -ex run --args septum run w.toml points.csv -c debug",
        );
        assert!(ran.out.contains("k.c:4\n"), "{ran:?}");
        assert!(ran.out.contains("twice[i] = 2.0f * x[i];"), "{ran:?}");
    }
}
