//! Parameters. Each is a text until someone asks for it as a type, so a flag and a file are read alike.

use std::collections::BTreeMap;

use septum_core::{Result, bail};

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
    match T::from_parameter(text.trim()) {
        Some(value) => Ok(value),
        None => bail!(
            InvalidArgument,
            "parameter `{name}` must be {}, but is `{text}`",
            T::expected()
        ),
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
        T::from_text(text).ok()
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

/// Items with commas between them, in square brackets or not. An empty text is an empty list.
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
