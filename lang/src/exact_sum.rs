//! The accumulators of `EXACT_ADD`, which any signature may name. `library/exact_sums.h` works on them.

use crate::{ElementType, Field, ScalarType, StructType};

/// An accumulator that adds floats without rounding. All zeros is an empty sum.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Accumulator {
    /// `ExactSum`, which takes `f32`.
    OfF32,
    /// `ExactSum64`, which takes `f64` too.
    OfF64,
}

impl Accumulator {
    pub(crate) const ALL: [Self; 2] = [Self::OfF32, Self::OfF64];

    /// The one that `element` is, if it is one.
    pub fn of(element: &ElementType) -> Option<Self> {
        let is_it = |own: &Self| *element == ElementType::Struct(own.struct_type());
        Self::ALL.into_iter().find(is_it)
    }

    /// Its name in a kernel.
    pub fn name(self) -> &'static str {
        match self {
            Self::OfF32 => "ExactSum",
            Self::OfF64 => "ExactSum64",
        }
    }

    pub(crate) fn struct_type(self) -> StructType {
        let limb_count = match self {
            Self::OfF32 => 67,
            Self::OfF64 => 79,
        };
        let limbs = Field {
            name: "limbs".to_owned(),
            ty: ScalarType::I64,
            len: Some(limb_count),
        };
        StructType {
            name: self.name().to_owned(),
            fields: vec![limbs],
        }
    }
}
