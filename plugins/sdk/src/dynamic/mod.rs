//! Plugins as shared libraries. Only the C layouts of `septum_plugin.h` cross the boundary, and that header documents them.

mod export;
mod library;
mod serve;

use std::ffi::{CStr, CString, c_char, c_void};

pub use export::export;
pub(crate) use library::Library;
use septum_core::lang::Layout;
use septum_core::lang::abi::CpuEntry;
use septum_core::{ErrorKind, Result, Scalar, ScalarType, bail};

use crate::host::RawArgument;

const VERSION: u32 = 1;

type Status = i32;
const OK: Status = 0;
const KINDS: [(Status, ErrorKind); 3] = [
    (1, ErrorKind::InvalidArgument),
    (2, ErrorKind::InvalidInput),
    (3, ErrorKind::Plugin),
];

fn status_of(kind: ErrorKind) -> Status {
    KINDS
        .iter()
        .find(|known| known.1 == kind)
        .map_or(3, |known| known.0)
}

fn kind_of(status: Status) -> ErrorKind {
    KINDS
        .iter()
        .find(|known| known.0 == status)
        .map_or(ErrorKind::Plugin, |known| known.1)
}

type Text = *const c_char;

/// # Safety
///
/// `text` is null, or ends in a NUL and lives as long as the result is used.
unsafe fn text<'a>(text: Text) -> Result<&'a str> {
    // SAFETY: the caller's duty.
    match (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str()) {
        Some(Ok(text)) => Ok(text),
        _ => bail!(Plugin, "a text is NULL, or is not UTF-8"),
    }
}

fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

fn scalar_type(ty: u64) -> Result<ScalarType> {
    Layout::from_bits(ty)
        .scalar()
        .map_or_else(|| bail!(Plugin, "{ty} is not the number of a type"), Ok)
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Argument {
    kind: u32,
    span: u32,
    count: u32,
    ty: u32,
    bits: u64,
}

impl Argument {
    fn new(argument: RawArgument) -> Self {
        match argument {
            RawArgument::Number(number) => Self {
                ty: Layout::of(number.ty()).to_bits() as u32,
                bits: number.bits(),
                ..Self::default()
            },
            RawArgument::Span(span, count) => Self {
                kind: 1 + u32::from(count.is_some()),
                span,
                count: count.unwrap_or(0),
                ..Self::default()
            },
        }
    }

    fn number(self) -> Result<Scalar> {
        if self.kind != 0 {
            bail!(
                Plugin,
                "an argument of kind {} stands where a number should",
                self.kind
            );
        }
        Ok(Scalar::from_bits(scalar_type(self.ty.into())?, self.bits))
    }

    fn raw(self) -> Result<RawArgument> {
        match self.kind {
            1 | 2 => Ok(RawArgument::Span(
                self.span,
                (self.kind == 2).then_some(self.count),
            )),
            _ => self.number().map(RawArgument::Number),
        }
    }
}

#[repr(C)]
struct Constant {
    name: Text,
    value: Argument,
}

#[repr(C)]
struct SetupTable {
    size: usize,
    host: *mut c_void,
    fail: unsafe extern "C" fn(&Self, Status, Text) -> Status,
    error: unsafe extern "C" fn(&Self) -> Text,
    parameter: unsafe extern "C" fn(&Self, Text) -> Text,
    column: unsafe extern "C" fn(&Self, Text, *mut u64) -> i32,
    input: unsafe extern "C" fn(&Self, Text, u64, *mut u32) -> Status,
    output: unsafe extern "C" fn(&Self, Text, Text, u64, *mut u32) -> Status,
    kernel: unsafe extern "C" fn(&Self, Text, *const Constant, usize, *mut u32) -> Status,
    note: unsafe extern "C" fn(&Self, Text),
}

#[repr(C)]
struct RunTable {
    size: usize,
    host: *mut c_void,
    fail: unsafe extern "C" fn(&Self, Status, Text) -> Status,
    error: unsafe extern "C" fn(&Self) -> Text,
    rows: usize,
    input: unsafe extern "C" fn(&Self, u32, *mut u32, *mut usize) -> Status,
    output: unsafe extern "C" fn(&Self, u32, u32) -> Status,
    scratch: unsafe extern "C" fn(&Self, Text, u64, usize, usize, *mut u32) -> Status,
    uniform: unsafe extern "C" fn(&Self, Text, u64, usize, *const u8, usize, *mut u32) -> Status,
    view: unsafe extern "C" fn(&Self, u32, u64, usize, usize, usize, *mut u32) -> Status,
    release: unsafe extern "C" fn(&Self, u32),
    write: unsafe extern "C" fn(&Self, u32, *const u8, usize) -> Status,
    read: unsafe extern "C" fn(&Self, u32, *mut u8, usize) -> Status,
    fill: unsafe extern "C" fn(&Self, u32, Argument) -> Status,
    copy: unsafe extern "C" fn(&Self, u32, u32) -> Status,
    launch: unsafe extern "C" fn(&Self, u32, usize, u32, *const Argument, usize) -> Status,
    is_safe: unsafe extern "C" fn(&Self, u32) -> u32,
    capacity: unsafe extern "C" fn(&Self, Text, usize) -> usize,
    check_fit: unsafe extern "C" fn(&Self, Text, usize) -> Status,
}

#[repr(C)]
struct StageEntry {
    size: usize,
    name: Text,
    about: Text,
    parameters: *const Text,
    data: *const c_void,
    prepare: Option<unsafe extern "C" fn(*const c_void, &SetupTable, &mut *mut c_void) -> Status>,
    run: Option<unsafe extern "C" fn(*const c_void, &RunTable) -> Status>,
    destroy: Option<unsafe extern "C" fn(*mut c_void)>,
}

// SAFETY: the header has the entry stay as it is, and lets any thread call its functions.
unsafe impl Sync for StageEntry {}

#[repr(C)]
struct CodeEntry {
    size: usize,
    abi: u32,
    isa: Text,
    entries: *const Option<CpuEntry>,
    count: usize,
}

#[repr(C)]
struct SourceEntry {
    size: usize,
    name: Text,
    text: Text,
    code: *const *const CodeEntry,
    is_native: u32,
    reserved: u32,
}

#[repr(C)]
struct PluginEntry {
    version: u32,
    size: usize,
    name: Text,
    sources: *const *const SourceEntry,
    stages: *const *const StageEntry,
}

/// # Safety
///
/// `start` has `len` elements, unless that is 0.
unsafe fn slice<'a, T>(start: *const T, len: usize) -> Result<&'a [T]> {
    match (len, start.is_null()) {
        (0, _) => Ok(&[]),
        (_, true) => bail!(Plugin, "a pointer to {len} elements is NULL"),
        // SAFETY: the caller's duty.
        _ => Ok(unsafe { std::slice::from_raw_parts(start, len) }),
    }
}
