//! What a septum plugin is written against.
//!
//! A plugin brings kernels, and may bring stages: host code that launches them as one step of a
//! workflow. A [`Stage`] is prepared once from a [`Setup`], which needs no device, and then runs
//! through a [`Context`] for each input.
//!
//! [`host`] is the interface below those two, and [`abi`] is the same interface in C. A plugin's
//! author seldom needs either.

pub mod abi;
mod argument;
mod column;
mod context;
mod convert;
mod derived;
mod export;
mod generator;
pub mod host;
mod kernels;
mod length;
mod need;
mod parameters;
mod ragged;
mod register;
mod rust_kernel;
mod setup;
mod shared_bytes;
mod span;
mod stage;
mod strings;
mod table;

pub use argument::{Argument, CountedSpan, SpanArgument};
pub use column::{Carried, Column, Storage, are_finite};
pub use context::Context;
pub use convert::{Cell, Numeric};
pub use derived::{Derived, InputId};
pub use generator::Generator;
pub use length::{Counter, Length};
pub use need::Need;
pub use parameters::{FromParameter, Parameters};
pub use ragged::Ragged;
pub use register::BuiltinWorkflow;
pub use rust_kernel::{InOut, Whole};
pub use septum_core::{
    Constants, Element, Error, ErrorDetail, ErrorKind, Grid, Number, Result, ScalarType, bail,
    device_struct, lang,
};
pub use setup::{Input, KernelRef, Key, KeyOutput, Output, Setup, TextKind};
pub use shared_bytes::SharedBytes;
pub use span::Span;
pub use stage::{PrepareStage, Stage, StageInfo};
pub use strings::Strings;
pub use table::{Table, missing_column};

/// The text of `septum_plugin.h`, which a shared library in C is written against.
pub const C_HEADER: &str = include_str!("../include/septum_plugin.h");

/// What the macros of this crate expand to. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use {inventory, septum_core as core};

    pub use crate::export::export;
    pub use crate::rust_kernel::{Call, Declaration, KernelParam, RustKernel};

    /// What the bindings of `include_kernels!` use.
    pub mod bindings {
        pub use crate::{
            Argument, Constants, Context, Grid, KernelRef, Number, Result, Setup, SpanArgument,
            device_struct,
        };
    }
}
