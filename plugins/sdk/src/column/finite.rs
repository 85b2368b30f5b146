//! Finds infinities and NaNs in a column.

use septum_core::{Result, ScalarType};

use super::Column;
use super::conversion::BadValue;
use crate::convert::NOT_FINITE;

impl Column {
    /// Whether [`Column::into_finite`] has checked it.
    pub fn is_known_finite(&self) -> bool {
        self.is_known_finite
    }

    /// This column, checked like [`Column::check_finite`] once and for all. Its values must not
    /// change afterwards.
    pub fn into_finite(self) -> Result<Self> {
        self.check_finite()?;
        Ok(Self {
            is_known_finite: true,
            ..self
        })
    }

    /// Refuses a NaN or an infinity, naming its row.
    pub fn check_finite(&self) -> Result<()> {
        if self.is_known_finite {
            return Ok(());
        }
        let Some(ty) = self.ty() else {
            return Ok(());
        };
        let first = self.with_bytes(|bytes| {
            if are_finite(bytes, ty) {
                return None;
            }
            let mut values = bytes.chunks(ty.size_bytes());
            values.position(|value| !are_finite(value, ty))
        })?;
        let Some(row) = first else {
            return Ok(());
        };
        self.visit(row..row + 1, |_, cell| {
            Err(BadValue::new(row, cell, NOT_FINITE).into())
        })
    }
}

/// Whether `bytes`, which are aligned numbers of type `ty`, have no infinity and no NaN.
pub fn are_finite(bytes: &[u8], ty: ScalarType) -> bool {
    // Adding one to an exponent carries into the sign only if it is all ones. This is vectorised
    // several times better than `is_finite`.
    macro_rules! has_no_carry {
        ($float:ty, $bits:ty) => {{
            let exponent_bits = <$float>::INFINITY.to_bits();
            let one = <$float>::MIN_POSITIVE.to_bits();
            let values: &[$bits] = bytemuck::cast_slice(bytes);
            let sums = values.iter().map(|bits| (bits & exponent_bits) + one);
            sums.fold(0, |all, sum| all | sum).leading_zeros() > 0
        }};
    }
    match ty {
        ScalarType::F32 => has_no_carry!(f32, u32),
        ScalarType::F64 => has_no_carry!(f64, u64),
        _ => true,
    }
}
