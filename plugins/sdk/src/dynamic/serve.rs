//! The host's side of the C tables: a library's stage as a [`Stage`].

use std::ffi::{CString, c_void};

use septum_core::lang::Layout;
use septum_core::{Constants, ElementInfo, Error, Grid, Result, bail};

use super::{Argument, Constant, OK, RunTable, SetupTable, StageEntry, Status, Text};
use super::{c_text, kind_of, scalar_type, slice, status_of, text};
use crate::host::{RunHost, SetupHost};
use crate::{Context, Setup, Stage};

/// What a table's `host` points at.
struct Server<H> {
    host: H,
    error: Option<Error>,
    /// Texts that the plugin has pointers to.
    lent: Vec<CString>,
}

impl<H> Server<H> {
    fn new(host: H) -> Self {
        Self {
            host,
            error: None,
            lent: Vec::new(),
        }
    }

    fn lend(&mut self, text: &str) -> Text {
        self.lent.push(c_text(text));
        self.lent[self.lent.len() - 1].as_ptr()
    }

    fn answer(&mut self, call: impl FnOnce(&mut H) -> Result<()>) -> Status {
        call(&mut self.host)
            .map_or_else(|error| status_of(self.error.insert(error).kind()), |()| OK)
    }

    /// An error of the host's that the plugin only passes on keeps its kind and cause.
    fn fail(&mut self, status: Status, message: &str) -> Status {
        if self
            .error
            .as_ref()
            .is_none_or(|error| error.to_string() != message)
        {
            self.error = Some(Error::new(kind_of(status), message));
        }
        status
    }

    fn conclude(self, status: Status) -> Result<()> {
        let unexplained = || {
            Error::new(
                kind_of(status),
                format!("the stage failed with status {status}, and gave no message"),
            )
        };
        if status == OK {
            Ok(())
        } else {
            Err(self.error.unwrap_or_else(unexplained))
        }
    }
}

/// # Safety
///
/// `to` is null or writable.
unsafe fn give<T>(to: *mut T, value: T) -> Result<()> {
    if to.is_null() {
        bail!(Plugin, "the place for a result is NULL");
    }
    // SAFETY: the caller's duty.
    unsafe { to.write(value) };
    Ok(())
}

fn element(ty: u64, size_bytes: usize) -> ElementInfo {
    ElementInfo::new(Layout::from_bits(ty), size_bytes)
}

/// Builds a table whose functions each get the [`Server`] as `$server`.
macro_rules! table {
    ($table:ident, $host:ty, $pointer:expr, { $($field:ident: $value:expr,)* } |$server:ident|
     $(fn $name:ident($($param:ident: $ty:ty),*) $(-> $result:ty)? $body:block)*) => {{
        $(unsafe extern "C" fn $name(table: &$table, $($param: $ty),*) $(-> $result)? {
            // SAFETY: the header has the plugin call on the lending thread, with valid texts and pointers.
            unsafe {
                let $server = &mut *table.host.cast::<Server<$host>>();
                $body
            }
        })*
        $table { size: size_of::<$table>(), host: $pointer.cast(), $($field: $value,)* $($name),* }
    }};
}

fn setup_table(server: *mut Server<&mut dyn SetupHost>) -> SetupTable {
    table! { SetupTable, &mut dyn SetupHost, server, {} |server|
        fn fail(status: Status, message: Text) -> Status { server.fail(status, text(message).unwrap_or("")) }
        fn error() -> Text { server.lend(&server.error.as_ref().map(Error::to_string).unwrap_or_default()) }
        fn parameter(name: Text) -> Text {
            text(name).ok().and_then(|name| server.host.parameter(name)).map_or(std::ptr::null(), |value| server.lend(&value))
        }
        fn column(name: Text, ty: *mut u64) -> i32 {
            let column = text(name).ok().and_then(|name| server.host.column(name));
            column.map_or(0, |own| 1 + i32::from(own.is_some_and(|own| give(ty, Layout::of(own).to_bits()).is_ok())))
        }
        fn input(name: Text, ty: u64, id: *mut u32) -> Status { server.answer(|host| give(id, host.input(text(name)?, scalar_type(ty)?)?)) }
        fn output(table: Text, name: Text, ty: u64, id: *mut u32) -> Status {
            server.answer(|host| give(id, host.output(text(table).unwrap_or(""), text(name)?, scalar_type(ty)?)?))
        }
        fn kernel(name: Text, constants: *const Constant, count: usize, id: *mut u32) -> Status {
            let add = |all: Constants, one: &Constant| Ok::<_, Error>(all.with(text(one.name)?, one.value.number()?));
            server.answer(|host| give(id, host.kernel(text(name)?, &slice(constants, count)?.iter().try_fold(Constants::new(), add)?)?))
        }
        fn note(line: Text) { server.host.note(text(line).unwrap_or("")) }
    }
}

fn run_table(server: *mut Server<&dyn RunHost>, rows: usize) -> RunTable {
    table! { RunTable, &dyn RunHost, server, { rows: rows, } |server|
        fn fail(status: Status, message: Text) -> Status { server.fail(status, text(message).unwrap_or("")) }
        fn error() -> Text { server.lend(&server.error.as_ref().map(Error::to_string).unwrap_or_default()) }
        fn input(input: u32, span: *mut u32, len: *mut usize) -> Status {
            server.answer(|host| host.input(input).and_then(|found| give(span, found.0).and(give(len, found.1))))
        }
        fn output(output: u32, span: u32) -> Status { server.answer(|host| host.output(output, span)) }
        fn scratch(name: Text, ty: u64, size: usize, len: usize, span: *mut u32) -> Status {
            server.answer(|host| give(span, host.scratch(text(name)?, element(ty, size), len)?))
        }
        fn uniform(name: Text, ty: u64, size: usize, bytes: *const u8, len: usize, span: *mut u32) -> Status {
            server.answer(|host| give(span, host.uniform(text(name)?, element(ty, size), slice(bytes, len)?)?))
        }
        fn view(whole: u32, ty: u64, size: usize, start: usize, len: usize, span: *mut u32) -> Status {
            server.answer(|host| give(span, host.view(whole, element(ty, size), start, len)?))
        }
        fn release(span: u32) { server.host.release(span) }
        fn write(span: u32, bytes: *const u8, len: usize) -> Status { server.answer(|host| host.write(span, slice(bytes, len)?)) }
        fn read(span: u32, bytes: *mut u8, len: usize) -> Status {
            server.answer(|host| match slice(bytes, len)? {
                [] => host.read(span, &mut []),
                _ => host.read(span, std::slice::from_raw_parts_mut(bytes, len)),
            })
        }
        fn fill(span: u32, value: Argument) -> Status { server.answer(|host| host.fill(span, value.number()?)) }
        fn copy(from: u32, to: u32) -> Status { server.answer(|host| host.copy(from, to)) }
        fn launch(kernel: u32, size: usize, in_blocks: u32, arguments: *const Argument, count: usize) -> Status {
            server.answer(|host| {
                let arguments = slice(arguments, count)?.iter().map(|argument| argument.raw()).collect::<Result<Vec<_>>>()?;
                host.launch(kernel, if in_blocks == 0 { Grid::items(size) } else { Grid::blocks(size) }, &arguments)
            })
        }
        fn is_safe(kernel: u32) -> u32 { server.host.is_safe(kernel).into() }
        fn capacity(name: Text, guess: usize) -> usize { server.host.capacity(text(name).unwrap_or(""), guess) }
        fn check_fit(name: Text, needed: usize) -> Status { server.answer(|host| host.check_fit(text(name)?, needed)) }
    }
}

struct ForeignStage {
    entry: &'static StageEntry,
    state: *mut c_void,
}

// SAFETY: the header has `run` leave the state as it is, and lets any thread call it and `destroy`.
unsafe impl Send for ForeignStage {}
// SAFETY: as above.
unsafe impl Sync for ForeignStage {}

pub(super) fn prepare(
    entry: &'static StageEntry,
    host: &mut dyn SetupHost,
) -> Result<Box<dyn Stage>> {
    let (mut server, mut state) = (Server::new(host), std::ptr::null_mut());
    // SAFETY: the table and its server outlive the call.
    let status = entry.prepare.map_or(OK, |prepare| unsafe {
        prepare(entry.data, &setup_table(&raw mut server), &mut state)
    });
    server.conclude(status)?;
    Ok(Box::new(ForeignStage { entry, state }))
}

impl Stage for ForeignStage {
    fn prepare(_: &mut Setup<'_>) -> Result<Self> {
        bail!(
            InvalidArgument,
            "a library's stage is prepared from its entry"
        )
    }

    fn run(&self, cx: Context<'_>) -> Result<()> {
        let mut server = Server::new(cx.host());
        // SAFETY: the state is the one that `prepare` made, and the table and its server outlive the call.
        let status = self.entry.run.map_or(OK, |run| unsafe {
            run(self.state, &run_table(&raw mut server, cx.rows()))
        });
        server.conclude(status)
    }
}

impl Drop for ForeignStage {
    fn drop(&mut self) {
        // SAFETY: the state is not used again.
        self.entry
            .destroy
            .into_iter()
            .for_each(|destroy| unsafe { destroy(self.state) });
    }
}
