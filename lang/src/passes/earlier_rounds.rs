//! Finds what a round of a loop over blocks writes depending on the rounds before it.
//!
//! In `if (!loaded) { table[THREAD] = …; loaded = true; }`, that is the table. A variable is *carried*
//! if the round reads it before writing it, or if it is worked out from one that is.

use rustc_hash::FxHashSet;

use super::{reads_any, written_in};
use crate::ir::{Label, Part, Statement, StatementKind, VariableId, any_statement};

/// The variables that `body` writes under a carried condition, or with a carried value or index.
/// `lasting` are those that still have their values of the last round when it starts.
pub(super) fn written_depending_on(
    lasting: FxHashSet<VariableId>,
    body: &[Statement],
) -> FxHashSet<VariableId> {
    let mut round = Round {
        carried: lasting,
        may_have_left: FxHashSet::default(),
        written: FxHashSet::default(),
    };
    round.block(body, false);
    round.written
}

struct Round {
    carried: FxHashSet<VariableId>,
    /// The enclosing blocks that a carried condition may have left, as by `if (loaded) return;`.
    may_have_left: FxHashSet<Label>,
    written: FxHashSet<VariableId>,
}

impl Round {
    fn block(&mut self, block: &[Statement], is_under_carried: bool) {
        for statement in block {
            self.statement(statement, is_under_carried);
        }
    }

    fn statement(&mut self, statement: &Statement, is_under_carried: bool) {
        let reads_carried = self.reads_carried(statement);
        let depends = reads_carried || is_under_carried || !self.may_have_left.is_empty();
        statement.written_variables(&mut |variable| {
            if depends {
                self.written.insert(variable);
            }
            // What is loaded once is the same in each round, so it is not carried itself.
            if reads_carried {
                self.carried.insert(variable);
            } else {
                self.carried.remove(&variable);
            }
        });

        let surviving = self.flags_set_in_one_branch(statement);
        for inner in statement.blocks() {
            self.block(inner, depends);
        }
        self.carried.extend(surviving);

        match &statement.kind {
            StatementKind::Break(label) if depends => {
                self.may_have_left.insert(*label);
            }
            StatementKind::Labelled { label, .. } => {
                self.may_have_left.remove(label);
            }
            _ => {}
        }
    }

    fn reads_carried(&self, statement: &Statement) -> bool {
        let mut found = false;
        statement.walk_exprs(&mut |expr| found |= reads_any(expr, &self.carried));
        statement.parts(|part| {
            if let Part::Source(place) = part {
                found |= place.root().is_some_and(|id| self.carried.contains(&id));
            }
        });
        found
    }

    /// A flag is still carried after `if (is_new_module) loaded = false;`.
    fn flags_set_in_one_branch(&self, statement: &Statement) -> Vec<VariableId> {
        let StatementKind::If { yes, no, .. } = &statement.kind else {
            return Vec::new();
        };
        let is_set_only_in = |flag: VariableId, branch: &[Statement], other: &[Statement]| {
            let sets_flag = |statement: &Statement| match &statement.kind {
                StatementKind::Assign { target, value } => {
                    target.root() == Some(flag) && value.as_constant().is_some()
                }
                _ => false,
            };
            any_statement(branch, &sets_flag) && !written_in(other).contains(&flag)
        };
        let carried = self.carried.iter().copied();
        carried
            .filter(|&flag| is_set_only_in(flag, yes, no) || is_set_only_in(flag, no, yes))
            .collect()
    }
}
