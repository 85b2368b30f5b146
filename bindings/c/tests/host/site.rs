//! A folder outside the checkout, with the library installed in `prefix`.

use std::path::PathBuf;
use std::process::{Command, Output};

pub const CRATE: &str = env!("CARGO_MANIFEST_DIR");

pub struct Site(tempfile::TempDir);

impl Site {
    pub fn new() -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        let library = beside_the_tests("libseptum_host.so");
        site.sh(&format!(
            "$ROOT/bindings/c/install prefix '{}'",
            library.display()
        ));
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs shell lines until one fails. `$ROOT` is the checkout, `$TESTS` has the programs, and
    /// `$COMMAND_FOLDER` has `septum` if that has been built.
    pub fn shell(&self, lines: &str) -> Output {
        let mut command = Command::new("/bin/sh");
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"SEPTUM_") {
                command.env_remove(name);
            }
        }
        command
            .args(["-ec", lines])
            .current_dir(self.0.path())
            // Cargo's value would let programs find the library that was not installed.
            .env_remove("LD_LIBRARY_PATH")
            .env("ROOT", format!("{CRATE}/../.."))
            .env("COMMAND_FOLDER", beside_the_tests(".."))
            .env("TESTS", format!("{CRATE}/tests/host"))
            .env("SEPTUM_RTC__CACHE__DIR", beside_the_tests("kernel-cache"))
            .output()
            .unwrap()
    }

    /// Runs shell lines, which must succeed, and gives what they print.
    #[track_caller]
    pub fn sh(&self, lines: &str) -> String {
        let output = self.shell(lines);
        let out = String::from_utf8_lossy(&output.stdout);
        let err = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{lines}\n{out}{err}");
        out.into_owned()
    }
}

pub fn beside_the_tests(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().with_file_name(name)
}
