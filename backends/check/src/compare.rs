//! Finds the first element in which two runs of a launch differ.

use septum_core::lang::{Descriptor, Exactness};
use septum_core::{Scalar, ScalarType};

use crate::argument::Outputs;

/// An element with two values, which are formatted for a message.
pub(crate) struct Difference<'a> {
    pub argument: &'a str,
    pub index: usize,
    pub expected: String,
    pub found: String,
}

/// The first difference that the kernel's signature does not allow.
pub(crate) fn first_difference<'a>(
    kernel: &'a Descriptor,
    ignored_slot: Option<usize>,
    expected: &Outputs,
    found: &Outputs,
) -> Option<Difference<'a>> {
    for (slot, param) in kernel.params.iter().enumerate() {
        let scalar_type = param.element.scalar();
        // A struct may hold floats.
        let may_round_differently =
            kernel.exactness == Exactness::Inexact && scalar_type.is_none_or(ScalarType::is_float);
        let is_free = param.is_unordered || ignored_slot == Some(slot);
        if is_free || may_round_differently || expected[slot] == found[slot] {
            continue;
        }

        let element_bytes = param.element.size_bytes();
        let expected_elements = expected[slot].chunks(element_bytes);
        let found_elements = found[slot].chunks(element_bytes);
        for (index, (expected, found)) in expected_elements.zip(found_elements).enumerate() {
            if expected == found {
                continue;
            }
            // All NaNs count as equal, and they are formatted alike.
            let expected = format_element(scalar_type, expected);
            let found = format_element(scalar_type, found);
            if expected != found {
                return Some(Difference {
                    argument: &param.name,
                    index,
                    expected,
                    found,
                });
            }
        }
    }
    None
}

/// A number as its value, and a struct as its bytes.
fn format_element(scalar_type: Option<ScalarType>, bytes: &[u8]) -> String {
    let Some(scalar_type) = scalar_type else {
        return format!("{bytes:02x?}");
    };
    let mut padded = [0; size_of::<u64>()];
    padded[..bytes.len()].copy_from_slice(bytes);
    let bits = u64::from_le_bytes(padded);

    match scalar_type {
        ScalarType::F32 => format!("{:?}", f32::from_bits(bits as u32)),
        ScalarType::F64 => format!("{:?}", f64::from_bits(bits)),
        _ => Scalar::from_bits(scalar_type, bits).to_string(),
    }
}
