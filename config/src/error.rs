//! What can be wrong with a setting, a variable or a flag.

use septum_core::{ErrorDetail, ErrorKind};

/// An `origin` says where something was typed: a file and a line, a variable, or a flag.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ConfigError {
    #[error("{origin}: there is no key `{key}`{hint}")]
    UnknownKey {
        origin: String,
        key: String,
        /// The end of the message, with the key that may have been meant. It may be empty.
        hint: String,
    },
    #[error("{origin}: `{key}`: {}", source.message().trim())]
    InvalidValue {
        origin: String,
        key: String,
        source: toml::de::Error,
    },
    #[error("{origin}: `{key}`: this is a table; set one of its keys")]
    KeyIsTable {
        origin: String,
        key: String,
        source: toml::de::Error,
    },
    #[error("{variable}: there is no such variable; did you mean `{suggestion}`?")]
    UnknownVariable {
        variable: String,
        suggestion: &'static str,
    },
    #[error("{variable}: the value is not UTF-8")]
    VariableNotUtf8 { variable: String },
    #[error("`{assignment}` is not KEY=VALUE, such as `rtc.mode=always`")]
    NotAnAssignment { assignment: String },
    /// Each setting is valid by itself, but the merged layers are not.
    #[error("{source}")]
    Merge { source: figment::Error },
}

impl ErrorDetail for ConfigError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Config
    }
}
