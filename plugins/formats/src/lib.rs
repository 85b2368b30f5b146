//! Table files: CSV and TSV, NumPy, Parquet and Arrow IPC, each also gzipped, and formats of your
//! own.
//!
//! A format implements [`TableFormat`], and is registered by name with [`register_format!`]. It
//! gives and takes columns in Arrow's layout, and knows no device and no engine. All that formats
//! have in common is done once, around them: [`TableFile`] unpacks a file, holds it to the limits
//! and converts its columns to what steps need, and [`write()`] packs what a format writes.

#![deny(unsafe_code)]

pub mod c_data;
mod columns;
mod contents;
mod error;
mod file;
mod file_type;
mod folder;
mod format;
#[cfg(feature = "arrow")]
mod ipc;
pub mod library;
mod limits;
mod lists;
mod npy;
mod numbers;
mod options;
#[cfg(feature = "arrow")]
mod pandas;
#[cfg(feature = "arrow")]
mod parquet;
mod read;
mod seekable;
mod stored;
mod text;
mod threads;
mod write;

pub use columns::{MixedTypes, concatenate, repeated_labels, table_from_batch};
pub use contents::Stamp;
pub use error::{FormatError, is_catching_panics};
pub use file::TableFile;
pub use file_type::FileType;
pub use folder::{Listing, is_dataset};
pub use format::{Format, Reader, Sink, TableFormat};
pub use options::{Decimal, ReadOptions};
pub use read::{Request, Values};
pub use stored::{StoredColumn, unsupported_field};
pub use threads::{OneThread, Threads};
pub use write::{table_to_batch, write, write_named};
pub use {arrow_array, arrow_schema, bytes};

/// What [`register_format!`] expands to. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use {inventory, septum_sdk as sdk};
}
