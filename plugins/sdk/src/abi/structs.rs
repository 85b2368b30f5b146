//! The structs of `septum_plugin.h`, field for field.

use std::ffi::{c_char, c_void};

use septum_core::lang::abi::CpuEntry;

use super::Status;
use crate::host::{RawLength, SpanId};

type Str = *const c_char;

/// `SeptumArgument`
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Argument {
    pub kind: u32,
    pub span: SpanId,
    pub count: SpanId,
    pub ty: u32,
    pub bits: u64,
}

/// `SeptumLength`
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Length {
    pub capacity: usize,
    pub is_counted: u32,
    pub count: SpanId,
}

impl From<RawLength> for Length {
    fn from(length: RawLength) -> Self {
        Self {
            capacity: length.capacity,
            is_counted: length.count.is_some().into(),
            count: length.count.unwrap_or_default(),
        }
    }
}

impl From<Length> for RawLength {
    fn from(length: Length) -> Self {
        Self {
            capacity: length.capacity,
            count: (length.is_counted != 0).then_some(length.count),
        }
    }
}

/// `SeptumArray`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Array {
    pub span: SpanId,
    pub length: Length,
}

/// `SeptumConstant`
#[repr(C)]
pub struct Constant {
    pub name: Str,
    pub value: Argument,
}

/// `SeptumSetup`
#[repr(C)]
pub struct SetupTable {
    pub size: usize,
    pub host: *mut c_void,
    pub fail: unsafe extern "C" fn(&Self, status: Status, message: Str) -> Status,
    pub error: unsafe extern "C" fn(&Self) -> Str,
    pub parameter: unsafe extern "C" fn(&Self, name: Str) -> Str,
    pub column: unsafe extern "C" fn(&Self, name: Str, ty: *mut u64) -> i32,
    pub input: unsafe extern "C" fn(&Self, name: Str, ty: u64, input: *mut u32) -> Status,
    pub output:
        unsafe extern "C" fn(&Self, table: Str, name: Str, ty: u64, output: *mut u32) -> Status,
    pub kernel: unsafe extern "C" fn(
        &Self,
        name: Str,
        constants: *const Constant,
        count: usize,
        kernel: *mut u32,
    ) -> Status,
    pub note: unsafe extern "C" fn(&Self, text: Str),
    pub finite_input: unsafe extern "C" fn(&Self, name: Str, ty: u64, input: *mut u32) -> Status,
    pub key: unsafe extern "C" fn(&Self, name: Str, input: *mut u32) -> Status,
    pub column_name: unsafe extern "C" fn(&Self, index: usize) -> Str,
    pub guess: unsafe extern "C" fn(
        &Self,
        parameter: Str,
        chosen: *const Str,
        chosen_count: usize,
        rivals: *const Str,
        rival_count: usize,
    ) -> Status,
    pub replayable: unsafe extern "C" fn(&Self),
    pub text_kind: unsafe extern "C" fn(&Self, name: Str) -> u32,
    pub add_source: unsafe extern "C" fn(&Self, text: Str, plugin: *mut Str) -> Status,
    pub derived: unsafe extern "C" fn(
        &Self,
        name: Str,
        inputs: *const u32,
        count: usize,
        derived: *mut u32,
    ) -> Status,
    pub select_rows: unsafe extern "C" fn(&Self, into: Str, output: *mut u32) -> Status,
    pub aggregate:
        unsafe extern "C" fn(&Self, table: Str, keys: *const Str, count: usize) -> Status,
    pub sum_terms: unsafe extern "C" fn(
        &Self,
        table: Str,
        column: Str,
        is_wanted: *mut u32,
        output: *mut u32,
    ) -> Status,
    pub primitive: unsafe extern "C" fn(&Self, primitive: u32, ty: u64) -> Status,
}

/// `SeptumRun`
#[repr(C)]
pub struct RunTable {
    pub size: usize,
    pub host: *mut c_void,
    pub fail: unsafe extern "C" fn(&Self, status: Status, message: Str) -> Status,
    pub error: unsafe extern "C" fn(&Self) -> Str,
    pub rows: usize,
    pub input:
        unsafe extern "C" fn(&Self, input: u32, span: *mut SpanId, len: *mut usize) -> Status,
    pub output: unsafe extern "C" fn(&Self, output: u32, span: SpanId) -> Status,
    pub scratch: unsafe extern "C" fn(
        &Self,
        name: Str,
        ty: u64,
        element_bytes: usize,
        len: usize,
        span: *mut SpanId,
    ) -> Status,
    pub uniform: unsafe extern "C" fn(
        &Self,
        name: Str,
        ty: u64,
        element_bytes: usize,
        bytes: *const u8,
        size_bytes: usize,
        span: *mut SpanId,
    ) -> Status,
    pub view: unsafe extern "C" fn(
        &Self,
        whole: SpanId,
        ty: u64,
        element_bytes: usize,
        start_bytes: usize,
        len: usize,
        span: *mut SpanId,
    ) -> Status,
    pub release: unsafe extern "C" fn(&Self, span: SpanId),
    pub write:
        unsafe extern "C" fn(&Self, span: SpanId, bytes: *const u8, size_bytes: usize) -> Status,
    pub read:
        unsafe extern "C" fn(&Self, span: SpanId, bytes: *mut u8, size_bytes: usize) -> Status,
    pub fill: unsafe extern "C" fn(&Self, span: SpanId, number: Argument) -> Status,
    pub copy: unsafe extern "C" fn(&Self, from: SpanId, to: SpanId) -> Status,
    pub launch: unsafe extern "C" fn(
        &Self,
        kernel: u32,
        size: usize,
        in_blocks: u32,
        arguments: *const Argument,
        count: usize,
    ) -> Status,
    pub is_safe: unsafe extern "C" fn(&Self, kernel: u32) -> u32,
    pub capacity: unsafe extern "C" fn(&Self, name: Str, guess: usize) -> usize,
    pub check_fit: unsafe extern "C" fn(&Self, name: Str, needed: usize) -> Status,
    pub length: Length,
    pub column:
        unsafe extern "C" fn(&Self, input: u32, span: *mut SpanId, length: *mut Length) -> Status,
    pub output_column:
        unsafe extern "C" fn(&Self, output: u32, span: SpanId, length: Length) -> Status,
    pub bounded_length:
        unsafe extern "C" fn(&Self, count: SpanId, max: usize, length: *mut Length) -> Status,
    pub guessed_length: unsafe extern "C" fn(
        &Self,
        name: Str,
        count: SpanId,
        guess: usize,
        length: *mut Length,
    ) -> Status,
    pub fitted_length:
        unsafe extern "C" fn(&Self, name: Str, count: SpanId, length: *mut Length) -> Status,
    pub add_to_length:
        unsafe extern "C" fn(&Self, length: Length, addend: i32, sum: *mut Length) -> Status,
    pub expect_zeros:
        unsafe extern "C" fn(&Self, flags: SpanId, values: *mut u32, count: usize) -> Status,
    pub is_checked: unsafe extern "C" fn(&Self, kernel: u32) -> u32,
    pub kept: unsafe extern "C" fn(
        &Self,
        derived: u32,
        is_kept: *mut u32,
        span: *mut SpanId,
        len: *mut usize,
    ) -> Status,
    pub keep: unsafe extern "C" fn(&Self, derived: u32, span: SpanId) -> Status,
    pub scan: unsafe extern "C" fn(&Self, values: Array) -> Status,
    pub sort:
        unsafe extern "C" fn(&Self, keys: Array, sorted: *mut Array, rows: *mut Array) -> Status,
    pub compact: unsafe extern "C" fn(&Self, keep: Array, rows: *mut Array) -> Status,
    pub run_offsets: unsafe extern "C" fn(&Self, keys: Array, offsets: *mut Array) -> Status,
    pub gather:
        unsafe extern "C" fn(&Self, values: Array, rows: Array, picked: *mut Array) -> Status,
    pub group: unsafe extern "C" fn(
        &Self,
        columns: *const Array,
        count: usize,
        first_rows: *mut Array,
    ) -> Status,
    pub reduce: unsafe extern "C" fn(
        &Self,
        operation: u32,
        values: Array,
        offsets: Option<&Array>,
        totals: *mut Array,
    ) -> Status,
}

/// `SeptumStage`
#[repr(C)]
pub struct StageEntry {
    pub size: usize,
    pub name: Str,
    pub about: Str,
    pub parameters: *const Str,
    pub data: *const c_void,
    pub prepare: Option<PrepareFn>,
    pub run: Option<RunFn>,
    pub destroy: Option<DestroyFn>,
    pub continues: u32,
    pub reserved: u32,
}

/// `SeptumStage::prepare`
pub type PrepareFn = unsafe extern "C" fn(
    data: *const c_void,
    setup: &SetupTable,
    state: &mut *mut c_void,
) -> Status;
/// `SeptumStage::run`
pub type RunFn = unsafe extern "C" fn(state: *const c_void, run: &RunTable) -> Status;
/// `SeptumStage::destroy`
pub type DestroyFn = unsafe extern "C" fn(state: *mut c_void);

/// `SeptumCode`
#[repr(C)]
pub struct CodeEntry {
    pub size: usize,
    pub abi: u32,
    pub isa: Str,
    pub entries: *const Option<CpuEntry>,
    pub count: usize,
    pub info: Str,
}

/// `SeptumSource`
#[repr(C)]
pub struct SourceEntry {
    pub size: usize,
    pub name: Str,
    pub text: Str,
    pub code: *const *const CodeEntry,
    pub is_native: u32,
    pub reserved: u32,
    pub copy_of: Str,
}

/// `SeptumWorkflow`
#[repr(C)]
pub struct WorkflowEntry {
    pub size: usize,
    pub name: Str,
    pub text: Str,
}

/// `SeptumPlugin`
#[repr(C)]
pub struct PluginEntry {
    pub version: u32,
    pub size: usize,
    pub name: Str,
    pub sources: *const *const SourceEntry,
    pub stages: *const *const StageEntry,
    pub plugin_version: Str,
    pub workflows: *const *const WorkflowEntry,
    pub backends: *const *const c_void,
    pub formats: *const *const c_void,
}
