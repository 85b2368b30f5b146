//! The instruction sets that CPU kernels are built for, and the flags that keep their bits.

/// Flags for gcc and clang under which a kernel gives the same bits as on every other target, and
/// cannot step over the guard page of its stack.
pub const EXACT_C_FLAGS: &[&str] = &[
    "-O3",
    // A compiler, or a wrapper around it, may have fast maths as its default. This flag resets
    // those that follow, so it comes before them.
    "-fno-fast-math",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fwrapv",
    "-fstack-clash-protection",
    "-Wno-psabi",
];

/// The first of a compiler's predefined macros, as `-E -dM` prints them, that tells of arithmetic
/// with other bits than the standard's.
pub fn inexact_macro(macros: &str) -> Option<&str> {
    const INEXACT: [&str; 6] = [
        "__FAST_MATH__ 1",
        "__FINITE_MATH_ONLY__ 1",
        "__ASSOCIATIVE_MATH__ 1",
        "__RECIPROCAL_MATH__ 1",
        "__NO_SIGNED_ZEROS__ 1",
        "__FLT_EVAL_METHOD__ 2",
    ];
    macros
        .lines()
        .filter_map(|line| line.strip_prefix("#define "))
        .find(|definition| INEXACT.contains(definition))
}

/// Flags for gcc and clang that select C, or the C++ that needs no run-time library.
pub fn language_flags(is_cpp: bool) -> &'static [&'static str] {
    if is_cpp {
        &[
            "-std=gnu++17",
            "-fno-exceptions",
            "-fno-rtti",
            "-fno-threadsafe-statics",
        ]
    } else {
        &["-std=gnu11", "-Werror=implicit-function-declaration"]
    }
}

/// An instruction set of the CPU device. Later ones are faster.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Isa {
    /// What every processor of the architecture has.
    Baseline,
    /// x86-64 with AVX2.
    Avx2,
    /// x86-64 with AVX-512 F, BW, DQ and VL.
    Avx512,
}

impl Isa {
    /// Every instruction set, slowest first.
    pub const ALL: &[Self] = &[Self::Baseline, Self::Avx2, Self::Avx512];

    /// The name in configuration files and symbols.
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    /// How many numbers of 32 bits one of its vector registers holds.
    pub fn lanes(self) -> u32 {
        match self {
            Self::Baseline => 4,
            Self::Avx2 => 8,
            Self::Avx512 => 16,
        }
    }

    /// The compiler flags that select it.
    pub fn c_flags(self) -> &'static [&'static str] {
        match self {
            Self::Baseline => &[],
            Self::Avx2 => &["-mavx2", "-mbmi", "-mbmi2", "-mpopcnt"],
            Self::Avx512 => &[
                "-mavx512f",
                "-mavx512bw",
                "-mavx512dq",
                "-mavx512vl",
                "-mbmi",
                "-mbmi2",
                "-mpopcnt",
                "-mprefer-vector-width=512",
            ],
        }
    }

    /// Whether this processor can run it.
    pub fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            let avx2 = has!("avx2") && has!("bmi1") && has!("bmi2") && has!("popcnt");
            match self {
                Self::Baseline => true,
                Self::Avx2 => avx2,
                Self::Avx512 => {
                    avx2 && has!("avx512f")
                        && has!("avx512bw")
                        && has!("avx512dq")
                        && has!("avx512vl")
                }
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        {
            self == Self::Baseline
        }
    }
}
