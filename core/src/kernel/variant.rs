//! The choices that a kernel's code takes from each launch, so that they need no compiler.

use std::collections::BTreeMap;

use septum_lang::abi::{self, FORM_SHIFT, ROW_PASS_SHIFT, RowPass};
use septum_lang::{LoopForm, LoopInfo};

use super::constants::Constants;
use super::handle::Kernel;
use crate::options::{Form, Rtc};

/// The key of `rtc.form` that stands for every kernel which has none of its own.
const EVERY_KERNEL: &str = "*";

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Variant {
    form_bits: u64,
    row_pass_bits: u64,
    /// Whether a launch is checked, and then does nothing.
    pub is_idle: bool,
}

impl Variant {
    /// For the word with a launch's shape.
    #[inline]
    pub fn shape_bits(self) -> u64 {
        self.form_bits | self.row_pass_bits
    }
}

impl Kernel {
    /// The same kernel, with its loops in this form on the CPU, whatever `rtc.form` says. A loop
    /// that has only the scalar form keeps that.
    #[must_use]
    pub fn with_form(&self, form: Form) -> Self {
        let form = match form {
            _ if !self.info().has_forms() => abi::Form::Auto,
            Form::Auto => abi::Form::Auto,
            Form::Lanes => abi::Form::Lanes,
            Form::Scalar => abi::Form::Scalar,
        };
        let mut kernel = self.clone();
        kernel.variant.form_bits = (form as u64) << FORM_SHIFT;
        kernel
    }

    /// The kernel as one of the launches that put rows in order, if `constants` ask for that.
    pub(super) fn with_row_pass(mut self, constants: &Constants) -> Self {
        let asked = constants.iter().find_map(|(name, value)| {
            let counter = name.strip_prefix(RowPass::CONSTANT_PREFIX)?;
            Some((counter, RowPass::from_number(value.bits())?))
        });
        let Some((counter, pass)) = asked else {
            return self;
        };

        let info = self.info();
        if info.counter.as_deref() == Some(counter) {
            self.variant.row_pass_bits = (pass as u64) << ROW_PASS_SHIFT;
        } else if pass == RowPass::Note {
            if info.contended_spans.iter().any(|span| span == counter) {
                tracing::warn!(
                    "the order of the rows of `{}` depends on its threads. For a fixed one, use \
                     `{counter}` only in `ATOMIC_ADD(&{counter}[0], …)` inside a parallel loop, and \
                     use the result of no other atomic",
                    self.name()
                );
            }
            // The second launch does all, as a plain one.
            self.variant.is_idle = true;
        }
        self
    }
}

impl Rtc {
    /// The form that it gives the kernel with the qualified name `kernel`.
    pub fn form_of(&self, kernel: &str) -> Form {
        let forms = &self.form;
        // A debugger shows the author's variables in the scalar form only.
        let default = if self.debug_info {
            Form::Scalar
        } else {
            Form::Auto
        };
        let configured = setting_of(forms, kernel).or(forms.get(EVERY_KERNEL));
        configured.copied().unwrap_or(default)
    }
}

/// What a table of the configuration has for a kernel.
pub(super) fn setting_of<'t, T>(table: &'t BTreeMap<String, T>, kernel: &str) -> Option<&'t T> {
    // Keys that come from environment variables are in lower case.
    table
        .get(kernel)
        .or_else(|| table.get(&kernel.to_lowercase()))
}

/// Tells which form each of a kernel's loops has, and why.
pub(super) fn log_forms(kernel: &str, loops: &[LoopInfo], configured: Form) {
    for own_loop in loops {
        let outcome = match configured {
            Form::Lanes if own_loop.form != LoopForm::Scalar => "runs in lanes",
            Form::Scalar if own_loop.form != LoopForm::Scalar => "is scalar",
            _ => {
                tracing::info!("`{kernel}`, {own_loop}");
                continue;
            }
        };
        let LoopInfo { file, line, .. } = own_loop;
        tracing::info!("`{kernel}`, {file}:{line}: the loop {outcome}, as configured");
    }
}
