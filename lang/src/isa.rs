//! The instruction sets that CPU kernels are built for, and the flags that keep their bits.

/// Flags for gcc and clang under which a kernel gives the same bits as on every other target.
pub const EXACT_C_FLAGS: &[&str] = &[
    "-O3",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fwrapv",
    "-Wno-psabi",
];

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
#[non_exhaustive]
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
