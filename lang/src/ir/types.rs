//! Types, and how their values are laid out in memory.

use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;

use smol_str::SmolStr;

use crate::ScalarType;

/// What `sizeof` gives for a pointer. No program can look at those bytes.
const POINTER_BYTES: u64 = 8;

/// A number type, or `bool`. A value is kept in a `u64`, with zeros above its bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Number {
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

impl Number {
    pub const ALL: [Self; 11] = [
        Self::Bool,
        Self::I8,
        Self::U8,
        Self::I16,
        Self::U16,
        Self::I32,
        Self::U32,
        Self::I64,
        Self::U64,
        Self::F32,
        Self::F64,
    ];

    pub fn name(self) -> &'static str {
        self.scalar().map_or("bool", ScalarType::name)
    }

    /// The name of the type that has one of these in each lane.
    pub fn lanes_name(self) -> String {
        match self {
            Self::Bool => "vmask".to_owned(),
            _ => format!("v{}", self.name()),
        }
    }

    pub fn scalar(self) -> Option<ScalarType> {
        let index = (self as usize).checked_sub(1)?;
        Some(ScalarType::ALL[index])
    }

    pub fn size_bytes(self) -> u64 {
        self.scalar().map_or(1, ScalarType::size_bytes) as u64
    }

    pub fn bits(self) -> u32 {
        8 * self.size_bytes() as u32
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The unsigned integer of the same size.
    pub fn unsigned(self) -> Self {
        match self.size_bytes() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    /// The least value of an integer type.
    pub fn least(self) -> i128 {
        if self.is_signed() {
            -(1 << (self.bits() - 1))
        } else {
            0
        }
    }

    /// The greatest value of an integer type.
    pub fn greatest(self) -> i128 {
        match self {
            Self::Bool => 1,
            _ => (1 << (self.bits() - u32::from(self.is_signed()))) - 1,
        }
    }

    /// The bits of `value`, modulo the size.
    pub fn wrap(self, value: i128) -> u64 {
        value as u64 & (u64::MAX >> (64 - self.bits()))
    }
}

impl From<ScalarType> for Number {
    fn from(ty: ScalarType) -> Self {
        Self::ALL[ty as usize + 1]
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Type {
    Void,
    Number(Number),
    /// One number in each lane. Lanes of `bool` are a mask.
    Lanes(Number),
    Array {
        element: Rc<Type>,
        len: u32,
    },
    /// An array whose length is not in its type: a span, or a [`View`](super::PlaceKind::View).
    Slice(Rc<Type>),
    Record(Rc<Record>),
    /// An array, and an offset into it that counts elements of the `pointee`.
    Pointer {
        pointee: Rc<Type>,
        is_const: bool,
    },
}

/// A struct or a union. Two are the same type only if they are one declaration.
pub(crate) struct Record {
    pub id: usize,
    pub name: OnceCell<SmolStr>,
    pub is_union: bool,
    /// For the checker: what the one field holds, if this is a unit of bit-fields.
    pub bit_fields: OnceCell<Vec<BitField>>,
    /// Empty until the closing brace of its definition.
    layout: OnceCell<Layout>,
}

/// All that depends on the fields, worked out once, since types can nest to a vast size.
struct Layout {
    fields: Vec<Field>,
    size_bytes: u64,
    align_bytes: u64,
    has_pointers: bool,
    has_lanes: bool,
    depth: usize,
}

#[derive(Debug, Clone)]
pub(crate) struct Field {
    /// An anonymous struct or union has none.
    pub name: Option<SmolStr>,
    pub ty: Type,
    pub offset_bytes: u64,
}

impl Field {
    /// [`Record::define`] gives it its offset.
    pub fn new(name: Option<&str>, ty: Type) -> Self {
        Self {
            name: name.map(Into::into),
            ty,
            offset_bytes: 0,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct BitField {
    pub name: SmolStr,
    pub ty: Type,
    pub shift: u32,
    pub width: u32,
}

impl Record {
    pub fn new(id: usize, is_union: bool) -> Self {
        Self {
            id,
            name: OnceCell::new(),
            is_union,
            bit_fields: OnceCell::new(),
            layout: OnceCell::new(),
        }
    }

    /// Completes the type, and gives each field its offset.
    pub fn define(&self, mut fields: Vec<Field>, lanes: u32) {
        let mut size_bytes: u64 = 0;
        let mut align_bytes = 1;
        for field in &mut fields {
            let field_align = field.ty.align_bytes(lanes);
            if !self.is_union {
                field.offset_bytes = size_bytes.next_multiple_of(field_align);
            }
            size_bytes = size_bytes.max(field.offset_bytes + field.ty.size_bytes(lanes));
            align_bytes = align_bytes.max(field_align);
        }
        self.layout.get_or_init(|| Layout {
            size_bytes: size_bytes.next_multiple_of(align_bytes),
            align_bytes,
            has_pointers: fields.iter().any(|field| field.ty.has_pointers()),
            has_lanes: fields.iter().any(|field| field.ty.has_lanes()),
            depth: fields.iter().map(|f| f.ty.depth()).max().unwrap_or(0) + 1,
            fields,
        });
    }

    pub fn is_defined(&self) -> bool {
        self.layout.get().is_some()
    }

    pub fn fields(&self) -> &[Field] {
        self.layout.get().map_or(&[], |layout| &layout.fields)
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.get() {
            Some(name) => f.write_str(name),
            None if self.is_union => f.write_str("union"),
            None => f.write_str("struct"),
        }
    }
}

impl Type {
    pub const BOOL: Self = Self::Number(Number::Bool);
    pub const I32: Self = Self::Number(Number::I32);
    pub const U32: Self = Self::Number(Number::U32);
    pub const I64: Self = Self::Number(Number::I64);
    pub const MASK: Self = Self::Lanes(Number::Bool);

    pub fn array(element: Self, len: u32) -> Self {
        let element = Rc::new(element);
        Self::Array { element, len }
    }

    pub fn pointer(pointee: Self, is_const: bool) -> Self {
        let pointee = Rc::new(pointee);
        Self::Pointer { pointee, is_const }
    }

    /// The type of a number, or of each lane.
    pub fn number(&self) -> Option<Number> {
        match self {
            Self::Number(number) | Self::Lanes(number) => Some(*number),
            _ => None,
        }
    }

    pub fn is_lanes(&self) -> bool {
        matches!(self, Self::Lanes(_))
    }

    /// Whether it is an integer or a `bool`, alone or in lanes.
    pub fn is_integer(&self) -> bool {
        self.number().is_some_and(|number| !number.is_float())
    }

    /// `number`, in lanes if this type is.
    pub fn with_number(&self, number: Number) -> Self {
        if self.is_lanes() {
            Self::Lanes(number)
        } else {
            Self::Number(number)
        }
    }

    /// The type of an array's elements.
    pub fn element(&self) -> Option<&Self> {
        match self {
            Self::Array { element, .. } | Self::Slice(element) => Some(element),
            _ => None,
        }
    }

    /// Those of a record. Any other type has none.
    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Record(record) => record.fields(),
            _ => &[],
        }
    }

    pub fn bit_fields(&self) -> Option<&[BitField]> {
        match self {
            Self::Record(record) => record.bit_fields.get().map(Vec::as_slice),
            _ => None,
        }
    }

    pub fn pointee(&self) -> Option<&Self> {
        match self {
            Self::Pointer { pointee, .. } => Some(pointee),
            _ => None,
        }
    }

    /// The type of the elements under all the dimensions of an array, or else this type.
    pub fn innermost(&self) -> &Self {
        self.element().map_or(self, Self::innermost)
    }

    fn layout(&self) -> Option<&Layout> {
        match self.innermost() {
            Self::Record(record) => record.layout.get(),
            _ => None,
        }
    }

    /// Whether a variable can have this type.
    pub fn is_complete(&self) -> bool {
        match self {
            Self::Void | Self::Slice(_) => false,
            Self::Record(record) => record.is_defined(),
            _ => true,
        }
    }

    pub fn has_pointers(&self) -> bool {
        let in_fields = self.layout().is_some_and(|layout| layout.has_pointers);
        in_fields || self.innermost().pointee().is_some()
    }

    pub fn has_lanes(&self) -> bool {
        let in_fields = self.layout().is_some_and(|layout| layout.has_lanes);
        in_fields || self.innermost().is_lanes()
    }

    /// Whether it has the same bytes on every target, so that it may be seen as another type.
    pub fn is_plain(&self) -> bool {
        !self.has_pointers() && !self.has_lanes() && *self != Self::BOOL
    }

    /// How many arrays, records and pointers are nested in it.
    pub fn depth(&self) -> usize {
        match self.element().or(self.pointee()) {
            Some(inner) => inner.depth() + 1,
            None => self.layout().map_or(0, |layout| layout.depth),
        }
    }

    /// What `sizeof` gives, on a target with this many `lanes`. `void` counts as a byte.
    pub fn size_bytes(&self, lanes: u32) -> u64 {
        match self {
            Self::Void => 1,
            Self::Number(number) => number.size_bytes(),
            Self::Lanes(Number::Bool) if lanes > 1 => Number::I32.size_bytes() * u64::from(lanes),
            Self::Lanes(number) => number.size_bytes() * u64::from(lanes),
            Self::Array { element, len } => element.size_bytes(lanes) * u64::from(*len),
            Self::Record(_) => self.layout().map_or(1, |layout| layout.size_bytes),
            Self::Slice(_) | Self::Pointer { .. } => POINTER_BYTES,
        }
    }

    pub fn align_bytes(&self, lanes: u32) -> u64 {
        match self.layout() {
            Some(layout) => layout.align_bytes,
            None => self.innermost().size_bytes(lanes),
        }
    }
}

/// Spells the type as a message shows it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Number(number) => f.write_str(number.name()),
            Self::Lanes(number) => f.write_str(&number.lanes_name()),
            Self::Array { .. } => {
                write!(f, "{}", self.innermost())?;
                let mut dimension = self;
                while let Self::Array { element, len } = dimension {
                    write!(f, "[{len}]")?;
                    dimension = element;
                }
                Ok(())
            }
            Self::Slice(element) => write!(f, "{element}[]"),
            Self::Record(record) => write!(f, "{record:?}"),
            Self::Pointer { pointee, is_const } => {
                write!(f, "{}{pointee} *", if *is_const { "const " } else { "" })
            }
        }
    }
}
