//! Links the library as a host's loader expects it.

fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libseptum_host.so");
    // septum's threads may outlive a `dlclose` by a moment, so their code must stay.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
