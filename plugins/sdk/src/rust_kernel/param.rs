//! The types that a Rust kernel's parameters can have.

use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use septum_core::lang::ParamKind;
use septum_core::{Element, Number};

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

/// How a parameter appears in the kernel's signature.
#[derive(Clone, Copy)]
pub struct Declaration {
    pub(super) kind: ParamKind,
    pub(super) element: &'static str,
    /// Whether each call gets its own rows of the span, and not all of it.
    pub(super) has_rows: bool,
}

impl Declaration {
    const fn rows<T: Element>(kind: ParamKind) -> Self {
        Self {
            kind,
            element: T::NAME,
            has_rows: true,
        }
    }

    const fn whole<T: Element>(kind: ParamKind) -> Self {
        Self {
            kind,
            element: T::NAME,
            has_rows: false,
        }
    }

    /// How many words of a launch it takes: a number's bits, or a span's address and length.
    pub(super) fn words(self) -> usize {
        if self.kind.is_span() { 2 } else { 1 }
    }
}

/// A type that a Rust kernel can take. `'a` is the call, which nothing in it may outlive.
///
/// # Safety
///
/// `take` uses the memory only as `DECLARATION` declares it.
pub unsafe trait KernelParam<'a> {
    /// Its declaration.
    const DECLARATION: Declaration;

    /// # Safety
    ///
    /// `word` is a number's bits, or the address of a span of this type that has the elements in
    /// `range`.
    unsafe fn take(word: u64, range: Range<usize>) -> Self;
}

/// # Safety
///
/// As for [`KernelParam::take`].
unsafe fn elements<T>(word: u64, range: Range<usize>) -> *mut [T] {
    // An empty span may have no address.
    let start = if range.is_empty() {
        std::ptr::dangling_mut()
    } else {
        // SAFETY: the range is inside the span.
        unsafe { (word as *mut T).add(range.start) }
    };
    std::ptr::slice_from_raw_parts_mut(start, range.len())
}

// In each `take` below, the span is alive during the call, and the launch has refused any overlap
// with a span that is written.

// SAFETY: it is declared as written, and no other call has these rows.
unsafe impl<'a, T: Number> KernelParam<'a> for &'a mut [T] {
    const DECLARATION: Declaration = Declaration::rows::<T>(ParamKind::Out);

    unsafe fn take(word: u64, range: Range<usize>) -> Self {
        // SAFETY: see above.
        unsafe { &mut *elements(word, range) }
    }
}

// SAFETY: it is declared as written, and no other call has these rows.
unsafe impl<'a, T: Number> KernelParam<'a> for InOut<'a, T> {
    const DECLARATION: Declaration = Declaration::rows::<T>(ParamKind::InOut);

    unsafe fn take(word: u64, range: Range<usize>) -> Self {
        // SAFETY: see above.
        InOut(unsafe { &mut *elements(word, range) })
    }
}

// SAFETY: it is only read.
unsafe impl<'a, T: Number> KernelParam<'a> for Whole<'a, T> {
    const DECLARATION: Declaration = Declaration::whole::<T>(ParamKind::In);

    unsafe fn take(word: u64, range: Range<usize>) -> Self {
        // SAFETY: see above.
        Whole(unsafe { &*elements(word, range) })
    }
}

macro_rules! atomic_spans {
    ($($atomic:ident: $number:ident),*) => {$(
        // SAFETY: it is declared as written, and all calls write it with atomics only.
        unsafe impl<'a> KernelParam<'a> for &'a [$atomic] {
            const DECLARATION: Declaration = Declaration::whole::<$number>(ParamKind::InOut);

            unsafe fn take(word: u64, range: Range<usize>) -> Self {
                // SAFETY: see above.
                unsafe { &*elements(word, range) }
            }
        }
    )*};
}

atomic_spans!(AtomicU32: u32, AtomicI32: i32, AtomicU64: u64, AtomicI64: i64);

macro_rules! numbers {
    ($($number:ident: $bits:ident),*) => {$(
        // SAFETY: it is only read.
        unsafe impl<'a> KernelParam<'a> for &'a [$number] {
            const DECLARATION: Declaration = Declaration::rows::<$number>(ParamKind::In);

            unsafe fn take(word: u64, range: Range<usize>) -> Self {
                // SAFETY: see above.
                unsafe { &*elements(word, range) }
            }
        }

        // SAFETY: it uses no memory.
        unsafe impl KernelParam<'_> for $number {
            const DECLARATION: Declaration = Declaration::whole::<$number>(ParamKind::Value);

            unsafe fn take(word: u64, _: Range<usize>) -> Self {
                bytemuck::cast(word as $bits)
            }
        }
    )*};
}

numbers!(i8: u8, u8: u8, i16: u16, u16: u16, i32: u32, u32: u32, i64: u64, u64: u64);
numbers!(f32: u32, f64: u64);
