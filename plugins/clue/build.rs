//! Builds the kernels.

fn main() {
    septum_build::kernels(&["kernels/clue.c", "kernels/summary.c"]);
}
