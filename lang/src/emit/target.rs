//! All in which the targets differ: a table, and the prelude that goes before the generated code.

use crate::abi;

/// A kind of compiler that sources are translated for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Target {
    /// gcc or clang. An entry point takes the address of the words, and a range of blocks.
    Cpu,
    /// NVRTC. An entry point takes the words of a launch as one struct.
    Cuda,
    /// OpenCL C 1.2. An entry point takes the words as one struct, and then buffers.
    OpenCl,
    /// hiprtc. Its entry points are as CUDA's.
    Hip,
}

macro_rules! prelude {
    ($name:literal) => {
        concat!(
            "#line 1 \"septum/",
            $name,
            "\"\n",
            include_str!(concat!("../../prelude/", $name))
        )
    };
}

pub(super) const LANES_PRELUDE: &str = prelude!("lanes.h");
pub(super) const FORMS_PRELUDE: &str = prelude!("forms.h");
pub(super) const COPIES_PRELUDE: &str = prelude!("copies.h");
pub(super) const ROWS_PRELUDE: &str = prelude!("rows.h");
pub(crate) const NATIVE_PRELUDE: &str = prelude!("native.h");

impl Target {
    /// Every target.
    pub const ALL: [Self; 4] = [Self::Cpu, Self::Cuda, Self::OpenCl, Self::Hip];

    /// The macro that is defined for it alone.
    pub(crate) fn macro_name(self) -> &'static str {
        match self {
            Self::Cpu => "SEPTUM_CPU",
            Self::Cuda => "SEPTUM_CUDA",
            Self::OpenCl => "SEPTUM_OPENCL",
            Self::Hip => "SEPTUM_HIP",
        }
    }

    /// Whether the threads of a block are a loop, so that what each keeps is in an array.
    pub(super) fn loops_over_threads(self) -> bool {
        self == Self::Cpu
    }

    /// Whether the threads of a warp can pass values through registers.
    pub(crate) fn has_warps(self) -> bool {
        matches!(self, Self::Cuda | Self::Hip)
    }

    fn own_preludes(self) -> &'static [&'static str] {
        match self {
            Self::Cpu => &[prelude!("cpu.h")],
            Self::Cuda | Self::Hip => &[prelude!("cuda.h"), prelude!("gpu.h")],
            Self::OpenCl => &[prelude!("opencl.h"), prelude!("gpu.h")],
        }
    }
}

/// How code is generated, apart from its source.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Dialect {
    pub target: Target,
    pub lanes: u32,
    /// Whether it is for `septum check`, which watches each access.
    pub is_instrumented: bool,
    pub has_fast_math: bool,
    /// Whether `f32` is divided, and its roots taken, by way of `f64`.
    pub divides_in_f64: bool,
}

impl Dialect {
    pub fn prelude(self) -> String {
        let numbers = [
            (self.target.macro_name(), 1),
            ("SEPTUM_LANES", self.lanes as usize),
            ("SEPTUM_MAX_BLOCK_SIZE", abi::MAX_BLOCK_SIZE as usize),
            ("SEPTUM_TICKET_MODULUS", abi::TICKET_MODULUS),
            ("SEPTUM_TICKET_STRIDE", abi::TICKET_STRIDE_WORDS),
            ("SEPTUM_FAULT_WORD", abi::FAULT_WORD),
            ("SEPTUM_PRINTED_LINES", abi::MAX_PRINTED_LINES),
            ("SEPTUM_LINE_WORDS", abi::PRINT_LINE_WORDS),
        ];
        let mut text = numbers
            .map(|(name, value)| format!("#define {name} {value}\n"))
            .concat();
        if self.is_instrumented {
            text += "#define SEPTUM_CHECK 1\n";
        }
        if self.divides_in_f64 {
            text += "#define SEPTUM_DIVIDE_IN_F64 1\n";
        }
        if self.has_fast_math {
            text += "#define SEPTUM_FAST_MATH 1\n";
        }

        text += prelude!("types.h");
        text.extend(self.target.own_preludes().iter().copied());
        if self.is_instrumented {
            text += prelude!("instrumented.h");
        }
        if self.divides_in_f64 {
            text += prelude!("division_in_f64.h");
        }
        text + prelude!("arithmetic.h") + prelude!("launch.h")
    }
}
