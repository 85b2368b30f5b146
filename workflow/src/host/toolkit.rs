//! Runs code that was written for stages, such as the primitives, on a program's own streams.

use septum_core::{Constants, Device, Error, ErrorDetail, ErrorKind, Result, ScalarType, Stream};
use septum_sdk::host::SetupHost;
use septum_sdk::{Need, Setup, TextKind};

use super::load::generated_module;
use super::ports::{NumberedKernel, Ports, new_kernel_number};
use super::session::Session;

/// Tools that were prepared from a [`Setup`], with their kernels loaded on one device.
///
/// ```
/// # use septum_cpu as _;
/// use septum_primitives::Scan;
/// use septum_workflow::Toolkit;
///
/// let device = septum_core::Device::open(&Default::default())?;
/// let stream = device.stream("main")?;
/// let counts = stream.upload("counts", &[3, 1, 4, 0])?;
///
/// let toolkit = Toolkit::new(&device, Scan::<u32>::new)?;
/// toolkit.run(&stream, |scan, session| {
///     scan.exclusive(session.context(), &session.span(&counts)?)
/// })?;
/// assert_eq!(stream.read(&counts)?, [0, 3, 4, 8]);
/// # Ok::<(), septum_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Toolkit<T> {
    tools: T,
    kernels: Vec<NumberedKernel>,
}

impl<T> Toolkit<T> {
    /// Runs `prepare`, and loads the kernels that it asks for.
    pub fn new(device: &Device, prepare: impl FnOnce(&mut Setup<'_>) -> Result<T>) -> Result<Self> {
        let mut loader = KernelLoader {
            device,
            kernels: Vec::new(),
        };
        let tools = prepare(&mut Setup::new(&mut loader))?;
        Ok(Self {
            tools,
            kernels: loader.kernels,
        })
    }

    /// Hands `work` the tools, and a session whose commands go to `stream`.
    pub fn run<R>(
        &self,
        stream: &Stream,
        work: impl FnOnce(&T, &Session<'_>) -> Result<R>,
    ) -> Result<R> {
        let ports = Ports {
            kernels: &self.kernels,
            ..Ports::default()
        };
        work(&self.tools, &Session::new(stream, ports))
    }
}

/// A setup that has kernels, and no parameters or columns.
struct KernelLoader<'a> {
    device: &'a Device,
    kernels: Vec<NumberedKernel>,
}

// SAFETY: each kernel gets a new number.
unsafe impl SetupHost for KernelLoader<'_> {
    fn parameter(&self, _name: &str) -> Option<String> {
        None
    }

    fn column(&self, _name: &str) -> Option<Option<ScalarType>> {
        None
    }

    fn column_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn input(&mut self, name: &str, _need: Need) -> Result<u32> {
        Err(NoColumns::named(name))
    }

    fn guess(&mut self, _parameter: &str, _chosen: &[String], _rivals: &[String]) -> Result<()> {
        Ok(())
    }

    fn output(&mut self, _table: &str, name: &str, _ty: ScalarType) -> Result<u32> {
        Err(NoColumns::named(name))
    }

    fn kernel(&mut self, name: &str, constants: &Constants) -> Result<u32> {
        let kernel = self.device.kernel_with(name, constants)?;
        let number = new_kernel_number();
        self.kernels.push(NumberedKernel { number, kernel });
        Ok(number)
    }

    fn note(&mut self, _text: &str) {}

    fn replayable(&mut self) {}

    fn text_kind(&self, _name: &str) -> Option<TextKind> {
        None
    }

    fn add_source(&mut self, text: &str) -> Result<String> {
        let module = generated_module(text)?;
        self.device.register(module.clone())?;
        Ok(module.plugin().to_owned())
    }

    fn derived(&mut self, name: &str, _inputs: &[u32]) -> Result<u32> {
        Err(NoColumns::named(name))
    }

    fn select_rows(&mut self, into: &str) -> Result<u32> {
        Err(NoColumns::named(into))
    }

    fn aggregate(&mut self, table: &str, _keys: &[String]) -> Result<()> {
        Err(NoColumns::named(table))
    }

    fn sum_terms(&mut self, _table: &str, column: &str) -> Result<Option<u32>> {
        Err(NoColumns::named(column))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("column `{name}`: only a workflow has columns")]
struct NoColumns {
    name: String,
}

impl NoColumns {
    fn named(name: &str) -> Error {
        let name = name.to_owned();
        Self { name }.into()
    }
}

impl ErrorDetail for NoColumns {
    fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidArgument
    }
}
