//! `SeptumRun`, served by a [`RunHost`].
//!
//! The header has the plugin call these functions on the lending thread, with valid strings and
//! pointers. Each `unsafe` block here rests on that.

use std::ffi::c_char;
use std::ops::Deref;

use septum_core::lang::Layout;
use septum_core::{ElementInfo, Grid, Result};
use septum_sdk::Context;
use septum_sdk::abi::{Argument, Array, Length, RunTable, Status, read_slice, read_str};
use septum_sdk::host::{Bound, RawLength, RunHost, SpanId};

use super::primitives::Primitives;
use super::server::{Server, store};

/// The host, with what the stage that it runs has declared.
pub(super) struct Running<'a> {
    pub cx: Context<'a>,
    pub primitives: &'a Primitives,
}

impl<'a> Deref for Running<'a> {
    type Target = dyn RunHost + 'a;

    fn deref(&self) -> &Self::Target {
        self.cx.host()
    }
}

type RunServer<'a> = Server<Running<'a>>;

/// A table whose functions call `server`, which must outlive their use.
pub(super) fn new(server: *mut RunServer<'_>, rows: RawLength) -> RunTable {
    RunTable {
        size: size_of::<RunTable>(),
        host: server.cast(),
        rows: rows.capacity,
        fail,
        error,
        input,
        output,
        scratch,
        uniform,
        view,
        release,
        write,
        read,
        fill,
        copy,
        launch,
        is_safe,
        capacity,
        check_fit,
        length: rows.into(),
        column,
        output_column,
        bounded_length,
        guessed_length,
        fitted_length,
        add_to_length,
        expect_zeros,
        is_checked,
        kept,
        keep,
        scan,
        sort,
        compact,
        run_offsets,
        gather,
        group,
        reduce,
    }
}

/// # Safety
///
/// `table` is from [`new`], and no other reference to its server is in use.
unsafe fn server<'a>(table: &RunTable) -> &'a mut RunServer<'a> {
    // SAFETY: the caller's duty.
    unsafe { &mut *table.host.cast() }
}

/// The plugin's memory for a result. A null pointer is an error, unless `len` is 0.
///
/// # Safety
///
/// `start` is null, or valid for `len` elements while the result is in use.
unsafe fn write_slice<'a, T>(start: *mut T, len: usize) -> Result<&'a mut [T]> {
    // SAFETY: the caller's duty.
    unsafe {
        if read_slice(start, len)?.is_empty() {
            return Ok(&mut []);
        }
        Ok(std::slice::from_raw_parts_mut(start, len))
    }
}

unsafe extern "C" fn fail(table: &RunTable, status: Status, message: *const c_char) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).fail(status, message) }
}

unsafe extern "C" fn error(table: &RunTable) -> *const c_char {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).last_message() }
}

unsafe extern "C" fn input(
    table: &RunTable,
    input: u32,
    span: *mut SpanId,
    len: *mut usize,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            let (id, rows) = host.input(input)?;
            store(span, id)?;
            store(len, rows.capacity)
        })
    }
}

unsafe extern "C" fn output(table: &RunTable, output: u32, span: SpanId) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).call(|host| host.output(output, span, None)) }
}

unsafe extern "C" fn scratch(
    table: &RunTable,
    name: *const c_char,
    ty: u64,
    element_bytes: usize,
    len: usize,
    span: *mut SpanId,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            let element = ElementInfo::new(Layout::from_bits(ty), element_bytes);
            store(span, host.scratch(read_str(name)?, element, len)?)
        })
    }
}

unsafe extern "C" fn uniform(
    table: &RunTable,
    name: *const c_char,
    ty: u64,
    element_bytes: usize,
    bytes: *const u8,
    size_bytes: usize,
    span: *mut SpanId,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            let element = ElementInfo::new(Layout::from_bits(ty), element_bytes);
            let name = read_str(name)?;
            let bytes = read_slice(bytes, size_bytes)?;
            store(span, host.uniform(name, element, bytes)?)
        })
    }
}

unsafe extern "C" fn view(
    table: &RunTable,
    whole: SpanId,
    ty: u64,
    element_bytes: usize,
    start_bytes: usize,
    len: usize,
    span: *mut SpanId,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            let element = ElementInfo::new(Layout::from_bits(ty), element_bytes);
            store(span, host.view(whole, element, start_bytes, len)?)
        })
    }
}

unsafe extern "C" fn release(table: &RunTable, span: SpanId) {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).ask(|host| host.release(span)) };
}

unsafe extern "C" fn write(
    table: &RunTable,
    span: SpanId,
    bytes: *const u8,
    size_bytes: usize,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).call(|host| host.write(span, read_slice(bytes, size_bytes)?)) }
}

unsafe extern "C" fn read(
    table: &RunTable,
    span: SpanId,
    bytes: *mut u8,
    size_bytes: usize,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).call(|host| host.read(span, write_slice(bytes, size_bytes)?)) }
}

unsafe extern "C" fn fill(table: &RunTable, span: SpanId, number: Argument) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).call(|host| host.fill(span, number.to_number()?)) }
}

unsafe extern "C" fn copy(table: &RunTable, from: SpanId, to: SpanId) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).call(|host| host.copy(from, to)) }
}

unsafe extern "C" fn launch(
    table: &RunTable,
    kernel: u32,
    size: usize,
    in_blocks: u32,
    arguments: *const Argument,
    count: usize,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        let grid = if in_blocks == 0 {
            Grid::items(size)
        } else {
            Grid::blocks(size)
        };
        server(table).call(|host| {
            let arguments = read_slice(arguments, count)?
                .iter()
                .map(|argument| argument.to_raw())
                .collect::<Result<Vec<_>>>()?;
            host.launch(kernel, grid, &arguments)
        })
    }
}

unsafe extern "C" fn is_safe(table: &RunTable, kernel: u32) -> u32 {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).ask(|host| host.is_rust(kernel).into()) }.unwrap_or_default()
}

unsafe extern "C" fn is_checked(table: &RunTable, kernel: u32) -> u32 {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).ask(|host| host.is_safe(kernel).into()) }.unwrap_or_default()
}

unsafe extern "C" fn capacity(table: &RunTable, name: *const c_char, guess: usize) -> usize {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        let name = read_str(name).unwrap_or("");
        server(table)
            .ask(|host| host.capacity(name, guess))
            .unwrap_or_default()
    }
}

unsafe extern "C" fn check_fit(table: &RunTable, name: *const c_char, needed: usize) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).call(|host| host.check_fit(read_str(name)?, needed)) }
}

unsafe extern "C" fn column(
    table: &RunTable,
    input: u32,
    span: *mut SpanId,
    length: *mut Length,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            let (id, rows) = host.input(input)?;
            store(span, id)?;
            store(length, rows.into())
        })
    }
}

unsafe extern "C" fn output_column(
    table: &RunTable,
    output: u32,
    span: SpanId,
    length: Length,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).call(|host| host.output(output, span, RawLength::from(length).count)) }
}

unsafe extern "C" fn bounded_length(
    table: &RunTable,
    count: SpanId,
    max: usize,
    length: *mut Length,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| store(length, host.length(count, Bound::AtMost(max))?.into()))
    }
}

unsafe extern "C" fn guessed_length(
    table: &RunTable,
    name: *const c_char,
    count: SpanId,
    guess: usize,
    length: *mut Length,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            let name = read_str(name)?;
            let bound = Bound::Guess { name, guess };
            store(length, host.length(count, bound)?.into())
        })
    }
}

unsafe extern "C" fn fitted_length(
    table: &RunTable,
    name: *const c_char,
    count: SpanId,
    length: *mut Length,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            let name = read_str(name)?;
            store(length, host.length(count, Bound::Capacity { name })?.into())
        })
    }
}

unsafe extern "C" fn add_to_length(
    table: &RunTable,
    length: Length,
    addend: i32,
    sum: *mut Length,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| store(sum, host.add_to_length(length.into(), addend)?.into()))
    }
}

unsafe extern "C" fn expect_zeros(
    table: &RunTable,
    flags: SpanId,
    values: *mut u32,
    count: usize,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).call(|host| host.expect_zeros(flags, write_slice(values, count)?)) }
}

unsafe extern "C" fn kept(
    table: &RunTable,
    derived: u32,
    is_kept: *mut u32,
    span: *mut SpanId,
    len: *mut usize,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            let kept = host.kept(derived)?;
            let (id, kept_len) = kept.unwrap_or_default();
            store(is_kept, kept.is_some().into())?;
            store(span, id)?;
            store(len, kept_len)
        })
    }
}

unsafe extern "C" fn keep(table: &RunTable, derived: u32, span: SpanId) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).call(|host| host.keep(derived, span)) }
}

unsafe extern "C" fn scan(table: &RunTable, values: Array) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).call(|host| host.scan(values)) }
}

unsafe extern "C" fn sort(
    table: &RunTable,
    keys: Array,
    sorted: *mut Array,
    rows: *mut Array,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            let [own_sorted, own_rows] = host.sort(keys)?;
            store(sorted, own_sorted)?;
            store(rows, own_rows)
        })
    }
}

unsafe extern "C" fn compact(table: &RunTable, keep: Array, rows: *mut Array) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).call(|host| store(rows, host.compact(keep)?)) }
}

unsafe extern "C" fn run_offsets(table: &RunTable, keys: Array, offsets: *mut Array) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).call(|host| store(offsets, host.run_offsets(keys)?)) }
}

unsafe extern "C" fn gather(
    table: &RunTable,
    values: Array,
    rows: Array,
    picked: *mut Array,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).call(|host| store(picked, host.gather(values, rows)?)) }
}

unsafe extern "C" fn group(
    table: &RunTable,
    columns: *const Array,
    count: usize,
    first_rows: *mut Array,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| store(first_rows, host.group(read_slice(columns, count)?)?))
    }
}

unsafe extern "C" fn reduce(
    table: &RunTable,
    operation: u32,
    values: Array,
    offsets: Option<&Array>,
    totals: *mut Array,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| store(totals, host.reduce(operation, values, offsets.copied())?))
    }
}
