//! The state of the translation, and how each variable is kept.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::control::Scope;
use super::doubts::Doubt;
use super::shapes::{Shapes, viewed_variables};
use crate::diagnostic::Span;
use crate::ir::{
    Block, Expr, Field, Initial, Module, Record, Statement, StatementKind, Type, VariableId,
    any_statement, for_each_statement,
};

/// A few variables of this size fit any processor's first cache.
const MAX_CACHED_BYTES: u64 = 4 << 10;

/// Where the lanes have a variable.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// One for all, as spans, shared arrays and tables are. A consecutive number has the value of
    /// the first lane.
    Common,
    /// Each of its numbers has become a vector.
    Vectors,
    /// It has become an array with an element for each lane, since its bytes have several types.
    Copies,
    /// Each thread of the block has one already.
    PerThread,
}

pub(super) struct Widener<'a> {
    pub module: &'a mut Module,
    pub shapes: &'a Shapes<'a>,
    pub lanes: u32,
    /// Whether a lane may fail.
    pub can_fault: bool,
    /// The divergent blocks around the current statement. The innermost is last.
    pub scopes: Vec<Scope>,
    /// How many of them were around the declaration of each variable.
    pub depths: FxHashMap<VariableId, usize>,
    /// The lanes that had not failed when the current round of a loop began.
    pub still_in_loop: Expr,
    /// The weightiest reason that was found why lanes may be slower.
    pub doubt: Option<Doubt>,
    /// That of the current statement.
    pub span: Span,
    layouts: FxHashMap<VariableId, Layout>,
    /// By the id of the scalar record.
    wide_records: FxHashMap<usize, Type>,
    output: Block,
}

impl<'a> Widener<'a> {
    /// Changes the type of each variable of `body` that differs between lanes.
    pub fn new(
        module: &'a mut Module,
        shapes: &'a Shapes<'a>,
        body: &[Statement],
        lanes: u32,
    ) -> Self {
        let mut widener = Self {
            module,
            shapes,
            lanes,
            can_fault: any_statement(body, &Statement::is_fault),
            scopes: Vec::new(),
            depths: FxHashMap::default(),
            still_in_loop: Expr::bool(true).splat(),
            doubt: None,
            span: Span::NONE,
            layouts: FxHashMap::default(),
            wide_records: FxHashMap::default(),
            output: Block::new(),
        };
        let reinterpreted = viewed_variables(body, |own, seen| own.innermost() != seen.innermost());
        for_each_statement(body, &mut |statement| {
            for &id in statement.declared_variables() {
                if !shapes.of_variable(id).is_scalar() && !widener.layouts.contains_key(&id) {
                    widener.widen_variable(id, reinterpreted.contains(&id));
                }
            }
        });
        widener
    }

    fn widen_variable(&mut self, id: VariableId, is_reinterpreted: bool) {
        let ty = self.module.variable(id).ty.clone();
        let (layout, ty) = if is_reinterpreted || has_union(&ty) {
            (Layout::Copies, Type::array(ty, self.lanes))
        } else {
            (Layout::Vectors, self.wide_type(&ty))
        };
        if ty.size_bytes(self.lanes) > MAX_CACHED_BYTES {
            self.doubt(Doubt::LargeArray);
        }
        self.module.variables[id.0].ty = ty;
        self.layouts.insert(id, layout);
    }

    /// `ty`, with lanes in the place of each number.
    pub fn wide_type(&mut self, ty: &Type) -> Type {
        match ty {
            Type::Number(number) => Type::Lanes(*number),
            Type::Array { element, len } => Type::array(self.wide_type(element), *len),
            Type::Record(record) => self.wide_record(record),
            _ => unreachable!("`{ty}` is not widened"),
        }
    }

    fn wide_record(&mut self, record: &Record) -> Type {
        if let Some(wide) = self.wide_records.get(&record.id) {
            return wide.clone();
        }
        let wide_field =
            |field: &Field| Field::new(field.name.as_deref(), self.wide_type(&field.ty));
        let fields = record.fields().iter().map(wide_field).collect();
        // The checker numbers records from 0 up, so this id is free.
        let wide = Record::new(usize::MAX - record.id, false);
        wide.define(fields, self.lanes);

        let wide = Type::Record(Rc::new(wide));
        self.wide_records.insert(record.id, wide.clone());
        wide
    }

    pub fn layout(&self, id: VariableId) -> Layout {
        match self.layouts.get(&id) {
            Some(layout) => *layout,
            None if self.shapes.per_thread.contains(&id) => Layout::PerThread,
            None => Layout::Common,
        }
    }

    pub fn doubt(&mut self, doubt: Doubt) {
        self.doubt = self.doubt.max(Some(doubt));
    }

    pub fn push(&mut self, kind: StatementKind) {
        self.output.push(Statement::new(kind, self.span));
    }

    pub fn push_if(&mut self, condition: Expr, yes: Block, no: Block) {
        self.output
            .extend(Statement::branch(condition, yes, no, self.span));
    }

    pub fn push_assign(&mut self, variable: VariableId, value: Expr) {
        let target = self.module.place(variable);
        self.push(StatementKind::Assign { target, value });
    }

    /// Gives the statements that `build` pushes, in place of appending them.
    pub fn capture(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        let outer = std::mem::take(&mut self.output);
        let span = self.span;
        build(self);
        self.span = span;
        std::mem::replace(&mut self.output, outer)
    }

    pub fn temporary(&mut self, ty: Type, initial: Initial) -> VariableId {
        let variable = self.module.add_temporary(ty);
        self.push(StatementKind::Declare { variable, initial });
        variable
    }

    /// A new variable that has `value` now.
    pub fn copy(&mut self, value: Expr) -> VariableId {
        self.temporary(value.ty.clone(), Initial::Value(value))
    }

    /// The value that `value` has now, in a form that is cheap to repeat.
    pub fn settle(&mut self, value: Expr) -> Expr {
        if value.as_constant().is_some() {
            return value;
        }
        let copy = self.copy(value);
        self.module.load(copy)
    }
}

fn has_union(ty: &Type) -> bool {
    match ty.innermost() {
        Type::Record(record) => {
            record.is_union || record.fields().iter().any(|field| has_union(&field.ty))
        }
        _ => false,
    }
}
