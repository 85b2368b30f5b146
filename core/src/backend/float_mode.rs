//! A thread's floating-point mode.
//!
//! Loading a library that was built with fast maths can switch it to flushing denormals, which
//! would change the bits of every later kernel on that thread.

use register::{CONTROL_BITS, STANDARD, Word, read, write};

/// Puts the thread in IEEE 754's default mode, and back in its own when dropped.
pub struct StandardMode {
    saved: Word,
}

impl StandardMode {
    /// Switches the calling thread to the standard mode.
    #[inline]
    pub fn enter() -> Self {
        let saved = read();
        if saved & CONTROL_BITS != STANDARD {
            write((saved & !CONTROL_BITS) | STANDARD);
        }
        Self { saved }
    }
}

impl Drop for StandardMode {
    #[inline]
    fn drop(&mut self) {
        if read() & CONTROL_BITS != self.saved & CONTROL_BITS {
            write(self.saved);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub type Word = u32;
    /// All of MXCSR but its six exception flags.
    pub const CONTROL_BITS: Word = 0xffc0;
    /// Every exception masked, rounding to nearest, and no flushing of denormals.
    pub const STANDARD: Word = 0x1f80;

    #[inline]
    pub fn read() -> Word {
        let mut word: Word = 0;
        // SAFETY: it stores MXCSR into `word`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut word, options(nostack, preserves_flags)) };
        word
    }

    pub fn write(word: Word) {
        // SAFETY: the mode is either the standard one, or the one that the thread came with.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const word, options(nostack, readonly)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub type Word = u64;
    /// FPCR has no exception flags.
    pub const CONTROL_BITS: Word = !0;
    pub const STANDARD: Word = 0;

    #[inline]
    pub fn read() -> Word {
        let word;
        // SAFETY: it only reads FPCR.
        unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nomem, nostack, preserves_flags)) };
        word
    }

    pub fn write(word: Word) {
        // SAFETY: the mode is either the standard one, or the one that the thread came with.
        unsafe { asm!("msr fpcr, {}", in(reg) word, options(nomem, nostack, preserves_flags)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub type Word = u32;
    pub const CONTROL_BITS: Word = 0;
    pub const STANDARD: Word = 0;

    pub fn read() -> Word {
        0
    }

    pub fn write(_word: Word) {}
}
