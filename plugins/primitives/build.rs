//! Builds the kernels. Those that exist for several types are templates.

const NUMBERS: &[&str] = &["i32", "u32", "i64", "u64", "f32", "f64"];

fn main() {
    septum_build::Builder::new()
        .source("kernels/counts.c")
        .source("kernels/exact_sums.c")
        .source("kernels/groups.c")
        .source("kernels/tables.c")
        .template("kernels/scan.c", NUMBERS)
        .template("kernels/sums.c", NUMBERS)
        .template("kernels/gather.c", &["u8", "u16", "u32", "u64"])
        .template("kernels/sort.c", &["u32", "u64"])
        .build();
}
