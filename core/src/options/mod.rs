//! Every setting, as a typed value. `septum-config` fills these from files, variables and flags.

mod choices;
mod schema;
mod units;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use choices::{BackendChoice, DeviceChoice, Threads};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use units::{ByteSize, Limit, Timeout};

use crate::{Error, ErrorKind, Result};

/// The most streams that a workflow can be told to use.
const MAX_STREAMS: u64 = 256;

/// Which device to open, and how it behaves.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Options {
    /// The backend, or a list of which the first that opens is taken.
    pub backend: BackendChoice,
    /// The device of that backend.
    pub device: DeviceChoice,
    /// How many threads may compute at once on the host.
    pub threads: Threads,
    /// How many streams a workflow uses. A program may create more.
    #[serde(deserialize_with = "choices::count::<_, MAX_STREAMS>")]
    pub streams: usize,
    /// What happens when two commands conflict and nothing orders them.
    pub ordering: Ordering,
    /// Shared libraries, kernel sources, or folders of them.
    #[serde(deserialize_with = "choices::one_or_many")]
    #[schemars(with = "schema::OneOrMany")]
    pub plugins: Vec<PathBuf>,
    /// Run-time compilation.
    pub rtc: Rtc,
    /// The arenas' limits.
    pub memory: Memory,
    /// Help with finding faults.
    pub debug: Debugging,
    /// A table for each backend, which it reads with [`Options::backend_table`].
    pub backends: BTreeMap<String, BackendTable>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            backend: "cpu".into(),
            device: DeviceChoice::Index(0),
            threads: Threads::Auto,
            streams: 4,
            ordering: Ordering::Auto,
            plugins: Vec::new(),
            rtc: Rtc::default(),
            memory: Memory::default(),
            debug: Debugging::default(),
            backends: BTreeMap::new(),
        }
    }
}

impl Options {
    /// Reads `[backends.NAME]`, or an empty table if there is none.
    pub fn backend_table<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<T> {
        let table = self.backends.get(name).cloned().unwrap_or_default();
        serde_json::from_value(table.0.into())
            .map_err(|cause| Error::new(ErrorKind::Config, format!("`[backends.{name}]`: {cause}")))
    }

    /// Sets a key of `[backends.NAME]`.
    pub fn set_backend_key(&mut self, name: &str, key: &str, value: impl Serialize) -> Result<()> {
        let value = serde_json::to_value(value).map_err(|cause| {
            Error::new(
                ErrorKind::Config,
                format!("`backends.{name}.{key}`: {cause}"),
            )
        })?;
        self.backends
            .entry(name.to_owned())
            .or_default()
            .0
            .insert(key.to_owned(), value);
        Ok(())
    }
}

/// Settings that only one backend understands.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct BackendTable(serde_json::Map<String, serde_json::Value>);

/// What happens when two commands conflict and nothing orders them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Ordering {
    /// The missing wait is added.
    Auto,
    /// The second command is refused.
    Strict,
}

/// When kernels are compiled at run time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RtcMode {
    /// Prebuilt code is used where there is some, and the rest is compiled.
    Auto,
    /// Everything is compiled, and specialised.
    Always,
    /// Only prebuilt, cached or bundled code is used. No compiler is started.
    Never,
}

/// The `[rtc]` table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Rtc {
    /// When to compile.
    pub mode: RtcMode,
    /// The C compiler of the CPU device. It may have arguments.
    pub compiler: String,
    /// More flags for the backend's compiler.
    pub flags: Vec<String>,
    /// What to compile for: `native`, or an architecture that the backend knows.
    pub arch: String,
    /// Whether `CONSTANT` parameters are folded in.
    pub specialize: bool,
    /// Whether to give up the same bits everywhere, except in kernels that say `EXACT`.
    pub fast_math: bool,
    /// Whether each kernel is a unit of its own, and not each source file.
    pub per_kernel: bool,
    /// Whether the compiler's input and output files are kept.
    pub keep_temp: bool,
    /// How long one compilation may take.
    pub timeout: Timeout,
    /// Folders that `septum compile -o` wrote.
    #[serde(deserialize_with = "choices::one_or_many")]
    #[schemars(with = "schema::OneOrMany")]
    pub bundles: Vec<PathBuf>,
    /// Block sizes, by the qualified names of kernels.
    pub launch: BTreeMap<String, u32>,
    /// The disk cache.
    pub cache: Cache,
}

impl Default for Rtc {
    fn default() -> Self {
        Self {
            mode: RtcMode::Auto,
            compiler: std::env::var("CC")
                .ok()
                .filter(|cc| !cc.trim().is_empty())
                .unwrap_or_else(|| "cc".to_owned()),
            flags: Vec::new(),
            arch: "native".to_owned(),
            specialize: true,
            fast_math: false,
            per_kernel: false,
            keep_temp: false,
            timeout: Timeout::After(std::time::Duration::from_secs(300)),
            bundles: Vec::new(),
            launch: BTreeMap::new(),
            cache: Cache::default(),
        }
    }
}

/// The `[rtc.cache]` table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Cache {
    /// Whether compiled code is kept on disk.
    pub enabled: bool,
    /// Where it is kept. A leading `~` is the home folder.
    pub dir: PathBuf,
    /// The size past which the entries used longest ago are removed.
    pub max_size: ByteSize,
}

impl Default for Cache {
    fn default() -> Self {
        let base = std::env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .filter(|base| base.is_absolute());
        Self {
            enabled: true,
            dir: base.unwrap_or_else(|| "~/.cache".into()).join("septum"),
            max_size: ByteSize(1 << 30),
        }
    }
}

/// The `[memory]` table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Memory {
    /// The most that the device's arenas take together.
    pub device: Limit,
    /// The most that the host arena takes.
    pub host: Limit,
}

/// The `[debug]` table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Debugging {
    /// Whether each command is waited for and checked before its call returns.
    pub serialize: bool,
    /// Whether new buffers are filled with `poison_byte`. At first that is all ones, which read as NaN or -1.
    pub poison: bool,
    /// The byte that `poison` fills with.
    pub poison_byte: u8,
    /// If not 0, the seed with which outputs of unknown size get too little room at first, so that they must grow.
    pub shrink: u32,
    /// Whether the timers are on from the start.
    pub timers: bool,
    /// How long a blocking wait may take before it reports which stream waits for what.
    pub stall_timeout: Timeout,
}

impl Default for Debugging {
    fn default() -> Self {
        Self {
            serialize: false,
            poison: false,
            poison_byte: u8::MAX,
            shrink: 0,
            timers: false,
            stall_timeout: Timeout::default(),
        }
    }
}
