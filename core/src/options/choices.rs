//! The settings that choose a backend, and a device of it.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::keys::SettingType;
use super::parse::{one_or_many, string_or_number};

/// The backends to try, in order. The name `auto` stands for all of them, those with a GPU first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BackendChoice(Vec<String>);

impl BackendChoice {
    /// The names, in order.
    pub fn names(&self) -> &[String] {
        &self.0
    }
}

impl SettingType for BackendChoice {}

/// Reads one name, or several with commas between them.
impl From<&str> for BackendChoice {
    fn from(names: &str) -> Self {
        let names = names.split(',').map(|name| name.trim().to_lowercase());
        Self(names.collect())
    }
}

impl Serialize for BackendChoice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.names() {
            [name] => name.serialize(serializer),
            names => names.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for BackendChoice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Each string may itself be several names with commas.
        let strings: Vec<String> = one_or_many(deserializer)?;
        let choice = Self::from(strings.join(",").as_str());
        if choice.names().iter().any(String::is_empty) {
            return Err(de::Error::custom(
                "expected the name of a backend, found nothing",
            ));
        }
        Ok(choice)
    }
}

/// A device of a backend.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum DeviceChoice {
    /// Its position in the backend's list, from 0.
    Index(usize),
    /// A part of its name, in any letter case.
    Name(String),
}

impl DeviceChoice {
    fn parse(string: &str) -> Option<Self> {
        match string.parse::<i64>() {
            // A negative number is a wrong index, and not a name.
            Ok(index) => usize::try_from(index).ok().map(Self::Index),
            Err(_) if string.is_empty() => None,
            Err(_) => Some(Self::Name(string.to_owned())),
        }
    }
}

impl SettingType for DeviceChoice {}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(index) => index.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for DeviceChoice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expected = "an index from 0, or part of a device's name";
        string_or_number(deserializer, expected, Self::parse)
    }
}
