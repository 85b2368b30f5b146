//! What a stage needs of a column. The engine checks it, whether the column is from a file, a
//! program or a step.

use septum_core::ScalarType;

/// The values that a column must have.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Need {
    /// Numbers of this type. A float may be infinite or NaN.
    Numbers(ScalarType),
    /// Numbers of this type, none of them infinite or NaN.
    Finite(ScalarType),
    /// Integers that identify something, of any width and sign.
    Key,
}

impl Need {
    /// The type in which a column of type `own` meets this need.
    ///
    /// Keys are `i64`, unless they are known to be `u64`.
    pub fn type_for(self, own: Option<ScalarType>) -> ScalarType {
        match self {
            Self::Numbers(ty) | Self::Finite(ty) => ty,
            Self::Key if own == Some(ScalarType::U64) => ScalarType::U64,
            Self::Key => ScalarType::I64,
        }
    }
}
