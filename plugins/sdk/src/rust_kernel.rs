//! Kernels in plain Rust, for the CPU device. Each call gets a stretch of rows of its own, so none needs `unsafe`.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use septum_core::lang::abi::{
    self, CpuEntry, PARAMS_WORD, RECORD_WORDS, RECORDS, SHAPE_WORD, STATUS_WORD,
};
use septum_core::lang::{Isa, Source};
use septum_core::{Module, Number, Result};

/// Registers a Rust function as the kernel `PLUGIN.NAME`, where the plugin is named after the crate.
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
/// The spans with rows must be equally long. A panic is the launch's error. The function stays callable as it is.
#[macro_export]
macro_rules! kernel {
    ($(#[$attribute:meta])* $visibility:vis fn $name:ident($($param:ident: $ty:ty),* $(,)?) $body:block) => {
        $(#[$attribute])*
        $visibility fn $name($($param: $ty),*) $body

        const _: () = {
            use $crate::__private::{Call, KernelParam};

            unsafe extern "C" fn entry(words: *const u64, first: u32, last: u32) {
                // The lifetimes in the function's types end with this call, since it is generic over them.
                let run = |call: &mut Call<'_>| {
                    // SAFETY: the launch was checked against the signature that these types gave.
                    $(let $param = unsafe { call.next::<$ty>() };)*
                    $name($($param),*)
                };
                // SAFETY: the CPU device calls this with the words of a launch.
                unsafe { Call::run(words, first..last, &[$(<$ty as KernelParam>::SHAPE),*], run) }
            }

            fn module() -> $crate::Result<$crate::__private::core::Module> {
                let params = [$((stringify!($param), <$ty as KernelParam>::SHAPE)),*];
                let package = [env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")];
                // SAFETY: `entry` reads the words as these parameters.
                unsafe { $crate::__private::rust_module(package, stringify!($name), &params, stringify!($body), entry) }
            }

            $crate::__private::inventory::submit! { $crate::__private::core::__private::LinkedModule::new(module) }
        };
    };
}

/// Rows that a Rust kernel reads and writes.
#[derive(Debug)]
pub struct InOut<'a, T>(pub &'a mut [T]);

/// All of a span that a Rust kernel reads.
#[derive(Debug, Clone, Copy)]
pub struct Whole<'a, T>(pub &'a [T]);

impl<T> Deref for InOut<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0
    }
}

impl<T> DerefMut for InOut<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.0
    }
}

impl<T> Deref for Whole<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0
    }
}

/// How a parameter is declared.
#[derive(Clone, Copy)]
pub struct Shape {
    kind: &'static str,
    element: &'static str,
    has_rows: bool,
}

/// A type that a Rust kernel can take. `'a` is the call, which nothing in it may outlive.
///
/// # Safety
///
/// `take` uses the memory only as `SHAPE` declares it.
pub unsafe trait KernelParam<'a> {
    /// Its declaration.
    const SHAPE: Shape;

    /// # Safety
    ///
    /// `word` is a number's bits, or the address of a span of this type that has the elements in `range`.
    unsafe fn take(word: u64, range: Range<usize>) -> Self;
}

/// # Safety
///
/// As for [`KernelParam::take`].
unsafe fn elements<T>(word: u64, range: Range<usize>) -> *mut [T] {
    // SAFETY: the range is inside the span. An empty span may have no address.
    let start = if range.is_empty() {
        std::ptr::dangling_mut()
    } else {
        unsafe { (word as *mut T).add(range.start) }
    };
    std::ptr::slice_from_raw_parts_mut(start, range.len())
}

macro_rules! spans {
    ($([$($generics:tt)*] $ty:ty, $kind:literal, $element:ty, $has_rows:literal, |$all:ident| $make:expr;)*) => {$(
        // SAFETY: only the kinds that write get `&mut`, and those have rows of their own.
        unsafe impl<'a, $($generics)*> KernelParam<'a> for $ty {
            const SHAPE: Shape = Shape { kind: $kind, element: <$element as septum_core::Element>::NAME, has_rows: $has_rows };

            unsafe fn take(word: u64, range: Range<usize>) -> Self {
                // SAFETY: the span is alive during the call, and the launch refused any overlap with a written one.
                unsafe {
                    let $all = elements(word, range);
                    $make
                }
            }
        }
    )*};
}

spans! {
    [T: Number] &'a mut [T], "OUT", T, true, |all| &mut *all;
    [T: Number] InOut<'a, T>, "INOUT", T, true, |all| InOut(&mut *all);
    [T: Number] Whole<'a, T>, "IN", T, false, |all| Whole(&*all);
    [] &'a [AtomicU32], "INOUT", u32, false, |all| &*all;
    [] &'a [AtomicI32], "INOUT", i32, false, |all| &*all;
    [] &'a [AtomicU64], "INOUT", u64, false, |all| &*all;
    [] &'a [AtomicI64], "INOUT", i64, false, |all| &*all;
}

macro_rules! numbers {
    ($($ty:ident $bits:ident),*) => {$(
        spans! { [] &'a [$ty], "IN", $ty, true, |all| &*all; }

        // SAFETY: it uses no memory.
        unsafe impl KernelParam<'_> for $ty {
            const SHAPE: Shape = Shape { kind: "VALUE", element: stringify!($ty), has_rows: false };

            unsafe fn take(word: u64, _: Range<usize>) -> Self {
                bytemuck::cast(word as $bits)
            }
        }
    )*};
}
numbers!(i8 u8, u8 u8, i16 u16, u16 u16, i32 u32, u32 u32, i64 u64, u64 u64, f32 u32, f64 u64);

/// One call of an entry point. `septum_lang::abi` has the layout of its words.
pub struct Call<'a> {
    words: *const u64,
    next_word: usize,
    rows: Range<usize>,
    marker: PhantomData<&'a mut &'a ()>,
}

impl<'a> Call<'a> {
    fn word(&self, at: usize) -> u64 {
        // SAFETY: `run` was given the words of a launch, and only positions in its layout are asked for.
        unsafe { *self.words.add(at) }
    }

    /// The length of the span whose address is in word `at`.
    fn len(&self, at: usize) -> usize {
        // SAFETY: a count that a span names is alive, and nothing writes it during the launch.
        abi::span_len(self.word(at + 1), |count| unsafe {
            *(self.word(count) as *const u32)
        }) as usize
    }

    fn record(&self, ticket: u32) -> &[AtomicU32; RECORD_WORDS] {
        // SAFETY: the status table has this many records, and kernels write it with atomics only.
        unsafe {
            &*(self.word(STATUS_WORD) as *const [AtomicU32; RECORD_WORDS])
                .add(ticket as usize % RECORDS)
        }
    }

    /// # Safety
    ///
    /// `P` is the type of the next parameter.
    pub unsafe fn next<P: KernelParam<'a>>(&mut self) -> P {
        let (at, is_span) = (self.next_word, P::SHAPE.kind != "VALUE");
        self.next_word += 1 + usize::from(is_span);
        let range = if is_span && !P::SHAPE.has_rows {
            0..self.len(at)
        } else {
            self.rows.clone()
        };
        // SAFETY: the rows are inside every span that has rows.
        unsafe { P::take(self.word(at), range) }
    }

    /// # Safety
    ///
    /// `words` are those of a launch with these parameters, and no other call has any of `blocks`.
    pub unsafe fn run(
        words: *const u64,
        blocks: Range<u32>,
        shapes: &[Shape],
        body: impl for<'b> FnOnce(&mut Call<'b>),
    ) {
        let mut call = Call {
            words,
            next_word: PARAMS_WORD,
            rows: 0..0,
            marker: PhantomData,
        };
        // SAFETY: every launch has the words before its parameters.
        let head = unsafe { std::slice::from_raw_parts(words, PARAMS_WORD) };
        let own = abi::own_ticket(head);
        if abi::is_skipped(head, |record| call.record(record as u32)[0].load(Relaxed)) {
            return call.record(own)[0].store(own, Relaxed);
        }
        let starts = shapes.iter().scan(PARAMS_WORD, |at, shape| {
            Some(std::mem::replace(
                at,
                *at + 1 + usize::from(shape.kind != "VALUE"),
            ))
        });
        let len = starts
            .zip(shapes)
            .filter(|(_, shape)| shape.has_rows)
            .map(|(at, _)| call.len(at))
            .min()
            .unwrap_or(0);
        let share = len
            .div_ceil((call.word(SHAPE_WORD) as u32).max(1) as usize)
            .next_multiple_of(64);
        call.rows = len.min(share * blocks.start as usize)..len.min(share * blocks.end as usize);
        let first = call.rows.start as u32;
        if !call.rows.is_empty() && catch_unwind(AssertUnwindSafe(|| body(&mut call))).is_err() {
            call.record(own)[0].store(own, Relaxed);
            call.record(own)[1].fetch_min(first, Relaxed);
        }
    }
}

/// The module of one Rust kernel.
///
/// # Safety
///
/// `entry` takes `params`, and is otherwise safe code.
pub unsafe fn rust_module(
    [package, version]: [&str; 2],
    name: &str,
    params: &[(&str, Shape)],
    body: &str,
    entry: CpuEntry,
) -> Result<Module> {
    let Some(first) = params.iter().position(|(_, shape)| shape.has_rows) else {
        septum_core::bail!(
            Plugin,
            "Rust kernel `{name}` of crate {package} needs a parameter with rows, such as `&[f32]`"
        );
    };
    let declare = |(at, (param, shape)): (usize, &(&str, Shape))| {
        let len = if shape.has_rows && at != first {
            format!(", LEN({})", params[first].0)
        } else {
            String::new()
        };
        format!("{}({}, {param}{len}), ", shape.kind, shape.element)
    };
    let params: String = params.iter().enumerate().map(declare).collect();
    // With the body in it, the text changes when the kernel does.
    let body: String = body.bytes().map(|byte| format!("{byte:02x}")).collect();
    let text = format!(
        "KERNEL({name}, {params}ERROR(panic, \"it panicked, in the rows from there on\")) {{ /* {body} */ }}"
    );
    let plugin = package.strip_prefix("septum-").unwrap_or(package);
    let module = Module::new(
        plugin,
        format!("crate {package} {version}"),
        Source::from_text(&format!("{name}.rs"), &text)?,
    )?;
    // SAFETY: the text was made from the parameters that `entry` takes.
    Ok(unsafe {
        module
            .with_prebuilt(Isa::Baseline, vec![entry])?
            .into_native()
    })
}
