//! How a plugin's crate makes its stages, generators and workflows known to the program.

use std::ffi::c_void;

use crate::{Generator, StageInfo};

/// Makes a [`StageInfo`], a [`Generator`] or a [`BuiltinWorkflow`] known to every program that
/// links the crate.
#[macro_export]
macro_rules! register {
    ($item:expr) => {
        $crate::__private::inventory::submit! {
            $crate::host::Linked {
                item: $item,
                package: env!("CARGO_PKG_NAME"),
                version: env!("CARGO_PKG_VERSION"),
            }
        }
    };
}

/// What a crate gave to [`register!`](crate::register). A host finds these with `inventory::iter`.
#[derive(Debug, Clone, Copy)]
pub struct Linked<T> {
    /// The stage, the generator or the workflow.
    pub item: T,
    /// The name of the crate's package.
    pub package: &'static str,
    /// Its version.
    pub version: &'static str,
}

/// The name of the plugin that a package is.
pub fn plugin_name(package: &str) -> &str {
    package.strip_prefix("septum-").unwrap_or(package)
}

inventory::collect!(Linked<StageInfo>);
inventory::collect!(Linked<Generator>);
inventory::collect!(Linked<BuiltinWorkflow>);
inventory::collect!(Linked<LibraryPart>);

/// What a crate offers as a shared library, in a C interface that another crate of septum's writes.
/// Each function makes the struct.
#[derive(Debug, Clone, Copy)]
pub enum LibraryPart {
    /// A `SeptumBackend`.
    Backend(fn() -> *const c_void),
    /// A `SeptumFormat`.
    Format(fn() -> *const c_void),
}

/// A workflow file that a plugin carries, for [`register!`](crate::register).
#[derive(Debug, Clone, Copy)]
pub struct BuiltinWorkflow {
    name: &'static str,
    text: &'static str,
}

impl BuiltinWorkflow {
    /// The file with this text, which `septum run` knows as `name`.
    pub const fn new(name: &'static str, text: &'static str) -> Self {
        Self { name, text }
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The file's text.
    pub fn text(&self) -> &'static str {
        self.text
    }
}
