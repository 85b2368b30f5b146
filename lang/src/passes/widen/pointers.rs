//! Splits each pointer variable into a number for each of its parts.
//!
//! Mostly only the offset then differs between lanes, and the others are not even read.

use rustc_hash::FxHashMap;

use crate::ir::{
    Block, Expr, ExprKind, Initial, Module, PointerPart, Statement, StatementKind, Type,
    VariableId, for_each_statement,
};
use crate::passes::{declared_in, replace_statements};

pub(super) fn split(module: &mut Module, body: Block) -> Block {
    let mut parts = vec![PointerPart::Offset, PointerPart::Region];
    for_each_statement(&body, &mut |statement| {
        statement.walk_exprs(&mut |expr| {
            if let ExprKind::PointerPart(part, _) = expr.kind
                && !parts.contains(&part)
            {
                parts.push(part);
            }
        });
    });

    let mut pointers = Vec::from_iter(declared_in(&body));
    pointers.retain(|&id| module.variable(id).ty.pointee().is_some());
    pointers.sort();
    let mut variables = FxHashMap::default();
    for pointer in pointers {
        for &part in &parts {
            let variable = module.add_temporary(part.ty());
            variables.insert((pointer, part), variable);
        }
    }

    let mut splitter = Splitter {
        module,
        parts,
        variables,
    };
    replace_statements(body, &mut |statement, block| {
        splitter.statement(statement, block);
    })
}

struct Splitter<'m> {
    module: &'m mut Module,
    /// Those that the body may read.
    parts: Vec<PointerPart>,
    variables: FxHashMap<(VariableId, PointerPart), VariableId>,
}

impl Splitter<'_> {
    fn statement(&mut self, mut statement: Statement, block: &mut Block) {
        statement.outer_exprs_mut(&mut |outer| {
            outer.walk_mut(&mut |expr| {
                if let ExprKind::PointerPart(part, pointer) = &mut expr.kind {
                    *expr = self.part_of(pointer.take(), *part);
                }
            });
        });

        let span = statement.span;
        let mut push = |kind| block.push(Statement::new(kind, span));
        match statement.kind {
            StatementKind::Declare { variable, initial }
                if self.module.variable(variable).ty.pointee().is_some() =>
            {
                for &part in &self.parts {
                    let initial = match &initial {
                        Initial::Value(pointer) => {
                            Initial::Value(self.part_of(pointer.clone(), part))
                        }
                        other => other.clone(),
                    };
                    let variable = self.variables[&(variable, part)];
                    push(StatementKind::Declare { variable, initial });
                }
            }
            StatementKind::Assign { target, value }
                if matches!(target.ty, Type::Pointer { .. }) =>
            {
                // The target may be seen through a pointer to it, but is the whole variable.
                let pointer = target.root().expect("pointers have been resolved");
                // Each new part may depend on all the old ones.
                let mut assignments = Vec::new();
                for &part in &self.parts {
                    let variable = self.module.add_temporary(part.ty());
                    let initial = Initial::Value(self.part_of(value.clone(), part));
                    push(StatementKind::Declare { variable, initial });
                    assignments.push(StatementKind::Assign {
                        target: self.module.place(self.variables[&(pointer, part)]),
                        value: self.module.load(variable),
                    });
                }
                assignments.into_iter().for_each(push);
            }
            kind => push(kind),
        }
    }

    fn part_of(&self, pointer: Expr, part: PointerPart) -> Expr {
        let root = pointer.as_place().and_then(|place| place.root());
        if let Some(variable) = root.and_then(|root| self.variables.get(&(root, part))) {
            return self.module.load(*variable);
        }
        match pointer.kind {
            ExprKind::Select { condition, yes, no } => {
                condition.select(self.part_of(*yes, part), self.part_of(*no, part))
            }
            ExprKind::WithOffset { pointer, .. } if part != PointerPart::Offset => {
                self.part_of(*pointer, part)
            }
            _ => pointer.pointer_part(part),
        }
    }
}
