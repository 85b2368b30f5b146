//! Sizes and times, as people write them.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::choices::from_word;

/// Reads a number that is not negative, times the value of the unit after it.
fn quantity(text: &str, unit_value: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let value = number.trim().replace('_', "").parse::<f64>().ok()?
        * unit_value(&text[number.len()..].to_lowercase())?;
    (value.is_finite() && value >= 0.0).then_some(value)
}

/// A number of bytes: `1048576`, `"512 MiB"`, `"2GB"`. A bare `K`, `M`, `G` or `T` is binary, as in Slurm.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ByteSize(pub u64);

impl ByteSize {
    const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];

    fn parse(text: &str) -> Option<Self> {
        let unit_value = |unit: &str| {
            let Some(power) = unit.chars().next().and_then(|prefix| "kmgt".find(prefix)) else {
                return matches!(unit, "" | "b").then_some(1.0);
            };
            let base: f64 = match &unit[1..] {
                "" | "i" | "ib" => 1024.0,
                "b" => 1000.0,
                _ => return None,
            };
            Some(base.powi(power as i32 + 1))
        };
        quantity(text, unit_value).map(|bytes| Self(bytes as u64))
    }
}

/// Rounds to about three digits.
impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.0.max(1).ilog(1024) as usize).min(Self::UNITS.len() - 1);
        let value = self.0 as f64 / 1024_f64.powi(power as i32);
        let decimals = if value.fract() == 0.0 || value >= 100.0 {
            0
        } else if value >= 10.0 {
            1
        } else {
            2
        };
        write!(f, "{value:.decimals$} {}", Self::UNITS[power])
    }
}

impl Serialize for ByteSize {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let text = self.to_string();
        if Self::parse(&text) == Some(*self) {
            text.serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for ByteSize {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_word(deserializer, "a size such as \"512 MiB\"", Self::parse)
    }
}

/// The limit of an arena.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// All the memory that there is.
    #[default]
    Auto,
    /// This much.
    Bytes(u64),
}

impl Serialize for Limit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Auto => "auto".serialize(serializer),
            Self::Bytes(bytes) => ByteSize(bytes).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Limit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_word(
            deserializer,
            "`auto` or a size such as \"512 MiB\"",
            |text| {
                if text.eq_ignore_ascii_case("auto") {
                    Some(Self::Auto)
                } else {
                    ByteSize::parse(text).map(|size| Self::Bytes(size.0))
                }
            },
        )
    }
}

/// A time limit: `"off"`, `"500 ms"`, `"2 min"`, or a number of seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Timeout {
    /// There is no limit.
    #[default]
    Off,
    /// The limit.
    After(Duration),
}

impl Timeout {
    /// The limit, if there is one.
    pub fn duration(self) -> Option<Duration> {
        match self {
            Self::Off => None,
            Self::After(duration) => Some(duration),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        if text.eq_ignore_ascii_case("off") {
            return Some(Self::Off);
        }
        let unit_value = |unit: &str| match unit {
            "ms" => Some(1e-3),
            "" | "s" | "sec" => Some(1.0),
            "m" | "min" => Some(60.0),
            "h" => Some(3600.0),
            _ => None,
        };
        let duration = Duration::try_from_secs_f64(quantity(text, unit_value)?).ok()?;
        Some(if duration.is_zero() {
            Self::Off
        } else {
            Self::After(duration)
        })
    }
}

impl Serialize for Timeout {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.duration()
            .map_or("off".to_owned(), |limit| {
                format!("{} s", limit.as_secs_f64())
            })
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Timeout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_word(
            deserializer,
            "`off` or a time such as \"30 s\"",
            Self::parse,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_in_binary_and_decimal_units() {
        for (text, bytes) in [
            ("4096", 4096),
            ("1 GiB", 1 << 30),
            ("2GB", 2_000_000_000),
            ("1.5k", 1536),
            ("1e3 B", 1000),
        ] {
            assert_eq!(ByteSize::parse(text), Some(ByteSize(bytes)), "{text}");
        }
        for text in ["", "-1", "1 parsec", "GiB", "inf", "1 kµ"] {
            assert_eq!(ByteSize::parse(text), None, "{text}");
        }
    }

    #[test]
    fn times_are_seconds_unless_they_say_otherwise() {
        for (text, millis) in [
            ("2", 2000),
            ("1e-3", 1),
            ("250ms", 250),
            ("1.5 min", 90_000),
        ] {
            assert_eq!(
                Timeout::parse(text),
                Some(Timeout::After(Duration::from_millis(millis))),
                "{text}"
            );
        }
        assert_eq!(Timeout::parse("off"), Some(Timeout::Off));
        assert_eq!(Timeout::parse("1e300"), None);
    }
}
