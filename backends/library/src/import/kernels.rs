//! A library's compiler and linker, for the host's registry.

use std::ffi::CString;
use std::ptr::null;
use std::sync::Arc;

use septum_core::Result;
use septum_core::backend::{KernelId, KernelLimits, LoadedKernel};
use septum_core::lang::{Isa, Target};
use septum_rtc::{Job, Linker, Maths, Toolchain, with_timeout};
use septum_sdk::abi::{c_string, read_str};

use super::call;
use super::device::OpenDevice;
use crate::abi::{CompileJob, CompilerInfo, Output, RawKernel, Str, maths_code, target_of};

pub(super) struct LibraryToolchain {
    device: Arc<OpenDevice>,
    target: Target,
    isa: Isa,
    limits: KernelLimits,
    arch: String,
}

impl LibraryToolchain {
    pub fn new(device: Arc<OpenDevice>) -> Result<Self> {
        let mut info = CompilerInfo::new(null(), &KernelLimits::default());
        call!(device.backend, describe_compiler(device.handle, &mut info))?;
        // SAFETY: the header has the name last.
        let (target, isa) = target_of(unsafe { read_str(info.target) }?)?;
        let arch = strings_from(|name| call!(device.backend, arch(device.handle, name)))?;
        Ok(Self {
            target,
            isa,
            limits: info.limits(target),
            arch: arch.concat(),
            device,
        })
    }
}

impl Toolchain for LibraryToolchain {
    fn target(&self) -> Target {
        self.target
    }

    fn isa(&self) -> Isa {
        self.isa
    }

    fn limits(&self) -> KernelLimits {
        self.limits
    }

    /// It has the backend's name, since another backend's code for the same hardware may not load.
    fn arch(&self) -> String {
        format!("{}:{}", self.device.backend.name, self.arch)
    }

    fn flags(&self, maths: Maths) -> Result<Vec<String>> {
        let device = &self.device;
        strings_from(|flags| {
            call!(
                device.backend,
                flags(device.handle, maths_code(maths), flags)
            )
        })
    }

    fn identity(&self) -> Result<String> {
        let device = &self.device;
        let parts =
            strings_from(|identity| call!(device.backend, identity(device.handle, identity)))?;
        Ok(parts.join(", "))
    }

    fn compile(&self, job: &Job<'_>) -> Result<Vec<u8>> {
        let device = self.device.clone();
        let name = c_string(job.name);
        let text = c_string(job.text);
        let flags = job.flags.to_vec();
        let is_cpp = job.is_cpp.into();

        with_timeout(job, move || {
            let flags = StringList::new(&flags);
            let job = CompileJob {
                size: size_of::<CompileJob>(),
                name: name.as_ptr(),
                text: text.as_ptr(),
                flags: flags.as_ptr(),
                is_cpp,
            };
            let (outcome, parts) =
                Output::collect(|code| call!(device.backend, compile(device.handle, &job, code)));
            outcome.map(|()| parts.concat())
        })
    }
}

pub(super) struct LibraryLinker(pub Arc<OpenDevice>);

impl Linker for LibraryLinker {
    fn link(&self, code: &[u8], flags: &[String], symbols: &[String]) -> Result<Vec<LoadedKernel>> {
        let Self(device) = self;
        let mut kernels = vec![RawKernel::default(); symbols.len()];
        let flags = StringList::new(flags);
        let symbols = StringList::new(symbols);
        call!(
            device.backend,
            link(
                device.handle,
                code.as_ptr(),
                code.len(),
                flags.as_ptr(),
                symbols.as_ptr(),
                kernels.as_mut_ptr()
            )
        )?;

        let loaded = |raw: &RawKernel| LoadedKernel::new(KernelId(raw.kernel), raw.max_block_size);
        Ok(kernels.iter().map(loaded).collect())
    }
}

fn strings_from(call: impl FnOnce(&Output) -> Result<()>) -> Result<Vec<String>> {
    let (outcome, items) = Output::collect(call);
    outcome?;
    let strings = items
        .iter()
        .map(|item| String::from_utf8_lossy(item).into_owned());
    Ok(strings.collect())
}

/// C strings, in a list that ends in null.
struct StringList {
    pointers: Vec<Str>,
    _strings: Vec<CString>,
}

impl StringList {
    fn new(strings: &[String]) -> Self {
        let strings: Vec<CString> = strings.iter().map(|string| c_string(string)).collect();
        let pointers = strings.iter().map(|string| string.as_ptr());
        Self {
            pointers: pointers.chain([null()]).collect(),
            _strings: strings,
        }
    }

    fn as_ptr(&self) -> *const Str {
        self.pointers.as_ptr()
    }
}
