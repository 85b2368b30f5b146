//! Variables: their names, their declarations, and the zeros that they start with.

use super::names::escape;
use super::types::field_name;
use super::{Emitter, FunctionState};
use crate::ir::{Storage, Type, VariableId};
use crate::passes::Frame;

impl Emitter<'_> {
    pub(super) fn name(&mut self, id: VariableId) -> String {
        let FunctionState { names, namer, .. } = &mut self.function;
        let fresh = || namer.fresh(self.passes.module.variable(id).name.as_deref());
        names.entry(id).or_insert_with(fresh).clone()
    }

    pub(super) fn variable(&mut self, id: VariableId) -> String {
        if matches!(
            self.passes.module.variable(id).storage,
            Storage::Constant(_)
        ) {
            return self.table(id);
        }
        let name = self.name(id);
        if self.is_array_of_threads(id) {
            format!("{name}[septum_thread]")
        } else {
            name
        }
    }

    /// Declares the shared arrays, and the variables that outlive their blocks.
    pub(super) fn top_variables(&mut self, frame: &Frame, most_threads: u32) {
        for &id in &frame.shared {
            let variable = self.passes.module.variable(id);
            let Type::Array { element, len } = &variable.ty else {
                unreachable!("`SHARED` declares an array");
            };
            let label = escape(variable.name.as_deref().unwrap_or_default());
            let line = format!(
                "SEPTUM_SHARED({}, {}, {len}u, \"{label}\");",
                self.element_name(element),
                self.name(id)
            );
            self.line(&line);
        }
        if !frame.per_thread.is_empty() && self.dialect.target.loops_over_threads() {
            // Outside phases, it is the first thread that takes the items of a loop.
            self.unmarked_line("const u32 septum_thread __attribute__((unused)) = 0u;");
        }
        for &id in &frame.hoisted {
            let line = if self.is_array_of_threads(id) {
                format!("{};", self.declaration(id, &format!("[{most_threads}]")))
            } else {
                format!(
                    "{} = {};",
                    self.declaration(id, ""),
                    self.zero(&self.passes.module.variable(id).ty)
                )
            };
            self.line(&line);
        }
    }

    fn is_array_of_threads(&self, id: VariableId) -> bool {
        let is_per_thread = self
            .function
            .frame
            .is_some_and(|frame| frame.per_thread.contains(&id));
        is_per_thread && self.dialect.target.loops_over_threads()
    }

    pub(super) fn is_shared(&self, id: VariableId) -> bool {
        self.passes.module.variable(id).storage == Storage::Shared
    }

    pub(super) fn set(&mut self, variable: VariableId, value: &str) {
        let name = self.variable(variable);
        let value = self.kept(&self.passes.module.variable(variable).ty, value.to_owned());
        self.line(&format!("{name} = {value};"));
    }

    /// Starts the life of a variable, with `value` or else with zeros.
    pub(super) fn declare(&mut self, id: VariableId, value: Option<String>) {
        let ty = &self.passes.module.variable(id).ty;
        if self
            .function
            .frame
            .is_some_and(|frame| frame.hoisted.contains(&id))
        {
            let name = self.variable(id);
            return match value {
                Some(value) => self.set(id, &value),
                None => self.clear(&name, ty),
            };
        }
        let declaration = self.declaration(id, "");
        if value.is_none() && self.is_record_of_vectors(ty) {
            self.line(&format!("{declaration};"));
            let name = self.variable(id);
            return self.clear(&name, ty);
        }
        let value = value.map_or(self.zero(ty).to_owned(), |value| self.kept(ty, value));
        self.line(&format!("{declaration} = {value};"));
    }

    /// `dimension` is one more, which goes before those of the variable's type.
    pub(super) fn declaration(&mut self, id: VariableId, dimension: &str) -> String {
        let ty = &self.passes.module.variable(id).ty;
        let name = self.name(id) + dimension;
        let is_over_aligned = self
            .function
            .frame
            .is_some_and(|frame| frame.over_aligned.contains(&id));
        let alignment = if is_over_aligned {
            " __attribute__((aligned(8)))"
        } else {
            ""
        };
        self.declarator(ty, &name) + alignment
    }

    fn zero(&self, ty: &Type) -> &'static str {
        if ty.number().is_some() && !self.is_vector(ty) {
            "0"
        } else {
            "{0}"
        }
    }

    /// gcc would clear such a struct as memory, and then not keep it in registers.
    fn is_record_of_vectors(&self, ty: &Type) -> bool {
        const MAX_VECTORS: u64 = 32;
        let lanes = self.dialect.lanes;
        let is_small = ty.size_bytes(lanes) <= MAX_VECTORS * Type::MASK.size_bytes(lanes);
        matches!(ty, Type::Record(_)) && ty.has_lanes() && lanes > 1 && is_small
    }

    fn clear(&mut self, place: &str, ty: &Type) {
        if self.is_record_of_vectors(ty) {
            for (position, field) in ty.fields().iter().enumerate() {
                self.clear(
                    &format!("{place}.{}", field_name(ty.fields(), position)),
                    &field.ty,
                );
            }
            return;
        }
        if let Type::Array { element, len } = ty {
            let index = self.function.namer.fresh(None);
            self.open(&format!(
                "for (u32 {index} = 0u; {index} < {len}u; {index}++)"
            ));
            self.clear(&format!("{place}[{index}]"), element);
            return self.close("");
        }
        let zero = self.declarator(ty, "zero");
        self.line(&format!(
            "{{ {zero} = {}; {place} = zero; }}",
            self.zero(ty)
        ));
    }

    pub(super) fn clear_shared(&mut self, id: VariableId) {
        let size_bytes = self
            .passes
            .module
            .variable(id)
            .ty
            .size_bytes(self.dialect.lanes);
        let name = self.name(id);
        self.line(&format!("SEPTUM_CLEAR_SHARED({name}, {size_bytes}u);"));
    }
}
