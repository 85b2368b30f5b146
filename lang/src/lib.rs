//! The compiler of the septum kernel language. `README.md` follows a kernel through it.
//!
//! A [`Source`] is one file with its includes and its signatures. [`Source::translate`] turns it into
//! plain, fully defined C for the compiler of a [`Target`], which makes the machine code.
#![forbid(unsafe_code)]

pub mod abi;
mod check;
mod code_info;
mod compile;
mod defines;
mod descriptor;
mod diagnostic;
mod emit;
mod error;
mod exact_sum;
mod expression;
mod files;
mod flags;
mod interpret;
mod ir;
mod isa;
mod limits;
mod native;
mod parse;
mod passes;
mod preprocess;
mod scalar;
mod source;
mod specialize;

pub use code_info::{
    CodeInfo, Fault, FaultKind, LoopForm, LoopInfo, PrintFormat, PrintPiece, Site,
};
pub use defines::Define;
pub use descriptor::{
    Descriptor, ElementType, Exactness, Failure, Field, Layout, Param, ParamKind, StructType,
};
pub use emit::{Target, entry_symbol};
pub use error::{Error, did_you_mean, nearest};
pub use exact_sum::Accumulator;
pub use expression::{Expression, Mention, Variable};
pub use flags::{SplitFlags, split_macro_flags};
pub use interpret::{Argument, Interpreter, Stopped};
pub use isa::{EXACT_C_FLAGS, Isa, inexact_macro, language_flags};
pub use scalar::{Scalar, ScalarType};
pub use source::{Source, Translated, Translation};
pub use specialize::{LaunchBounds, uniform_constants};
