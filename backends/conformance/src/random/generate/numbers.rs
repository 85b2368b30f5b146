//! The number types, C's rules for them, and their literals.

use self::Number::{Bool, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
use super::Generator;
use super::expressions::Expr;

/// In the order of the usual arithmetic conversions: the later of two promoted types wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Number {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

/// A type that is listed twice is picked twice as often.
const INTEGERS: &[Number] = &[I8, U8, I16, U16, I32, I32, U32, U32, I64, U64];

impl Number {
    /// Its name in septum, and then the names that C has for it.
    fn spellings(self) -> &'static [&'static str] {
        match self {
            Bool => &["bool", "_Bool"],
            I8 => &["i8", "signed char", "char"],
            U8 => &["u8", "unsigned char"],
            I16 => &["i16", "short", "signed short int"],
            U16 => &["u16", "unsigned short"],
            I32 => &["i32", "int", "signed"],
            U32 => &["u32", "unsigned", "unsigned int"],
            I64 => &["i64", "long", "long long", "long int"],
            U64 => &["u64", "unsigned long", "unsigned long long"],
            F32 => &["f32", "float"],
            F64 => &["f64", "double"],
        }
    }

    pub fn name(self) -> &'static str {
        self.spellings()[0]
    }

    pub fn is_float(self) -> bool {
        self >= F32
    }

    pub fn promoted(self) -> Self {
        self.max(I32)
    }

    /// The type that an operation on the two is done in.
    pub fn common(self, other: Self) -> Self {
        self.promoted().max(other)
    }

    /// The greatest count that C allows in a shift of this integer.
    pub fn greatest_shift(self) -> u32 {
        if self >= I64 { 63 } else { 31 }
    }

    /// Edge cases, in each way to write them. A narrow type has none of its own.
    fn literals(self) -> &'static [&'static str] {
        match self.promoted() {
            U32 => &[
                "0u",
                "1u",
                "7U",
                "32u",
                "256u",
                "0x80000000",
                "0xffffffff",
                "4294967295u",
                "2654435761u",
            ],
            I64 => &[
                "1l",
                "3LL",
                "64L",
                "2147483648",
                "4294967296",
                "0x100000001",
                "9223372036854775807ll",
                "(-9223372036854775807 - 1)",
            ],
            U64 => &[
                "1ul",
                "5ull",
                "63LLU",
                "0x8000000000000000",
                "18446744073709551615u",
                "9007199254740993UL",
            ],
            F32 => &[
                "0.0f",
                "(-0.0f)",
                "1.0f",
                ".5f",
                "0.1f",
                "3.F",
                "(-2.75f)",
                "1e-40f",
                "3e38f",
                "0x1p-126f",
                "16777216.0f",
                "2147483648.0f",
            ],
            F64 => &[
                "0.0", "(-0.0)", "1.0", "0.1", "(-2.5)", "1e300", "4e-320", "0x1.8p31", "1e19",
            ],
            _ => &[
                "0",
                "1",
                "2",
                "(-1)",
                "7",
                "31",
                "33",
                "0377",
                "0x8000",
                "'a'",
                "'\\n'",
                "true",
                "MINUS_ONE",
                "SIXTEEN",
                "2147483647",
                "(-2147483647 - 1)",
            ],
        }
    }
}

impl Generator {
    pub(super) fn integer_type(&mut self) -> Number {
        self.pick(INTEGERS)
    }

    pub(super) fn number_type(&mut self) -> Number {
        match self.below(16) {
            0 => Bool,
            1..=3 => F32,
            4 | 5 => F64,
            _ => self.integer_type(),
        }
    }

    /// Mostly `u32`, so that a pointer has several arrays to choose from.
    pub(super) fn element_type(&mut self) -> Number {
        if self.one_in(2) {
            U32
        } else {
            self.number_type()
        }
    }

    pub(super) fn spelling(&mut self, ty: Number) -> &'static str {
        match self.pick(ty.spellings()) {
            // C leaves its sign to the processor.
            "char" if self.is_plain_c() => ty.name(),
            spelling => spelling,
        }
    }

    /// A literal of the type that `ty` promotes to.
    pub(super) fn literal(&mut self, ty: Number) -> Expr {
        Expr::primary(self.pick(ty.literals()), ty.promoted())
    }
}
