//! Gets the code of a unit: from the cache, from a bundle, or from the compiler.
//!
//! An error of the cache never fails a run. It is logged, and the unit is compiled.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;
use septum_core::backend::CompileStats;
use septum_core::lang::{Target, Translated, split_macro_flags};
use septum_core::options::{self, Rtc, RtcMode};
use septum_core::{Error, ErrorKind, Result};

use crate::bundle;
use crate::cache::Cache;
use crate::entry::{Entry, Header};
use crate::error::BuildError;
use crate::key::{Key, Request};
use crate::toolchain::{Job, Toolchain};
use crate::unit::Unit;

/// A toolchain, with the folders in which its code is stored.
pub(crate) struct Builder {
    pub toolchain: Box<dyn Toolchain>,
    pub options: Rtc,
    /// `None` if the cache is turned off. An error is logged when the cache is first needed.
    cache: Result<Option<Cache>>,
    bundles: Vec<Cache>,
    has_warned_of_cache: AtomicBool,
    /// The front end's warnings so far. The units of one source have the same ones.
    logged_warnings: Mutex<HashSet<String>>,
    stats: Mutex<CompileStats>,
}

/// A stored entry whose code runs on the device.
struct Candidate<'a> {
    /// From [`Toolchain::suitability`].
    suitability: u32,
    /// The cache or the bundle that has it.
    folder: &'a Cache,
    entry: Entry,
}

impl Builder {
    pub fn new(toolchain: Box<dyn Toolchain>, options: &Rtc) -> Result<Self> {
        let cache = open_cache(&options.cache);
        let bundles = options
            .bundles
            .iter()
            .map(|folder| bundle::open(folder))
            .collect::<Result<_>>()?;
        Ok(Self {
            toolchain,
            options: options.clone(),
            cache,
            bundles,
            has_warned_of_cache: AtomicBool::new(false),
            logged_warnings: Mutex::default(),
            stats: Mutex::default(),
        })
    }

    pub fn stats(&self) -> CompileStats {
        *self.stats.lock()
    }

    /// Hands the unit's code to `link`. Stored code that `link` rejects is skipped.
    pub fn build<T>(&self, unit: &Unit<'_>, link: impl Fn(&Entry) -> Result<T>) -> Result<T> {
        let request = self.request(unit)?;
        let compiler = match self.compiler_identity() {
            Ok(compiler) => compiler,
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                return self.link_without_compiler(unit, request, error, &link);
            }
            Err(error) => return Err(error),
        };
        let key = Key {
            request,
            arch: self.toolchain.arch(),
            compiler,
        };

        // The cache must match the whole key. A bundle may come from another compiler.
        if let Some(linked) = self.link_cached(&key, &link) {
            return Ok(linked);
        }
        if let Some(linked) = self.link_most_suitable(&self.bundles, &key.request, &link) {
            return Ok(linked);
        }

        let mut header = Header {
            unit: unit.name(),
            key,
            kernels: Vec::new(),
            warnings: Vec::new(),
        };
        tracing::info!(
            "compiling `{}` for {}: {}",
            header.unit,
            header.key.arch,
            self.explain_miss(&header)
        );
        let flags = &header.key.request.flags;
        let translated = self.translate(unit, flags)?;
        header.warnings = translated.warnings.iter().map(|w| w.to_string()).collect();
        self.log_warnings(&header);
        let code = self.compile(unit, &translated.text, &split_macro_flags(flags).others)?;
        header.kernels = translated.kernels;
        let entry = Entry { header, code };

        // Link first, so that code which does not load is never stored.
        let linked = link(&entry)?;
        if let Err(error) = self.store(&entry) {
            self.warn_of_cache(&error);
        }
        Ok(linked)
    }

    /// This does not run the front end, so stored code is found without it.
    fn request(&self, unit: &Unit<'_>) -> Result<Request> {
        let target = self.toolchain.target();
        if unit.module.source().is_cpp() && target == Target::OpenCl {
            return Err(BuildError::CppOnOpenCl { unit: unit.name() }.into());
        }

        let flags = self
            .toolchain
            .flags(unit.maths)
            .map_err(|error| error.context(format_args!("`{}`", unit.name())))?;
        Ok(Request::new(unit, target, flags))
    }

    /// Runs the front end, and refuses a kernel that the device has no room for.
    fn translate(&self, unit: &Unit<'_>, flags: &[String]) -> Result<Translated> {
        tracing::debug!("translating `{}`", unit.name());
        let mut translation = unit.translation(self.toolchain.target());
        translation.isa = self.toolchain.isa();
        translation.flags = flags;
        let translated = unit.module.source().translate(&translation)?;

        let limits = self.toolchain.limits();
        for (&index, info) in unit.kernels.iter().zip(&translated.kernels) {
            limits.check(&unit.module.kernel_name(index), info)?;
        }
        Ok(translated)
    }

    pub fn compiler_identity(&self) -> Result<String> {
        if self.options.mode == RtcMode::Never {
            return Err(BuildError::CompilerDisabled.into());
        }
        self.toolchain.identity()
    }

    /// Links any stored code that was made for `request` and runs on the device, or else such code
    /// that takes the unit's constants as arguments.
    fn link_without_compiler<T>(
        &self,
        unit: &Unit<'_>,
        request: Request,
        why_no_compiler: Error,
        link: &impl Fn(&Entry) -> Result<T>,
    ) -> Result<T> {
        let mut requests = vec![request];
        if let Some(unspecialized) = unit.unspecialized() {
            requests.push(self.request(&unspecialized)?);
        }

        for request in &requests {
            let folders = self.bundles.iter().chain(self.cache());
            if let Some(linked) = self.link_most_suitable(folders, request, link) {
                return Ok(linked);
            }
        }

        Err(Error::from(BuildError::NoStoredCode {
            unit: unit.name(),
            arch: self.toolchain.arch(),
            source: why_no_compiler,
        }))
    }

    /// Links the cache's entry for exactly this key.
    fn link_cached<T>(&self, key: &Key, link: &impl Fn(&Entry) -> Result<T>) -> Option<T> {
        let cache = self.cache()?;
        let entry = read_or_warn(cache, &key.file_name())?;
        // The file name has only a digest of a part of the key.
        if entry.header.key != *key {
            return None;
        }
        self.link_stored(cache, &entry, link)
    }

    /// Links the entry for `request` that suits the device best, whichever compiler made it.
    fn link_most_suitable<'a, T>(
        &self,
        folders: impl IntoIterator<Item = &'a Cache>,
        request: &Request,
        link: &impl Fn(&Entry) -> Result<T>,
    ) -> Option<T> {
        let mut candidates = Vec::new();
        for folder in folders {
            for name in folder.file_names_for(request) {
                if let Some(entry) = read_or_warn(folder, &name)
                    && entry.header.key.request == *request
                    && let Some(suitability) = self.toolchain.suitability(&entry.header.key.arch)
                {
                    candidates.push(Candidate {
                        suitability,
                        folder,
                        entry,
                    });
                }
            }
        }

        // The sort is stable, so of equally suitable entries the earlier folder's wins.
        candidates.sort_by_key(|candidate| Reverse(candidate.suitability));
        candidates
            .iter()
            .find_map(|candidate| self.link_stored(candidate.folder, &candidate.entry, link))
    }

    /// Links an entry from `folder`, and counts the hit.
    fn link_stored<T>(
        &self,
        folder: &Cache,
        entry: &Entry,
        link: &impl Fn(&Entry) -> Result<T>,
    ) -> Option<T> {
        let Header { unit, key, .. } = &entry.header;
        let linked = match link(entry) {
            Ok(linked) => linked,
            Err(error) => {
                tracing::warn!("passing over the stored code of `{unit}`: {error}");
                return None;
            }
        };

        let path = folder.folder().display();
        tracing::debug!("found `{unit}` for {} in `{path}`", key.arch);
        self.log_warnings(&entry.header);
        folder.touch(&key.file_name());
        self.stats.lock().cache_hits += 1;
        Some(linked)
    }

    fn log_warnings(&self, header: &Header) {
        for warning in &header.warnings {
            if self.logged_warnings.lock().insert(warning.clone()) {
                tracing::warn!("{warning}");
            }
        }
    }

    /// Says how the closest entry of the same unit differs from the one that is wanted.
    fn explain_miss(&self, wanted: &Header) -> String {
        let Some(cache) = self.cache() else {
            return "there is no cache".to_owned();
        };

        let is_same_unit = |other: &Header| {
            other.unit == wanted.unit && other.key.request.target == wanted.key.request.target
        };
        let differences = cache
            .entries()
            .map(|entry| entry.header)
            .filter(is_same_unit)
            .map(|other| wanted.key.differences(&other.key))
            .min_by_key(Vec::len)
            .unwrap_or_default();

        if differences.is_empty() {
            return "the cache has no usable entry for it".to_owned();
        }
        let differences = differences.join(" and ");
        format!("the nearest cache entry differs in its {differences}")
    }

    fn compile(&self, unit: &Unit<'_>, text: &str, flags: &[String]) -> Result<Vec<u8>> {
        let mut kept_folder = None;
        if self.options.keep_temp {
            let folder = create_kept_folder()?;
            write_kept_file(&folder, "translated.txt", text.as_bytes())?;
            let path = folder.display();
            tracing::warn!("keeping the files of `{}` in `{path}`", unit.name());
            kept_folder = Some(folder);
        }

        let source = unit.module.source();
        let job = Job {
            name: source.name(),
            text,
            is_cpp: source.is_cpp(),
            flags,
            timeout: self.options.timeout.duration(),
            keep_in: kept_folder.as_deref(),
        };
        let start = Instant::now();
        let code = self.toolchain.compile(&job)?;
        self.count_compilation(start);

        if let Some(folder) = &kept_folder {
            write_kept_file(folder, "compiled.bin", &code)?;
        }
        Ok(code)
    }

    fn count_compilation(&self, start: Instant) {
        let mut stats = self.stats.lock();
        stats.compiled += 1;
        stats.compile_time += start.elapsed();
    }

    /// Adds an entry to the cache, if there is one.
    fn store(&self, entry: &Entry) -> Result<()> {
        if let Some(cache) = self.cache() {
            cache.write(entry)?;
            cache.prune(self.options.cache.max_size)?;
        }
        Ok(())
    }

    /// The cache, unless it is turned off or unusable.
    fn cache(&self) -> Option<&Cache> {
        match &self.cache {
            Ok(cache) => cache.as_ref(),
            Err(error) => {
                self.warn_of_cache(error);
                None
            }
        }
    }

    /// Logs the first error of the cache, and no later ones.
    fn warn_of_cache(&self, error: &Error) {
        if !self.has_warned_of_cache.swap(true, Relaxed) {
            tracing::warn!("compiled kernels are not being cached: {error}");
        }
    }
}

fn open_cache(options: &options::Cache) -> Result<Option<Cache>> {
    if !options.enabled {
        return Ok(None);
    }
    let cache = Cache::configured(options)?;
    cache.check_private()?;
    Ok(Some(cache))
}

/// Reads an entry. A damaged one is logged, and treated as missing.
fn read_or_warn(folder: &Cache, name: &str) -> Option<Entry> {
    match folder.read(name) {
        Ok(entry) => entry,
        Err(error) => {
            let path = folder.folder().join(name);
            tracing::warn!("passing over `{}`: {error}", path.display());
            None
        }
    }
}

/// A new temporary folder for `rtc.keep_temp`, which is never removed.
fn create_kept_folder() -> Result<PathBuf> {
    let folder = tempfile::Builder::new()
        .prefix("septum-")
        .tempdir()
        .map_err(|source| Error::io("make a folder in", &std::env::temp_dir(), source))?;
    Ok(folder.keep())
}

fn write_kept_file(folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    std::fs::write(folder.join(name), bytes).map_err(|source| Error::io("write to", folder, source))
}
