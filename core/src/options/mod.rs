//! Every setting, as a typed value. `septum-config` fills these from files, variables and flags.

// To add a key, add a field with its doc comment and its default to a table below, and a row to
// docs/configuration.md. Files, `SEPTUM_*` variables, `--set`, the hints for misspelt keys and the
// JSON Schema all follow from the field. The doc comments are the schema's descriptions, line
// breaks included.

mod choices;
mod in_flight;
mod keys;
mod parse;
mod schema;
mod threads;
mod units;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use choices::{BackendChoice, DeviceChoice};
pub use in_flight::InFlight;
pub use keys::{Key, KeyKind};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use threads::Threads;
pub use units::{ByteSize, Limit, Timeout};

use self::keys::{SettingType, table};
use crate::{ErrorDetail, ErrorKind, Result};

/// The most streams that a workflow can be told to use.
const MAX_STREAMS: usize = 256;

table! {
    /// Which device to open, and how it behaves.
    pub struct Options {
        /// The backend, or a list of which the first that opens is taken.
        pub backend: BackendChoice = "cpu".into(),
        /// The device of that backend.
        pub device: DeviceChoice = DeviceChoice::Index(0),
        /// How many threads may compute at once on the host.
        pub threads: Threads = Threads::Auto,
        /// How many streams a workflow uses. A program may create more.
        #[serde(deserialize_with = "parse::count::<_, MAX_STREAMS>")]
        pub streams: usize = 4,
        /// How many inputs or submitted runs are at work at once.
        pub in_flight: InFlight = InFlight::Auto,
        /// What happens when two commands conflict and nothing orders them.
        pub ordering: Ordering = Ordering::Auto,
        /// Shared libraries, kernel sources, folders of them, or names to find in `plugin_path`.
        #[serde(deserialize_with = "parse::one_or_many")]
        #[schemars(with = "schema::OneOrMany")]
        pub plugins: Vec<PathBuf> = Vec::new(),
        /// The folders in which a bare name is looked for, as `libNAME.so`, `NAME.c` or `NAME.cpp`.
        #[serde(deserialize_with = "parse::one_or_many")]
        #[schemars(with = "schema::OneOrMany")]
        pub plugin_path: Vec<PathBuf> = Vec::new(),
        /// The backend of some steps of a workflow, by their names. `*` stands for any text.
        pub placement: BTreeMap<String, String> = BTreeMap::new(),
        /// Run-time compilation.
        pub rtc: Rtc = Rtc::default(),
        /// The arenas' limits.
        pub memory: Memory = Memory::default(),
        /// Help with finding faults.
        pub debug: Debugging = Debugging::default(),
        /// A table for each backend, which it reads with [`Options::backend_table`].
        pub backends: BTreeMap<String, BackendTable> = BTreeMap::new(),
    }
}

table! {
    /// The `[rtc]` table.
    pub struct Rtc {
        /// When to compile.
        pub mode: RtcMode = RtcMode::Auto,
        /// The C compiler of the CPU device. It may have arguments.
        pub compiler: String = default_compiler(),
        /// More flags for the backend's compiler. Each `-D` and `-U` goes to septum's preprocessor.
        pub flags: Vec<String> = Vec::new(),
        /// What to compile for: `native`, or an architecture that the backend knows.
        pub arch: String = "native".to_owned(),
        /// Whether `CONSTANT` parameters are folded in.
        pub specialize: bool = true,
        /// Whether the `UNIFORM` structs that a workflow's parameters fill are folded in too.
        pub fold_uniforms: bool = false,
        /// Whether to give up the same bits everywhere, except in kernels that say `EXACT`.
        pub fast_math: bool = false,
        /// Whether the CPU device's kernels are compiled for a debugger, and hardly optimised.
        pub debug_info: bool = false,
        /// Whether each kernel is a unit of its own, and not each source file.
        pub per_kernel: bool = false,
        /// Whether the compiler's input and output files are kept.
        pub keep_temp: bool = false,
        /// How long one compilation may take.
        pub timeout: Timeout = Timeout::After(Duration::from_secs(300)),
        /// Folders that `septum compile -o` wrote.
        #[serde(deserialize_with = "parse::one_or_many")]
        #[schemars(with = "schema::OneOrMany")]
        pub bundles: Vec<PathBuf> = Vec::new(),
        /// Block sizes, by the qualified names of kernels.
        pub launch: BTreeMap<String, u32> = BTreeMap::new(),
        /// How many blocks a multiprocessor must fit, by the qualified names of kernels. 0 is any.
        pub min_blocks: BTreeMap<String, u32> = BTreeMap::new(),
        /// How the CPU runs plain loops, by the qualified names of kernels, or `*` for all.
        pub form: BTreeMap<String, Form> = BTreeMap::new(),
        /// The disk cache.
        pub cache: Cache = Cache::default(),
    }
}

table! {
    /// The `[rtc.cache]` table.
    pub struct Cache {
        /// Whether compiled code is kept on disk.
        pub enabled: bool = true,
        /// Where it is kept. A leading `~` is the home folder.
        pub dir: PathBuf = default_cache_dir(),
        /// The size past which the entries used longest ago are removed.
        pub max_size: ByteSize = ByteSize(1 << 30),
    }
}

table! {
    /// The `[memory]` table.
    pub struct Memory {
        /// The most that the device's arenas take together.
        pub device: Limit = Limit::Auto,
        /// The most that the host arena takes.
        pub host: Limit = Limit::Auto,
    }
}

table! {
    /// The `[debug]` table.
    pub struct Debugging {
        /// Whether each command is waited for and checked before its call returns.
        pub serialize: bool = false,
        #[doc = "Whether new buffers are filled with `poison_byte`. At first that is all ones, \
                 which read as NaN or -1."]
        pub poison: bool = false,
        /// The byte that `poison` fills with.
        pub poison_byte: u8 = u8::MAX,
        #[doc = "If not 0, the seed with which outputs of unknown size get too little room at \
                 first, so that they must grow."]
        pub shrink: u32 = 0,
        /// Whether what kernels print with `printf` goes to standard error.
        pub printf: bool = true,
        /// Whether the timers are on from the start.
        pub timers: bool = false,
        /// How long a blocking wait may take before it reports the unfinished kernels and streams.
        pub stall_timeout: Timeout = Timeout::Off,
    }
}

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

impl SettingType for Ordering {}

/// When kernels are compiled at run time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RtcMode {
    /// Prebuilt code is used where there is some, and the rest is compiled.
    Auto,
    /// Everything is compiled, and specialised.
    Always,
    /// Only prebuilt, cached or bundled code is used. No compiler is started.
    Never,
}

impl SettingType for RtcMode {}

/// How the CPU runs a kernel's plain loops and phases. All forms give the same bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    /// As the compiler chooses for each loop.
    Auto,
    /// One item in each lane, wherever a loop can.
    Lanes,
    /// One item at a time.
    Scalar,
}

/// Settings that only one backend understands.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct BackendTable(serde_json::Map<String, serde_json::Value>);

impl Options {
    /// Every key of the configuration, in the order of the fields.
    pub fn keys() -> Vec<Key> {
        <Self as SettingType>::keys(Vec::new())
    }

    /// The JSON Schema of configuration files.
    pub fn json_schema() -> String {
        format!("{:#}", schemars::schema_for!(Self).as_value())
    }

    /// Reads `[backends.NAME]`, or an empty table if there is none.
    pub fn backend_table<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let BackendTable(table) = self.backends.get(name).cloned().unwrap_or_default();
        serde_json::from_value(table.into()).map_err(|source| {
            let backend = name.to_owned();
            BackendTableError::Read { backend, source }.into()
        })
    }

    /// Sets a key of `[backends.NAME]`.
    pub fn set_backend_key(&mut self, name: &str, key: &str, value: impl Serialize) -> Result<()> {
        let value = serde_json::to_value(value).map_err(|source| BackendTableError::Set {
            backend: name.to_owned(),
            key: key.to_owned(),
            source,
        })?;
        let BackendTable(table) = self.backends.entry(name.to_owned()).or_default();
        table.insert(key.to_owned(), value);
        Ok(())
    }
}

#[derive(Debug, thiserror::Error)]
enum BackendTableError {
    #[error("`[backends.{backend}]`: {source}")]
    Read {
        backend: String,
        source: serde_json::Error,
    },
    #[error("`backends.{backend}.{key}`: {source}")]
    Set {
        backend: String,
        key: String,
        source: serde_json::Error,
    },
}

impl ErrorDetail for BackendTableError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Config
    }
}

fn default_compiler() -> String {
    match std::env::var("CC") {
        Ok(compiler) if !compiler.trim().is_empty() => compiler,
        _ => "cc".to_owned(),
    }
}

fn default_cache_dir() -> PathBuf {
    match std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from) {
        Some(cache_home) if cache_home.is_absolute() => cache_home.join("septum"),
        _ => PathBuf::from("~/.cache/septum"),
    }
}

/// A path as a user typed it, with a leading `~` replaced by the home folder, if there is one.
pub fn expand_home(path: &Path) -> PathBuf {
    if let Ok(rest) = path.strip_prefix("~")
        && let Some(home) = std::env::home_dir()
        && home.is_absolute()
    {
        return home.join(rest);
    }
    path.to_owned()
}

/// Whether an entry of `plugins` may stand for a file in `plugin_path`: it has no folder, and no
/// extension of a plugin's.
pub fn is_bare_plugin_name(entry: &Path) -> bool {
    let has_extension = |extension: &&str| entry.extension() == Some(extension.as_ref());
    entry.file_name() == Some(entry.as_os_str())
        && !entry.starts_with("~")
        && !["c", "cpp", "so"].iter().any(has_extension)
}
