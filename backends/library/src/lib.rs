//! A backend in a shared library.
//!
//! `septum_backend.h` is the interface. [`export_backend!`] writes it for a backend in Rust, and
//! [`import`] makes a [`Factory`](septum_core::backend::Factory) of it in the host. The kernel compiler
//! and the cache stay in the host, so a library keeps working as they change.

mod abi;
mod export;
mod import;

pub use import::import;

/// The text of `septum_backend.h`.
pub const C_HEADER: &str = include_str!("../include/septum_backend.h");

/// Makes a `cdylib` a plugin that offers these [`Factory`](septum_core::backend::Factory)s, and all
/// that `export_plugin!` exports, in place of that.
///
/// Each device's kernels must be a [`septum_rtc::Registry`]. The host uses its toolchain and its linker.
#[macro_export]
macro_rules! export_backend {
    ($($factory:expr),+ $(,)?) => {
        $($crate::__private::sdk::register!($crate::__private::sdk::host::LibraryPart::Backend(|| {
            $crate::__private::export(::std::boxed::Box::new($factory))
        }));)+
        $crate::__private::sdk::export_plugin!();
    };
}

/// What the macro expands to. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use septum_sdk as sdk;

    pub use crate::export::export;
}
