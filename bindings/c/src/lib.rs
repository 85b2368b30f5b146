//! septum for programs in C and C++: `libseptum_host.so`.
//!
//! `include/septum_host.h` is generated from this crate, so the comments on its functions are written
//! for C programmers. `include/septum_host.hpp` is the C++ layer over it.
//!
//! Every function has the same duties for its caller, which the header states once: a pointer is null
//! or valid, a handle has not been freed, and one thread at a time changes an event or conditions.

#![allow(
    clippy::missing_safety_doc,
    reason = "the duties are the same for all, and stated above"
)]

mod arguments;
mod arrow;
mod columns;
mod conditions;
mod engine;
mod error;
mod event;
mod result;
mod status;

pub use self::arguments::SeptumType;
pub use self::arrow::*;
pub use self::conditions::*;
pub use self::engine::*;
pub use self::event::*;
pub use self::result::*;
pub use self::status::{SeptumStatus, septum_last_error};
