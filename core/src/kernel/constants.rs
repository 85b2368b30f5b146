//! The values that a kernel is specialised with.

use std::collections::BTreeMap;

use septum_lang::{ParamKind, Scalar, uniform_constants};

use super::module::Module;
use crate::options::Rtc;

/// Values for `CONSTANT` parameters, by name.
///
/// Give the kernels of one source the same set, and they are compiled together.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Constants(BTreeMap<String, Scalar>);

impl Constants {
    /// No constants.
    pub fn new() -> Self {
        Self::default()
    }

    /// These constants and one more.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Scalar>) -> Self {
        self.0.insert(name.to_owned(), value.into());
        self
    }

    /// These constants, and the bytes of the one struct that every launch will pass as the `UNIFORM`
    /// called `name`. With `rtc.fold_uniforms` it is then folded in.
    #[must_use]
    pub fn with_uniform(mut self, name: &str, bytes: &[u8]) -> Self {
        self.0.extend(uniform_constants(name, bytes));
        self
    }

    /// Each name with its value, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Scalar)> {
        self.0.iter().map(|(name, value)| (name.as_str(), *value))
    }

    /// Those that a kernel of `module` takes under `options`, in the order of their names.
    pub fn of_module(&self, module: &Module, options: &Rtc) -> Vec<(String, Scalar)> {
        let is_taken = |name: &str| {
            let params = module.kernels().iter().flat_map(|kernel| &kernel.params);
            params
                .filter(|param| param.kind == ParamKind::Constant || options.fold_uniforms)
                .any(|param| param.takes_constant(name))
        };
        self.iter()
            .filter(|(name, _)| is_taken(name))
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }
}
