//! What a septum plugin is written against.
//!
//! A plugin brings kernels, and may bring stages: host code that launches them as one step of a workflow. A [`Stage`]
//! is prepared once from a [`Setup`], which needs no device, and then runs through a [`Context`] for each input.

mod column;
mod context;
mod convert;
mod dynamic;
#[doc(hidden)]
pub mod host;
mod load;
mod parameters;
mod ragged;
mod registry;
mod rust_kernel;
mod session;
mod setup;
mod table;
mod toolkit;

pub use column::{Column, Texts};
pub use context::{Argument, Context, Span};
pub use convert::{Cell, Numeric};
pub use parameters::{FromParameter, Parameters};
pub use ragged::Ragged;
pub use registry::{BuiltinWorkflow, Generator, Registry, Stage, StageInfo};
pub use rust_kernel::{InOut, Whole};
pub use septum_core::{
    Constants, Element, Error, ErrorKind, Grid, Number, Result, ScalarType, bail, device_struct,
};
pub use session::Session;
pub use setup::{Input, KernelRef, Output, Setup};
pub use table::Table;
pub use toolkit::Toolkit;

/// The text of `septum_plugin.h`, which a shared library in C is written against.
pub const C_HEADER: &str = include_str!("../include/septum_plugin.h");

fn all_or_error<T, const N: usize>(outcomes: [Result<T>; N]) -> Result<[T; N]> {
    let all = outcomes.into_iter().collect::<Result<Vec<T>>>()?;
    Ok(all
        .try_into()
        .unwrap_or_else(|_| unreachable!("collecting keeps the length")))
}

/// What the macros of this crate expand to. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use {inventory, septum_core as core};

    pub use crate::dynamic::export;
    pub use crate::rust_kernel::{Call, KernelParam, Shape, rust_module};
}

/// Registers the kernels that the crate's build script made with `septum-build`.
#[macro_export]
macro_rules! include_kernels {
    () => {
        const _: () = {
            use $crate::__link_module as septum_link;
            include!(concat!(env!("OUT_DIR"), "/septum_kernels.rs"))
        };
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __link_module {
    ($plugin:literal, $origin:literal, $name:literal, $text:literal, $($isa:ident [$($symbol:ident)*])*) => {
        const _: () = {
            use $crate::__private::core::{__private::LinkedModule, Module, lang};

            unsafe extern "C" {
                $($(fn $symbol(words: *const u64, first: u32, last: u32);)*)*
            }

            fn module() -> $crate::Result<Module> {
                let module = Module::new($plugin, $origin, lang::Source::from_text($name, $text)?)?;
                // SAFETY: the build script compiled these entry points from this text, for this instruction set.
                $(let module = unsafe { module.with_prebuilt(lang::Isa::$isa, vec![$($symbol),*]) }?;)*
                Ok(module)
            }

            $crate::__private::inventory::submit! { LinkedModule::new(module) }
        };
    };
}

/// Makes a [`StageInfo`], a [`Generator`] or a [`BuiltinWorkflow`] known to every program that links the crate.
#[macro_export]
macro_rules! register {
    ($item:expr) => {
        $crate::__private::inventory::submit! { $item.from_origin(concat!("crate ", env!("CARGO_PKG_NAME"))) }
    };
}
