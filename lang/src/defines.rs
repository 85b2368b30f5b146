//! The numbers that a source names with `#define`, so that host code need not repeat them.

use crate::check::Checker;
use crate::compile::Reader;
use crate::diagnostic::Span;
use crate::files::Files;
use crate::parse::parse_expression;
use crate::{Isa, Scalar, Target};

/// A macro that stands for a number.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Define {
    /// The macro's name.
    pub name: String,
    /// Its value, with the type that it has in C.
    pub value: Scalar,
}

/// The macros that are the same number on every backend, in order.
pub(crate) fn find(files: &Files<'_>) -> Vec<Define> {
    let mut defines = on_target(files, Target::Cpu, Isa::Baseline.lanes());
    for target in [Target::Cuda, Target::Hip, Target::OpenCl] {
        let others = on_target(files, target, 1);
        defines.retain(|define| others.contains(define));
    }
    defines
}

fn on_target(files: &Files<'_>, target: Target, lanes: u32) -> Vec<Define> {
    let mut reader = Reader::new(files, target, lanes, "");
    let (Ok(_), Ok(mut checker)) = (reader.preprocessor.run(), Checker::new("", target, lanes))
    else {
        return Vec::new();
    };

    let mut defines = Vec::new();
    for definition in reader.preprocessor.authors_constants() {
        let Ok(expr) = parse_expression(definition.tokens, Span::NONE) else {
            continue;
        };
        let Ok(constant) = checker.constant(&expr) else {
            continue;
        };
        if let (Some(ty), Some(bits)) = (constant.number().scalar(), constant.as_constant())
            && !constant.ty.is_lanes()
        {
            let value = Scalar::from_bits(ty, bits);
            let is_finite = !ty.is_float() || value.to_string().parse().is_ok_and(f64::is_finite);
            let name = definition.name.to_string();
            defines.extend(is_finite.then_some(Define { name, value }));
        }
    }
    defines
}
