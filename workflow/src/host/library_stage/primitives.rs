//! septum's primitives for a stage in C, which learns its types at run time.

use std::any::Any;

use septum_core::{ElementInfo, ErrorDetail, ErrorKind, Number, Result, ScalarType};
use septum_primitives::{Compact, Gather, Groups, Operation, Reduce, Scan, Sort};
use septum_sdk::abi::{Array, scalar_type};
use septum_sdk::host::RawLength;
use septum_sdk::{Setup, Span, with_type};

use super::run_table::Running;

// The header's numbers.
const SCAN: u32 = 0;
const SORT: u32 = 1;
const COMPACT: u32 = 2;
const GATHER: u32 = 3;
const GROUP: u32 = 4;
const REDUCE: u32 = 5;
const OPERATIONS: [Operation; 3] = [Operation::Sum, Operation::Min, Operation::Max];

/// Like `with_type!`, for the types of 32 and 64 bits. Any other returns an error.
macro_rules! with_summable {
    ($ty:expr, $T:ident => $body:expr) => {
        with_summable!(@arms $ty, $T, $body, I32 i32 U32 u32 I64 i64 U64 u64 F32 f32 F64 f64)
    };
    (@arms $ty:expr, $T:ident, $body:expr, $($variant:ident $rust:ident)*) => {
        match $ty {
            $(ScalarType::$variant => {
                type $T = $rust;
                $body
            })*
            ty => return Err(PrimitiveError::Narrow { ty }.into()),
        }
    };
}

/// The primitives that a stage has declared, each of which is known by its Rust type.
#[derive(Default)]
pub(super) struct Primitives(Vec<Box<dyn Any + Send + Sync>>);

impl Primitives {
    /// `primitive` and `ty` are the header's numbers.
    pub fn declare(&mut self, setup: &mut Setup<'_>, primitive: u32, ty: u64) -> Result<()> {
        self.0.push(match primitive {
            SCAN => with_summable!(scalar_type(ty)?, T => Box::new(Scan::<T>::new(setup)?)),
            SORT => with_summable!(scalar_type(ty)?, T => Box::new(Sort::<T>::new(setup)?)),
            COMPACT => Box::new(Compact::new(setup)?),
            GATHER => with_type!(scalar_type(ty)?, T => Box::new(Gather::<T>::new(setup)?)),
            GROUP => Box::new(Groups::new(setup)?),
            REDUCE => with_summable!(scalar_type(ty)?, T => Box::new(Reduce::<T>::new(setup)?)),
            number => {
                return Err(PrimitiveError::Unknown {
                    what: "primitive",
                    number,
                }
                .into());
            }
        });
        Ok(())
    }
}

impl<'a> Running<'a> {
    pub fn scan(&self, values: Array) -> Result<()> {
        with_summable!(self.type_of(values)?, T => {
            self.declared::<Scan<T>>("SEPTUM_SCAN", values)?.exclusive(self.cx, &self.span(values)?)
        })
    }

    /// Gives the keys, and their rows.
    pub fn sort(&self, keys: Array) -> Result<[Array; 2]> {
        with_summable!(self.type_of(keys)?, T => {
            let sort = self.declared::<Sort<T>>("SEPTUM_SORT", keys)?;
            let sorted = sort.run(self.cx, &self.span(keys)?)?;
            Ok([hand_over(sorted.keys), hand_over(sorted.rows)])
        })
    }

    pub fn compact(&self, keep: Array) -> Result<Array> {
        let compact = self.declared::<Compact>("SEPTUM_COMPACT", keep)?;
        Ok(hand_over(
            compact.select(self.cx, &self.span(keep)?)?.exact()?,
        ))
    }

    pub fn run_offsets(&self, keys: Array) -> Result<Array> {
        let compact = self.declared::<Compact>("SEPTUM_COMPACT", keys)?;
        Ok(hand_over(compact.run_offsets(self.cx, &self.span(keys)?)?))
    }

    pub fn gather(&self, values: Array, rows: Array) -> Result<Array> {
        with_type!(self.type_of(values)?, T => {
            let gather = self.declared::<Gather<T>>("SEPTUM_GATHER", values)?;
            Ok(hand_over(gather.run(self.cx, &self.span(values)?, &self.span(rows)?)?))
        })
    }

    pub fn group(&self, columns: &[Array]) -> Result<Array> {
        let first = columns.first().ok_or(PrimitiveError::NoColumns)?;
        let groups = self.declared::<Groups>("SEPTUM_GROUP", *first)?;
        let mut keys = Vec::new();
        for &column in columns {
            keys.push(match self.type_of(column)? {
                ScalarType::U64 => self.span::<u64>(column)?.cast()?,
                _ => self.span::<i64>(column)?,
            });
        }
        Ok(hand_over(groups.first_rows(self.cx, &keys)?))
    }

    pub fn reduce(&self, number: u32, values: Array, offsets: Option<Array>) -> Result<Array> {
        let unknown = PrimitiveError::Unknown {
            what: "operation",
            number,
        };
        let operation = *OPERATIONS.get(number as usize).ok_or(unknown)?;
        with_summable!(self.type_of(values)?, T => {
            let reduce = self.declared::<Reduce<T>>("SEPTUM_REDUCE", values)?;
            let values = self.span(values)?;
            Ok(hand_over(match offsets {
                Some(offsets) => reduce.segments(self.cx, &values, &self.span(offsets)?, operation)?,
                None => reduce.all(self.cx, &values, operation)?,
            }))
        })
    }

    /// The primitive `P`, which the header calls `name`, for the elements of `array`.
    fn declared<P: 'static>(&self, name: &'static str, array: Array) -> Result<&'a P> {
        match self.primitives.0.iter().find_map(|own| own.downcast_ref()) {
            Some(primitive) => Ok(primitive),
            None => Err(PrimitiveError::NotDeclared {
                name,
                ty: self.type_of(array)?,
            }
            .into()),
        }
    }

    fn type_of(&self, array: Array) -> Result<ScalarType> {
        let element = self.cx.host().element(array.span)?;
        Ok(element.layout().scalar().ok_or(PrimitiveError::OfStructs)?)
    }

    /// A view of the stage's array, so that dropping it leaves the array.
    fn span<T: Number>(&self, array: Array) -> Result<Span<'a, T>> {
        let found = self.type_of(array)?;
        if found != T::TYPE {
            return Err(PrimitiveError::WrongType {
                wanted: T::TYPE,
                found,
            }
            .into());
        }
        let host = self.cx.host();
        let length = RawLength::from(array.length);
        let view = host.view(array.span, ElementInfo::of::<T>(), 0, length.capacity)?;
        // SAFETY: the host has just made it, with this type and capacity.
        Ok(unsafe { Span::from_raw(host, view, length) })
    }
}

fn hand_over<T>(span: Span<'_, T>) -> Array {
    let (span, length) = span.into_raw();
    Array {
        span,
        length: length.into(),
    }
}

#[derive(Debug, thiserror::Error)]
enum PrimitiveError {
    #[error("there is no {what} number {number}")]
    Unknown { what: &'static str, number: u32 },
    #[error("this primitive takes numbers of 32 or 64 bits, and not `{ty}`")]
    Narrow { ty: ScalarType },
    #[error("a primitive takes numbers, and no structs")]
    OfStructs,
    #[error("the stage has not declared {name} for `{ty}`; call `primitive` in `prepare`")]
    NotDeclared { name: &'static str, ty: ScalarType },
    #[error("a primitive was given `{found}` where it takes `{wanted}`")]
    WrongType {
        wanted: ScalarType,
        found: ScalarType,
    },
    #[error("`group` needs at least one column")]
    NoColumns,
}

impl ErrorDetail for PrimitiveError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Plugin
    }
}
