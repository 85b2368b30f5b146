//! The values of expressions, and the locations of places.

use super::memory::{Address, Array, Location, Pointer, size_bytes};
use super::{Fault, Machine};
use crate::ir::{self, Expr, ExprKind, Place, PlaceKind, PointerPart, Type};

impl Machine<'_> {
    /// The thread whose private variables an expression sees.
    pub(super) fn thread(&self) -> u32 {
        self.threads.start
    }

    /// The bits of a number, of the only lane, or of a pointer.
    ///
    /// Only a load can fault, and only one that is the whole value of an assignment.
    pub(super) fn evaluate(&mut self, expr: &Expr) -> Result<u64, Fault> {
        Ok(match &expr.kind {
            ExprKind::Constant(bits) => *bits,
            ExprKind::Load(place) => {
                let address = self.source(place)?;
                self.memory.read_bits(self.thread(), address, &expr.ty)
            }
            ExprKind::Unary { op, value, .. } => {
                ir::unary(*op, value.number(), self.evaluate(value)?)
            }
            ExprKind::Binary {
                op, left, right, ..
            } => {
                let left_bits = self.evaluate(left)?;
                let right_bits = self.evaluate(right)?;
                ir::binary(*op, left.number(), left_bits, right_bits)
            }
            ExprKind::Fma(operands) => {
                let [a, b, c] = &**operands;
                let bits = [self.evaluate(a)?, self.evaluate(b)?, self.evaluate(c)?];
                ir::fma(expr.number(), bits)
            }
            ExprKind::Select { condition, yes, no } => {
                let chosen = if self.holds(condition)? { yes } else { no };
                self.evaluate(chosen)?
            }
            ExprKind::Convert { value, .. } => {
                ir::convert(value.number(), expr.number(), self.evaluate(value)?)
            }
            // A mask of one lane is 0 or 1, which is also its count.
            ExprKind::Bitcast(value) | ExprKind::Splat(value) | ExprKind::Reduce(_, value) => {
                self.evaluate(value)?
            }
            ExprKind::LaneIndex => 0,
            ExprKind::Length(span) => {
                let element = self.module.variable(*span).ty.element();
                let element_bytes = size_bytes(element.expect("a span has elements"));
                (self.memory.variable_bytes(*span) / element_bytes) as u64
            }
            ExprKind::BlockSize => self.block_size.into(),
            ExprKind::Thread => self.thread().into(),

            ExprKind::ArrayAddress(place) | ExprKind::Address(place) => {
                let array = self.extent(place)?;
                self.memory.intern(Pointer { array, offset: 0 })
            }
            ExprKind::WithOffset { pointer, offset } => {
                let array = self.pointer(pointer)?.array;
                let offset = self.integer(offset)?;
                self.memory.intern(Pointer { array, offset })
            }
            ExprKind::SameArray(pair) => {
                let [left, right] = &**pair;
                (self.pointer(left)?.array == self.pointer(right)?.array).into()
            }
            ExprKind::PointerPart(PointerPart::Offset, pointer) => {
                self.pointer(pointer)?.offset.cast_unsigned()
            }

            ExprKind::PointerPart(..)
            | ExprKind::RegionAddress { .. }
            | ExprKind::FromLanes(_)
            | ExprKind::OwnLane
            | ExprKind::HasFailed
            | ExprKind::FailedLane => unreachable!("only a pass makes {expr:?}"),
        })
    }

    pub(super) fn holds(&mut self, condition: &Expr) -> Result<bool, Fault> {
        Ok(self.evaluate(condition)? != 0)
    }

    /// An integer of any type. A `u64` that does not fit turns negative, so is in no array either.
    pub(super) fn integer(&mut self, expr: &Expr) -> Result<i64, Fault> {
        Ok(ir::to_integer(expr.number(), self.evaluate(expr)?) as i64)
    }

    fn pointer(&mut self, expr: &Expr) -> Result<Pointer, Fault> {
        let bits = self.evaluate(expr)?;
        Ok(self.memory.pointer(bits))
    }

    /// The address of a place that is about to be read.
    pub(super) fn source(&mut self, place: &Place) -> Result<Address, Fault> {
        let location = self.locate(place)?;
        self.memory.check_read(location)
    }

    /// The address of a place that is about to be written.
    pub(super) fn target(&mut self, place: &Place) -> Result<Address, Fault> {
        let location = self.locate(place)?;
        self.memory.check_write(location)
    }

    fn locate(&mut self, place: &Place) -> Result<Location, Fault> {
        Ok(match &place.kind {
            PlaceKind::Variable(variable) => Location::At(Address::of(*variable)),
            PlaceKind::Field(parent, position) => {
                let Type::Record(record) = &parent.ty else {
                    unreachable!("only a record has fields");
                };
                let offset_bytes = record.fields()[*position].offset_bytes;
                self.locate(parent)?.advance(offset_bytes as usize)
            }
            PlaceKind::Index { array, index } => {
                let array = self.extent(array)?;
                array.element(&place.ty, self.integer(index)?)
            }
            PlaceKind::Lane { lanes, .. } => self.locate(lanes)?,
            PlaceKind::Deref { pointer, index } => {
                let pointer = self.pointer(pointer)?;
                // It wraps as pointer arithmetic does, so that `p[i]` is `*(p + i)`.
                let index = pointer.offset.wrapping_add(self.integer(index)?);
                pointer.array.element(&place.ty, index)
            }
            PlaceKind::View(_) | PlaceKind::Neighbour { .. } => {
                unreachable!("only a pass makes {place:?}")
            }
        })
    }

    /// All the bytes of a place.
    fn extent(&mut self, place: &Place) -> Result<Array, Fault> {
        let size_bytes = match place.as_variable() {
            Some(variable) => self.memory.variable_bytes(variable),
            None => size_bytes(&place.ty),
        };
        let start = self.locate(place)?;
        Ok(Array { start, size_bytes })
    }
}
