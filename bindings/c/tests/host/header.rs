//! The committed header.

use crate::site::{CRATE, Site};

pub fn the_header_is_what_cbindgen_generates(_: &Site) {
    let config = cbindgen::Config::from_file(format!("{CRATE}/cbindgen.toml")).unwrap();
    let bindings = cbindgen::Builder::new()
        .with_config(config)
        .with_src(format!("{CRATE}/src/lib.rs"))
        .generate()
        .unwrap();

    let path = format!("{CRATE}/include/septum_host.h");
    if std::env::var_os("UPDATE_HEADER").is_some() {
        bindings.write_to_file(&path);
    }
    let mut generated = Vec::new();
    bindings.write(&mut generated);
    assert!(
        std::fs::read(path).unwrap() == generated,
        "it is out of date; run this test with UPDATE_HEADER=1"
    );
}
