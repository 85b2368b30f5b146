//! The septum kernel language: `septum.h`, signatures, includes, entry points and the C ABI.
//!
//! A [`Source`] is one file with its includes expanded and its signatures parsed. [`Source::translate`] turns it
//! into a text that the compiler of a [`Target`] accepts. There is no C front end: only `KERNEL(...)` and
//! `STRUCT(...)` are parsed, and the rest passes through.
#![forbid(unsafe_code)]

#[doc(hidden)]
pub mod abi;
mod descriptor;
mod entry;
mod error;
mod exits;
mod include;
mod isa;
mod lexer;
mod scalar;
mod signature;
mod source;

pub use descriptor::{
    Descriptor, ElementType, Exactness, Failure, Field, Layout, Param, ParamKind, StructType,
};
pub use entry::{Target, entry_symbol};
pub use error::Error;
#[doc(hidden)]
pub use error::did_you_mean;
pub use isa::Isa;
#[doc(hidden)]
pub use isa::{EXACT_C_FLAGS, language_flags};
pub use scalar::{Scalar, ScalarType};
pub use source::{Source, Translation};
