//! Kernels by name.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use septum_lang::did_you_mean;

use super::{LinkedModule, Module};
use crate::{Result, bail};

/// The kernels that can be asked for, by their qualified names.
#[derive(Debug, Clone, Default)]
pub struct Catalog(BTreeMap<String, (Arc<Module>, usize)>);

impl Catalog {
    /// The kernels of the plugins that are linked into the program.
    pub fn linked() -> Result<Self> {
        static LINKED: OnceLock<Result<Catalog>> = OnceLock::new();
        let collect = || {
            let mut modules = inventory::iter::<LinkedModule>
                .into_iter()
                .map(|linked| linked.0())
                .collect::<Result<Vec<_>>>()?;
            modules.sort_by(|a, b| {
                (a.origin(), a.source().name()).cmp(&(b.origin(), b.source().name()))
            });
            let mut catalog = Self::default();
            modules
                .into_iter()
                .try_for_each(|module| catalog.add(Arc::new(module)))?;
            Ok(catalog)
        };
        LINKED.get_or_init(collect).clone()
    }

    /// Adds a module's kernels, or none of them if a name is taken. Adding the same source again changes nothing.
    pub fn add(&mut self, module: Arc<Module>) -> Result<()> {
        let names: Vec<String> = (0..module.kernels().len())
            .map(|index| module.kernel_name(index))
            .collect();
        if let Some((name, (other, _))) = names.iter().find_map(|name| self.0.get_key_value(name)) {
            if other.source().text() == module.source().text() {
                return Ok(());
            }
            bail!(
                Plugin,
                "kernel `{name}` comes both from {} and from {}; rename one",
                other.origin(),
                module.origin()
            );
        }
        self.0.extend(
            names
                .into_iter()
                .enumerate()
                .map(|(index, name)| (name, (module.clone(), index))),
        );
        Ok(())
    }

    /// A kernel's module, and its index there. The plugin may be left out of a name that only one plugin has.
    /// septum's own plugins give way to others, so that their new kernels spoil no such name.
    pub fn find(&self, name: &str) -> Result<(Arc<Module>, usize)> {
        if let Some(found) = self.0.get(name) {
            return Ok(found.clone());
        }
        let mut matches: Vec<_> = self
            .0
            .iter()
            .filter(|(_, (module, index))| module.kernels()[*index].name == name)
            .collect();
        if !matches
            .iter()
            .all(|(_, (module, _))| is_built_in(module.origin()))
        {
            matches.retain(|(_, (module, _))| !is_built_in(module.origin()));
        }
        match matches.as_slice() {
            [(_, found)] => Ok((*found).clone()),
            [] => bail!(
                NotFound,
                "there is no kernel `{name}`{}",
                did_you_mean(name, self.0.keys())
            ),
            [(first, _), (second, _), ..] => bail!(
                NotFound,
                "`{name}` could be `{first}` or `{second}`; say which"
            ),
        }
    }

    /// Every kernel in the order of names: its name, its module and its index there.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Arc<Module>, usize)> {
        self.0
            .iter()
            .map(|(name, (module, index))| (name.as_str(), module, *index))
    }
}

/// Whether a kernel or a stage with this origin is from a crate of septum's.
pub fn is_built_in(origin: &str) -> bool {
    origin.starts_with("crate septum-")
}
