//! A Rust crate's kernels, stages and workflows as a shared library. No panic gets out of it.

mod remote;

use std::ffi::{c_char, c_void};
use std::ptr::null;

use septum_core::lang::abi::{self, CpuEntry};
use septum_core::{Catalog, ErrorDetail, ErrorKind, Module, Panic, Result, catch_panic};

use self::remote::Remote;
use crate::abi::{
    CodeEntry, OK, PluginEntry, RunTable, SetupTable, SourceEntry, StageEntry, Status, VERSION,
    WorkflowEntry, c_string, leak, leak_list, leak_str, status_of,
};
use crate::register::{LibraryPart, Linked, plugin_name};
use crate::{BuiltinWorkflow, Context, Setup, Stage, StageInfo};

/// Makes a `cdylib` a plugin: it exports the crate's own kernels, stages, workflows and formats. The
/// kernels of other crates, such as the primitives, come along as copies for its stages alone.
#[macro_export]
macro_rules! export_plugin {
    () => {
        /// The entry point of a septum plugin.
        #[unsafe(no_mangle)]
        pub extern "C" fn septum_plugin(_host_version: u32) -> *const ::std::ffi::c_void {
            $crate::__private::export(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
        }
    };
}

/// The `SeptumPlugin` of the crate `package`, or null.
pub fn export(package: &str, version: &str) -> *const c_void {
    match catch_panic(|| plugin_entry(package, version)) {
        Ok(Ok(entry)) => leak(entry).cast(),
        _ => null(),
    }
}

fn plugin_entry(package: &str, version: &str) -> Result<PluginEntry> {
    let name = plugin_name(package);
    let mut sources = Vec::new();
    for (_, module, index) in Catalog::linked()?.iter() {
        // The catalog lists a module once for each of its kernels.
        if index == 0 {
            sources.push(source_entry(module, name));
        }
    }

    let mut backends = Vec::new();
    let mut formats = Vec::new();
    for part in registered_by::<LibraryPart>(package) {
        match part {
            LibraryPart::Backend(make) => backends.push(make()),
            LibraryPart::Format(make) => formats.push(make()),
        }
    }

    Ok(PluginEntry {
        version: VERSION,
        size: size_of::<PluginEntry>(),
        name: leak_str(name),
        sources: leak_list(sources),
        stages: leak_list(registered_by(package).map(stage_entry)),
        plugin_version: leak_str(version),
        workflows: leak_list(registered_by(package).map(workflow_entry)),
        backends: leak_list(backends),
        formats: leak_list(formats),
    })
}

fn registered_by<T: 'static>(package: &str) -> impl Iterator<Item = &'static T>
where
    Linked<T>: inventory::Collect,
{
    let all = inventory::iter::<Linked<T>>.into_iter();
    all.filter(move |linked| linked.package == package)
        .map(|linked| &linked.item)
}

fn workflow_entry(workflow: &BuiltinWorkflow) -> *const WorkflowEntry {
    leak(WorkflowEntry {
        size: size_of::<WorkflowEntry>(),
        name: leak_str(workflow.name()),
        text: leak_str(workflow.text()),
    })
}

fn source_entry(module: &Module, own_plugin: &str) -> *const SourceEntry {
    let is_own = module.plugin() == own_plugin;
    let code = module.prebuilt().iter().map(|code| {
        let entries: Vec<Option<CpuEntry>> = code.entries().iter().copied().map(Some).collect();
        leak(CodeEntry {
            size: size_of::<CodeEntry>(),
            abi: abi::VERSION,
            isa: leak_str(code.isa().name()),
            count: entries.len(),
            entries: entries.leak().as_ptr(),
            info: code.info_json().map_or(null(), leak_str),
        })
    });
    leak(SourceEntry {
        size: size_of::<SourceEntry>(),
        name: leak_str(module.source().name()),
        text: leak_str(module.source().text()),
        code: leak_list(code),
        is_native: module.is_rust().into(),
        reserved: 0,
        copy_of: if is_own {
            null()
        } else {
            leak_str(module.plugin())
        },
    })
}

fn stage_entry(info: &'static StageInfo) -> *const StageEntry {
    let short_name = match info.name().split_once('.') {
        Some((_plugin, short_name)) => short_name,
        None => info.name(),
    };
    leak(StageEntry {
        size: size_of::<StageEntry>(),
        name: leak_str(short_name),
        about: leak_str(info.about()),
        parameters: leak_list(info.parameters().iter().map(|name| leak_str(name))),
        data: std::ptr::from_ref(info).cast(),
        prepare: Some(prepare),
        run: Some(run),
        destroy: Some(destroy),
        continues: info.continues().into(),
        reserved: 0,
    })
}

unsafe extern "C" fn prepare(
    data: *const c_void,
    table: &SetupTable,
    state: &mut *mut c_void,
) -> Status {
    // SAFETY: `stage_entry` made the data.
    let info = unsafe { &*data.cast::<StageInfo>() };
    let call = || {
        if table.size < size_of::<SetupTable>() {
            return Err(ExportError::OldHost.into());
        }
        let stage = info.prepare(&mut Setup::new(&mut Remote(table)))?;
        *state = Box::into_raw(Box::new(stage)).cast();
        Ok(())
    };
    // SAFETY: the table is valid during this call, and the message during that one.
    to_status(call, |status, message| unsafe {
        (table.fail)(table, status, message)
    })
}

unsafe extern "C" fn run(state: *const c_void, table: &RunTable) -> Status {
    // SAFETY: `prepare` made the state.
    let stage = unsafe { &*state.cast::<Box<dyn Stage>>() };
    let call = || stage.run(Context::new(&Remote(table)));
    // SAFETY: the table is valid during this call, and the message during that one.
    to_status(call, |status, message| unsafe {
        (table.fail)(table, status, message)
    })
}

unsafe extern "C" fn destroy(state: *mut c_void) {
    // SAFETY: `prepare` made the state, and the host does not use it again.
    let stage = unsafe { Box::from_raw(state.cast::<Box<dyn Stage>>()) };
    // There is nobody to report a panic to.
    let _ = catch_panic(|| drop(stage));
}

/// Runs the plugin's code, and hands its error or its panic to the host's `fail`.
fn to_status(
    call: impl FnOnce() -> Result<()>,
    fail: impl FnOnce(Status, *const c_char) -> Status,
) -> Status {
    let error = match catch_panic(call) {
        Ok(Ok(())) => return OK,
        Ok(Err(error)) => error,
        Err(source) => ExportError::Panicked { source }.into(),
    };
    let message = c_string(&error.to_string());
    fail(status_of(error.kind()), message.as_ptr())
}

#[derive(Debug, thiserror::Error)]
enum ExportError {
    #[error("the plugin was built for a newer septum than this one")]
    OldHost,
    #[error("the stage panicked: {source}")]
    Panicked { source: Panic },
}

impl ErrorDetail for ExportError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Plugin
    }
}
