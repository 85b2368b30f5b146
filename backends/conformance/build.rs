//! Builds the suite's kernels for the CPU device, so that prebuilt code is tested too.

fn main() {
    septum_build::kernels(&[
        "kernels/blocks.c",
        "kernels/exact_sums.c",
        "kernels/faults.c",
        "kernels/language.c",
        "kernels/native.c",
        "kernels/suite.c",
    ]);
}
