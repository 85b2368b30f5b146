//! What a kernel's signature declares.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ScalarType;

/// A fingerprint of an element type. The host and a kernel agree on a type when they agree on this.
///
/// That of a struct covers the name, type and count of each field, in order. Structs have no
/// padding, so these fix every offset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout(u64);

impl Layout {
    /// A struct that has no fields yet.
    pub const STRUCT: Self = Self(0xcbf2_9ce4_8422_2325);

    /// The layout of a number.
    pub const fn of(ty: ScalarType) -> Self {
        Self(ty as u64)
    }

    /// This struct with one more field.
    pub const fn field(mut self, name: &str, ty: ScalarType, count: usize) -> Self {
        // Rust spells a field named `type` as `r#type`.
        let mut at = if let [b'r', b'#', ..] = name.as_bytes() {
            2
        } else {
            0
        };
        while at < name.len() {
            self = self.mix(name.as_bytes()[at] as u64);
            at += 1;
        }
        self.mix(0x100 + ty as u64).mix(count as u64)
    }

    /// The fingerprint as a number, for the C interface.
    pub const fn to_bits(self) -> u64 {
        self.0
    }

    /// The reverse of [`Layout::to_bits`].
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// The number type that has this layout, if one has.
    pub fn scalar(self) -> Option<ScalarType> {
        ScalarType::ALL
            .iter()
            .copied()
            .find(|&ty| Self::of(ty) == self)
    }

    const fn mix(self, value: u64) -> Self {
        Self((self.0 ^ value).wrapping_mul(0x0100_0000_01b3))
    }
}

/// A field of a [`StructType`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// The field's name.
    pub name: String,
    /// The type of the field, or of its elements.
    pub ty: ScalarType,
    /// The length, if the field is an array.
    pub len: Option<usize>,
}

/// A struct declared with `STRUCT(...)`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StructType {
    /// The struct's name.
    pub name: String,
    /// Its fields, in order.
    pub fields: Vec<Field>,
}

/// The type of a parameter, or of a span's elements.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ElementType {
    /// A number.
    Scalar(ScalarType),
    /// A struct of numbers.
    Struct(StructType),
}

impl ElementType {
    /// The name in the kernel's source.
    pub fn name(&self) -> &str {
        match self {
            Self::Scalar(ty) => ty.name(),
            Self::Struct(ty) => &ty.name,
        }
    }

    /// The number type, unless this is a struct.
    pub fn scalar(&self) -> Option<ScalarType> {
        match self {
            Self::Scalar(ty) => Some(*ty),
            Self::Struct(_) => None,
        }
    }

    /// The size of one element.
    pub fn size_bytes(&self) -> usize {
        match self {
            Self::Scalar(ty) => ty.size_bytes(),
            Self::Struct(ty) => ty
                .fields
                .iter()
                .map(|field| field.ty.size_bytes() * field.len.unwrap_or(1))
                .sum(),
        }
    }

    /// What an element's address is a multiple of.
    pub fn align_bytes(&self) -> usize {
        match self {
            Self::Scalar(ty) => ty.size_bytes(),
            Self::Struct(ty) => ty
                .fields
                .iter()
                .map(|field| field.ty.size_bytes())
                .max()
                .unwrap_or(1),
        }
    }

    /// The fingerprint to compare with the host's type.
    pub fn layout(&self) -> Layout {
        match self {
            Self::Scalar(ty) => Layout::of(*ty),
            Self::Struct(ty) => ty.fields.iter().fold(Layout::STRUCT, |layout, f| {
                layout.field(&f.name, f.ty, f.len.unwrap_or(1))
            }),
        }
    }
}

/// Shows a struct with its fields, as Rust would declare them.
impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Struct(ty) = self else {
            return f.write_str(self.name());
        };
        write!(f, "{} {{", ty.name)?;
        for field in &ty.fields {
            match field.len {
                Some(len) => write!(f, " {}: [{}; {len}],", field.name, field.ty)?,
                None => write!(f, " {}: {},", field.name, field.ty)?,
            }
        }
        f.write_str(" }")
    }
}

/// How a kernel takes a parameter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParamKind {
    /// A span that is only read.
    In,
    /// A span whose earlier contents do not matter.
    Out,
    /// A span that is read and written.
    InOut,
    /// A small span in constant memory.
    Uniform,
    /// A number given at each launch.
    Value,
    /// A number given when the kernel is loaded, and folded in by run-time compilation.
    Constant,
}

impl ParamKind {
    pub(crate) const ALL: [Self; 6] = [
        Self::In,
        Self::Out,
        Self::InOut,
        Self::Uniform,
        Self::Value,
        Self::Constant,
    ];

    /// The word in a signature.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::In => "IN",
            Self::Out => "OUT",
            Self::InOut => "INOUT",
            Self::Uniform => "UNIFORM",
            Self::Value => "VALUE",
            Self::Constant => "CONSTANT",
        }
    }

    /// Whether the parameter is memory and not a number.
    pub fn is_span(self) -> bool {
        !matches!(self, Self::Value | Self::Constant)
    }

    /// Whether the kernel may write to it.
    pub fn writes(self) -> bool {
        matches!(self, Self::Out | Self::InOut)
    }
}

/// A parameter of a kernel.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Param {
    /// The parameter's name.
    pub name: String,
    /// How it is taken.
    pub kind: ParamKind,
    /// Its type, or that of its elements.
    pub element: ElementType,
    /// The index of an earlier span that this one must be as long as.
    pub same_len_as: Option<usize>,
    /// Whether `UNORDERED` says that its values may depend on the order of threads, though no
    /// result does.
    pub is_unordered: bool,
}

/// An error that a kernel declares with `ERROR(name, "message")` and raises with `FAIL(name,
/// index)`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// The name in the source.
    pub name: String,
    /// What the user reads.
    pub message: String,
}

/// What a kernel promises about its bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exactness {
    /// The same bits everywhere, unless `rtc.fast_math` is set.
    Usual,
    /// `EXACT`: the same bits everywhere, also then.
    Exact,
    /// `INEXACT`: no promise, so it may use float atomics, and runs on devices that cannot round
    /// correctly.
    Inexact,
}

/// A kernel's signature.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Descriptor {
    /// The kernel's name, without its plugin's.
    pub name: String,
    /// The parameters, in order.
    pub params: Vec<Param>,
    /// The number of threads in a block, if the kernel fixes it.
    pub block_size: Option<u32>,
    /// The errors that the kernel may raise.
    pub failures: Vec<Failure>,
    /// What it promises about its bits.
    pub exactness: Exactness,
    /// `NO_RTC`: prebuilt code is used even under `rtc.mode = "always"`, and constants are never
    /// folded in.
    pub declines_rtc: bool,
    /// `UNCHECKED`: its indices are not checked, so launching it is `unsafe`.
    pub is_unchecked: bool,
}

impl Descriptor {
    /// The parameters that a launch gives: all but the constants.
    pub fn arguments(&self) -> impl Iterator<Item = &Param> {
        self.params
            .iter()
            .filter(|param| param.kind != ParamKind::Constant)
    }

    pub(crate) fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            params: Vec::new(),
            block_size: None,
            failures: Vec::new(),
            exactness: Exactness::Usual,
            declines_rtc: false,
            is_unchecked: false,
        }
    }
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params = self.params.iter().map(|param| {
            let len = param
                .same_len_as
                .map(|at| format!(", LEN({})", self.params[at].name))
                .unwrap_or_default();
            format!(
                "{}({}, {}{len})",
                param.kind.keyword(),
                param.element.name(),
                param.name
            )
        });
        let parts: Vec<String> = self
            .block_size
            .map(|size| format!("BLOCK({size})"))
            .into_iter()
            .chain(params)
            .collect();
        f.write_str(&parts.join(", "))
    }
}
