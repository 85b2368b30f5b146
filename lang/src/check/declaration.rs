//! Declarations of variables, tables and type names.

use super::initializer::Contents;
use super::scope::Symbol;
use super::types::require_complete;
use super::{Checker, Qualified};
use crate::diagnostic::{Result, Span, error};
use crate::ir::{Initial, StatementKind, Storage, Type, Variable, VariableId};
use crate::limits;
use crate::parse::ast::{self, Declaration, Declared, Derived, Name, StorageClass, TypeName};

impl Checker<'_> {
    pub(super) fn declaration(&mut self, declaration: &Declaration) -> Result<()> {
        let (specifiers, names) = match declaration {
            Declaration::Names { specifiers, names } => (specifiers, names),
            Declaration::StaticAssert { condition, message } => {
                if self.constant_integer(condition)? == 0 {
                    return Err(error(
                        condition.span,
                        format!("this does not hold: {message}"),
                    ));
                }
                return Ok(());
            }
        };

        let base = self.base_type(specifiers)?;
        for declared in names {
            let Declared {
                name, declarator, ..
            } = declared;
            match (specifiers.class, declarator.steps.last()) {
                (StorageClass::Typedef, _) => {
                    let ty = self.derive(base.clone(), &declarator.steps, name.span)?;
                    if let Type::Record(record) = &ty.ty {
                        record.name.get_or_init(|| name.text.clone());
                    }
                    self.declare(name, Symbol::Type(ty))?;
                }
                // A prototype says nothing that the definition does not.
                (_, Some(Derived::Function(_))) => {}
                (StorageClass::Extern, _) if declared.initializer.is_none() => {}
                (class, _) => {
                    let is_static = class == StorageClass::Static || self.body.scopes.is_empty();
                    self.variable(base.clone(), declared, is_static)?;
                }
            }
        }
        Ok(())
    }

    fn variable(&mut self, base: Qualified, declared: &Declared, is_static: bool) -> Result<()> {
        let Declared {
            name,
            declarator,
            initializer,
        } = declared;
        let (steps, is_open_array) = match declarator.steps.split_last() {
            Some((Derived::Array(None), steps)) if initializer.is_some() => (steps, true),
            _ => (&declarator.steps[..], false),
        };
        let Qualified { ty, is_const } = self.derive(base, steps, name.span)?;
        require_complete(&ty, name.span)?;

        let mark = self.body.block.len();
        let contents = match initializer {
            Some(initializer) => self.contents(ty, is_open_array, initializer)?,
            None => Contents::zero(ty),
        };
        let is_constant = self.body.block.len() == mark && contents.is_constant();
        if is_static && !is_constant {
            let help = "give it constant numbers, or make it a variable of the kernel";
            let message = format!(
                "`{}` outlives a launch, so it must be a constant",
                name.text
            );
            return Err(error(name.span, message).help(help));
        }

        let is_table = is_static || (is_const && is_constant && contents.ty.element().is_some());
        let known = contents
            .as_number()
            .filter(|_| is_constant && (is_const || is_static));
        let id = if is_table {
            self.table(name, &contents)?
        } else {
            let id = self.named_variable(name, contents.ty.clone(), Storage::Private);
            self.initialize(id, contents, name.span);
            id
        };
        let is_const = is_const || is_static;
        self.declare(
            name,
            Symbol::Variable {
                id,
                is_const,
                known,
            },
        )
    }

    fn table(&mut self, name: &Name, contents: &Contents) -> Result<VariableId> {
        self.table_bytes += contents.ty.size_bytes(self.lanes);
        if self.table_bytes > limits::TABLE_BYTES {
            let message = format!(
                "constant tables have at most {} MiB",
                limits::TABLE_BYTES >> 20
            );
            return Err(error(name.span, message).help("keep large data in a span"));
        }
        let storage = Storage::Constant(contents.bytes());
        Ok(self.named_variable(name, contents.ty.clone(), storage))
    }

    pub(super) fn named_variable(&mut self, name: &Name, ty: Type, storage: Storage) -> VariableId {
        let name = Some(name.text.clone());
        self.module.add_variable(Variable { name, ty, storage })
    }

    /// Puts a variable that a statement or a call gives its value into scope.
    pub(super) fn bind(
        &mut self,
        name: &Name,
        ty: Qualified,
        storage: Storage,
    ) -> Result<VariableId> {
        let id = self.named_variable(name, ty.ty, storage);
        let symbol = Symbol::Variable {
            id,
            is_const: ty.is_const,
            known: None,
        };
        self.declare(name, symbol)?;
        Ok(id)
    }

    /// `SHARED(ty, name, len)`, or without a length `PER_THREAD(ty, name)`.
    pub(super) fn block_variable(
        &mut self,
        ty: &TypeName,
        name: &Name,
        len: Option<&ast::Expr>,
        span: Span,
    ) -> Result<()> {
        let keyword = if len.is_some() {
            "SHARED"
        } else {
            "PER_THREAD"
        };
        if len.is_none() {
            self.require_kernel(keyword, span)?;
        }
        self.refuse_inside_threads_loop(keyword, span)?;
        let ty = self.type_name(ty)?.ty;
        require_complete(&ty, span)?;

        let variable = match len {
            Some(_) if ty.has_pointers() => {
                let help = "keep an index there";
                return Err(error(span, "shared memory cannot hold a pointer").help(help));
            }
            Some(len) => {
                let ty = self.array_of(ty, len)?;
                self.bind(name, ty.into(), Storage::Shared)?
            }
            None => {
                let id = self.named_variable(name, ty, Storage::PerThread);
                self.innermost_scope()
                    .per_thread
                    .insert(name.text.clone(), id);
                id
            }
        };
        let initial = Initial::Zero;
        self.push(StatementKind::Declare { variable, initial }, span);
        Ok(())
    }
}
