//! Gets the code of a unit: from the cache, from a bundle, or from the compiler. No fault of the cache fails a run.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use septum_core::backend::CompileStats;
use septum_core::lang::Target;
use septum_core::options::{Rtc, RtcMode};
use septum_core::{Error, ErrorKind, Result, bail};

use crate::entry::{Entry, Header};
use crate::key::{Key, Request};
use crate::unit::Unit;
use crate::{Cache, Job, Toolchain};

pub(crate) struct Builder {
    pub toolchain: Box<dyn Toolchain>,
    pub options: Rtc,
    /// The cache, or why there is none.
    cache: Result<Option<Cache>>,
    bundles: Vec<Cache>,
    has_warned: AtomicBool,
    stats: Mutex<CompileStats>,
}

/// A unit's text, and what is asked for by compiling it.
struct Order {
    text: String,
    request: Request,
}

impl Builder {
    pub fn new(toolchain: Box<dyn Toolchain>, options: &Rtc) -> Result<Self> {
        let private = |cache: Cache| cache.check_private().map(|()| cache);
        let cache = options
            .cache
            .enabled
            .then(|| Cache::configured(&options.cache).and_then(private))
            .transpose();
        let bundles = options
            .bundles
            .iter()
            .map(|folder| crate::bundle::open(folder))
            .collect::<Result<_>>()?;
        Ok(Self {
            toolchain,
            options: options.clone(),
            cache,
            bundles,
            has_warned: AtomicBool::new(false),
            stats: Mutex::default(),
        })
    }

    pub fn stats(&self) -> CompileStats {
        *self.stats.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn count(&self, change: impl FnOnce(&mut CompileStats)) {
        change(&mut self.stats.lock().unwrap_or_else(PoisonError::into_inner));
    }

    fn go_on_without_cache(&self, error: &Error) {
        if !self.has_warned.swap(true, Relaxed) {
            tracing::warn!("compiled kernels are not being cached: {error}");
        }
    }

    fn cache(&self) -> Option<&Cache> {
        self.cache
            .as_ref()
            .inspect_err(|error| self.go_on_without_cache(error))
            .ok()?
            .as_ref()
    }

    fn order(&self, unit: &Unit<'_>) -> Result<Order> {
        if unit.module.source().is_cpp() && self.toolchain.target() == Target::OpenCl {
            bail!(
                Unsupported,
                "`{}` is C++, which runs on the CPU device and CUDA only",
                unit.name()
            );
        }
        let text = unit.text(&*self.toolchain);
        let flags = self
            .toolchain
            .flags(unit.maths)
            .map_err(|error| error.context(format_args!("`{}`", unit.name())))?;
        Ok(Order {
            request: Request::new(unit, &*self.toolchain, &text, &flags),
            text,
        })
    }

    /// Hands the unit's code to `link`. Stored code that `link` rejects is passed over.
    pub fn build<T>(&self, unit: &Unit<'_>, link: impl Fn(&Entry) -> Result<T>) -> Result<T> {
        let order = self.order(unit)?;
        let compiler = match self.options.mode {
            RtcMode::Never => Err(Error::new(
                ErrorKind::Unavailable,
                "`rtc.mode` is `never`; `septum compile` makes code ahead of time",
            )),
            _ => self.toolchain.identity(),
        };
        let key = match compiler {
            Ok(compiler) => Key {
                request: order.request,
                arch: self.toolchain.arch(),
                compiler,
            },
            Err(reason) if reason.kind() == ErrorKind::Unavailable => {
                // With no compiler to name, any code will do that was made for this request and runs here.
                let plain = self.order(&unit.unspecialized())?;
                let folders: Vec<&Cache> = self.bundles.iter().chain(self.cache()).collect();
                let requests = if unit.constants.is_empty() {
                    vec![order.request]
                } else {
                    vec![order.request, plain.request]
                };
                if let Some(linked) = requests
                    .iter()
                    .find_map(|request| self.find_suitable(&folders, request, &link))
                {
                    return Ok(linked);
                }
                bail!(
                    Unavailable,
                    "there is no stored code of `{}` for {}, and {reason}",
                    unit.name(),
                    self.toolchain.arch()
                );
            }
            Err(error) => return Err(error),
        };
        if let Some(cache) = self.cache() {
            let stored = self
                .read(cache, &key.file_name())
                .filter(|entry| entry.header.key == key);
            if let Some(linked) = stored.and_then(|entry| self.link_stored(cache, &entry, &link)) {
                return Ok(linked);
            }
        }
        if let Some(linked) = self.find_suitable(
            &self.bundles.iter().collect::<Vec<_>>(),
            &key.request,
            &link,
        ) {
            return Ok(linked);
        }
        let header = Header {
            unit: unit.name(),
            key,
        };
        tracing::info!(
            "compiling `{}` for {}: {}",
            header.unit,
            header.key.arch,
            self.explain_miss(&header)
        );
        let entry = Entry {
            code: self.compile(unit, &order.text, &header.key.request.flags)?,
            header,
        };
        let linked = link(&entry)?;
        if let Some(cache) = self.cache()
            && let Err(error) = cache
                .write(&entry)
                .and_then(|()| cache.prune(self.options.cache.max_size))
        {
            self.go_on_without_cache(&error);
        }
        Ok(linked)
    }

    fn read(&self, cache: &Cache, name: &str) -> Option<Entry> {
        let warn = |damage: &String| {
            tracing::warn!(
                "passing over `{}`: {damage}",
                cache.folder().join(name).display()
            )
        };
        cache.read(name).inspect_err(warn).ok()?
    }

    fn find_suitable<T>(
        &self,
        folders: &[&Cache],
        request: &Request,
        link: &impl Fn(&Entry) -> Result<T>,
    ) -> Option<T> {
        let mut found = Vec::new();
        for &cache in folders {
            let entries = cache
                .names_for(request)
                .into_iter()
                .filter_map(|name| self.read(cache, &name));
            for entry in entries.filter(|entry| entry.header.key.request == *request) {
                found.extend(
                    self.toolchain
                        .suitability(&entry.header.key.arch)
                        .map(|rank| (rank, cache, entry)),
                );
            }
        }
        found.sort_by_key(|(rank, ..)| std::cmp::Reverse(*rank));
        found
            .iter()
            .find_map(|(_, cache, entry)| self.link_stored(cache, entry, link))
    }

    fn link_stored<T>(
        &self,
        cache: &Cache,
        entry: &Entry,
        link: &impl Fn(&Entry) -> Result<T>,
    ) -> Option<T> {
        let Header { unit, key } = &entry.header;
        let linked = link(entry)
            .inspect_err(|error| {
                tracing::warn!("passing over the stored code of `{unit}`: {error}")
            })
            .ok()?;
        tracing::debug!(
            "found `{unit}` for {} in `{}`",
            key.arch,
            cache.folder().display()
        );
        cache.touch(&key.file_name());
        self.count(|stats| stats.cache_hits += 1);
        Some(linked)
    }

    fn explain_miss(&self, wanted: &Header) -> String {
        let Some(cache) = self.cache() else {
            return "there is no cache".to_owned();
        };
        let is_kin = |other: &Header| {
            other.unit == wanted.unit && other.key.request.target == wanted.key.request.target
        };
        let kin = cache.entries().map(|entry| entry.header).filter(is_kin);
        match kin
            .map(|other| wanted.key.differences(&other.key))
            .min_by_key(Vec::len)
        {
            Some(inputs) if !inputs.is_empty() => {
                format!(
                    "the nearest cache entry differs in its {}",
                    inputs.join(" and ")
                )
            }
            _ => "the cache has no usable entry for it".to_owned(),
        }
    }

    fn compile(&self, unit: &Unit<'_>, text: &str, flags: &[String]) -> Result<Vec<u8>> {
        let source = unit.module.source();
        let mut kept = None;
        if self.options.keep_temp {
            let folder = tempfile::Builder::new().prefix("septum-").tempdir();
            let folder = folder
                .map_err(|cause| Error::io("make a folder in", &std::env::temp_dir(), cause))?
                .keep();
            std::fs::write(folder.join("translated.txt"), text)
                .map_err(|cause| Error::io("write to", &folder, cause))?;
            tracing::warn!(
                "keeping the files of `{}` in `{}`",
                unit.name(),
                folder.display()
            );
            kept = Some(folder);
        }
        let timeout = self.options.timeout.duration();
        let job = Job {
            name: source.name(),
            text,
            is_cpp: source.is_cpp(),
            flags,
            timeout,
            keep_in: kept.as_deref(),
        };
        let start = Instant::now();
        let code = self.toolchain.compile(&job)?;
        self.count(|stats| {
            stats.compiled += 1;
            stats.compile_time += start.elapsed();
        });
        if let Some(folder) = kept {
            std::fs::write(folder.join("compiled.bin"), &code)
                .map_err(|cause| Error::io("write to", &folder, cause))?;
        }
        Ok(code)
    }
}
