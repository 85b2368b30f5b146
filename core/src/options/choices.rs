//! Settings that can be spelt in more than one way: a name or a list, a number or a word.

use std::fmt;
use std::num::NonZeroUsize;

use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};

const MAX_THREADS: u64 = 4096;

/// Reads a whole number or a text with `parse`. Anything else is told what was `expected`.
pub(super) fn from_word<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    parse: fn(&str) -> Option<T>,
) -> Result<T, D::Error> {
    struct Word<'a, T>(&'a str, fn(&str) -> Option<T>);

    impl<T> Visitor<'_> for Word<'_, T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            self.1(text.trim())
                .ok_or_else(|| E::custom(format!("expected {}, found `{text}`", self.0)))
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

    deserializer.deserialize_any(Word(expected, parse))
}

fn parse_count<const MOST: u64>(text: &str) -> Option<usize> {
    text.parse()
        .ok()
        .filter(|&count| (1..=MOST as usize).contains(&count))
}

pub(super) fn count<'de, D: Deserializer<'de>, const MOST: u64>(
    deserializer: D,
) -> Result<usize, D::Error> {
    from_word(
        deserializer,
        &format!("a number from 1 to {MOST}"),
        parse_count::<MOST>,
    )
}

pub(super) fn one_or_many<'de, D: Deserializer<'de>, T: From<String>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    struct Texts;

    impl<'de> Visitor<'de> for Texts {
        type Value = Vec<String>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a text or a list of texts")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
            Ok(if text.is_empty() {
                Vec::new()
            } else {
                vec![text.to_owned()]
            })
        }

        fn visit_seq<A: SeqAccess<'de>>(self, texts: A) -> Result<Self::Value, A::Error> {
            Vec::deserialize(de::value::SeqAccessDeserializer::new(texts))
        }
    }

    Ok(deserializer
        .deserialize_any(Texts)?
        .into_iter()
        .map(T::from)
        .collect())
}

/// The backends to try, in order. The name `auto` stands for all of them, those with a GPU first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BackendChoice(Vec<String>);

impl BackendChoice {
    /// The names, in order.
    pub fn names(&self) -> &[String] {
        &self.0
    }
}

/// Reads one name, or several with commas between them.
impl From<&str> for BackendChoice {
    fn from(names: &str) -> Self {
        Self(
            names
                .split(',')
                .map(|name| name.trim().to_lowercase())
                .collect(),
        )
    }
}

impl Serialize for BackendChoice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_slice() {
            [name] => name.serialize(serializer),
            names => names.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for BackendChoice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let choice = Self::from(one_or_many::<_, String>(deserializer)?.join(",").as_str());
        if choice.0.iter().any(String::is_empty) {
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
#[non_exhaustive]
pub enum DeviceChoice {
    /// Its place in the backend's list, from 0.
    Index(usize),
    /// A part of its name, in any letter case.
    Name(String),
}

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
        from_word(
            deserializer,
            "an index from 0, or part of a device's name",
            |text| match text.parse::<i64>() {
                Ok(index) => usize::try_from(index).ok().map(Self::Index),
                Err(_) => (!text.is_empty()).then(|| Self::Name(text.to_owned())),
            },
        )
    }
}

/// How many threads may compute at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Threads {
    /// As many as the affinity mask, the cgroup and the batch system allow.
    Auto,
    /// This many.
    Exactly(NonZeroUsize),
}

impl Threads {
    /// The number that this comes to in this process.
    pub fn count(self) -> usize {
        const BATCH_LIMITS: [&str; 4] =
            ["SLURM_CPUS_PER_TASK", "NSLOTS", "LSB_DJOB_NUMPROC", "NCPUS"];
        match self {
            Self::Exactly(count) => count.get(),
            Self::Auto => {
                let allowed = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
                let granted = BATCH_LIMITS
                    .iter()
                    .find_map(|name| std::env::var(name).ok()?.parse::<NonZeroUsize>().ok());
                granted.map_or(allowed, |granted| granted.get().min(allowed))
            }
        }
    }
}

/// Zero means [`Threads::Auto`].
impl From<usize> for Threads {
    fn from(count: usize) -> Self {
        NonZeroUsize::new(count).map_or(Self::Auto, Self::Exactly)
    }
}

impl Serialize for Threads {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Auto => "auto".serialize(serializer),
            Self::Exactly(count) => count.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Threads {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_word(
            deserializer,
            &format!("`auto` or a number from 1 to {MAX_THREADS}"),
            |text| {
                if text.eq_ignore_ascii_case("auto") {
                    Some(Self::Auto)
                } else {
                    parse_count::<MAX_THREADS>(text).map(Self::from)
                }
            },
        )
    }
}
