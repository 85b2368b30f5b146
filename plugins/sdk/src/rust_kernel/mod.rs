//! Kernels in plain Rust, for the CPU device. Each call gets a range of rows of its own, so none
//! needs `unsafe`.

mod call;
mod param;

use septum_core::lang::abi::CpuEntry;
use septum_core::lang::{Isa, Source};
use septum_core::{ErrorDetail, ErrorKind, Module, Origin, Prebuilt, Result};

pub use call::Call;
pub use param::{Declaration, InOut, KernelParam, Whole};

use crate::register::plugin_name;

/// Registers a Rust function as the kernel `PLUGIN.NAME`, where the plugin is named after the
/// crate.
///
/// ```
/// septum_sdk::kernel! {
///     /// Turns counts into energies.
///     fn calibrate(adc: &[f32], energy: &mut [f32], gain: f32) {
///         energy.iter_mut().zip(adc).for_each(|(energy, adc)| *energy = gain * adc);
///     }
/// }
/// ```
///
/// | parameter | is | holds |
/// |---|---|---|
/// | `&[T]` | `IN` | the call's rows |
/// | `&mut [T]` | `OUT` | the call's rows |
/// | [`InOut<T>`] | `INOUT` | the call's rows |
/// | [`Whole<T>`] | `IN` | all of the span, such as a table to look things up in |
/// | `&[AtomicU32]` and the like | `INOUT` | all of the span, such as a histogram |
/// | a number | `VALUE` | |
///
/// The spans with rows must be equally long. A panic is the launch's error. The function stays
/// callable as it is.
#[macro_export]
macro_rules! kernel {
    (
        $(#[$attribute:meta])*
        $visibility:vis fn $name:ident($($param:ident: $ty:ty),* $(,)?) $body:block
    ) => {
        $(#[$attribute])*
        $visibility fn $name($($param: $ty),*) $body

        const _: () = {
            use $crate::__private::{Call, KernelParam};

            unsafe extern "C" fn entry(words: *const u64, first: u32, last: u32) {
                // The lifetimes in the function's types end with this call, since it is generic
                // over them.
                let run = |call: &mut Call<'_>| {
                    // SAFETY: the launch was checked against the signature that these types gave.
                    $(let $param = unsafe { call.next::<$ty>() };)*
                    $name($($param),*)
                };
                let declarations = [$(<$ty as KernelParam>::DECLARATION),*];
                // SAFETY: the CPU device calls this with the words of a launch.
                unsafe { Call::run(words, first..last, &declarations, run) }
            }

            fn module() -> $crate::Result<$crate::__private::core::Module> {
                let kernel = $crate::__private::RustKernel {
                    package: env!("CARGO_PKG_NAME"),
                    version: env!("CARGO_PKG_VERSION"),
                    name: stringify!($name),
                    params: &[$((stringify!($param), <$ty as KernelParam>::DECLARATION)),*],
                    body: stringify!($body),
                    entry,
                };
                // SAFETY: `entry` reads the words as these parameters.
                unsafe { kernel.into_module() }
            }

            $crate::__private::inventory::submit! {
                $crate::__private::core::__private::LinkedModule::new(module)
            }
        };
    };
}

/// What [`kernel!`](crate::kernel) knows of a function.
pub struct RustKernel<'a> {
    /// The name of its crate's package.
    pub package: &'static str,
    /// The version of that package.
    pub version: &'static str,
    /// The function's name.
    pub name: &'static str,
    /// The name and the declaration of each parameter.
    pub params: &'a [(&'static str, Declaration)],
    /// The function's source.
    pub body: &'static str,
    /// What the CPU device calls.
    pub entry: CpuEntry,
}

impl RustKernel<'_> {
    /// The module with this one kernel.
    ///
    /// # Safety
    ///
    /// `entry` takes `params`, and is otherwise safe code.
    pub unsafe fn into_module(self) -> Result<Module> {
        let source = Source::from_text(&format!("{}.rs", self.name), &self.signature()?)?;
        let origin = Origin::Crate {
            name: self.package,
            version: Some(self.version),
        };
        let module = Module::new(plugin_name(self.package), origin, source)?;
        let code = Prebuilt::new(Isa::Baseline, vec![self.entry], None);
        // SAFETY: the signature was made from the parameters that `entry` takes.
        Ok(unsafe { module.with_prebuilt(code)?.into_rust() })
    }

    /// The kernel's signature in the kernel language.
    fn signature(&self) -> Result<String> {
        let mut first_with_rows = None;
        let mut params = String::new();
        for &(name, declaration) in self.params {
            params += &format!(
                "{}({}, {name}",
                declaration.kind.keyword(),
                declaration.element
            );
            match first_with_rows {
                Some(first) if declaration.has_rows => params += &format!(", LEN({first})"),
                None if declaration.has_rows => first_with_rows = Some(name),
                _ => {}
            }
            params += "), ";
        }
        if first_with_rows.is_none() {
            return Err(NoRows {
                kernel: self.name,
                package: self.package,
            }
            .into());
        }

        // With the body in it, the text changes when the kernel does.
        let body: String = self
            .body
            .bytes()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let error = "ERROR(panic, \"it panicked, in the rows from there on\")";
        Ok(format!(
            "KERNEL({}, {params}{error}) {{ /* {body} */ }}",
            self.name
        ))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("Rust kernel `{kernel}` of crate {package} needs a parameter with rows, such as `&[f32]`")]
struct NoRows {
    kernel: &'static str,
    package: &'static str,
}

impl ErrorDetail for NoRows {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Plugin
    }
}
