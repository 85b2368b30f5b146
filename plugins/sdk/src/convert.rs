//! The one rule for turning a number or a string into the type that a step needs: floats are
//! rounded and must not overflow, and integers must convert exactly.

use std::fmt;

use septum_core::Number;

/// A value of any column.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cell<'a> {
    /// An integer of any width.
    Integer(i128),
    /// An `f32`.
    Single(f32),
    /// An `f64`.
    Double(f64),
    /// A string.
    Text(&'a str),
}

impl Cell<'_> {
    /// Whether it is anything but an infinity or a NaN.
    #[inline]
    pub fn is_finite(self) -> bool {
        match self {
            Self::Single(value) => value.is_finite(),
            Self::Double(value) => value.is_finite(),
            Self::Integer(_) | Self::Text(_) => true,
        }
    }
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `Debug` gives the shortest digits that read back the same, with an exponent where that is
        // shorter.
        match self {
            Self::Integer(value) => value.fmt(f),
            Self::Single(value) => write!(f, "{value:?}"),
            Self::Double(value) => write!(f, "{value:?}"),
            Self::Text(text) => text.fmt(f),
        }
    }
}

const EMPTY: &str = "is empty";
const NO_NUMBER: &str = "is not a number";
pub(crate) const NOT_FINITE: &str = "is not a finite number";
const NOT_WHOLE: &str = "is not a whole number";

/// A number type that cells convert to. An error is the end of a sentence about the value.
pub trait Numeric: Number + Default {
    /// The values that it has, such as "a whole number from 0 to 255".
    fn describe() -> String;

    /// The number as a cell.
    fn to_cell(self) -> Cell<'static>;

    /// Converts a cell.
    fn from_cell(cell: Cell<'_>) -> Result<Self, &'static str>;

    /// Reads a string with no spaces around it.
    fn from_text(text: &str) -> Result<Self, &'static str>;
}

/// Reads `3`, `3.0` or `3e0` exactly, as programs that store integers in floats write them.
fn whole_number(text: &str) -> Result<i128, &'static str> {
    let approximate: f64 = text
        .parse()
        .map_err(|_| if text.is_empty() { EMPTY } else { NO_NUMBER })?;
    if !approximate.is_finite() {
        return Err(NOT_FINITE);
    }
    if approximate.abs() > 1e30 {
        return Ok(i128::MAX);
    }

    // The value is `significant` times ten to the power of `zeros`.
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{}{fraction}", whole.trim_start_matches(['+', '-']));
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return Ok(0);
    }
    let exponent: i32 = exponent.parse().map_err(|_| NOT_WHOLE)?;
    let trailing_zeros = digits.len() - significant.len();
    let zeros = i64::from(exponent) - fraction.len() as i64 + trailing_zeros as i64;
    let zeros = u32::try_from(zeros).map_err(|_| NOT_WHOLE)?;
    let significant: i128 = significant.parse().map_err(|_| NOT_WHOLE)?;

    let size = significant * 10_i128.pow(zeros);
    Ok(if approximate < 0.0 { -size } else { size })
}

macro_rules! integers {
    ($($ty:ident)*) => {$(
        impl Numeric for $ty {
            fn describe() -> String {
                format!("a whole number from {} to {}", $ty::MIN, $ty::MAX)
            }

            fn to_cell(self) -> Cell<'static> {
                Cell::Integer(self.into())
            }

            #[inline]
            fn from_cell(cell: Cell<'_>) -> Result<Self, &'static str> {
                match cell {
                    Cell::Integer(value) => value
                        .try_into()
                        .map_err(|_| concat!("does not fit `", stringify!($ty), "`")),
                    Cell::Single(value) => Self::from_cell(Cell::Double(value.into())),
                    Cell::Double(value) if !value.is_finite() => Err(NOT_FINITE),
                    Cell::Double(value) if value.fract() != 0.0 => Err(NOT_WHOLE),
                    Cell::Double(value) => Self::from_cell(Cell::Integer(value as i128)),
                    Cell::Text(text) => Self::from_text(text.trim()),
                }
            }

            #[inline]
            fn from_text(text: &str) -> Result<Self, &'static str> {
                text.parse().or_else(|_| Self::from_cell(Cell::Integer(whole_number(text)?)))
            }
        }
    )*};
}

integers!(i8 u8 i16 u16 i32 u32 i64 u64);

macro_rules! floats {
    ($($ty:ident $cell:ident),*) => {$(
        impl Numeric for $ty {
            fn describe() -> String {
                "a finite number".to_owned()
            }

            #[inline]
            fn to_cell(self) -> Cell<'static> {
                Cell::$cell(self)
            }

            #[inline]
            #[allow(clippy::unnecessary_cast, reason = "one arm casts to its own type")]
            fn from_cell(cell: Cell<'_>) -> Result<Self, &'static str> {
                match cell {
                    Cell::Integer(value) if value as $ty as i128 == value => Ok(value as $ty),
                    Cell::Integer(_) => Err(concat!(
                        "is an integer that `",
                        stringify!($ty),
                        "` cannot hold exactly"
                    )),
                    Cell::Single(value) => Ok(value as $ty),
                    Cell::Double(value) if value.is_finite() && (value as $ty).is_infinite() => {
                        Err(concat!("is too large for `", stringify!($ty), "`"))
                    }
                    Cell::Double(value) => Ok(value as $ty),
                    Cell::Text(text) => Self::from_text(text.trim()),
                }
            }

            #[inline]
            fn from_text(text: &str) -> Result<Self, &'static str> {
                match text.parse::<$ty>() {
                    Ok(value) if value.is_finite() => Ok(value),
                    // `inf` and `nan` have no digits.
                    Ok(value) if !text.contains(|c: char| c.is_ascii_digit()) => Ok(value),
                    Ok(_) => Err(concat!("is too large for `", stringify!($ty), "`")),
                    Err(_) => Err(if text.is_empty() { EMPTY } else { NO_NUMBER }),
                }
            }
        }
    )*};
}

floats!(f32 Single, f64 Double);

/// Runs code that is generic over a [`Numeric`] type for the type that a
/// [`ScalarType`](crate::ScalarType) names: `with_type!(ty, T => size_of::<T>())`.
#[macro_export]
macro_rules! with_type {
    ($ty:expr, $T:ident => $body:expr) => {
        $crate::with_type!(
            @arms $ty, $T, $body,
            I8 i8 U8 u8 I16 i16 U16 u16 I32 i32 U32 u32 I64 i64 U64 u64 F32 f32 F64 f64
        )
    };
    (@arms $ty:expr, $T:ident, $body:expr, $($variant:ident $rust:ident)*) => {
        match $ty {
            $($crate::ScalarType::$variant => {
                type $T = $rust;
                $body
            })*
            other => unreachable!("`{other}` is newer than this crate"),
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_are_read_exactly_in_any_spelling() {
        let cases = [
            ("+7", 7),
            ("-3.0", -3),
            ("1.200e+03", 1200),
            ("-0.0", 0),
            ("9007199254740993.0", 9_007_199_254_740_993),
        ];
        for (text, value) in cases {
            assert_eq!(i64::from_text(text), Ok(value), "{text}");
        }
        for text in [
            "1.5",
            "1e-400",
            "1.00000000000000000001",
            "1e19",
            "1e300",
            "nan",
            "",
            "0x10",
            "1e-99999999999",
        ] {
            assert!(i64::from_text(text).is_err(), "{text}");
        }
        assert_eq!(u8::from_text("256"), Err("does not fit `u8`"));
    }

    #[test]
    fn floats_do_not_overflow_and_hold_integers_exactly() {
        assert_eq!(f32::from_text("1e39"), Err("is too large for `f32`"));
        assert_eq!(f64::from_text("1e999"), Err("is too large for `f64`"));
        assert_eq!(f32::from_text("-inf"), Ok(f32::NEG_INFINITY));
        assert_eq!(f32::from_cell(Cell::Double(0.1)), Ok(0.1));
        assert_eq!(f32::from_cell(Cell::Integer(1 << 24)), Ok(16_777_216.0));
        assert!(f32::from_cell(Cell::Integer((1 << 24) + 1)).is_err());
    }
}
