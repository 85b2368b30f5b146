//! The values that a kernel is specialised with.

use std::collections::BTreeMap;

use septum_lang::{ParamKind, Scalar};

use super::module::Module;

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

    /// Each name with its value, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Scalar)> {
        self.0.iter().map(|(name, value)| (name.as_str(), *value))
    }

    /// Those that a kernel of `module` declares, in the order of their names.
    pub fn of_module(&self, module: &Module) -> Vec<(String, Scalar)> {
        self.iter()
            .filter(|(name, _)| declares_constant(module, name))
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }
}

fn declares_constant(module: &Module, name: &str) -> bool {
    let mut params = module.kernels().iter().flat_map(|kernel| &kernel.params);
    params.any(|param| param.kind == ParamKind::Constant && param.name == name)
}
