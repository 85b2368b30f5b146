//! Builds the kernels.

fn main() {
    septum_build::kernels(&["kernels/clusters.c", "kernels/hits.c"]);
}
