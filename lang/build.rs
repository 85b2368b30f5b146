//! Digests the compiler's own files, so that a cache of compiled code notices any change to them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

fn add_folder(folder: &Path, hasher: &mut Sha256) -> io::Result<()> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths: Vec<PathBuf> = entries.collect::<io::Result<_>>()?;
    paths.sort();
    for path in paths {
        if path.is_dir() {
            add_folder(&path, hasher)?;
        } else if path
            .extension()
            .is_some_and(|end| end == "rs" || end == "h" || end == "c")
        {
            hasher.update(Sha256::digest(fs::read(&path)?));
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut hasher = Sha256::new();
    for folder in ["src", "headers", "library", "prelude"] {
        println!("cargo::rerun-if-changed={folder}");
        add_folder(Path::new(folder), &mut hasher)?;
    }
    println!(
        "cargo::rustc-env=SEPTUM_COMPILER_DIGEST={}",
        hex::encode(hasher.finalize())
    );
    Ok(())
}
