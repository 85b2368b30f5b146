//! Puts the body of a helper in the place of each call.
//!
//! A pointer then leads to variables that the kernel itself has. That gives each access its bounds,
//! and on OpenCL its address space.

use rustc_hash::FxHashMap;

use super::rewrite_block;
use crate::diagnostic::{Result, Span, error};
use crate::ir::{
    Block, Expr, FunctionId, Initial, Label, Module, Part, Place, PlaceKind, Statement,
    StatementKind, VariableId, for_each_statement, for_each_statement_mut,
};
use crate::limits;

#[derive(Default)]
pub(super) struct Inliner {
    /// The helpers that are inlined, each with its own calls inlined already.
    bodies: FxHashMap<FunctionId, Block>,
    copied_statements: usize,
}

impl Inliner {
    pub fn add(&mut self, id: FunctionId, body: Block) {
        self.bodies.insert(id, body);
    }

    pub fn has(&self, id: FunctionId) -> bool {
        self.bodies.contains_key(&id)
    }

    pub fn inline_calls(&mut self, module: &mut Module, body: Block) -> Result<Block> {
        let body = rewrite_block(body, &mut |statement, block| {
            let span = statement.span;
            match statement.kind {
                StatementKind::Call {
                    function,
                    arguments,
                    result,
                } if self.has(function) => {
                    let body = self.instantiate(module, function, arguments, result, span)?;
                    // The block gives the helper's variables a scope of their own.
                    let label = module.add_label();
                    block.push(Statement::new(
                        StatementKind::Labelled { label, body },
                        span,
                    ));
                }
                _ => block.push(statement),
            }
            Ok(())
        })?;
        check_depth(&body, 0)?;
        Ok(body)
    }

    fn instantiate(
        &mut self,
        module: &mut Module,
        id: FunctionId,
        arguments: Vec<Expr>,
        result: Option<VariableId>,
        span: Span,
    ) -> Result<Block> {
        for_each_statement(&self.bodies[&id], &mut |_| self.copied_statements += 1);
        if self.copied_statements > limits::STATEMENTS {
            let message = format!(
                "with its helpers inlined, the source has over {} statements",
                limits::STATEMENTS
            );
            return Err(error(span, message).help("call helpers from loops, and less often"));
        }

        let function = &module.functions[id.0];
        let params = function.params.clone();
        let own_result = function.result;
        let mut renamer = Renamer::new(module, own_result.into_iter().zip(result).collect());

        let mut block = Block::new();
        for (mut variable, argument) in params.into_iter().zip(arguments) {
            renamer.variable(&mut variable);
            let initial = Initial::Value(argument);
            block.push(Statement::new(
                StatementKind::Declare { variable, initial },
                span,
            ));
        }

        // The caller has declared the result, which the helper's first statement does.
        let mut body = self.bodies[&id][usize::from(own_result.is_some())..].to_vec();
        for_each_statement_mut(&mut body, &mut |statement| {
            renamer.statement(statement);
            // A fault in the library is reported at the author's call.
            if statement.span == Span::NONE {
                statement.span = span;
            }
        });
        block.append(&mut body);
        Ok(block)
    }
}

fn check_depth(block: &[Statement], depth: usize) -> Result<()> {
    for statement in block {
        if depth > limits::BLOCK_DEPTH {
            let message = format!(
                "with its helpers inlined, this is nested over {} deep",
                limits::BLOCK_DEPTH
            );
            return Err(error(statement.span, message));
        }
        statement
            .blocks()
            .try_for_each(|inner| check_depth(inner, depth + 1))?;
    }
    Ok(())
}

/// Gives one copy of a body variables and labels of its own.
pub(super) struct Renamer<'m> {
    module: &'m mut Module,
    variables: FxHashMap<VariableId, VariableId>,
    labels: FxHashMap<Label, Label>,
}

impl<'m> Renamer<'m> {
    /// `variables` has those that get a certain name, and not a new one.
    pub fn new(module: &'m mut Module, variables: FxHashMap<VariableId, VariableId>) -> Self {
        Self {
            module,
            variables,
            labels: FxHashMap::default(),
        }
    }

    fn variable(&mut self, id: &mut VariableId) {
        if self.module.variable(*id).storage.is_private() {
            let copy = || self.module.add_variable(self.module.variable(*id).clone());
            *id = *self.variables.entry(*id).or_insert_with(copy);
        }
    }

    fn root(&mut self, place: &mut Place) {
        if let PlaceKind::Variable(id) = &mut place.base_mut().kind {
            self.variable(id);
        }
    }

    pub fn statement(&mut self, statement: &mut Statement) {
        if let StatementKind::Labelled { label, .. } | StatementKind::Break(label) =
            &mut statement.kind
        {
            *label = *self
                .labels
                .entry(*label)
                .or_insert_with(|| self.module.add_label());
        }
        statement.parts_mut(|part| match part {
            Part::Source(place) | Part::Target(place) => self.root(place),
            Part::Output(id) => self.variable(id),
            Part::Value(_) => {}
        });
        statement.outer_exprs_mut(&mut |outer| {
            outer.walk_mut(&mut |expr| {
                if let Some(place) = expr.place_mut() {
                    self.root(place);
                }
            });
        });
    }
}
