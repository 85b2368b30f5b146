//! The kernels that one device knows by name, and those that it has loaded.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use septum_lang::Scalar;

use super::catalog::Catalog;
use super::handle::Kernel;
use crate::Result;

/// A kernel is loaded once for each of these.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct KernelKey {
    pub module_id: u64,
    /// The kernel's index in its module.
    pub index: usize,
    pub constants: Vec<(String, Scalar)>,
}

/// It is locked while its kernel loads, so only the threads that want the same kernel wait.
type KernelSlot = Arc<Mutex<Option<Kernel>>>;

pub(crate) struct KernelCache {
    pub(super) catalog: Mutex<Catalog>,
    /// The names of the loaded kernels that are native.
    pub(super) native: Mutex<BTreeSet<String>>,
    slots: Mutex<HashMap<KernelKey, KernelSlot>>,
}

impl KernelCache {
    pub fn new() -> Result<Self> {
        Ok(Self {
            catalog: Mutex::new(Catalog::linked()?),
            native: Mutex::default(),
            slots: Mutex::default(),
        })
    }

    /// An error of `load` is not kept, so the next call tries again.
    pub(super) fn get_or_load(
        &self,
        key: &KernelKey,
        load: impl FnOnce() -> Result<Kernel>,
    ) -> Result<Kernel> {
        let slot = self.slots.lock().entry(key.clone()).or_default().clone();
        let mut slot = slot.lock();
        if let Some(kernel) = &*slot {
            return Ok(kernel.clone());
        }
        let kernel = load()?;
        *slot = Some(kernel.clone());
        Ok(kernel)
    }
}
