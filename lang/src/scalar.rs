//! The number types of the language, and single values of them.

use std::fmt;

macro_rules! scalar_types {
    ($($variant:ident $rust:ident $bits:ident),*) => {
        /// A number type.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum ScalarType {
            $(#[doc = concat!("`", stringify!($rust), "`")] $variant,)*
        }

        impl ScalarType {
            /// Every number type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name, which is the same in kernels and in Rust.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($rust),)* }
            }

            /// The size of one number.
            pub const fn size_bytes(self) -> usize {
                match self { $(Self::$variant => size_of::<$rust>(),)* }
            }

            /// Reads a number of this type as Rust spells it.
            pub fn parse(self, text: &str) -> Option<Scalar> {
                match self { $(Self::$variant => text.parse::<$rust>().ok().map(Scalar::from),)* }
            }
        }

        $(impl From<$rust> for Scalar {
            #[inline]
            fn from(value: $rust) -> Self {
                Self { ty: ScalarType::$variant, bits: $bits::from_ne_bytes(value.to_ne_bytes()).into() }
            }
        })*

        impl fmt::Display for Scalar {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.ty {
                    $(ScalarType::$variant => $rust::from_ne_bytes((self.bits as $bits).to_ne_bytes()).fmt(f),)*
                }
            }
        }
    };
}

// Plugins know the types by their places in this list, so new ones go at its end.
scalar_types!(
    I8 i8 u8, U8 u8 u8, I16 i16 u16, U16 u16 u16, I32 i32 u32, U32 u32 u32, I64 i64 u64, U64 u64 u64,
    F32 f32 u32, F64 f64 u64
);

impl ScalarType {
    /// The type of this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|ty| ty.name() == name)
    }

    /// Whether it is `f32` or `f64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One number with its type. Two are equal when their bits are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scalar {
    ty: ScalarType,
    bits: u64,
}

impl Scalar {
    /// The number of type `ty` that has the low bits of `bits`.
    pub fn from_bits(ty: ScalarType, bits: u64) -> Self {
        Self {
            ty,
            bits: bits & (u64::MAX >> (64 - 8 * ty.size_bytes())),
        }
    }

    /// The number's type.
    pub fn ty(self) -> ScalarType {
        self.ty
    }

    /// The number's bits, with zeros above them.
    pub fn bits(self) -> u64 {
        self.bits
    }
}
