//! Stored code against a backend whose compiler, architecture and loader the test controls.

use std::path::Path;

use rand::{Rng, SeedableRng};
use septum_core::backend::{KernelId, KernelRegistry, LoadedKernel};
use septum_core::lang::Target;
use septum_core::{Module, Options, Result, bail};
use septum_rtc::{Cache, Job, Linker, Maths, Registry, Toolchain};

#[derive(Clone, Copy)]
struct Driver {
    arch: &'static str,
    version: &'static str,
    /// What it makes, and all that it loads.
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

/// Loads a kernel as a new process would, and says whether it was compiled.
fn compiles(driver: Driver, folder: &Path, body: usize) -> bool {
    let registry = Registry::new(driver, driver, &options(folder)).unwrap();
    registry
        .load(
            &Module::from_text("k", &format!("KERNEL(k) {{ {body}; }}")).unwrap(),
            0,
            &[],
        )
        .unwrap();
    registry.stats().compiled == 1
}

fn entries(folder: &Path) -> Vec<std::path::PathBuf> {
    Cache::configured(&options(folder).rtc.cache)
        .unwrap()
        .list()
        .unwrap()
        .iter()
        .map(|entry| folder.join(&entry.file))
        .collect()
}

#[test]
fn another_driver_or_device_or_a_rejected_binary_means_compiling_again() {
    let folder = tempfile::tempdir().unwrap();
    for driver in [
        DRIVER,
        Driver {
            version: "1.1",
            ..DRIVER
        },
        Driver {
            arch: "gpu 2",
            ..DRIVER
        },
        Driver {
            code: b"other",
            ..DRIVER
        },
    ] {
        assert_eq!(
            [(); 2].map(|()| compiles(driver, folder.path(), 0)),
            [true, false]
        );
    }
}

#[test]
fn an_entry_under_another_ones_name_is_not_served() {
    let folder = tempfile::tempdir().unwrap();
    (0..2).for_each(|body| assert!(compiles(DRIVER, folder.path(), body)));
    let paths = entries(folder.path());
    let contents = [1, 0].map(|at| std::fs::read(&paths[at]).unwrap());
    paths
        .iter()
        .zip(contents)
        .for_each(|(path, bytes)| std::fs::write(path, bytes).unwrap());
    (0..2).for_each(|body| assert!(compiles(DRIVER, folder.path(), body)));
}

#[test]
fn the_number_of_files_is_bounded() {
    let folder = tempfile::tempdir().unwrap();
    compiles(DRIVER, folder.path(), 0);
    let first = entries(folder.path()).remove(0);
    let name = first.file_name().unwrap().to_str().unwrap();
    (0..2100).for_each(|at| {
        _ = std::fs::copy(&first, folder.path().join(format!("{at:04}{}", &name[4..]))).unwrap()
    });
    compiles(DRIVER, folder.path(), 1);
    assert!(entries(folder.path()).len() <= 2000 && !compiles(DRIVER, folder.path(), 1));
}

/// `TEST_FUZZ_ROUNDS=1000000` fuzzes for longer.
#[test]
fn a_fuzzed_entry_is_a_miss_or_a_hit_and_never_an_error() {
    let rounds =
        std::env::var("TEST_FUZZ_ROUNDS").map_or(10_000, |rounds| rounds.parse().unwrap()) / 20;
    let (folder, mut random) = (
        tempfile::tempdir().unwrap(),
        rand_pcg::Pcg64::seed_from_u64(1),
    );
    compiles(DRIVER, folder.path(), 0);
    let path = entries(folder.path()).remove(0);
    let whole = std::fs::read(&path).unwrap();
    let body_start = whole.iter().position(|&byte| byte == b'\n').unwrap() + 1;
    let checksum = |bytes: &[u8]| septum_rtc::digest([&bytes[body_start..]]);
    let checksum_start = String::from_utf8_lossy(&whole)
        .find(&checksum(&whole))
        .unwrap();
    for round in 0..rounds {
        // Every second entry gets a right checksum, so that the fuzzing reaches what lies behind that.
        let (mut bytes, is_resealed) = (whole.clone(), round % 2 == 0);
        let start = random.random_range(if is_resealed { body_start } else { 0 }..bytes.len());
        let end = bytes
            .len()
            .min(start + [0, 1, 1, 9, 999][random.random_range(0..5)]);
        let pieces: [&[u8]; 7] = [
            b"",
            b"\n",
            b"\"",
            b"[",
            b"-1e999",
            b"null",
            &[random.random()],
        ];
        bytes.splice(
            start..end,
            pieces[random.random_range(0..7)].iter().copied(),
        );
        if is_resealed {
            let sum = checksum(&bytes);
            bytes[checksum_start..][..sum.len()].copy_from_slice(sum.as_bytes());
        }
        std::fs::write(&path, &bytes).unwrap();
        assert_eq!(entries(folder.path()).len(), 1);
        assert!(
            compiles(DRIVER, folder.path(), 0) || is_resealed || bytes == whole,
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
}
