//! Deserialisers for settings that can be spelt in more than one way.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};

/// Reads a string or a number by passing its digits to `parse`. If that returns `None`, the error
/// says what was `expected`.
pub(super) fn string_or_number<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    parse: fn(&str) -> Option<T>,
) -> Result<T, D::Error> {
    deserializer.deserialize_any(StringOrNumber { expected, parse })
}

struct StringOrNumber<'a, T> {
    expected: &'a str,
    parse: fn(&str) -> Option<T>,
}

impl<T> Visitor<'_> for StringOrNumber<'_, T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.expected)
    }

    fn visit_str<E: de::Error>(self, string: &str) -> Result<T, E> {
        let Self { expected, parse } = self;
        parse(string.trim())
            .ok_or_else(|| E::custom(format!("expected {expected}, found `{string}`")))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

/// Reads a number from 1 to `MAX`.
pub(super) fn count<'de, D: Deserializer<'de>, const MAX: usize>(
    deserializer: D,
) -> Result<usize, D::Error> {
    let expected = format!("a number from 1 to {MAX}");
    string_or_number(deserializer, &expected, |string| parse_count(string, MAX))
}

pub(super) fn parse_count(string: &str, max: usize) -> Option<usize> {
    let count = string.parse().ok()?;
    (1..=max).contains(&count).then_some(count)
}

/// Reads a list of strings, or one string as a list. An empty string is an empty list.
pub(super) fn one_or_many<'de, D: Deserializer<'de>, T: From<String>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    let strings = deserializer.deserialize_any(StringOrList)?;
    Ok(strings.into_iter().map(T::from).collect())
}

struct StringOrList;

impl<'de> Visitor<'de> for StringOrList {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a list of strings")
    }

    fn visit_str<E: de::Error>(self, string: &str) -> Result<Self::Value, E> {
        if string.is_empty() {
            return Ok(Vec::new());
        }
        Ok(vec![string.to_owned()])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, strings: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(strings))
    }
}
