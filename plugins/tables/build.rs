//! Builds the kernels that need no expression. Those in `sources` are compiled for each step.

fn main() {
    septum_build::Builder::new()
        .source("kernels/lookup.c")
        .template("kernels/order.c", &["u32", "u64"])
        .build();
}
