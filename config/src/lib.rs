//! Layered configuration for septum: the defaults, then files, then `SEPTUM_*` variables, then
//! single keys.
//!
//! ```
//! use septum_config::Layers;
//!
//! let config = Layers::new().file("cuda")?.set("rtc.mode=always")?.build()?;
//! assert_eq!(config.options().backend.names(), ["cuda"]);
//! # Ok::<(), septum_core::Error>(())
//! ```
//!
//! The keys, with their types and defaults, are the fields of [`septum_core::Options`]. A new one
//! needs no change in this crate.

#![forbid(unsafe_code)]

mod config;
mod error;
mod file;
mod keys;
mod layers;
mod plugin_folder;
mod setting;
mod text_file;
mod variable;

pub use config::{Config, Entry};
pub use layers::{Layers, PROFILES};
pub use plugin_folder::{has_plugins, plugins_in};
pub use text_file::TextFile;
