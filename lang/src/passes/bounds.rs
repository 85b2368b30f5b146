//! Puts a test before each access: `if (index < length) access; else fault;`.
//!
//! It tests every index. The range analysis then removes the tests that always hold.

use crate::diagnostic::Span;
use crate::ir::{
    BinaryOp, Block, Expr, ExprKind, Initial, LaneAccess, LaneOp, Module, Number, Part, Place,
    PlaceKind, Range, Statement, StatementKind, Storage, Type, VariableId,
};
use crate::{FaultKind, ParamKind, abi};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Checks {
    On,
    /// An access that is out of bounds is skipped, but is no fault.
    Silent,
    /// `UNCHECKED`: only assertions and the counts of loops are tested.
    Off,
}

pub(super) fn insert(module: &mut Module, body: Block, lanes: u32, checks: Checks) -> Block {
    let mut inserter = Inserter {
        module,
        lanes,
        checks,
        lane_loop: None,
    };
    inserter.block(body)
}

struct Inserter<'m> {
    module: &'m mut Module,
    lanes: u32,
    checks: Checks,
    /// The `FOR_EACH_LANES` that the current statement is in.
    lane_loop: Option<LaneLoop>,
}

#[derive(Clone)]
struct LaneLoop {
    index: VariableId,
    count: Expr,
}

/// One index of a place.
struct Bound {
    index: Expr,
    length: Expr,
    array: String,
}

impl Bound {
    fn holds(&self) -> Expr {
        // A negative index becomes larger than any length.
        let unsigned = self.index.number().unsigned();
        let length = self.length.clone().convert(unsigned);
        self.index
            .clone()
            .convert(unsigned)
            .binary(BinaryOp::Less, length)
    }
}

impl Inserter<'_> {
    fn block(&mut self, block: Block) -> Block {
        let mut result = Block::with_capacity(block.len());
        for statement in block {
            self.statement(statement, &mut result);
        }
        result
    }

    fn statement(&mut self, mut statement: Statement, block: &mut Block) {
        let outer_checks = self.checks;
        match &statement.kind {
            StatementKind::Parallel { range, .. } => {
                self.lane_loop = match range.clone() {
                    Range::Lanes { index, count } => Some(LaneLoop { index, count }),
                    _ => None,
                };
            }
            StatementKind::Prefetch { .. } if self.checks == Checks::On => {
                self.checks = Checks::Silent
            }
            _ => {}
        }
        for inner in statement.blocks_mut() {
            *inner = self.block(std::mem::take(inner));
        }
        self.checks = outer_checks;

        let span = statement.span;
        let read_only = self.read_only_target(&statement);
        match (statement.kind, read_only) {
            (StatementKind::Fault { kind, .. }, _) if !self.reports(&kind) => {}
            (StatementKind::Lanes(access), Some(_)) => block.extend(access.by_lane),
            (StatementKind::Lanes(access), None) => self.lane_access(*access, span, block),
            (_, Some(array)) => block.push(Statement::fault(FaultKind::ReadOnly { array }, span)),
            (kind @ StatementKind::Prefetch { .. }, _) => block.push(Statement::new(kind, span)),
            (kind, None) => self.access(Statement::new(kind, span), block),
        }
    }

    fn reports(&self, kind: &FaultKind) -> bool {
        match self.checks {
            Checks::On => true,
            Checks::Silent => false,
            Checks::Off => matches!(kind, FaultKind::Assertion { .. } | FaultKind::TooManyItems),
        }
    }

    /// The name of what `statement` writes, if it must not. A cast can hide that from the checker.
    fn read_only_target(&self, statement: &Statement) -> Option<String> {
        let mut name = None;
        statement.parts(|part| {
            if let Part::Target(place) = part
                && let Some(root) = place.root()
            {
                let storage = &self.module.variable(root).storage;
                let is_input = matches!(
                    storage,
                    Storage::Span {
                        kind: ParamKind::In,
                        ..
                    }
                );
                if !(storage.is_writable() || (is_input && self.checks == Checks::Off)) {
                    name = Some(self.describe(place.base()));
                }
            }
        });
        name
    }

    fn access(&mut self, mut statement: Statement, block: &mut Block) {
        let span = statement.span;
        let mut bounds = Vec::new();
        if let Some(place) = statement
            .access_mut()
            .filter(|_| self.checks != Checks::Off)
        {
            self.share_indices(place, span, block);
            bounds = self.bounds(place);
        }

        let mut guarded = vec![statement];
        for bound in bounds.into_iter().rev() {
            let holds = bound.holds();
            let Bound {
                index,
                length,
                array,
            } = bound;
            let kind = FaultKind::Index { array };
            let fault = self.reports(&kind).then_some(StatementKind::Fault {
                kind,
                index,
                length,
            });
            let otherwise = fault.map(|fault| Statement::new(fault, span));
            guarded = Statement::branch(holds, guarded, otherwise.into_iter().collect(), span);
        }
        block.append(&mut guarded);
    }

    /// An index is used three times, so one that is no variable gets one.
    fn share_indices(&mut self, place: &mut Place, span: Span, block: &mut Block) {
        for index in place.indices_mut() {
            if index.as_constant().is_none() && index.as_variable().is_none() {
                let variable = self.module.add_temporary(index.ty.clone());
                let initial = Initial::Value(std::mem::replace(index, self.module.load(variable)));
                block.push(Statement::new(
                    StatementKind::Declare { variable, initial },
                    span,
                ));
            }
        }
    }

    /// Outermost first.
    fn bounds(&self, place: &Place) -> Vec<Bound> {
        let bound = |part: &Place| match &part.kind {
            PlaceKind::Index { array, index } => Some(Bound {
                index: index.clone(),
                length: self.length(array),
                array: self.describe(array),
            }),
            _ => None,
        };
        let mut bounds: Vec<Bound> = place.ancestors().filter_map(bound).collect();
        bounds.reverse();
        bounds
    }

    /// The number of elements of an array, as a `u32` of at most [`abi::MAX_ITEMS`].
    fn length(&self, array: &Place) -> Expr {
        match (&array.kind, &array.ty) {
            (_, Type::Array { len, .. }) => Expr::u32(*len),
            (PlaceKind::Variable(id), _) => match self.module.variable(*id).storage {
                Storage::Span { length_of, .. } => {
                    Expr::new(ExprKind::Length(length_of), Type::U32)
                }
                _ => unreachable!("only a span is a slice"),
            },
            (PlaceKind::View(viewed), Type::Slice(seen)) => {
                let (count, unit) = match viewed.ty.element() {
                    Some(element) => (self.length(viewed), element),
                    None => (Expr::u32(1), &viewed.ty),
                };
                let unit_bytes = unit.size_bytes(self.lanes);
                let seen_bytes = seen.size_bytes(self.lanes);
                if unit_bytes == seen_bytes {
                    return count;
                }
                let number = |value: u64| Expr::constant(Type::Number(Number::U64), value);
                count
                    .convert(Number::U64)
                    .binary(BinaryOp::Multiply, number(unit_bytes))
                    .binary(BinaryOp::Divide, number(seen_bytes))
                    .binary(BinaryOp::Min, number(abi::MAX_ITEMS as u64))
                    .convert(Number::U32)
            }
            _ => unreachable!("only a span or a view is a slice"),
        }
    }

    /// What a message calls a place.
    fn describe(&self, place: &Place) -> String {
        match &place.kind {
            PlaceKind::Variable(id) => {
                let name = self.module.variable(*id).name.as_deref();
                name.unwrap_or("a temporary").to_owned()
            }
            PlaceKind::Field(record, position) => match &record.ty.fields()[*position].name {
                Some(name) => format!("{}.{name}", self.describe(record)),
                None => self.describe(record),
            },
            PlaceKind::Index { array, .. } => format!("{}[…]", self.describe(array)),
            _ => self.describe(place.parent().expect("pointers have been resolved")),
        }
    }

    /// Uses the access of all lanes at once only where none of them can be out of bounds.
    fn lane_access(&mut self, mut access: LaneAccess, span: Span, block: &mut Block) {
        let by_lane = std::mem::take(&mut access.by_lane);
        let mut bounds = self.bounds(&access.first);
        let is_element = matches!(access.first.kind, PlaceKind::Index { .. });
        let Some(last) = bounds.pop().filter(|_| is_element) else {
            return block.extend(by_lane);
        };

        let fits = match &access.op {
            _ if self.checks == Checks::Off || self.is_within_loop(&access, &last) => {
                Expr::bool(true)
            }
            LaneOp::Gather { indices, .. } => {
                let first = last.index.clone().convert(Number::U32);
                let left = last
                    .length
                    .clone()
                    .binary(BinaryOp::Subtract, first)
                    .splat();
                let outside = indices.clone().binary(BinaryOp::GreaterOrEqual, left);
                last.holds()
                    .and(outside.and(access.mask.clone()).any().not())
            }
            _ => {
                let wide = Type::Number(Number::U64);
                let end = last.index.clone().convert(Number::U64);
                let end = end.binary(BinaryOp::Add, Expr::constant(wide, self.lanes.into()));
                let ends_inside = end.binary(
                    BinaryOp::LessOrEqual,
                    last.length.clone().convert(Number::U64),
                );
                // Only an index of another type can be negative, or wrap in that sum.
                match last.index.number() {
                    Number::U32 => ends_inside,
                    _ => last.holds().and(ends_inside),
                }
            }
        };
        let fits = bounds.iter().map(Bound::holds).fold(fits, Expr::and);
        let at_once = vec![Statement::new(StatementKind::Lanes(access.into()), span)];
        block.extend(Statement::branch(fits, at_once, by_lane, span));
    }

    /// Whether the lanes are live ones of a loop over this very array, and each takes its own item.
    fn is_within_loop(&self, access: &LaneAccess, bound: &Bound) -> bool {
        let Some(LaneLoop { index, count }) = self.lane_loop.clone() else {
            return false;
        };
        let is_same_range = bound.index.as_variable() == Some(index) && bound.length == count;
        let live = Expr::live_lanes(self.module.load(index), count);
        is_same_range
            && matches!(access.op, LaneOp::Load { .. } | LaneOp::Store { .. })
            && access.mask.has_conjunct(&|mask| *mask == live)
    }
}
