//! The macros that bring what `septum-build` made into a plugin's crate.

/// Registers the kernels that the crate's build script made with `septum-build`.
///
/// `include_kernels!(mod kernels)` also declares that module, with bindings for the sources:
///
/// | in the source | in the module |
/// |---|---|
/// | `KERNEL(fit, IN(f32, x), VALUE(u32, width))` | the handle `Fit`, and `FitArgs { x, width }` |
/// | `STRUCT(Cuts, …)`, if a kernel takes it | the struct `Cuts` |
/// | `#define TILE 256u` | `const TILE: u32` |
///
/// A stage makes a handle with `new(setup)` or `with_constants(setup, &constants)`, and queues the
/// kernel with `launch(cx, grid, args)`. That is `unsafe` only if the kernel is `UNCHECKED`, or its
/// source is native on some target. `septum plugin new --lang rust` writes an example.
///
/// A macro is exported, with its type in C, if it is defined once, as a constant expression with
/// the same finite value on every backend.
///
/// Each source also has a module of its own, so `kernels::sort::TILE` is that of `sort.c`.
///
/// `include_kernels!(fn modules)` registers nothing. It declares that function, which gives the
/// modules for `Device::register`.
#[macro_export]
macro_rules! include_kernels {
    () => {
        const _: () = {
            use $crate::__link_module as septum_link;
            use $crate::__private::core::__private::LinkedModule;
            include!(concat!(env!("OUT_DIR"), "/septum_kernels.rs"))
        };
    };
    (fn $name:ident) => {
        fn $name() -> $crate::Result<Vec<$crate::__private::core::Module>> {
            use $crate::__link_module as septum_link;
            use $crate::__private::{core::Module, inventory};

            struct LinkedModule(fn() -> $crate::Result<Module>);
            impl LinkedModule {
                const fn new(make: fn() -> $crate::Result<Module>) -> Self {
                    Self(make)
                }
            }
            inventory::collect!(LinkedModule);
            include!(concat!(env!("OUT_DIR"), "/septum_kernels.rs"));

            let all = inventory::iter::<LinkedModule>.into_iter();
            all.map(|linked| linked.0()).collect()
        }
    };
    ($visibility:vis mod $name:ident) => {
        $crate::include_kernels!();

        /// Bindings for the plugin's kernels.
        #[allow(
            unused,
            missing_docs,
            nonstandard_style,
            ambiguous_glob_reexports,
            clippy::all,
            reason = "the code is generated, with the names of the kernels' sources"
        )]
        $visibility mod $name {
            use $crate::__private::bindings as __sdk;
            include!(concat!(env!("OUT_DIR"), "/septum_bindings.rs"));
        }
    };
}

/// Registers one source, with its `CodeInfo`s and entry points for each instruction set, as
/// the `LinkedModule` that is in scope.
#[doc(hidden)]
#[macro_export]
macro_rules! __link_module {
    (
        $plugin:literal, $name:literal, $text:literal, $signatures:literal,
        $($isa:ident $info:literal [$($symbol:ident)*])*
    ) => {
        const _: () = {
            use $crate::__private::core::{Module, Origin, Prebuilt, lang};

            unsafe extern "C" {
                $($(fn $symbol(words: *const u64, first: u32, last: u32);)*)*
            }

            fn module() -> $crate::Result<Module> {
                let origin = Origin::Crate {
                    name: env!("CARGO_PKG_NAME"),
                    version: Some(env!("CARGO_PKG_VERSION")),
                };
                let source = lang::Source::from_signatures($name, $text, $signatures)?;
                let module = Module::new($plugin, origin, source)?;
                $(
                    let code = Prebuilt::new(lang::Isa::$isa, vec![$($symbol),*], Some($info));
                    // SAFETY: the build script compiled these entry points from this text, for
                    // this instruction set.
                    let module = unsafe { module.with_prebuilt(code) }?;
                )*
                Ok(module)
            }

            $crate::__private::inventory::submit! { LinkedModule::new(module) }
        };
    };
}
