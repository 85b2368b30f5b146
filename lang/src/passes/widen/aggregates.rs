//! Splits each copy of a struct into copies of its numbers, since lanes have a vector for each.

use crate::diagnostic::Span;
use crate::ir::{
    BinaryOp, Block, Expr, Initial, Module, Place, Statement, StatementKind, Type, Unroll,
    VariableId,
};
use crate::passes::replace_statements;

/// A longer array is copied by a loop.
const MAX_UNROLLED_ELEMENTS: u32 = 8;

/// Only a variable that `is_own` keeps its declaration. Any other is declared at the top of the
/// kernel, and is given its first value by an assignment.
pub(super) fn split_copies(
    module: &mut Module,
    body: Block,
    is_own: &impl Fn(VariableId) -> bool,
) -> Block {
    replace_statements(body, &mut |statement, block| {
        let mut splitter = Splitter {
            module,
            block,
            span: statement.span,
        };
        match statement.kind {
            StatementKind::Declare { variable, initial } if !is_own(variable) => {
                let target = splitter.module.place(variable);
                let value = match initial {
                    Initial::Value(value) => value,
                    _ => splitter.temporary(target.ty.clone(), Initial::Zero),
                };
                splitter.assign(target, value);
            }
            StatementKind::Declare {
                variable,
                initial: Initial::Value(value),
            } if value.ty.number().is_none() => {
                let initial = Initial::Assigned;
                splitter.push(StatementKind::Declare { variable, initial });
                splitter.assign(splitter.module.place(variable), value);
            }
            StatementKind::Assign { target, value } => splitter.assign(target, value),
            kind => splitter.push(kind),
        }
    })
}

struct Splitter<'a> {
    module: &'a mut Module,
    block: &'a mut Block,
    span: Span,
}

impl Splitter<'_> {
    fn push(&mut self, kind: StatementKind) {
        self.block.push(Statement::new(kind, self.span));
    }

    fn temporary(&mut self, ty: Type, initial: Initial) -> Expr {
        let variable = self.module.add_temporary(ty);
        self.push(StatementKind::Declare { variable, initial });
        self.module.load(variable)
    }

    fn assign(&mut self, mut target: Place, value: Expr) {
        let source = value.as_place().filter(|_| value.ty.number().is_none());
        let Some(mut source) = source.cloned() else {
            return self.push(StatementKind::Assign { target, value });
        };
        // The first number that is copied could change an index.
        for index in target.indices_mut().into_iter().chain(source.indices_mut()) {
            if index.as_constant().is_none() {
                *index = self.temporary(index.ty.clone(), Initial::Value(index.take()));
            }
        }
        self.copy(target, source);
    }

    fn copy(&mut self, target: Place, source: Place) {
        match &target.ty {
            Type::Record(record) if !record.is_union => {
                for position in 0..record.fields().len() {
                    self.copy(
                        target.clone().field(position),
                        source.clone().field(position),
                    );
                }
            }
            &Type::Array { len, .. } if len <= MAX_UNROLLED_ELEMENTS => {
                for index in (0..len).map(Expr::u32) {
                    self.copy(
                        target.clone().index(index.clone()),
                        source.clone().index(index),
                    );
                }
            }
            &Type::Array { len, .. } => self.copy_in_loop(target, source, len),
            _ => {
                let value = Expr::load(source);
                self.push(StatementKind::Assign { target, value });
            }
        }
    }

    fn copy_in_loop(&mut self, target: Place, source: Place, len: u32) {
        let index = self.temporary(Type::U32, Initial::Zero);
        let start = self.block.len();
        self.copy(target.index(index.clone()), source.index(index.clone()));
        self.push(StatementKind::Assign {
            target: index.as_place().expect("it is a variable").clone(),
            value: index.clone().binary(BinaryOp::Add, Expr::u32(1)),
        });

        let body = self.block.split_off(start);
        self.push(StatementKind::Loop {
            condition: index.binary(BinaryOp::Less, Expr::u32(len)),
            body,
            unroll: Unroll::Default,
            is_bounded: true,
        });
    }
}
