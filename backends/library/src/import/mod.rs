//! A library's `SeptumBackend` as a [`Factory`].
//!
//! The library is trusted to keep to the header, and is never unloaded. The `unsafe` blocks in this
//! folder rest on that.

mod device;
mod event;
mod kernels;
mod stream;

use std::ffi::{CString, c_void};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use septum_core::backend::{DeviceBackend, DeviceInfo, Factory, Precompiler};
use septum_core::{Error, ErrorDetail, ErrorKind, Module, Options, Result};
use septum_sdk::abi::{OK, Status, c_string, read_entry, read_str};

use self::device::{LibraryDevice, OpenDevice};
use self::kernels::LibraryToolchain;
use crate::abi::{BackendEntry, DeviceList, Handle, RawDeviceInfo, kind_of};

/// Calls a function of the backend that gives a status. One that it lacks is unsupported.
macro_rules! call {
    ($backend:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let backend: &$crate::import::Backend = $backend;
        match backend.entry.$function {
            // SAFETY: the handles are alive, and each pointer outlives the call.
            Some(function) => backend.check(unsafe { function($($argument),*) }),
            None => Err(backend.lacks(stringify!($function))),
        }
    }};
}
use call;

/// The backend that the library at `path` offers.
///
/// # Safety
///
/// `entry` is a `SeptumBackend` that keeps to the header, in a library that is never unloaded.
pub unsafe fn import(entry: *const c_void, path: &Path) -> Result<&'static dyn Factory> {
    // SAFETY: the caller's duty.
    let entry = unsafe { read_entry(entry.cast::<BackendEntry>()) }?;
    // SAFETY: the caller's duty.
    let name = unsafe { read_str(entry.name) }?;
    if let Some(function) = entry.missing_function() {
        return Err(ImportError::Incomplete { name, function }.into());
    }

    let path = path.to_owned();
    let backend = Box::leak(Box::new(Backend { entry, name, path }));
    Ok(Box::leak(Box::new(LibraryFactory(backend))))
}

struct Backend {
    entry: BackendEntry,
    name: &'static str,
    path: PathBuf,
}

impl Backend {
    #[inline]
    fn check(&self, status: Status) -> Result<()> {
        if status == OK {
            return Ok(());
        }
        Err(self.last_error(status))
    }

    #[cold]
    fn last_error(&self, status: Status) -> Error {
        // SAFETY: the message lasts until this thread's next call.
        let message = self
            .entry
            .error
            .and_then(|error| unsafe { read_str(error()) }.ok());
        match message {
            Some(message) if !message.is_empty() => Error::new(kind_of(status), message),
            _ => ImportError::NoMessage { status }.into(),
        }
    }

    fn lacks(&self, function: &'static str) -> Error {
        let name = self.name;
        ImportError::Lacks { name, function }.into()
    }

    fn in_library(&self, error: &Error) -> Error {
        error.context(format_args!("plugin `{}`", self.path.display()))
    }
}

struct LibraryFactory(&'static Backend);

impl LibraryFactory {
    fn open_device(&self, index: usize, options: &Options) -> Result<Arc<OpenDevice>> {
        let Self(backend) = *self;
        let settings = settings_json(options)?;
        let mut handle = Handle::default();
        call!(
            backend,
            open(backend.entry.data, index, settings.as_ptr(), &mut handle)
        )?;
        Ok(Arc::new(OpenDevice { backend, handle }))
    }
}

impl Factory for LibraryFactory {
    fn name(&self) -> &'static str {
        self.0.name
    }

    fn devices(&self, options: &Options) -> Result<Vec<DeviceInfo>> {
        unsafe extern "C" fn add(found: *mut c_void, device: *const RawDeviceInfo) {
            // SAFETY: the list is that from below, and the device keeps to the header.
            unsafe { (*found.cast::<Vec<Result<DeviceInfo>>>()).push(read_device(device)) };
        }

        let Self(backend) = *self;
        let settings = settings_json(options)?;
        let mut found: Vec<Result<DeviceInfo>> = Vec::new();
        let list = DeviceList {
            host: (&raw mut found).cast(),
            add,
        };
        let listed = call!(
            backend,
            devices(backend.entry.data, settings.as_ptr(), &list)
        );
        let devices = listed.and_then(|()| found.into_iter().collect::<Result<Vec<_>>>());

        let mut devices = devices.map_err(|error| backend.in_library(&error))?;
        for device in &mut devices {
            device.backend = backend.name.to_owned();
        }
        Ok(devices)
    }

    fn open(&self, index: usize, options: &Options) -> Result<Arc<dyn DeviceBackend>> {
        let Some(info) = self.devices(options)?.into_iter().nth(index) else {
            return Err(ImportError::NoSuchDevice { index }.into());
        };
        let opened = self.open_device(index, options);
        let device = opened.and_then(|device| LibraryDevice::new(device, info, options));
        Ok(Arc::new(device.map_err(|error| self.0.in_library(&error))?))
    }

    fn runs(&self, module: &Module) -> bool {
        !module.is_rust() && (self.0.entry.runs_cpp != 0 || !module.source().is_cpp())
    }

    fn is_automatic(&self) -> bool {
        self.0.entry.is_automatic != 0
    }

    /// It needs the device.
    fn precompiler(&self, options: &Options) -> Result<Box<dyn Precompiler>> {
        let index = options.device.find(&self.devices(options)?)?;
        let toolchain = self
            .open_device(index, options)
            .and_then(LibraryToolchain::new);
        septum_rtc::precompiler(
            toolchain.map_err(|error| self.0.in_library(&error))?,
            options,
        )
    }
}

fn settings_json(options: &Options) -> Result<CString> {
    let json = serde_json::to_string(options).map_err(ImportError::Settings)?;
    Ok(c_string(&json))
}

/// A device's description, as yet without its backend's name.
///
/// # Safety
///
/// It keeps to the header.
unsafe fn read_device(device: *const RawDeviceInfo) -> Result<DeviceInfo> {
    // SAFETY: the caller's duty.
    unsafe {
        let raw = read_entry(device)?;
        let mut info = DeviceInfo::new("", read_str(raw.name)?, raw.memory_bytes);
        info.details = read_str(raw.details).unwrap_or_default().to_owned();
        if raw.largest_allocation_bytes != 0 {
            info.largest_allocation_bytes = raw.largest_allocation_bytes;
        }
        info.is_accelerator = raw.is_accelerator != 0;
        info.shares_host_memory = raw.shares_host_memory != 0;
        Ok(info)
    }
}

#[derive(Debug, thiserror::Error)]
enum ImportError {
    #[error("its backend `{name}` lacks the function `{function}`")]
    Incomplete {
        name: &'static str,
        function: &'static str,
    },
    #[error("backend `{name}` has no function `{function}`")]
    Lacks {
        name: &'static str,
        function: &'static str,
    },
    #[error("the backend failed with status {status}, and gave no message")]
    NoMessage { status: Status },
    #[error("it has no device {index}")]
    NoSuchDevice { index: usize },
    #[error("the settings cannot be passed to a backend: {0}")]
    Settings(#[source] serde_json::Error),
}

impl ErrorDetail for ImportError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Incomplete { .. } => ErrorKind::Plugin,
            Self::Lacks { .. } => ErrorKind::Unsupported,
            Self::NoMessage { status } => kind_of(*status),
            Self::NoSuchDevice { .. } => ErrorKind::Unavailable,
            Self::Settings(_) => ErrorKind::Config,
        }
    }
}
