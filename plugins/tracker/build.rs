//! Builds the kernels.

fn main() {
    septum_build::kernels(&["kernels/tracker.c"]);
}
