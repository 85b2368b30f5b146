//! What names mean.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::{Checker, Qualified, builtins};
use crate::diagnostic::{Diagnostic, Result, Span, error};
use crate::error::nearest;
use crate::ir::{Expr, Number, Record, VariableId};
use crate::parse::ast::Name;

/// Names of the library that start with this are its own.
pub(super) const INTERNAL_PREFIX: &str = "septum_";

/// The names from which a CUDA kernel works out its item.
const CUDA_INDICES: [&str; 4] = ["threadIdx", "blockIdx", "blockDim", "gridDim"];

/// What takes the place of CUDA's built-in names.
const CUDA_NAMES: [(&str, &str); 6] = [
    ("threadIdx", "`THREAD`"),
    ("blockIdx", "the index of `FOR_EACH_BLOCK`"),
    ("blockDim", "`BLOCK_SIZE`"),
    ("gridDim", "the count of `FOR_EACH_BLOCK`"),
    ("__syncthreads", "`BARRIER()`"),
    ("atomicAdd", "`ATOMIC_ADD`"),
];

#[derive(Debug, Clone)]
pub(super) enum Symbol {
    Variable {
        id: VariableId,
        is_const: bool,
        /// Its value, if it is `const` and that is a constant.
        known: Option<Expr>,
    },
    Enumerator(Expr),
    Type(Qualified),
    /// An index into [`Checker::helpers`].
    Helper(usize),
}

/// The items that a loop in lanes is at.
#[derive(Debug, Clone)]
pub(super) struct LaneGroup {
    pub index: VariableId,
    pub end: Expr,
}

#[derive(Default)]
pub(super) struct Scope {
    names: FxHashMap<SmolStr, Symbol>,
    /// The names after `struct` and `union`.
    pub tags: FxHashMap<SmolStr, Rc<Record>>,
    /// The type of each name after `enum`.
    pub enums: FxHashMap<SmolStr, Number>,
    /// What `OWN` takes.
    pub per_thread: FxHashMap<SmolStr, VariableId>,
    /// What `LIVE` takes.
    pub lane_groups: FxHashMap<SmolStr, LaneGroup>,
}

impl Scope {
    pub fn get(&self, name: &str) -> Option<&Symbol> {
        self.names.get(name)
    }

    pub fn insert(&mut self, name: &str, symbol: Symbol) {
        self.names.insert(name.into(), symbol);
    }
}

impl Checker<'_> {
    /// From the innermost outwards.
    pub(super) fn visible_scopes(&self) -> impl Iterator<Item = &Scope> {
        let file_scope = (!self.body.is_library).then_some(&self.file_scope);
        let locals = self.body.scopes.iter().rev();
        locals.chain(file_scope).chain([&self.library_scope])
    }

    pub(super) fn innermost_scope(&mut self) -> &mut Scope {
        match self.body.scopes.last_mut() {
            Some(scope) => scope,
            None if self.body.is_library => &mut self.library_scope,
            None => &mut self.file_scope,
        }
    }

    pub(super) fn in_scope<T>(&mut self, check: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.body.scopes.push(Scope::default());
        let result = check(self);
        self.body.scopes.pop();
        result
    }

    pub(super) fn lookup(&self, name: &str) -> Option<&Symbol> {
        self.visible_scopes()
            .find_map(|scope| scope.names.get(name))
    }

    pub(super) fn is_in_innermost_scope(&mut self, variable: VariableId) -> bool {
        let name = self.module.variable(variable).name.clone();
        let symbol = name.and_then(|name| self.innermost_scope().names.get(&name));
        matches!(symbol, Some(Symbol::Variable { id, .. }) if *id == variable)
    }

    pub(super) fn declare(&mut self, name: &Name, symbol: Symbol) -> Result<()> {
        let names = &mut self.innermost_scope().names;
        match (names.get(&name.text), &symbol) {
            (None, _) => {}
            (Some(Symbol::Type(earlier)), Symbol::Type(ty)) if earlier == ty => {}
            (Some(_), _) => {
                let message = format!("`{}` is already declared in this scope", name.text);
                return Err(error(name.span, message));
            }
        }
        names.insert(name.text.clone(), symbol);
        Ok(())
    }

    pub(super) fn unknown_name(&self, name: &str, span: Span) -> Box<Diagnostic> {
        let error = error(span, format!("`{name}` is not declared"));
        if self
            .visible_scopes()
            .any(|scope| scope.per_thread.contains_key(name))
        {
            return error.help(format!("a `PER_THREAD` variable is `OWN({name})`"));
        }
        if let Some((_, own)) = CUDA_NAMES.iter().find(|(theirs, _)| *theirs == name) {
            let mut help = format!("use {own}");
            if CUDA_INDICES.contains(&name) {
                help = format!(
                    "write `FOR_EACH(i, n) {{ … }}` for `i = blockIdx.x * blockDim.x + threadIdx.x`\n\
                     where the threads of a block work together, {help}"
                );
            }
            return error.help(help).or_native();
        }
        if let Some(header) = crate::preprocess::header_defining(name) {
            return error.help(format!("add `#include <{header}>`"));
        }

        let declared = self.visible_scopes().flat_map(|scope| scope.names.keys());
        let known = declared.map(SmolStr::as_str).chain(builtins::names());
        match nearest(
            name,
            known.filter(|known| !known.starts_with(INTERNAL_PREFIX)),
        ) {
            Some(other) => error.help(format!("did you mean `{other}`?")),
            None => error.or_native(),
        }
    }
}
