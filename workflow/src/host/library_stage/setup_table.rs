//! `SeptumSetup`, served by a [`SetupHost`].
//!
//! The header has the plugin call these functions on the lending thread, with valid strings and
//! pointers. Each `unsafe` block here rests on that.

use std::ffi::c_char;
use std::ops::{Deref, DerefMut};
use std::ptr::null;

use septum_core::{Constants, Result};
use septum_sdk::abi::{
    Constant, OK, SetupTable, Status, read_slice, read_str, scalar_type, type_code,
};
use septum_sdk::host::SetupHost;
use septum_sdk::{Need, Setup};

use super::primitives::Primitives;
use super::server::{Server, store};
use crate::host::carried::CarriedKernels;

// What `column` answers.
const NO_COLUMN: i32 = 0;
const TYPE_IS_OPEN: i32 = 1;
const TYPE_IS_SET: i32 = 2;

/// The host, with what the stage that it prepares has of its own.
pub(super) struct Preparing<'a> {
    pub host: &'a mut dyn SetupHost,
    pub carried: &'static CarriedKernels,
    pub primitives: &'a mut Primitives,
}

impl<'a> Deref for Preparing<'a> {
    type Target = dyn SetupHost + 'a;

    fn deref(&self) -> &Self::Target {
        self.host
    }
}

impl DerefMut for Preparing<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.host
    }
}

type SetupServer<'a> = Server<Preparing<'a>>;

/// A table whose functions call `server`, which must outlive their use.
pub(super) fn new(server: *mut SetupServer<'_>) -> SetupTable {
    SetupTable {
        size: size_of::<SetupTable>(),
        host: server.cast(),
        fail,
        error,
        parameter,
        column,
        input,
        output,
        kernel,
        note,
        finite_input,
        key,
        column_name,
        guess,
        replayable,
        text_kind,
        add_source,
        derived,
        select_rows,
        aggregate,
        sum_terms,
        primitive,
    }
}

/// # Safety
///
/// `table` is from [`new`], and no other reference to its server is in use.
unsafe fn server<'a>(table: &SetupTable) -> &'a mut SetupServer<'a> {
    // SAFETY: the caller's duty.
    unsafe { &mut *table.host.cast() }
}

unsafe extern "C" fn fail(table: &SetupTable, status: Status, message: *const c_char) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).fail(status, message) }
}

unsafe extern "C" fn error(table: &SetupTable) -> *const c_char {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).last_message() }
}

unsafe extern "C" fn parameter(table: &SetupTable, name: *const c_char) -> *const c_char {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        let server = server(table);
        let value = read_str(name)
            .ok()
            .and_then(|name| server.ask(|host| host.parameter(name))?);
        value.map_or(null(), |value| server.lend(&value))
    }
}

unsafe extern "C" fn column(table: &SetupTable, name: *const c_char, ty: *mut u64) -> i32 {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        let Ok(name) = read_str(name) else {
            return NO_COLUMN;
        };
        match server(table).ask(|host| host.column(name)).flatten() {
            None => NO_COLUMN,
            Some(Some(own)) if store(ty, type_code(own)).is_ok() => TYPE_IS_SET,
            Some(_) => TYPE_IS_OPEN,
        }
    }
}

unsafe extern "C" fn input(
    table: &SetupTable,
    name: *const c_char,
    ty: u64,
    input: *mut u32,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            let name = read_str(name)?;
            store(input, host.input(name, Need::Numbers(scalar_type(ty)?))?)
        })
    }
}

unsafe extern "C" fn output(
    table: &SetupTable,
    table_name: *const c_char,
    name: *const c_char,
    ty: u64,
    output: *mut u32,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            let table_name = read_str(table_name).unwrap_or("");
            store(
                output,
                host.output(table_name, read_str(name)?, scalar_type(ty)?)?,
            )
        })
    }
}

unsafe extern "C" fn kernel(
    table: &SetupTable,
    name: *const c_char,
    constants: *const Constant,
    count: usize,
    kernel: *mut u32,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            let name = read_str(name)?;
            let mut values = Constants::new();
            for constant in read_slice(constants, count)? {
                values = values.with(read_str(constant.name)?, constant.value.to_number()?);
            }
            store(kernel, host.carried.ask_for(host.host, name, &values)?)
        })
    }
}

unsafe extern "C" fn note(table: &SetupTable, text: *const c_char) {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).ask(|host| host.note(read_str(text).unwrap_or(""))) };
}

unsafe extern "C" fn finite_input(
    table: &SetupTable,
    name: *const c_char,
    ty: u64,
    input: *mut u32,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            let name = read_str(name)?;
            store(input, host.input(name, Need::Finite(scalar_type(ty)?))?)
        })
    }
}

unsafe extern "C" fn key(table: &SetupTable, name: *const c_char, input: *mut u32) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).call(|host| store(input, host.input(read_str(name)?, Need::Key)?)) }
}

unsafe extern "C" fn column_name(table: &SetupTable, index: usize) -> *const c_char {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        let server = server(table);
        if server.column_names.is_none() {
            server.column_names = server.ask(|host| host.column_names());
        }
        let name = server.column_names.iter().flatten().nth(index).cloned();
        name.map_or(null(), |name| server.lend(&name))
    }
}

unsafe extern "C" fn guess(
    table: &SetupTable,
    parameter: *const c_char,
    chosen: *const *const c_char,
    chosen_count: usize,
    rivals: *const *const c_char,
    rival_count: usize,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            let parameter = read_str(parameter)?;
            let chosen = read_names(chosen, chosen_count)?;
            let rivals = read_names(rivals, rival_count)?;
            host.guess(parameter, &chosen, &rivals)
        })
    }
}

/// # Safety
///
/// `list` has `count` C strings.
unsafe fn read_names(list: *const *const c_char, count: usize) -> Result<Vec<String>> {
    let mut names = Vec::new();
    // SAFETY: the caller's duty.
    unsafe {
        for &name in read_slice(list, count)? {
            names.push(read_str(name)?.to_owned());
        }
    }
    Ok(names)
}

unsafe extern "C" fn replayable(table: &SetupTable) {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).ask(|host| host.replayable()) };
}

unsafe extern "C" fn text_kind(table: &SetupTable, name: *const c_char) -> u32 {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        let kind_of = |name| server(table).ask(|host| host.text_kind(name))?;
        let kind = read_str(name).ok().and_then(kind_of);
        kind.map_or(0, |kind| kind as u32)
    }
}

unsafe extern "C" fn add_source(
    table: &SetupTable,
    text: *const c_char,
    plugin: *mut *const c_char,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        let server = server(table);
        let mut name = String::new();
        let status = server.call(|host| {
            name = host.add_source(read_str(text)?)?;
            Ok(())
        });
        if status != OK {
            return status;
        }
        let lent = server.lend(&name);
        server.call(|_| store(plugin, lent))
    }
}

unsafe extern "C" fn derived(
    table: &SetupTable,
    name: *const c_char,
    inputs: *const u32,
    count: usize,
    derived: *mut u32,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            store(
                derived,
                host.derived(read_str(name)?, read_slice(inputs, count)?)?,
            )
        })
    }
}

unsafe extern "C" fn select_rows(
    table: &SetupTable,
    into: *const c_char,
    output: *mut u32,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe { server(table).call(|host| store(output, host.select_rows(read_str(into)?)?)) }
}

unsafe extern "C" fn aggregate(
    table: &SetupTable,
    table_name: *const c_char,
    keys: *const *const c_char,
    count: usize,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| host.aggregate(read_str(table_name)?, &read_names(keys, count)?))
    }
}

unsafe extern "C" fn sum_terms(
    table: &SetupTable,
    table_name: *const c_char,
    column: *const c_char,
    is_wanted: *mut u32,
    output: *mut u32,
) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            let number = host.sum_terms(read_str(table_name)?, read_str(column)?)?;
            store(is_wanted, number.is_some().into())?;
            store(output, number.unwrap_or_default())
        })
    }
}

unsafe extern "C" fn primitive(table: &SetupTable, primitive: u32, ty: u64) -> Status {
    // SAFETY: the plugin keeps to the header.
    unsafe {
        server(table).call(|host| {
            host.primitives
                .declare(&mut Setup::new(host.host), primitive, ty)
        })
    }
}
