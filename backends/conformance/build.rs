//! Builds the suite's kernels.

const SOURCES: [&str; 6] = [
    "kernels/blocks.c",
    "kernels/exact_sums.c",
    "kernels/faults.c",
    "kernels/language.c",
    "kernels/native.c",
    "kernels/suite.c",
];

fn main() {
    let mut builder = septum_build::Builder::new();
    for source in SOURCES {
        builder = builder.source(source);
    }
    if !cfg!(feature = "prebuilt") {
        builder = builder.source_only();
    }
    builder.build();
}
