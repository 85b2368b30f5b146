//! Expressions, which have no effect and cannot fail.
//!
//! The constructors fold operations on constants.

use super::{Number, Place, Type, VariableId};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
}

/// Unless it says otherwise, an operation on lanes does in each lane what it does on a number.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum ExprKind {
    /// The bits of a number, which every lane has. A pointer of 0 is null.
    Constant(u64),
    Load(Box<Place>),
    Unary {
        op: UnaryOp,
        value: Box<Expr>,
        /// Whether C's own operator is known to be defined for this operand.
        is_proven: bool,
    },
    /// The operands have one type, even those of a shift.
    Binary {
        op: BinaryOp,
        left: Box<Expr>,
        right: Box<Expr>,
        /// Whether C's own operator is known to be defined for these operands.
        is_proven: bool,
    },
    /// `a * b + c`, rounded once.
    Fma(Box<[Expr; 3]>),
    /// A `bool` picks one of two numbers, lanes or pointers. A mask picks by lane.
    Select {
        condition: Box<Expr>,
        yes: Box<Expr>,
        no: Box<Expr>,
    },
    /// To another number type. A float becomes an integer by rounding towards zero and saturating,
    /// and NaN becomes 0. Anything but zero becomes `true`.
    Convert {
        value: Box<Expr>,
        /// Whether a float is known to be in the integer's range.
        is_proven: bool,
    },
    /// The same bits, as another number type of that size.
    Bitcast(Box<Expr>),
    /// A number in every lane.
    Splat(Box<Expr>),
    /// 0, 1, 2, … as `vu32`.
    LaneIndex,
    /// Lanes of which each works this number out by itself. Only the widening pass makes it.
    FromLanes(Box<Expr>),
    /// Inside [`FromLanes`](Self::FromLanes), the number of the lane, as `u32`.
    OwnLane,
    Reduce(Reduction, Box<Expr>),
    /// The number of elements of a span, as `u32`.
    Length(VariableId),
    /// The number of threads in the block, as `u32`.
    BlockSize,
    /// The number of this thread in its block, as `u32`. It has a value only in a phase.
    Thread,
    /// Whether this thread has run a [`Fault`](super::StatementKind::Fault). Only passes make it.
    HasFailed,
    /// The lowest lane that has, as `u32`, in a group of items of which one has.
    FailedLane,

    /// A pointer to the first element of an array, which can reach all its elements.
    ArrayAddress(Box<Place>),
    /// A pointer that can reach only this object.
    Address(Box<Place>),
    /// The pointer into the same array that has this `i64` offset.
    WithOffset {
        pointer: Box<Expr>,
        offset: Box<Expr>,
    },
    /// Whether two pointers are into the same array, or are both null.
    SameArray(Box<[Expr; 2]>),
    /// The checker reads only the offset.
    PointerPart(PointerPart, Box<Expr>),
    /// A pointer, with an offset of 0, into the region that has this number and these `i64` indices.
    /// The pointer pass makes it from an address.
    RegionAddress {
        region: u32,
        indices: Vec<Expr>,
    },
}

/// What a pointer is made of at run time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum PointerPart {
    /// The `i64` number of elements from the start of the array.
    Offset,
    /// The `u32` number of its region. Null has 0.
    Region,
    /// One of the `i64` indices that lead to the array, such as the `i` of `hits[i].at`.
    Index(usize),
}

impl PointerPart {
    pub fn ty(self) -> Type {
        match self {
            Self::Region => Type::U32,
            Self::Offset | Self::Index(_) => Type::I64,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum UnaryOp {
    /// Wraps for integers, and flips the sign of a float.
    Negate,
    /// Flips each bit of an integer, or the value of a `bool`.
    Not,
    /// Of a float.
    Abs,
    /// Of a float, rounded correctly.
    Sqrt,
    /// Of a `u32`. Only the library has it, and only on a target with warps.
    CountOnes,
}

/// Integers wrap, and each operation on floats is rounded alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    /// The upper half of the product of two `u32`. Only the widening pass makes it.
    MultiplyHigh,
    /// For integers, towards zero. A divisor of 0 gives 0: the checker puts a fault before it.
    Divide,
    /// It has the sign of the left operand. A divisor of 0 gives 0.
    Remainder,
    And,
    Or,
    Xor,
    /// By the count modulo the width.
    ShiftLeft,
    /// By the count modulo the width. It copies the sign of a signed number.
    ShiftRight,
    /// `right < left ? right : left`
    Min,
    /// `left < right ? right : left`
    Max,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl BinaryOp {
    pub fn is_comparison(self) -> bool {
        matches!(
            self,
            Self::Equal
                | Self::NotEqual
                | Self::Less
                | Self::LessOrEqual
                | Self::Greater
                | Self::GreaterOrEqual
        )
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::ShiftLeft | Self::ShiftRight)
    }

    pub fn is_bitwise(self) -> bool {
        matches!(self, Self::And | Self::Or | Self::Xor)
    }

    pub fn is_division(self) -> bool {
        matches!(self, Self::Divide | Self::Remainder)
    }

    /// How a source spells it.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply | Self::MultiplyHigh => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::And => "&",
            Self::Or => "|",
            Self::Xor => "^",
            Self::ShiftLeft => "<<",
            Self::ShiftRight => ">>",
            Self::Min => "MIN",
            Self::Max => "MAX",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        }
    }
}

/// One number from all the lanes of a mask.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reduction {
    /// Whether a lane is set, as `bool`.
    Any,
    /// How many are, as `u32`.
    Count,
}

impl Expr {
    pub fn new(kind: ExprKind, ty: Type) -> Self {
        Self { kind, ty }
    }

    pub fn constant(ty: Type, bits: u64) -> Self {
        Self::new(ExprKind::Constant(bits), ty)
    }

    /// An integer of type `ty`, alone or in every lane.
    pub fn integer(ty: Type, value: i128) -> Self {
        let bits = ty.number().expect("it is a number").wrap(value);
        Self::constant(ty, bits)
    }

    pub fn u32(value: u32) -> Self {
        Self::constant(Type::U32, value.into())
    }

    pub fn bool(value: bool) -> Self {
        Self::constant(Type::BOOL, value.into())
    }

    pub fn load(place: Place) -> Self {
        let ty = place.ty.clone();
        Self::new(ExprKind::Load(Box::new(place)), ty)
    }

    /// The type of this number, or of each of these lanes.
    pub fn number(&self) -> Number {
        self.ty.number().expect("it is a number")
    }

    pub fn as_constant(&self) -> Option<u64> {
        match self.kind {
            ExprKind::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// The value of an integer constant.
    pub fn as_integer(&self) -> Option<i128> {
        let bits = self.as_constant().filter(|_| self.ty.is_integer())?;
        Some(super::to_integer(self.number(), bits))
    }

    pub fn as_place(&self) -> Option<&Place> {
        match &self.kind {
            ExprKind::Load(place) => Some(place),
            _ => None,
        }
    }

    /// The variable that it is the whole value of.
    pub fn as_variable(&self) -> Option<VariableId> {
        self.as_place()?.as_variable()
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        let ty = self.ty.clone();
        match self.kind {
            ExprKind::Constant(bits) => Self::constant(ty, super::unary(op, self.number(), bits)),
            ExprKind::Unary {
                op: UnaryOp::Not,
                value,
                ..
            } if op == UnaryOp::Not => *value,
            _ => {
                let kind = ExprKind::Unary {
                    op,
                    value: Box::new(self),
                    is_proven: false,
                };
                Self::new(kind, ty)
            }
        }
    }

    pub fn not(self) -> Self {
        self.unary(UnaryOp::Not)
    }

    pub fn binary(self, op: BinaryOp, right: Self) -> Self {
        debug_assert_eq!(self.ty, right.ty, "{op:?}");
        let number = self.number();
        let ty = if op.is_comparison() {
            self.ty.with_number(Number::Bool)
        } else {
            self.ty.clone()
        };

        let is_logic = number == Number::Bool && matches!(op, BinaryOp::And | BinaryOp::Or);
        // The operand that leaves the other as it is: `true` for `And`, and 0 for the others.
        let neutral = u64::from(op == BinaryOp::And);
        let has_neutral = is_logic || (op == BinaryOp::Add && !number.is_float());
        match (self.as_constant(), right.as_constant()) {
            (Some(a), Some(b)) => Self::constant(ty, super::binary(op, number, a, b)),
            (Some(a), None) if has_neutral && a == neutral => right,
            (None, Some(b)) if has_neutral && b == neutral => self,
            (Some(_), None) if is_logic => self,
            (None, Some(_)) if is_logic => right,
            _ if is_logic && self == right => self,
            _ => {
                let kind = ExprKind::Binary {
                    op,
                    left: Box::new(self),
                    right: Box::new(right),
                    is_proven: false,
                };
                Self::new(kind, ty)
            }
        }
    }

    pub fn and(self, right: Self) -> Self {
        self.binary(BinaryOp::And, right)
    }

    pub fn select(self, yes: Self, no: Self) -> Self {
        match self.as_constant() {
            Some(0) => no,
            Some(_) => yes,
            None => {
                let ty = yes.ty.clone();
                let kind = ExprKind::Select {
                    condition: Box::new(self),
                    yes: Box::new(yes),
                    no: Box::new(no),
                };
                Self::new(kind, ty)
            }
        }
    }

    pub fn convert(self, to: Number) -> Self {
        let from = self.number();
        if from == to {
            return self;
        }
        let ty = self.ty.with_number(to);
        match self.kind {
            ExprKind::Constant(bits) => Self::constant(ty, super::convert(from, to, bits)),
            // C turns every condition into an `int`, and back.
            ExprKind::Convert { value, .. } if value.number() == Number::Bool => value.convert(to),
            _ => {
                let kind = ExprKind::Convert {
                    value: Box::new(self),
                    is_proven: false,
                };
                Self::new(kind, ty)
            }
        }
    }

    pub fn bitcast(self, to: Number) -> Self {
        let ty = self.ty.with_number(to);
        match self.kind {
            ExprKind::Constant(bits) => Self::constant(ty, bits),
            _ => Self::new(ExprKind::Bitcast(Box::new(self)), ty),
        }
    }

    /// This number in every lane. Lanes stay as they are.
    pub fn splat(self) -> Self {
        let ty = Type::Lanes(self.number());
        match self.kind {
            _ if self.ty.is_lanes() => self,
            ExprKind::Constant(bits) => Self::constant(ty, bits),
            _ => Self::new(ExprKind::Splat(Box::new(self)), ty),
        }
    }

    /// Whether a lane of this mask is set. A `bool` counts as one lane.
    pub fn any(self) -> Self {
        match self.kind {
            _ if !self.ty.is_lanes() => self,
            ExprKind::Constant(bits) => Self::bool(bits != 0),
            _ => Self::new(ExprKind::Reduce(Reduction::Any, Box::new(self)), Type::BOOL),
        }
    }

    pub fn lane_index() -> Self {
        Self::new(ExprKind::LaneIndex, Type::Lanes(Number::U32))
    }

    pub fn own_lane() -> Self {
        Self::new(ExprKind::OwnLane, Type::U32)
    }

    pub fn from_lanes(value: Self) -> Self {
        let ty = Type::Lanes(value.number());
        Self::new(ExprKind::FromLanes(Box::new(value)), ty)
    }

    /// The lanes of the group that starts at `index` which are under `end`.
    pub fn live_lanes(index: Self, end: Self) -> Self {
        let left = end.binary(BinaryOp::Subtract, index);
        Self::lane_index().binary(BinaryOp::Less, left.splat())
    }

    /// Whether `test` holds for this condition, or for one of those that it joins with `And`.
    pub fn has_conjunct(&self, test: &impl Fn(&Self) -> bool) -> bool {
        match &self.kind {
            ExprKind::Binary {
                op: BinaryOp::And,
                left,
                right,
                ..
            } => left.has_conjunct(test) || right.has_conjunct(test),
            _ => test(self),
        }
    }

    pub fn pointer_part(self, part: PointerPart) -> Self {
        let ty = part.ty();
        match (self.kind, part) {
            (ExprKind::WithOffset { offset, .. }, PointerPart::Offset) => *offset,
            (ExprKind::WithOffset { pointer, .. }, _) => pointer.pointer_part(part),
            (ExprKind::Constant(_), _)
            | (
                ExprKind::Address(_) | ExprKind::ArrayAddress(_) | ExprKind::RegionAddress { .. },
                PointerPart::Offset,
            ) => Self::constant(ty, 0),
            (ExprKind::RegionAddress { region, .. }, PointerPart::Region) => Self::u32(region),
            (ExprKind::RegionAddress { indices, .. }, PointerPart::Index(position)) => {
                let index = indices.into_iter().nth(position);
                index.unwrap_or(Self::constant(ty, 0))
            }
            (kind, _) => {
                let pointer = Box::new(Self::new(kind, self.ty));
                Self::new(ExprKind::PointerPart(part, pointer), ty)
            }
        }
    }

    pub fn offset(&self) -> Self {
        self.clone().pointer_part(PointerPart::Offset)
    }

    pub fn with_offset(self, offset: Self) -> Self {
        let ty = self.ty.clone();
        let pointer = match self.kind {
            ExprKind::WithOffset { pointer, .. } => pointer,
            _ => Box::new(self),
        };
        if pointer.offset() == offset {
            return Self { ty, ..*pointer };
        }
        let offset = Box::new(offset);
        Self::new(ExprKind::WithOffset { pointer, offset }, ty)
    }

    /// The pointer that is `count` elements further.
    pub fn advance(self, count: Self) -> Self {
        let count = count.convert(Number::I64);
        let offset = self.offset().binary(BinaryOp::Add, count);
        self.with_offset(offset)
    }
}
