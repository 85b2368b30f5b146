//! Where a kernel or a stage comes from.

use std::fmt;
use std::path::PathBuf;

/// Where a kernel or a stage comes from. Listings show it, and so does a clash of names.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// A crate that is linked into the program.
    Crate {
        /// The name of its package.
        name: &'static str,
        /// The version of its package, where listings show it.
        version: Option<&'static str>,
    },
    /// A kernel source or a shared library.
    File(PathBuf),
    /// A string that the program passed.
    Text,
}

impl Origin {
    /// Whether it is one of septum's own crates.
    ///
    /// When a name without its plugin fits several, these come last, so that a new built-in kernel
    /// or stage cannot make a user's name ambiguous.
    pub fn is_built_in(&self) -> bool {
        matches!(self, Self::Crate { name, .. } if name.starts_with("septum-"))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Crate {
                name,
                version: Some(version),
            } => write!(f, "crate {name} {version}"),
            Self::Crate {
                name,
                version: None,
            } => write!(f, "crate {name}"),
            Self::File(path) => path.display().fmt(f),
            Self::Text => f.write_str("a text in the program"),
        }
    }
}
