//! Parameters. Each is a string until someone asks for it as a type, so a flag and a file are read
//! alike.

use std::collections::BTreeMap;

use septum_core::{ErrorDetail, ErrorKind, Result};

/// Named values, such as those of `-p NAME=VALUE`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Parameters(BTreeMap<String, String>);

impl Parameters {
    /// No parameters.
    pub fn new() -> Self {
        Self::default()
    }

    /// These parameters and one more. A list is written with commas.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.set(name, value);
        self
    }

    /// Sets a parameter.
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.to_owned(), value.to_string());
    }

    /// A parameter as it was given.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// A parameter as a `T`, if it was given.
    pub fn get<T: FromParameter>(&self, name: &str) -> Result<Option<T>> {
        self.text(name).map(|text| parse(name, text)).transpose()
    }

    /// Each name with its text, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, text)| (name.as_str(), text.as_str()))
    }
}

pub(crate) fn parse<T: FromParameter>(name: &str, text: &str) -> Result<T> {
    T::from_parameter(text.trim()).ok_or_else(|| {
        let error = ParameterError::Invalid {
            name: name.to_owned(),
            expected: T::expected(),
            given: text.to_owned(),
        };
        error.into()
    })
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ParameterError {
    #[error("parameter `{name}` has no value; it must be {expected}")]
    Missing { name: String, expected: String },
    #[error("parameter `{name}` must be {expected}, but is `{given}`")]
    Invalid {
        name: String,
        expected: String,
        given: String,
    },
}

impl ErrorDetail for ParameterError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}

/// A type that a parameter can be read as.
pub trait FromParameter: Sized {
    /// What a wrong value is told, such as "a finite number".
    fn expected() -> String;

    /// Reads the text, which has no spaces around it.
    fn from_parameter(text: &str) -> Option<Self>;
}

impl<T: crate::Numeric> FromParameter for T {
    fn expected() -> String {
        T::describe()
    }

    fn from_parameter(text: &str) -> Option<Self> {
        T::from_text(text)
            .ok()
            .filter(|value| value.to_cell().is_finite())
    }
}

impl FromParameter for bool {
    fn expected() -> String {
        "`true` or `false`".to_owned()
    }

    fn from_parameter(text: &str) -> Option<Self> {
        match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }
}

impl FromParameter for String {
    fn expected() -> String {
        "a text".to_owned()
    }

    fn from_parameter(text: &str) -> Option<Self> {
        Some(text.trim_matches(['"', '\'']).to_owned())
    }
}

/// Items with commas between them, in square brackets or not. An empty string is an empty list.
impl<T: FromParameter> FromParameter for Vec<T> {
    fn expected() -> String {
        format!("a list with commas, each item {}", T::expected())
    }

    fn from_parameter(text: &str) -> Option<Self> {
        let items = text
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
            .unwrap_or(text)
            .trim();
        items
            .split_terminator(',')
            .map(|item| T::from_parameter(item.trim()))
            .collect()
    }
}
