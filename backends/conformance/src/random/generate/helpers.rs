//! Functions that a kernel calls, and the calls.
//!
//! Each takes the item `i` first, and has a `hash` of its own, on which its result depends.

use super::Generator;
use super::expressions::{Expr, Precedence};
use super::numbers::Number;
use super::pointers::PointerType;
use super::scope::{Returns, Variable};

#[derive(Clone)]
pub(super) struct Helper {
    name: String,
    params: Vec<Param>,
    returns: Returns,
}

#[derive(Clone, Copy)]
enum Param {
    Number(Number),
    Pointer(PointerType),
    Record,
}

impl Helper {
    fn has_side_effects(&self) -> bool {
        let is_output = |param: &Param| matches!(param, Param::Pointer(ty) if ty.is_writable);
        self.params.iter().any(is_output)
    }
}

impl Generator {
    pub(super) fn define_helpers(&mut self) {
        for _ in 0..self.pick(&[0, 0, 1, 1, 2]) {
            self.in_scope(Self::define_helper);
        }
    }

    fn define_helper(&mut self) {
        let name = self.global_name("helper");
        let mut params = vec![Param::Number(self.number_type())];
        if self.one_in(2) {
            params.push(Param::Pointer(PointerType {
                pointee: Number::U32,
                len: 1 + self.below(3),
                is_writable: self.one_in(2),
            }));
        }
        params.push(match self.below(4) {
            0 => Param::Record,
            _ => Param::Number(self.number_type()),
        });

        self.scope
            .variables
            .push(Variable::read_only("i", Number::U32));
        let declarations: Vec<String> = params.iter().map(|&it| self.add_param(it)).collect();
        let returns = match self.scope.records.first() {
            Some(record) => Returns::Record(record.clone()),
            None => Returns::Number(self.number_type()),
        };
        let result_type = match returns {
            Returns::Number(ty) => self.spelling(ty).to_owned(),
            Returns::Record(_) => self.record.name.clone(),
        };
        self.scope.returns = Some(returns.clone());

        let qualifier = self.pick(&["static", "static inline", "FUNCTION"]);
        let declarations = declarations.join(", ");
        self.write(format!(
            "{qualifier} {result_type} {name}(u32 i, {declarations}) {{
                 u64 hash = 1;"
        ));
        self.statements(1);
        if self.one_in(2) {
            self.conditional_jump();
        }
        self.statements(2);
        self.write_folds();
        let last = self.return_statement();
        self.write(last);
        self.write("}");

        self.helpers.push(Helper {
            name,
            params,
            returns,
        });
    }

    /// Brings a parameter into scope, and gives its declaration.
    fn add_param(&mut self, param: Param) -> String {
        let name = self.local_name("x");
        match param {
            Param::Number(ty) => {
                self.add_variable(Variable::writable(&name, ty));
                format!("{} {name}", ty.name())
            }
            Param::Pointer(ty) => {
                // The caller may pass its row of `rows`.
                self.scope.arrays.push(ty.array(&name, false));
                ty.declare(&name)
            }
            Param::Record => {
                self.add_record(&name);
                format!("{} {name}", self.record.name)
            }
        }
    }

    pub(super) fn return_statement(&mut self) -> String {
        match self.scope.returns.clone().expect("it is in a helper") {
            Returns::Record(name) => format!("return {name}.parts[0] = hash % 100u, {name};"),
            Returns::Number(ty) if ty.is_float() => {
                let value = self.expression(1).at(Precedence::Sum);
                format!("return {value} + (i8)hash;")
            }
            Returns::Number(Number::Bool) => "return hash & 8u;".to_owned(),
            Returns::Number(_) => {
                format!("return {} ^ hash;", self.integer(1).at(Precedence::BitXor))
            }
        }
    }

    /// A call that can be an operand, if there is a helper for that.
    pub(super) fn call(&mut self, depth: u32) -> Option<Expr> {
        let allows_side_effects = !self.is_plain_c();
        let helper = self.pick_where(&self.helpers.clone(), |helper| {
            allows_side_effects || !helper.has_side_effects()
        })?;
        let Returns::Number(ty) = helper.returns else {
            return None;
        };
        Some(Expr::primary(self.call_text(&helper, depth)?, ty))
    }

    /// Declares a variable with the result of a call. Even in C, that may have side effects.
    pub(super) fn call_statement(&mut self) {
        let Some(helper) = self.pick_where(&self.helpers.clone(), |_| true) else {
            return self.assignment();
        };
        if matches!(helper.returns, Returns::Record(_)) && self.scope.records.is_empty() {
            self.declare_record();
        }
        let Some(call) = self.call_text(&helper, 1) else {
            return self.assignment();
        };
        let name = self.local_name("v");
        match helper.returns {
            Returns::Number(ty) => {
                self.write(format!("{} {name} = {call};", ty.name()));
                self.add_variable(Variable::writable(name, ty));
            }
            Returns::Record(_) => {
                self.write(format!("{} {name} = {call};", self.record.name));
                self.add_record(&name);
            }
        }
    }

    /// Gives nothing if an argument cannot be found in this scope.
    fn call_text(&mut self, helper: &Helper, depth: u32) -> Option<String> {
        self.calls_left = self.calls_left.checked_sub(1)?;
        let mut arguments = Vec::new();
        for &param in &helper.params {
            arguments.push(match param {
                Param::Number(ty) => self.convertible_to(ty, depth).argument(),
                Param::Pointer(ty) => self.pointer(ty)?.text,
                Param::Record => self.pick_where(&self.scope.records.clone(), |_| true)?,
            });
        }
        Some(format!("{}(i, {})", helper.name, arguments.join(", ")))
    }

    pub(super) fn has_helpers(&self) -> bool {
        !self.helpers.is_empty()
    }
}
