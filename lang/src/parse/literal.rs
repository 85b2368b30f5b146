//! The values of numbers, characters and strings.

use crate::diagnostic::{Result, error};
use crate::ir::Number;
use crate::preprocess::Token;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Literal {
    pub number: Number,
    pub bits: u64,
    pub has_unsigned_suffix: bool,
}

impl Literal {
    fn new(number: Number, bits: u64) -> Self {
        Self {
            number,
            bits,
            has_unsigned_suffix: false,
        }
    }
}

pub(super) fn number(token: &Token) -> Result<Literal> {
    let text = token.text.to_ascii_lowercase();
    let is_hex = text.starts_with("0x");
    let is_float = text.contains(['.', if is_hex { 'p' } else { 'e' }]);
    if is_float && text.ends_with('l') {
        return Err(error(token.span, "there is no `long double`").help("drop the `L`"));
    }

    let literal = if is_float {
        float(&text)
    } else {
        integer(&text)
    };
    literal.ok_or_else(|| {
        let message = format!("`{}` is no number of up to 64 bits", token.text);
        error(token.span, message)
    })
}

fn float(text: &str) -> Option<Literal> {
    let single = text.strip_suffix('f');
    Some(match (single, text.starts_with("0x")) {
        (Some(digits), true) => f32_literal(hexf_parse::parse_hexf32(digits, false).ok()?),
        (Some(digits), false) => f32_literal(digits.parse().ok()?),
        (None, true) => f64_literal(hexf_parse::parse_hexf64(text, false).ok()?),
        (None, false) => f64_literal(text.parse().ok()?),
    })
}

fn f32_literal(value: f32) -> Literal {
    Literal::new(Number::F32, value.to_bits().into())
}

fn f64_literal(value: f64) -> Literal {
    Literal::new(Number::F64, value.to_bits())
}

fn integer(text: &str) -> Option<Literal> {
    let digits = text.trim_end_matches(['u', 'l']);
    let suffix = &text[digits.len()..];
    if !["", "u", "l", "ul", "lu", "ll", "ull", "llu"].contains(&suffix) {
        return None;
    }
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, &digits[2..]),
        [b'0', b'b', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    let bits = u64::from_str_radix(digits, radix).ok()?;

    // It has the first type that holds it, of those that its suffix and its radix allow.
    let has_unsigned_suffix = suffix.contains('u');
    let is_allowed = |number: &Number| match number {
        Number::I32 => suffix.is_empty(),
        Number::U32 => !suffix.contains('l') && (has_unsigned_suffix || radix != 10),
        Number::I64 => !has_unsigned_suffix,
        _ => true,
    };
    let number = [Number::I32, Number::U32, Number::I64, Number::U64]
        .into_iter()
        .filter(is_allowed)
        .find(|number| i128::from(bits) <= number.greatest())?;
    Some(Literal {
        number,
        bits,
        has_unsigned_suffix,
    })
}

pub(super) fn character(token: &Token) -> Result<Literal> {
    match unescape(&token.text)[..] {
        [byte] => Ok(Literal::new(
            Number::I32,
            Number::I32.wrap(byte.cast_signed().into()),
        )),
        _ => Err(error(token.span, "single quotes hold one ASCII character")),
    }
}

pub(super) fn string(token: &Token) -> String {
    String::from_utf8_lossy(&unescape(&token.text)).into_owned()
}

/// The bytes between the quotes of `quoted`.
fn unescape(quoted: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut rest = &quoted.as_bytes()[1..quoted.len() - 1];
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        let (b'\\', Some((&escaped, after))) = (byte, rest.split_first()) else {
            bytes.push(byte);
            continue;
        };
        if escaped.is_ascii_digit() {
            bytes.push(take_digits(&mut rest, 8, 3));
            continue;
        }
        rest = after;
        bytes.push(match escaped {
            b'a' => 7,
            b'b' => 8,
            b'f' => 12,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'v' => 11,
            b'x' => take_digits(&mut rest, 16, 2),
            other => other,
        });
    }
    bytes
}

fn take_digits(rest: &mut &[u8], radix: u32, most: usize) -> u8 {
    let digits = rest
        .iter()
        .map_while(|&byte| char::from(byte).to_digit(radix));
    let digits: Vec<u32> = digits.take(most).collect();
    *rest = &rest[digits.len()..];
    digits.iter().fold(0, |value, digit| value * radix + digit) as u8
}
