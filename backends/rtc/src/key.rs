//! What compiled code depends on, and the digests that name it.

use septum_core::lang::abi;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Toolchain;
use crate::unit::Unit;

/// The SHA-256 of some parts, in hexadecimal. Where one part ends and the next starts counts too.
pub fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_le_bytes());
        hash.update(part.as_ref());
    }
    hash.finalize()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// What is asked for. It is known without a compiler, and is the same on every machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Request {
    pub target: String,
    pub abi: u32,
    /// The digest of the whole text that is compiled, with `septum.h` and the entry points.
    pub text: String,
    pub flags: Vec<String>,
    /// The rest is inside `text` already, and stands apart to explain a miss.
    pub source: String,
    pub constants: Vec<String>,
}

impl Request {
    pub fn new(unit: &Unit<'_>, toolchain: &dyn Toolchain, text: &str, flags: &[String]) -> Self {
        Self {
            target: format!("{:?}", toolchain.target()).to_lowercase(),
            abi: abi::VERSION,
            text: digest([text]),
            flags: flags.to_vec(),
            source: digest([unit.module.source().text()]),
            constants: unit
                .constants
                .iter()
                .map(|(name, value)| format!("{name}={value}"))
                .collect(),
        }
    }

    /// How the names of its entries start.
    pub fn prefix(&self) -> String {
        let fixed = [self.target.clone(), self.abi.to_string(), self.text.clone()];
        digest(fixed.iter().chain(&self.flags))[..40].to_owned()
    }
}

/// A request, and what it was compiled with and for. A file's name shortens it, and the entry holds it whole.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Key {
    pub request: Request,
    pub arch: String,
    pub compiler: String,
}

impl Key {
    pub const EXTENSION: &str = ".septum";

    pub fn file_name(&self) -> String {
        format!(
            "{}-{}{}",
            self.request.prefix(),
            &digest([&self.arch, &self.compiler])[..24],
            Self::EXTENSION
        )
    }

    /// Whether a file with this name is an entry.
    pub fn is_file_name(name: &str) -> bool {
        let is_hex = |text: &str, len: usize| {
            text.len() == len && text.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        let parts = name
            .strip_suffix(Self::EXTENSION)
            .and_then(|stem| stem.split_once('-'));
        parts.is_some_and(|(request, build)| is_hex(request, 40) && is_hex(build, 24))
    }

    /// The inputs in which two keys differ.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let (ours, theirs) = (&self.request, &other.request);
        let (source, constants) = (
            ours.source != theirs.source,
            ours.constants != theirs.constants,
        );
        let inputs = [
            (source, "source"),
            (constants, "constants"),
            (
                ours.abi != theirs.abi || (ours.text != theirs.text && !source && !constants),
                "version of septum",
            ),
            (ours.flags != theirs.flags, "flags"),
            (self.arch != other.arch, "architecture"),
            (self.compiler != other.compiler, "compiler"),
        ];
        inputs
            .into_iter()
            .filter_map(|(differs, name)| differs.then_some(name))
            .collect()
    }
}
