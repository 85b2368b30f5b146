//! A bundle of version 1 with code in it opens.
//!
//! [`write_bundle`] is the frozen description of that version, and uses nothing of the crate's.
//! Never change what it writes: describe a new version beside it.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use septum_core::backend::{KernelId, KernelRegistry, LoadedKernel};
use septum_core::lang::{Target, Translation};
use septum_core::options::RtcMode;
use septum_core::{Module, Options, Result};
use septum_rtc::{Cache, Job, Linker, Maths, Registry, Toolchain};
use sha2::{Digest, Sha256};

const STORED: &[u8] = b"\0stored\ncode";
const COMPILED: &[u8] = b"new";

// A kernel's id tells which code it was loaded from.
const STORED_ID: KernelId = KernelId(1);
const COMPILED_ID: KernelId = KernelId(0);

/// SHA-256 in hexadecimal, over each part's length as 8 little-endian bytes and then its bytes.
fn digest(parts: &[&[u8]]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    hash.finalize()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// Writes a bundle with [`STORED`] as the code of the translated `text` of `module`.
fn write_bundle(folder: &Path, module: &Module, text: &str) {
    let text = digest(&[text.as_bytes()]);
    let source = digest(&[module.source().text().as_bytes()]);
    let request = digest(&[b"cpu", b"1", text.as_bytes(), b"-flag"]);
    let build = digest(&[b"arch", b"old compiler"]);
    let name = format!("{}-{}.septum", &request[..40], &build[..24]);

    let header = serde_json::json!({
        "unit": "k/k.c",
        "key": {
            "request": {
                "target": "cpu",
                "abi": 1,
                "text": text,
                "flags": ["-flag"],
                "source": source,
                "constants": [],
            },
            "arch": "arch",
            "compiler": "old compiler",
        },
    });
    let body = [format!("{header}\n").as_bytes(), STORED].concat();
    let first_line = format!("septum-code 1 {}\n", digest(&[&body]));
    let manifest = serde_json::json!({
        "version": 1,
        "septum": "0.1.0",
        "entries": [
            { "arch": "arch", "constants": [], "file": name, "target": "cpu", "unit": "k/k.c" },
        ],
    });
    let entry = folder.join(&name);
    std::fs::write(&entry, [first_line.as_bytes(), &body].concat()).unwrap();
    std::fs::set_permissions(&entry, Permissions::from_mode(0o644)).unwrap();
    std::fs::write(folder.join("bundle.json"), manifest.to_string()).unwrap();
}

struct Driver;

impl Toolchain for Driver {
    fn target(&self) -> Target {
        Target::Cpu
    }

    fn arch(&self) -> String {
        "arch".to_owned()
    }

    fn flags(&self, _: Maths) -> Result<Vec<String>> {
        Ok(vec!["-flag".to_owned()])
    }

    fn identity(&self) -> Result<String> {
        Ok("new compiler".to_owned())
    }

    fn compile(&self, _: &Job<'_>) -> Result<Vec<u8>> {
        Ok(COMPILED.to_vec())
    }
}

impl Linker for Driver {
    fn link(&self, code: &[u8], _: &[String], _: &[String]) -> Result<Vec<LoadedKernel>> {
        assert!(code == STORED || code == COMPILED, "{code:?}");
        let id = if code == STORED {
            STORED_ID
        } else {
            COMPILED_ID
        };
        Ok(vec![LoadedKernel::new(id, 1)])
    }
}

fn loads_stored_code(bundle: &Path, module: &Module, mode: RtcMode) -> Result<bool> {
    let mut options = Options::default();
    options.rtc.mode = mode;
    options.rtc.cache.enabled = false;
    options.rtc.bundles = vec![bundle.to_owned()];
    let kernel = Registry::new(Driver, Driver, &options)?.load(module, 0, &[])?;
    Ok(kernel.id == STORED_ID)
}

#[test]
fn its_code_is_loaded_while_the_translation_is_the_same() -> Result<()> {
    let bundle = tempfile::tempdir().unwrap();
    let module = Module::from_text("k", "KERNEL(k) {}")?;
    let mut translation = Translation::new(Target::Cpu, "rtc");
    translation.kernels = Some(&[0]);
    write_bundle(
        bundle.path(),
        &module,
        &module.source().recipe(&translation),
    );
    for mode in [RtcMode::Never, RtcMode::Auto] {
        assert!(loads_stored_code(bundle.path(), &module, mode)?);
    }
    Ok(())
}

#[test]
fn code_of_an_older_translation_is_whole_but_a_miss() -> Result<()> {
    let bundle = tempfile::tempdir().unwrap();
    let module = Module::from_text("k", "KERNEL(k) {}")?;
    write_bundle(bundle.path(), &module, "what an older septum made of it");
    assert!(!loads_stored_code(bundle.path(), &module, RtcMode::Auto)?);

    let mut options = Options::default().rtc.cache;
    options.dir = bundle.path().to_owned();
    let listed = Cache::configured(&options)?.list()?;
    assert_eq!(listed.len(), 1, "{listed:?}");
    assert_eq!(listed[0].unit, "k/k.c");
    Ok(())
}
