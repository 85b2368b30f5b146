//! Stored code against a backend whose compiler, architecture and loader the test controls.

use std::fs;
use std::path::{Path, PathBuf};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use septum_core::backend::{KernelId, KernelRegistry, LoadedKernel};
use septum_core::lang::Target;
use septum_core::{Module, Options, Result, bail};
use septum_rtc::{Cache, Job, Linker, Maths, Registry, Toolchain, digest};

#[derive(Clone, Copy)]
struct Driver {
    arch: &'static str,
    version: &'static str,
    /// What every source compiles to. The linker rejects any other code.
    code: &'static [u8],
}

const DRIVER: Driver = Driver {
    arch: "gpu 1",
    version: "1.0",
    code: b"code",
};

impl Toolchain for Driver {
    fn target(&self) -> Target {
        Target::OpenCl
    }

    fn arch(&self) -> String {
        self.arch.to_owned()
    }

    fn flags(&self, _: Maths) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn identity(&self) -> Result<String> {
        Ok(self.version.to_owned())
    }

    fn compile(&self, _: &Job<'_>) -> Result<Vec<u8>> {
        Ok(self.code.to_vec())
    }
}

impl Linker for Driver {
    fn link(&self, code: &[u8], _: &[String], _: &[String]) -> Result<Vec<LoadedKernel>> {
        if code != self.code {
            bail!(Backend, "the binary is not valid");
        }
        Ok(vec![LoadedKernel::new(KernelId(0), 1)])
    }
}

fn options(folder: &Path) -> Options {
    let mut options = Options::default();
    options.rtc.cache.dir = folder.to_owned();
    options
}

/// Loads a kernel as a new process would, and says whether it had to be compiled.
///
/// Each `variant` is another source.
fn compiles(driver: Driver, folder: &Path, variant: usize) -> bool {
    let registry = Registry::new(driver, driver, &options(folder)).unwrap();
    let module = Module::from_text("k", &format!("KERNEL(k) {{ {variant}; }}")).unwrap();
    registry.load(&module, 0, &[]).unwrap();
    registry.stats().compiled == 1
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let cache = Cache::configured(&options(folder).rtc.cache).unwrap();
    let listed = cache.list().unwrap();
    listed
        .iter()
        .map(|entry| folder.join(&entry.file))
        .collect()
}

#[test]
fn another_driver_or_device_or_a_rejected_binary_means_compiling_again() {
    let other_version = Driver {
        version: "1.1",
        ..DRIVER
    };
    let other_device = Driver {
        arch: "gpu 2",
        ..DRIVER
    };
    let rejects_the_binary = Driver {
        code: b"other",
        ..DRIVER
    };

    let folder = tempfile::tempdir().unwrap();
    for driver in [DRIVER, other_version, other_device, rejects_the_binary] {
        assert!(compiles(driver, folder.path(), 0));
        assert!(!compiles(driver, folder.path(), 0));
    }
}

#[test]
fn an_entry_under_another_ones_name_is_not_served() {
    let folder = tempfile::tempdir().unwrap();
    assert!(compiles(DRIVER, folder.path(), 0));
    assert!(compiles(DRIVER, folder.path(), 1));

    // Swap the contents of the two entries.
    let paths = entries(folder.path());
    let first = fs::read(&paths[0]).unwrap();
    let second = fs::read(&paths[1]).unwrap();
    fs::write(&paths[0], second).unwrap();
    fs::write(&paths[1], first).unwrap();

    assert!(compiles(DRIVER, folder.path(), 0));
    assert!(compiles(DRIVER, folder.path(), 1));
}

#[test]
fn the_number_of_files_is_bounded() {
    const MAX_ENTRIES: usize = 2000;

    let folder = tempfile::tempdir().unwrap();
    compiles(DRIVER, folder.path(), 0);
    let first = entries(folder.path()).remove(0);
    let name = first.file_name().unwrap().to_str().unwrap();
    for number in 0..MAX_ENTRIES + 100 {
        // With other digits at its start, the name is still that of an entry.
        let copy = folder.path().join(format!("{number:04}{}", &name[4..]));
        fs::copy(&first, copy).unwrap();
    }

    // Storing an entry prunes the cache, and the new entry stays.
    compiles(DRIVER, folder.path(), 1);
    assert!(entries(folder.path()).len() <= MAX_ENTRIES);
    assert!(!compiles(DRIVER, folder.path(), 1));
}

/// Replaces a random range of `bytes`, at `lowest_offset` or later, with something that may
/// confuse a parser.
fn mutate(bytes: &mut Vec<u8>, lowest_offset: usize, random: &mut Pcg64) {
    const LENGTHS: [usize; 5] = [0, 1, 1, 9, 999];

    let start = random.random_range(lowest_offset..bytes.len());
    let length = LENGTHS[random.random_range(0..LENGTHS.len())];
    let end = bytes.len().min(start + length);

    let any_byte = [random.random()];
    let replacements: [&[u8]; 7] = [b"", b"\n", b"\"", b"[", b"-1e999", b"null", &any_byte];
    let replacement = replacements[random.random_range(0..replacements.len())];
    bytes.splice(start..end, replacement.iter().copied());
}

/// `TEST_FUZZ_ROUNDS=1000000` fuzzes for longer.
#[test]
fn a_fuzzed_entry_is_a_miss_or_a_hit_and_never_an_error() {
    let budget = std::env::var("TEST_FUZZ_ROUNDS").map_or(10_000, |value| value.parse().unwrap());
    // A round here goes through the file system, so it is slower than those of other fuzz tests.
    let rounds = budget / 20;
    let mut random = Pcg64::seed_from_u64(1);

    let folder = tempfile::tempdir().unwrap();
    compiles(DRIVER, folder.path(), 0);
    let path = entries(folder.path()).remove(0);
    let intact = fs::read(&path).unwrap();

    let body_start = intact.iter().position(|&byte| byte == b'\n').unwrap() + 1;
    let checksum_of = |bytes: &[u8]| digest([&bytes[body_start..]]);
    let checksum_start = String::from_utf8_lossy(&intact)
        .find(&checksum_of(&intact))
        .unwrap();

    for round in 0..rounds {
        // Every second entry gets a valid checksum, so that the header's parser is fuzzed too.
        let has_valid_checksum = round % 2 == 0;
        let mut bytes = intact.clone();
        if has_valid_checksum {
            mutate(&mut bytes, body_start, &mut random);
            let checksum = checksum_of(&bytes);
            bytes[checksum_start..][..checksum.len()].copy_from_slice(checksum.as_bytes());
        } else {
            mutate(&mut bytes, 0, &mut random);
        }
        fs::write(&path, &bytes).unwrap();

        assert_eq!(entries(folder.path()).len(), 1);
        let is_miss = compiles(DRIVER, folder.path(), 0);
        assert!(
            is_miss || has_valid_checksum || bytes == intact,
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
}
