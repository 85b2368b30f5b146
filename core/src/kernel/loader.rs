//! Loading kernels onto a device, once for each set of constants.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use septum_lang::abi::MAX_BLOCK_SIZE;
use septum_lang::{Descriptor, Layout, ParamKind, Scalar};

use super::{Catalog, Module};
use crate::backend::LoadedKernel;
use crate::{Device, Result, bail, lock};

const DEFAULT_BLOCK_SIZE: u32 = 256;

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
        let params = || module.kernels().iter().flat_map(|kernel| &kernel.params);
        let is_declared = |name: &str| {
            params().any(|param| param.kind == ParamKind::Constant && param.name == name)
        };
        self.0
            .iter()
            .filter(|(name, _)| is_declared(name))
            .map(|(name, value)| (name.clone(), *value))
            .collect()
    }
}

/// A kernel that is loaded on a device, with its constants. Clones share it.
#[derive(Debug, Clone)]
pub struct Kernel(pub(super) Arc<Loaded>);

/// What a launch needs to know of a parameter.
#[derive(Debug, Clone, Copy)]
pub(super) struct Slot {
    pub layout: Layout,
    pub size_bytes: usize,
    /// A power of two.
    pub align_bytes: usize,
    pub constant: Option<Scalar>,
}

#[derive(Debug)]
pub(super) struct Loaded {
    pub device: u64,
    pub name: &'static str,
    pub descriptor: Arc<Descriptor>,
    pub native: LoadedKernel,
    pub block_size: u32,
    pub params: Vec<Slot>,
    /// How many of them a launch gives.
    pub arguments: usize,
    pub is_safe: bool,
}

impl Kernel {
    /// Its qualified name.
    pub fn name(&self) -> &str {
        self.0.name
    }

    /// Whether it is safe Rust, which [`Stream::launch_safe`](crate::Stream::launch_safe) takes.
    pub fn is_safe(&self) -> bool {
        self.0.is_safe
    }

    /// Its signature.
    pub fn descriptor(&self) -> &Descriptor {
        &self.0.descriptor
    }
}

type Key = (u64, usize, Vec<(String, Scalar)>);

pub(crate) struct Loader {
    catalog: Mutex<Catalog>,
    /// A slot is locked while its kernel loads, so that threads that want the same one wait, and others do not.
    slots: Mutex<HashMap<Key, Arc<Mutex<Option<Kernel>>>>>,
}

impl Loader {
    pub fn new() -> Result<Self> {
        Ok(Self {
            catalog: Mutex::new(Catalog::linked()?),
            slots: Mutex::default(),
        })
    }
}

/// Keeps one copy of each kernel's name for good, so that noting a command costs no reference count.
fn intern(name: String) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = lock(&NAMES);
    names.get(name.as_str()).copied().unwrap_or_else(|| {
        let name = name.leak();
        names.insert(name);
        name
    })
}

impl Device {
    /// Makes a module's kernels known by name on this device, beside those that are linked into the program.
    pub fn register(&self, module: impl Into<Arc<Module>>) -> Result<()> {
        self.0.check_usable()?;
        lock(&self.0.loader.catalog).add(module.into())
    }

    /// The kernels that this device knows by name.
    pub fn catalog(&self) -> Catalog {
        lock(&self.0.loader.catalog).clone()
    }

    /// Loads the kernel `plugin.name`, which has no constants.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.kernel_with(name, &Constants::new())
    }

    /// Loads the kernel `plugin.name`: prebuilt, from the cache, or compiled now. Asking again costs a look-up.
    pub fn kernel_with(&self, name: &str, constants: &Constants) -> Result<Kernel> {
        self.0.check_usable()?;
        let (module, index) = lock(&self.0.loader.catalog).find(name)?;
        let key = (module.id(), index, constants.of_module(&module));
        let slot = lock(&self.0.loader.slots)
            .entry(key.clone())
            .or_default()
            .clone();
        let mut slot = lock(&slot);
        match &*slot {
            Some(kernel) => Ok(kernel.clone()),
            None => Ok(slot.insert(self.load(&module, index, &key.2)?).clone()),
        }
    }

    fn load(
        &self,
        module: &Module,
        index: usize,
        constants: &[(String, Scalar)],
    ) -> Result<Kernel> {
        let (name, descriptor) = (intern(module.kernel_name(index)), &module.kernels()[index]);
        let mut params = Vec::new();
        for param in &descriptor.params {
            let (constant, ty) = (&param.name, &param.element);
            let value = match constants.iter().find(|(name, _)| name == constant) {
                _ if param.kind != ParamKind::Constant => None,
                Some(&(_, value)) if Some(value.ty()) == ty.scalar() => Some(value),
                Some((_, value)) => {
                    bail!(
                        InvalidArgument,
                        "constant `{constant}` of kernel `{name}` is `{ty}`, but was given as `{}`",
                        value.ty()
                    )
                }
                None => bail!(
                    InvalidArgument,
                    "kernel `{name}` needs a value for its constant `{constant}`"
                ),
            };
            params.push(Slot {
                layout: ty.layout(),
                size_bytes: ty.size_bytes(),
                align_bytes: ty.align_bytes(),
                constant: value,
            });
        }
        // Keys from variables come in lower case.
        let sizes = &self.0.options.rtc.launch;
        let configured = sizes
            .get(name)
            .or_else(|| sizes.get(&name.to_lowercase()))
            .copied();
        if let Some(size) =
            configured.filter(|&size| descriptor.block_size.is_some_and(|fixed| fixed != size))
        {
            bail!(
                Config,
                "`rtc.launch` gives kernel `{name}` blocks of {size}, but its signature fixes another size"
            );
        }
        let native = self
            .0
            .backend
            .kernels()
            .load(module, index, constants)
            .map_err(|error| self.0.note_fault(error))?;
        let most = native.max_block_size.min(MAX_BLOCK_SIZE);
        let block_size = descriptor
            .block_size
            .or(configured)
            .unwrap_or(DEFAULT_BLOCK_SIZE.min(most));
        if !(1..=most).contains(&block_size) {
            bail!(
                Unsupported,
                "kernel `{name}` is to have blocks of {block_size} threads, but on this device it can have 1 to {most}"
            );
        }
        let arguments = params.iter().filter(|slot| slot.constant.is_none()).count();
        let descriptor = Arc::new(descriptor.clone());
        Ok(Kernel(Arc::new(Loaded {
            device: self.0.id,
            name,
            descriptor,
            native,
            block_size,
            params,
            arguments,
            is_safe: module.is_native(),
        })))
    }
}
