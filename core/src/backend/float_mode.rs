//! A thread's floating-point mode. Loading a library that was built with fast maths can switch it to flushing
//! denormals, which would change the bits of every later kernel on that thread.

/// Puts the thread in the standard mode, and back in its own when dropped.
pub struct StandardMode(Word);

impl StandardMode {
    /// Enters it.
    #[inline]
    pub fn enter() -> Self {
        let own = read();
        if own & CONTROL_BITS != STANDARD {
            write(own & !CONTROL_BITS | STANDARD);
        }
        Self(own)
    }
}

impl Drop for StandardMode {
    #[inline]
    fn drop(&mut self) {
        if (read() ^ self.0) & CONTROL_BITS != 0 {
            write(self.0);
        }
    }
}

use register::{CONTROL_BITS, STANDARD, Word, read, write};

#[cfg(target_arch = "x86_64")]
mod register {
    pub type Word = u32;
    pub const CONTROL_BITS: Word = 0xffc0;
    pub const STANDARD: Word = 0x1f80;

    #[inline]
    pub fn read() -> Word {
        let mut word: Word = 0;
        // SAFETY: it stores MXCSR into `word`.
        unsafe {
            std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut word, options(nostack, preserves_flags))
        };
        word
    }

    pub fn write(word: Word) {
        // SAFETY: the mode is either the standard one, or the one that the thread came with.
        unsafe {
            std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const word, options(nostack, readonly))
        };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    pub type Word = u64;
    pub const CONTROL_BITS: Word = !0;
    pub const STANDARD: Word = 0;

    #[inline]
    pub fn read() -> Word {
        let word;
        // SAFETY: it only reads FPCR.
        unsafe {
            std::arch::asm!("mrs {}, fpcr", out(reg) word, options(nomem, nostack, preserves_flags))
        };
        word
    }

    pub fn write(word: Word) {
        // SAFETY: the mode is either the standard one, or the one that the thread came with.
        unsafe {
            std::arch::asm!("msr fpcr, {}", in(reg) word, options(nomem, nostack, preserves_flags))
        };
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
