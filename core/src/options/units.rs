//! Sizes and times, as people write them.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::keys::SettingType;
use super::parse::string_or_number;

/// Reads a number that is not negative, times the value of the unit after it. `unit_value` gets the
/// unit in lower case.
fn parse_quantity(string: &str, unit_value: fn(&str) -> Option<f64>) -> Option<f64> {
    let digits = string.trim_end_matches(char::is_alphabetic);
    let unit = string[digits.len()..].to_lowercase();
    let number: f64 = digits.trim().replace('_', "").parse().ok()?;
    let value = number * unit_value(&unit)?;
    (value.is_finite() && value >= 0.0).then_some(value)
}

fn bytes_per_unit(unit: &str) -> Option<f64> {
    if matches!(unit, "" | "b") {
        return Some(1.0);
    }
    let (prefix, suffix) = unit.split_at_checked(1)?;
    let power = match prefix {
        "k" => 1,
        "m" => 2,
        "g" => 3,
        "t" => 4,
        _ => return None,
    };
    let base: f64 = match suffix {
        "" | "i" | "ib" => 1024.0,
        "b" => 1000.0,
        _ => return None,
    };
    Some(base.powi(power))
}

fn seconds_per_unit(unit: &str) -> Option<f64> {
    match unit {
        "ms" => Some(1e-3),
        "" | "s" | "sec" => Some(1.0),
        "m" | "min" => Some(60.0),
        "h" => Some(3600.0),
        _ => None,
    }
}

/// A number of bytes: `1048576`, `"512 MiB"`, `"2GB"`. A bare `K`, `M`, `G` or `T` is binary, as in
/// Slurm.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ByteSize(pub u64);

impl ByteSize {
    const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];

    fn parse(string: &str) -> Option<Self> {
        let bytes = parse_quantity(string, bytes_per_unit)?;
        Some(Self(bytes as u64))
    }
}

impl SettingType for ByteSize {}

/// Rounds to about three digits.
impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(bytes) = *self;
        let largest_power = Self::UNITS.len() - 1;
        let power = (bytes.max(1).ilog(1024) as usize).min(largest_power);
        let value = bytes as f64 / 1024_f64.powi(power as i32);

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

/// With a unit, unless that would round it.
impl Serialize for ByteSize {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let rounded = self.to_string();
        if Self::parse(&rounded) == Some(*self) {
            rounded.serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for ByteSize {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        string_or_number(deserializer, "a size such as \"512 MiB\"", Self::parse)
    }
}

/// The limit of an arena.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Limit {
    /// All the memory that there is.
    #[default]
    Auto,
    /// This much.
    Bytes(u64),
}

impl Limit {
    fn parse(string: &str) -> Option<Self> {
        if string.eq_ignore_ascii_case("auto") {
            return Some(Self::Auto);
        }
        let ByteSize(bytes) = ByteSize::parse(string)?;
        Some(Self::Bytes(bytes))
    }
}

impl SettingType for Limit {}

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
        let expected = "`auto` or a size such as \"512 MiB\"";
        string_or_number(deserializer, expected, Self::parse)
    }
}

/// A time limit: `"off"`, `"500 ms"`, `"2 min"`, or a number of seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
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

    fn parse(string: &str) -> Option<Self> {
        if string.eq_ignore_ascii_case("off") {
            return Some(Self::Off);
        }
        let seconds = parse_quantity(string, seconds_per_unit)?;
        let duration = Duration::try_from_secs_f64(seconds).ok()?;
        if duration.is_zero() {
            return Some(Self::Off);
        }
        Some(Self::After(duration))
    }
}

impl SettingType for Timeout {}

impl Serialize for Timeout {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Off => "off".serialize(serializer),
            Self::After(limit) => format!("{} s", limit.as_secs_f64()).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Timeout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expected = "`off` or a time such as \"30 s\"";
        string_or_number(deserializer, expected, Self::parse)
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
