//! Builds the suite's kernels for the CPU device, so that prebuilt code is tested too.

fn main() {
    septum_build::kernels_of("conformance", &["kernels/suite.c", "kernels/language.c"]);
}
