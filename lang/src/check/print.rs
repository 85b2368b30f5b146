//! `printf`. The device logs only the arguments, and the host formats them.

use super::Checker;
use super::builtins::nothing;
use super::convert::promote;
use crate::abi::PRINT_LINE_WORDS;
use crate::diagnostic::{Result, Span, error};
use crate::ir::{Expr, Number, StatementKind, Type};
use crate::parse::ast;
use crate::{PrintFormat, PrintPiece};

/// The first word of a line in the log says which format it has.
const MAX_ARGUMENTS: usize = PRINT_LINE_WORDS - 1;
/// A width or a precision has at most this many digits.
const MAX_DIGITS: usize = 3;

/// One `%…` of a format.
struct Conversion<'f> {
    /// From the `%` up to any length modifier.
    options: &'f str,
    /// Such as `hh` or `l`.
    length: &'f str,
    letter: char,
}

/// Splits the conversion at the start of `format` from the rest.
fn conversion(format: &str) -> Option<(Conversion<'_>, &str)> {
    fn skip_number(text: &str) -> Option<&str> {
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
        (text.len() - rest.len() <= MAX_DIGITS).then_some(rest)
    }

    let mut after_options = skip_number(format[1..].trim_start_matches(['-', '+', ' ', '#', '0']))?;
    if let Some(precision) = after_options.strip_prefix('.') {
        after_options = skip_number(precision)?;
    }
    let after_length = after_options.trim_start_matches(['h', 'l', 'z', 'j', 't']);
    let mut rest = after_length.chars();
    let conversion = Conversion {
        options: &format[..format.len() - after_options.len()],
        length: &after_options[..after_options.len() - after_length.len()],
        letter: rest.next()?,
    };
    Some((conversion, rest.as_str()))
}

impl Checker<'_> {
    pub(super) fn print(
        &mut self,
        format: &ast::Expr,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Result<Expr> {
        let ast::ExprKind::String(text) = &format.kind else {
            return Err(error(
                format.span,
                "the format of `printf` is a string in quotes",
            ));
        };
        let mut rest = text.as_str();
        let mut arguments = arguments.iter();
        let mut pieces = Vec::new();
        let mut pending = Vec::new();
        while let Some(percent) = rest.find('%') {
            pieces.push(PrintPiece::Text(rest[..percent].to_owned()));
            let Some((conversion, after)) = conversion(&rest[percent..]) else {
                return Err(unknown_conversion(format.span));
            };
            rest = after;
            if conversion.letter == '%' {
                pieces.push(PrintPiece::Text("%".to_owned()));
                continue;
            }

            let too_few = || {
                error(
                    span,
                    "the format has more conversions than there are arguments",
                )
            };
            let argument = arguments.next().ok_or_else(too_few)?;
            if let (ast::ExprKind::String(text), 's') = (&argument.kind, conversion.letter) {
                pieces.push(PrintPiece::Text(text.clone()));
                continue;
            }
            let value = self.value(argument)?;
            let (piece, value) = printed(&conversion, value, argument.span)?;
            pieces.push(piece);
            pending.push(self.pending(value, argument.span));
        }
        pieces.push(PrintPiece::Text(rest.to_owned()));

        if let Some(extra) = arguments.next() {
            return Err(error(
                extra.span,
                "the format has no conversion for this argument",
            ));
        }
        if pending.len() > MAX_ARGUMENTS {
            return Err(error(
                span,
                format!("one `printf` prints at most {MAX_ARGUMENTS} numbers"),
            ));
        }
        let print = StatementKind::Print {
            format: PrintFormat { pieces },
            arguments: self.keep_all(pending),
        };
        self.push(print, span);
        Ok(nothing())
    }
}

/// How the host prints `value`, and the form in which the device logs it.
fn printed(conversion: &Conversion<'_>, value: Expr, span: Span) -> Result<(PrintPiece, Expr)> {
    let Conversion {
        options,
        length,
        letter,
    } = *conversion;
    let Type::Number(number) = value.ty else {
        let message = format!("`printf` takes single numbers, but this is `{}`", value.ty);
        return Err(error(span, message));
    };
    let wants_float = "fFeEgGaA".contains(letter);
    if !wants_float && !"diuxXoc".contains(letter) {
        return Err(unknown_conversion(span));
    }
    if wants_float != number.is_float() {
        let help = "integers take `%d`, `%u` or `%x`, and floats `%f`, `%e` or `%g`";
        return Err(error(span, format!("`%{letter}` cannot print `{}`", value.ty)).help(help));
    }

    let spec = format!("{options}{letter}");
    if wants_float {
        return Ok((PrintPiece::Float { spec }, value));
    }
    if letter == 'c' {
        return Ok((PrintPiece::Char { spec }, value.convert(Number::I64)));
    }

    // No bits are lost if the length modifier is missing.
    let value = promote(value);
    let signed = match (length, value.number().bits()) {
        ("hh", _) => Number::I8,
        ("h", _) => Number::I16,
        ("", 32) => Number::I32,
        _ => Number::I64,
    };
    let seen_as = if "di".contains(letter) {
        signed
    } else {
        signed.unsigned()
    };
    let spec = format!("{options}ll{letter}");
    Ok((
        PrintPiece::Integer { spec },
        value.convert(seen_as).convert(Number::I64),
    ))
}

fn unknown_conversion(span: Span) -> Box<crate::diagnostic::Diagnostic> {
    error(span, "`printf` has no such conversion")
        .help("it has `%d %i %u %x %o %c %f %e %g %a`, and `%s` for a string in quotes")
}
