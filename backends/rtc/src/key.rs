//! What compiled code depends on, and the digests that name it.
//!
//! Keys are stored in caches and bundles, so the names of their fields are part of a file format.

use septum_core::lang::{LaunchBounds, Target, abi};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::unit::Unit;

// An entry's file is named `REQUEST-BUILD.septum`, after two shortened digests.
const REQUEST_HEX_DIGITS: usize = 40;
const BUILD_HEX_DIGITS: usize = 24;
const EXTENSION: &str = ".septum";

/// The SHA-256 of a list of byte strings, as 64 hexadecimal digits.
///
/// Each part is hashed after its length, so the boundaries between parts count too:
///
/// ```
/// use septum_rtc::digest;
///
/// assert_ne!(digest(["ab", "c"]), digest(["a", "bc"]));
/// ```
pub fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        let bytes = part.as_ref();
        hash.update((bytes.len() as u64).to_le_bytes());
        hash.update(bytes);
    }
    hex::encode(hash.finalize())
}

/// What is to be compiled. It is known without a compiler, and is the same on every machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Request {
    pub target: String,
    pub abi: u32,
    /// The digest of the translation's recipe, which has the source and the version of the front
    /// end. With the flags and the architecture, it fixes the translated source.
    #[serde(rename = "text")]
    pub translation_digest: String,
    pub flags: Vec<String>,
    /// The digest of the author's source. It is inside the recipe already, and is kept apart
    /// to explain a cache miss.
    #[serde(rename = "source")]
    pub source_digest: String,
    /// Each as `name=value`. These too only explain a miss.
    pub constants: Vec<String>,
    /// Each as `kernel=SIZExBLOCKS`, for the same purpose.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub launch_bounds: Vec<String>,
}

impl Request {
    pub fn new(unit: &Unit<'_>, target: Target, flags: Vec<String>) -> Self {
        let translation = unit.translation(target);
        let recipe = unit.module.source().recipe(&translation);
        let describe = |(kernel, bounds): &(String, LaunchBounds)| {
            let min_blocks = bounds.min_blocks.unwrap_or(0);
            format!("{kernel}={}x{min_blocks}", bounds.block_size)
        };
        let constants = unit
            .constants
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        Self {
            target: format!("{target:?}").to_lowercase(),
            abi: abi::VERSION,
            translation_digest: digest([recipe]),
            flags,
            source_digest: digest([unit.module.source().text()]),
            constants,
            launch_bounds: translation.launch_bounds.iter().map(describe).collect(),
        }
    }

    /// How the file names of all entries for this request start.
    pub fn file_prefix(&self) -> String {
        let abi = self.abi.to_string();
        let mut parts = vec![&self.target, &abi, &self.translation_digest];
        parts.extend(&self.flags);
        digest(parts)[..REQUEST_HEX_DIGITS].to_owned()
    }
}

/// A request, with the architecture and the compiler that it was built for and with.
///
/// An entry's file name has a digest of its key, and its header has the whole key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Key {
    pub request: Request,
    pub arch: String,
    pub compiler: String,
}

impl Key {
    pub fn file_name(&self) -> String {
        let request = self.request.file_prefix();
        let build = &digest([&self.arch, &self.compiler])[..BUILD_HEX_DIGITS];
        format!("{request}-{build}{EXTENSION}")
    }

    /// Whether a file with this name is an entry.
    pub fn is_file_name(name: &str) -> bool {
        let Some(stem) = name.strip_suffix(EXTENSION) else {
            return false;
        };
        let Some((request, build)) = stem.split_once('-') else {
            return false;
        };
        is_hex(request, REQUEST_HEX_DIGITS) && is_hex(build, BUILD_HEX_DIGITS)
    }

    /// The inputs in which two keys differ, as a message calls them.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let ours = &self.request;
        let theirs = &other.request;
        let mut differences = Vec::new();

        if ours.source_digest != theirs.source_digest {
            differences.push("source");
        }
        if ours.constants != theirs.constants {
            differences.push("constants");
        }
        if ours.launch_bounds != theirs.launch_bounds {
            differences.push("launch bounds");
        }

        // If the same source and constants have another recipe, the translator has changed.
        let translator_changed =
            differences.is_empty() && ours.translation_digest != theirs.translation_digest;
        if ours.abi != theirs.abi || translator_changed {
            differences.push("version of septum");
        }

        if ours.flags != theirs.flags {
            differences.push("flags");
        }
        if self.arch != other.arch {
            differences.push("architecture");
        }
        if self.compiler != other.compiler {
            differences.push("compiler");
        }
        differences
    }
}

fn is_hex(string: &str, digits: usize) -> bool {
    string.len() == digits && string.bytes().all(|byte| byte.is_ascii_hexdigit())
}
