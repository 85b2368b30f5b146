//! Kernels by name.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::error::LoadError;
use super::module::{LinkedModule, Module};
use crate::{Error, Result};

/// The kernels that can be asked for, by their qualified names.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    kernels: BTreeMap<String, CatalogEntry>,
}

#[derive(Debug, Clone)]
struct CatalogEntry {
    module: Arc<Module>,
    /// The kernel's index in the module.
    index: usize,
}

impl CatalogEntry {
    /// The kernel's name without its plugin.
    fn short_name(&self) -> &str {
        &self.module.kernels()[self.index].name
    }

    fn is_built_in(&self) -> bool {
        self.module.origin().is_built_in()
    }
}

impl Catalog {
    /// The kernels of the plugins that are linked into the program.
    pub fn linked() -> Result<Self> {
        static LINKED: OnceLock<Result<Catalog>> = OnceLock::new();

        LINKED.get_or_init(Self::collect_linked).clone()
    }

    fn collect_linked() -> Result<Self> {
        let mut modules = Vec::new();
        for linked in inventory::iter::<LinkedModule> {
            modules.push((linked.make)()?);
        }
        // The linker's order must not decide how a clash of names is worded.
        modules.sort_by(|a, b| {
            let by_origin = a.origin().cmp(b.origin());
            by_origin.then_with(|| a.source().name().cmp(b.source().name()))
        });

        let mut catalog = Self::default();
        for module in modules {
            catalog.add(Arc::new(module))?;
        }
        Ok(catalog)
    }

    /// Adds a module's kernels, or none of them if a name is taken. Adding the same source again
    /// changes nothing.
    pub fn add(&mut self, module: Arc<Module>) -> Result<()> {
        let names: Vec<String> = (0..module.kernels().len())
            .map(|index| module.kernel_name(index))
            .collect();

        for name in &names {
            let Some(known) = self.kernels.get(name) else {
                continue;
            };
            if known.module.source().text() == module.source().text() {
                return Ok(());
            }
            return Err(Error::from(LoadError::Duplicate {
                kernel: name.clone(),
                first: known.module.origin().clone(),
                second: module.origin().clone(),
            }));
        }

        for (index, name) in names.into_iter().enumerate() {
            let module = module.clone();
            self.kernels.insert(name, CatalogEntry { module, index });
        }
        Ok(())
    }

    /// A kernel's module, and its index there.
    ///
    /// The plugin may be left out of a name that only one plugin has. Other plugins take precedence
    /// over septum's own, so that a new built-in kernel never makes such a name ambiguous.
    pub fn find(&self, name: &str) -> Result<(Arc<Module>, usize)> {
        let entry = match self.kernels.get(name) {
            Some(entry) => entry,
            None => self.find_by_short_name(name)?,
        };
        Ok((entry.module.clone(), entry.index))
    }

    fn find_by_short_name(&self, name: &str) -> Result<&CatalogEntry> {
        let mut matches: Vec<&CatalogEntry> = self
            .kernels
            .values()
            .filter(|entry| entry.short_name() == name)
            .collect();
        if matches.iter().any(|entry| !entry.is_built_in()) {
            matches.retain(|entry| !entry.is_built_in());
        }

        let error = match matches[..] {
            [only] => return Ok(only),
            [] => LoadError::NotFound {
                name: name.to_owned(),
                known: self.kernels.keys().cloned().collect(),
            },
            [first, second, ..] => LoadError::Ambiguous {
                name: name.to_owned(),
                first: first.module.kernel_name(first.index),
                second: second.module.kernel_name(second.index),
            },
        };
        Err(error.into())
    }

    /// Every kernel in the order of names: its name, its module and its index there.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Arc<Module>, usize)> {
        self.kernels
            .iter()
            .map(|(name, entry)| (name.as_str(), &entry.module, entry.index))
    }
}
