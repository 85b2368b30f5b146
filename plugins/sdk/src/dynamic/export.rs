//! The plugin's side of the C tables: a Rust crate's kernels and stages as a shared library. No panic gets out.

use std::ffi::{CString, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null;

use septum_core::lang::{Layout, abi};
use septum_core::{
    Catalog, Constants, ElementInfo, Error, ErrorKind, Grid, Module, Result, Scalar, ScalarType,
};

use super::{
    Argument, CodeEntry, Constant, OK, PluginEntry, RunTable, SetupTable, SourceEntry, StageEntry,
    Status, Text,
};
use super::{VERSION, c_text, kind_of, status_of, text};
use crate::host::{RawArgument, RunHost, SetupHost, SpanId};
use crate::{Context, Setup, Stage, StageInfo};

/// Makes a `cdylib` a plugin: it exports the crate's own kernels and stages. Those of other crates stay out.
#[macro_export]
macro_rules! export_plugin {
    () => {
        /// The entry point of a septum plugin.
        #[unsafe(no_mangle)]
        pub extern "C" fn septum_plugin(_host_version: u32) -> *const ::std::ffi::c_void {
            $crate::__private::export(env!("CARGO_PKG_NAME"))
        }
    };
}

fn leak<T>(value: T) -> *const T {
    Box::leak(Box::new(value))
}

fn leak_text(text: &str) -> Text {
    c_text(text).into_raw()
}

fn leak_list<T>(items: impl Iterator<Item = *const T>) -> *const *const T {
    items.chain([null()]).collect::<Vec<_>>().leak().as_ptr()
}

/// The `SeptumPlugin` of the crate `package`.
pub fn export(package: &str) -> *const c_void {
    let name = package.strip_prefix("septum-").unwrap_or(package);
    let Ok(Ok(catalog)) = catch_unwind(Catalog::linked) else {
        return null();
    };
    let modules = catalog
        .iter()
        .filter(|(_, module, index)| *index == 0 && module.plugin() == name);
    let stages = inventory::iter::<StageInfo>
        .into_iter()
        .filter(|stage| stage.origin.strip_prefix("crate ") == Some(package));
    let (sources, stages) = (
        leak_list(modules.map(|(_, module, _)| source(module))),
        leak_list(stages.map(stage)),
    );
    leak(PluginEntry {
        version: VERSION,
        size: size_of::<PluginEntry>(),
        name: leak_text(name),
        sources,
        stages,
    })
    .cast()
}

fn source(module: &Module) -> *const SourceEntry {
    let code = module.prebuilt().iter().map(|(isa, entries)| {
        let (count, entries) = (
            entries.len(),
            entries
                .iter()
                .copied()
                .map(Some)
                .collect::<Vec<_>>()
                .leak()
                .as_ptr(),
        );
        leak(CodeEntry {
            size: size_of::<CodeEntry>(),
            abi: abi::VERSION,
            isa: leak_text(isa.name()),
            entries,
            count,
        })
    });
    let (name, text) = (
        leak_text(module.source().name()),
        leak_text(module.source().text()),
    );
    leak(SourceEntry {
        size: size_of::<SourceEntry>(),
        name,
        text,
        code: leak_list(code),
        is_native: module.is_native().into(),
        reserved: 0,
    })
}

fn stage(info: &'static StageInfo) -> *const StageEntry {
    leak(StageEntry {
        size: size_of::<StageEntry>(),
        name: leak_text(info.name.split_once('.').map_or(info.name, |(_, own)| own)),
        about: leak_text(info.about),
        parameters: leak_list(info.parameters.iter().map(|name| leak_text(name))),
        data: std::ptr::from_ref(info).cast(),
        prepare: Some(prepare),
        run: Some(run),
        destroy: Some(destroy),
    })
}

/// Runs the plugin's code, and hands an error or a panic to `fail`.
fn guarded(call: impl FnOnce() -> Result<()>, fail: impl FnOnce(Status, Text) -> Status) -> Status {
    let outcome = crate::host::catching(ErrorKind::Plugin, "the stage panicked", call);
    outcome.map_or_else(
        |error| fail(status_of(error.kind()), c_text(&error.to_string()).as_ptr()),
        |()| OK,
    )
}

unsafe extern "C" fn prepare(
    data: *const c_void,
    table: &SetupTable,
    state: &mut *mut c_void,
) -> Status {
    // SAFETY: `stage` made the data, and the table is valid during this call.
    unsafe {
        let make = || (*data.cast::<StageInfo>()).prepare(&mut Setup::new(&mut Remote(table)));
        guarded(
            || make().map(|stage| *state = Box::into_raw(Box::new(stage)).cast()),
            |status, message| (table.fail)(table, status, message),
        )
    }
}

unsafe extern "C" fn run(state: *const c_void, table: &RunTable) -> Status {
    // SAFETY: `prepare` made the state, and the table is valid during this call.
    unsafe {
        let stage = &*state.cast::<Box<dyn Stage>>();
        guarded(
            || stage.run(Context::new(&Remote(table))),
            |status, message| (table.fail)(table, status, message),
        )
    }
}

unsafe extern "C" fn destroy(state: *mut c_void) {
    // SAFETY: `prepare` made the state, and the host does not use it again.
    let _ = catch_unwind(AssertUnwindSafe(|| {
        drop(unsafe { Box::from_raw(state.cast::<Box<dyn Stage>>()) })
    }));
}

/// The host, behind one of its tables.
struct Remote<'a, T>(&'a T);

/// Calls a function of the table. Texts and slices among the arguments live until the call's statement ends.
macro_rules! call {
    ($remote:ident.$name:ident($($argument:expr),*)) => {
        // SAFETY: the table is valid on this thread, and each pointer is to something that outlives the call.
        unsafe { ($remote.0.$name)($remote.0, $($argument),*) }
    };
    (try $remote:ident.$name:ident($($argument:expr),*)) => {
        match call!($remote.$name($($argument),*)) {
            OK => Ok(()),
            // SAFETY: the message is valid until the next call.
            status => Err(Error::new(kind_of(status), unsafe { text(($remote.0.error)($remote.0)) }.unwrap_or(""))),
        }
    };
    (get $remote:ident.$name:ident($($argument:expr),*)) => {{
        let mut id = 0;
        call!(try $remote.$name($($argument,)* &mut id)).map(|()| id)
    }};
}

// SAFETY: each call goes to septum's own host.
unsafe impl SetupHost for Remote<'_, SetupTable> {
    fn parameter(&self, name: &str) -> Option<String> {
        let value = call!(self.parameter(c_text(name).as_ptr()));
        // SAFETY: it is null, or valid until `prepare` returns.
        unsafe { text(value) }.ok().map(str::to_owned)
    }

    fn column(&self, name: &str) -> Option<Option<ScalarType>> {
        let mut ty = u64::MAX;
        (call!(self.column(c_text(name).as_ptr(), &mut ty)) != 0)
            .then(|| Layout::from_bits(ty).scalar())
    }

    fn input(&mut self, name: &str, ty: ScalarType) -> Result<u32> {
        call!(get self.input(c_text(name).as_ptr(), Layout::of(ty).to_bits()))
    }

    fn output(&mut self, table: &str, name: &str, ty: ScalarType) -> Result<u32> {
        call!(get self.output(c_text(table).as_ptr(), c_text(name).as_ptr(), Layout::of(ty).to_bits()))
    }

    fn kernel(&mut self, name: &str, constants: &Constants) -> Result<u32> {
        let owned: Vec<(CString, Scalar)> = constants
            .iter()
            .map(|(name, value)| (c_text(name), value))
            .collect();
        let lent = owned.iter().map(|(name, value)| Constant {
            name: name.as_ptr(),
            value: Argument::new(RawArgument::Number(*value)),
        });
        let lent: Vec<Constant> = lent.collect();
        call!(get self.kernel(c_text(name).as_ptr(), lent.as_ptr(), lent.len()))
    }

    fn note(&mut self, text: &str) {
        call!(self.note(c_text(text).as_ptr()));
    }
}

// SAFETY: each call goes to septum's own host.
unsafe impl RunHost for Remote<'_, RunTable> {
    fn rows(&self) -> usize {
        self.0.rows
    }

    fn input(&self, input: u32) -> Result<(SpanId, usize)> {
        let mut span = 0;
        call!(get self.input(input, &mut span)).map(|len| (span, len))
    }

    fn output(&self, output: u32, span: SpanId) -> Result<()> {
        call!(try self.output(output, span))
    }

    fn scratch(&self, name: &str, element: ElementInfo, len: usize) -> Result<SpanId> {
        call!(get self.scratch(c_text(name).as_ptr(), element.layout().to_bits(), element.size_bytes(), len))
    }

    fn uniform(&self, name: &str, element: ElementInfo, bytes: &[u8]) -> Result<SpanId> {
        call!(get self.uniform(c_text(name).as_ptr(), element.layout().to_bits(), element.size_bytes(), bytes.as_ptr(), bytes.len()))
    }

    fn view(
        &self,
        span: SpanId,
        element: ElementInfo,
        start_bytes: usize,
        len: usize,
    ) -> Result<SpanId> {
        call!(get self.view(span, element.layout().to_bits(), element.size_bytes(), start_bytes, len))
    }

    fn release(&self, span: SpanId) {
        call!(self.release(span));
    }

    fn write(&self, span: SpanId, bytes: &[u8]) -> Result<()> {
        call!(try self.write(span, bytes.as_ptr(), bytes.len()))
    }

    fn read(&self, span: SpanId, bytes: &mut [u8]) -> Result<()> {
        call!(try self.read(span, bytes.as_mut_ptr(), bytes.len()))
    }

    fn fill(&self, span: SpanId, value: Scalar) -> Result<()> {
        call!(try self.fill(span, Argument::new(RawArgument::Number(value))))
    }

    fn copy(&self, from: SpanId, to: SpanId) -> Result<()> {
        call!(try self.copy(from, to))
    }

    unsafe fn launch(&self, kernel: u32, grid: Grid, arguments: &[RawArgument]) -> Result<()> {
        let arguments: Vec<Argument> = arguments.iter().copied().map(Argument::new).collect();
        call!(try self.launch(kernel, grid.count(), grid.is_in_blocks().into(), arguments.as_ptr(), arguments.len()))
    }

    fn is_safe(&self, kernel: u32) -> bool {
        call!(self.is_safe(kernel)) != 0
    }

    fn capacity(&self, name: &str, guess: usize) -> usize {
        call!(self.capacity(c_text(name).as_ptr(), guess))
    }

    fn check_fit(&self, name: &str, needed: usize) -> Result<()> {
        call!(try self.check_fit(c_text(name).as_ptr(), needed))
    }
}
