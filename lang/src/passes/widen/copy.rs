//! Copies a loop's body, with variables and labels of its own, and with its helpers inlined.

use rustc_hash::FxHashMap;

use super::obstacles::Obstacle;
use crate::ir::{
    Block, Expr, FunctionId, Initial, Statement, StatementKind, VariableId, for_each_statement,
    for_each_statement_mut,
};
use crate::passes::inline::Renamer;
use crate::passes::{Frame, Passes, declared_in};

/// A vendor's compiler takes some seconds for this many statements in lanes.
const MAX_STATEMENTS: usize = 6000;

pub(super) fn with_helpers_inlined(
    passes: &mut Passes,
    body: &[Statement],
    frame: &Frame,
) -> Result<Block, Obstacle> {
    let first_new = passes.module.variables.len();
    let mut copier = Copier {
        passes,
        statement_count: 0,
    };
    let copy = copier.copy(body.to_vec(), frame)?;

    // A debugger then finds the scalar variable under the author's name.
    for variable in &mut passes.module.variables[first_new..] {
        if let Some(name) = &mut variable.name {
            *name = format!("{name}_lanes").into();
        }
    }
    Ok(copy)
}

struct Copier<'p> {
    passes: &'p mut Passes,
    statement_count: usize,
}

impl Copier<'_> {
    /// `frame` is that of the function which `body` is from.
    fn copy(&mut self, mut body: Block, frame: &Frame) -> Result<Block, Obstacle> {
        for_each_statement(&body, &mut |_| self.statement_count += 1);
        if self.statement_count > MAX_STATEMENTS {
            return Err(Obstacle::TooMuchCode);
        }

        let mut own = declared_in(&body);
        own.retain(|id| !frame.per_thread.contains(id));
        if own.iter().any(|id| frame.hoisted.contains(id)) {
            return Err(Obstacle::OutlivedVariable);
        }
        if own.iter().any(|id| frame.over_aligned.contains(id)) {
            return Err(Obstacle::WiderView);
        }

        let mut kept = FxHashMap::default();
        for_each_statement(&body, &mut |statement| {
            statement.variables(&mut |id| {
                if !own.contains(&id) {
                    kept.insert(id, id);
                }
            });
        });
        let mut renamer = Renamer::new(&mut self.passes.module, kept);
        for_each_statement_mut(&mut body, &mut |statement| renamer.statement(statement));
        self.inline_calls(body)
    }

    fn inline_calls(&mut self, body: Block) -> Result<Block, Obstacle> {
        let mut block = Block::with_capacity(body.len());
        for mut statement in body {
            for inner in statement.blocks_mut() {
                *inner = self.inline_calls(std::mem::take(inner))?;
            }
            match statement.kind {
                StatementKind::Call {
                    function,
                    arguments,
                    result,
                } => {
                    let mut inlined = self.instantiate(function, arguments, result)?;
                    // A profiler then counts a helper's time for the line that calls it.
                    for_each_statement_mut(&mut inlined, &mut |inner| inner.span = statement.span);
                    block.append(&mut inlined);
                }
                // Its index is then worked out like any other value.
                StatementKind::Prefetch { ref mut setup, .. } => {
                    block.append(setup);
                    block.push(statement);
                }
                _ => block.push(statement),
            }
        }
        Ok(block)
    }

    fn instantiate(
        &mut self,
        id: FunctionId,
        arguments: Vec<Expr>,
        result: Option<VariableId>,
    ) -> Result<Block, Obstacle> {
        let function = &self.passes.module.functions[id.0];
        let lowered = &self.passes.functions[&id];
        let span = function.span;

        let mut body = Block::new();
        for (&variable, argument) in function.params.iter().zip(arguments) {
            let initial = Initial::Value(argument);
            let declare = StatementKind::Declare { variable, initial };
            body.push(Statement::new(declare, span));
        }
        body.extend(lowered.body.iter().cloned());
        if let Some(last) = body.last_mut()
            && let StatementKind::Return(value) = &mut last.kind
        {
            let result = result.expect("a call of a helper with a value has a result");
            last.kind = StatementKind::Assign {
                target: self.passes.module.place(result),
                value: value.take(),
            };
        }
        let frame = lowered.frame.clone();
        self.copy(body, &frame)
    }
}
