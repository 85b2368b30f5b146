//! A shared library's stage as a [`Stage`]. The library calls back through the tables of
//! `septum_plugin.h`.

mod primitives;
mod run_table;
mod running;
mod server;
mod setup_table;

use std::ffi::c_void;

use septum_core::Result;
use septum_sdk::abi::{DestroyFn, PrepareFn, RunFn, StageEntry};
use septum_sdk::host::SetupHost;
use septum_sdk::{Context, Setup, Stage};

use self::primitives::Primitives;
use self::run_table::Running;
use self::running::in_stage;
pub(super) use self::running::running_stage;
use self::server::{CallError, Server};
use self::setup_table::Preparing;
use super::carried::CarriedKernels;

/// The functions of a `SeptumStage`.
#[derive(Clone, Copy)]
pub(super) struct StageFunctions {
    /// The stage's qualified name.
    name: &'static str,
    data: *const c_void,
    prepare: PrepareFn,
    run: RunFn,
    destroy: Option<DestroyFn>,
    carried: &'static CarriedKernels,
}

// SAFETY: the header has the data stay as it is, and lets any thread call the functions.
unsafe impl Sync for StageFunctions {}

impl StageFunctions {
    /// Gives `None` if the entry lacks a function that it must have.
    ///
    /// # Safety
    ///
    /// The entry keeps to the header, and its library is never unloaded.
    pub unsafe fn of(
        name: &'static str,
        entry: &StageEntry,
        carried: &'static CarriedKernels,
    ) -> Option<Self> {
        Some(Self {
            name,
            data: entry.data,
            prepare: entry.prepare?,
            run: entry.run?,
            destroy: entry.destroy,
            carried,
        })
    }

    pub fn prepare(self, host: &mut dyn SetupHost) -> Result<Box<dyn Stage>> {
        let mut primitives = Primitives::default();
        let mut server = Server::new(Preparing {
            host,
            carried: self.carried,
            primitives: &mut primitives,
        });
        let mut state = std::ptr::null_mut();
        let table = setup_table::new(&raw mut server);
        // SAFETY: the table and its server outlive the call.
        let status = in_stage(self.name, || unsafe {
            (self.prepare)(self.data, &table, &mut state)
        });
        server.into_result(status)?;
        Ok(Box::new(LibraryStage {
            functions: self,
            primitives,
            state,
        }))
    }
}

struct LibraryStage {
    functions: StageFunctions,
    primitives: Primitives,
    /// What the library's `prepare` made.
    state: *mut c_void,
}

// SAFETY: the header lets any thread call `run` and `destroy`.
unsafe impl Send for LibraryStage {}
// SAFETY: the header has `run` leave the state as it is.
unsafe impl Sync for LibraryStage {}

impl Stage for LibraryStage {
    fn prepare(_: &mut Setup<'_>) -> Result<Self> {
        Err(CallError::NoEntry.into())
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let mut server = Server::new(Running {
            cx,
            primitives: &self.primitives,
        });
        let table = run_table::new(&raw mut server, cx.host().rows());
        // SAFETY: `prepare` made the state, and the table and its server outlive the call.
        let status = in_stage(self.functions.name, || unsafe {
            (self.functions.run)(self.state, &table)
        });
        server.into_result(status)
    }
}

impl Drop for LibraryStage {
    fn drop(&mut self) {
        if let Some(destroy) = self.functions.destroy {
            // SAFETY: the state is not used again.
            in_stage(self.functions.name, || unsafe { destroy(self.state) });
        }
    }
}
