//! Loading kernels onto a device, once for each set of constants.

use std::sync::Arc;

use septum_lang::{Descriptor, Param, ParamKind, Scalar};

use super::cache::KernelKey;
use super::catalog::Catalog;
use super::constants::Constants;
use super::error::LoadError;
use super::handle::{Kernel, KernelInner, ParamInfo};
use super::module::Module;
use super::variant::{Variant, log_forms, setting_of};
use crate::names::Name;
use crate::options::Rtc;
use crate::status::KernelFailures;
use crate::{Device, Error, Result};

impl Device {
    /// Makes a module's kernels known by name on this device, beside those that are linked into the
    /// program. Its signatures are read under the macros in `rtc.flags`.
    pub fn register(&self, module: impl Into<Arc<Module>>) -> Result<()> {
        self.shared.check_usable()?;
        let module = module.into().with_flags(&self.options().rtc.flags)?;
        self.shared.kernels.catalog.lock().add(module)
    }

    /// The kernels that this device knows by name.
    pub fn catalog(&self) -> Catalog {
        self.shared.kernels.catalog.lock().clone()
    }

    /// The names of the kernels loaded so far whose source is native on this device, in order.
    /// Nothing is promised of their bits or their bounds.
    pub fn native_kernels(&self) -> Vec<String> {
        self.shared.kernels.native.lock().iter().cloned().collect()
    }

    /// Loads the kernel `plugin.name`, which has no constants.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.kernel_with(name, &Constants::new())
    }

    /// Loads the kernel `plugin.name`: prebuilt, from the cache, or compiled now. Asking again
    /// costs a look-up.
    ///
    /// A wrong name, constant or block size is a [`LoadError`]. A kernel that needs more than the
    /// device has is a [`LimitError`](crate::LimitError).
    pub fn kernel_with(&self, name: &str, constants: &Constants) -> Result<Kernel> {
        self.shared.check_usable()?;
        let kernels = &self.shared.kernels;
        let (module, index) = kernels.catalog.lock().find(name)?;
        let key = KernelKey {
            module_id: module.id(),
            index,
            constants: constants.of_module(&module, &self.options().rtc),
        };
        let kernel = kernels.get_or_load(&key, || self.load(&module, index, &key.constants))?;
        Ok(kernel.with_row_pass(constants))
    }

    fn load(
        &self,
        module: &Module,
        index: usize,
        constants: &[(String, Scalar)],
    ) -> Result<Kernel> {
        let name = module.kernel_name(index);
        let descriptor = &module.kernels()[index];

        // These checks come first, since compiling can take seconds.
        let mut params = Vec::new();
        for param in &descriptor.params {
            params.push(ParamInfo {
                layout: param.element.layout(),
                size_bytes: param.element.size_bytes(),
                align_bytes: param.element.align_bytes(),
                constant: constant_value(&name, param, constants)?,
            });
        }
        let requested_block_size = self.requested_block_size(&name, descriptor)?;

        let registry = self.shared.backend.kernels();
        let loaded = registry
            .load(module, index, constants)
            .map_err(|error| self.shared.handle_backend_error(error))?;
        let info = &loaded.info;

        let limits = registry.limits();
        limits.check(&name, info)?;
        let max_block_size = limits
            .max_block_size(&name, descriptor, info, requested_block_size)?
            .min(loaded.max_block_size);
        let block_size = choose_block_size(&name, requested_block_size, max_block_size)?;
        if info.is_native {
            self.shared.kernels.native.lock().insert(name.clone());
        }

        let form = self.options().rtc.form_of(&name);
        log_forms(&name, &info.loops, form);

        let argument_count = params
            .iter()
            .filter(|param| param.constant.is_none())
            .count();
        let descriptor = Arc::new(descriptor.clone());
        let inner = Arc::new(KernelInner {
            device_id: self.shared.id,
            name: Name::new(&name),
            failures: KernelFailures::of(&descriptor, info).map(Arc::new),
            is_rust: module.is_rust(),
            descriptor,
            loaded,
            block_size,
            params,
            argument_count,
        });
        let variant = Variant::default();
        Ok(Kernel { inner, variant }.with_form(form))
    }

    /// The block size that the kernel's signature or `rtc.launch` asks for. `None` stands for the
    /// default, which alone may be lowered to fit the device.
    fn requested_block_size(&self, kernel: &str, descriptor: &Descriptor) -> Result<Option<u32>> {
        let rtc = &self.options().rtc;
        let in_effect = rtc.launch_bounds(kernel, descriptor).block_size;
        match setting_of(&rtc.launch, kernel).copied() {
            Some(configured) if configured != in_effect => {
                Err(Error::from(LoadError::BlockSizeFixed {
                    kernel: kernel.to_owned(),
                    configured,
                    fixed: in_effect,
                }))
            }
            None if descriptor.block_size.is_none() => Ok(None),
            _ => Ok(Some(in_effect)),
        }
    }
}

/// The value of a `CONSTANT` parameter, or `None` for a parameter of another kind.
fn constant_value(
    kernel: &str,
    param: &Param,
    constants: &[(String, Scalar)],
) -> Result<Option<Scalar>> {
    if param.kind != ParamKind::Constant {
        return Ok(None);
    }
    let Some(&(_, value)) = constants.iter().find(|(name, _)| *name == param.name) else {
        return Err(Error::from(LoadError::MissingConstant {
            kernel: kernel.to_owned(),
            constant: param.name.clone(),
        }));
    };
    if param.element.scalar() != Some(value.ty()) {
        return Err(Error::from(LoadError::ConstantType {
            kernel: kernel.to_owned(),
            constant: param.name.clone(),
            expected: param.element.clone(),
            given: value.ty(),
        }));
    }
    Ok(Some(value))
}

fn choose_block_size(kernel: &str, requested: Option<u32>, limit: u32) -> Result<u32> {
    let block_size = requested.unwrap_or(Rtc::DEFAULT_BLOCK_SIZE.min(limit));
    if !(1..=limit).contains(&block_size) {
        return Err(Error::from(LoadError::BlockSizeUnsupported {
            kernel: kernel.to_owned(),
            block_size,
            limit,
        }));
    }
    Ok(block_size)
}
