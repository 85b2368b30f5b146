//! Writes the entry points that stand in for `KERNEL(...)`, and the header that goes before a source.

use std::fmt::Write;

use crate::abi::{
    self, COUNTS_WORD, MAX_COUNTS, PARAMS_WORD, SHAPE_WORD, STATUS_WORD, TICKETS_WORD,
};
use crate::{Descriptor, Exactness, Param, ParamKind, Scalar, ScalarType, StructType, Translation};

/// A kind of compiler that sources are translated for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// gcc or clang. An entry point takes the address of the words, and a range of blocks.
    Cpu,
    /// NVRTC. An entry point takes the words of a launch as one struct.
    Cuda,
    /// OpenCL C 1.2. An entry point takes the words as one struct, and then buffers.
    OpenCl,
}

/// The symbol of a kernel's entry point in a text that was translated with `prefix`.
pub fn entry_symbol(prefix: &str, kernel: &str) -> String {
    format!("septum_{prefix}_{kernel}")
}

macro_rules! headers {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../include/septum/", $name)))),*] };
}

/// `septum.h`, with its parts in place of its includes.
pub(crate) fn prelude(target: Target) -> String {
    let parts = headers!(
        "target.h",
        "scalar.h",
        "atomics.h",
        "launch.h",
        "loops.h",
        "blocks.h",
        "lanes.h",
        "maths.h",
        "ragged.h",
        "check.h"
    );
    let target = match target {
        Target::Cpu => "CPU",
        Target::Cuda => "CUDA",
        Target::OpenCl => "OPENCL",
    };
    let mut text = format!(
        "#define SEPTUM_{target} 1\n#define SEPTUM_RECORDS {}u\n#define SEPTUM_RECORD_WORDS {}u\n\
         #define SEPTUM_MAX_BLOCK_SIZE {}\n",
        abi::RECORDS,
        abi::RECORD_WORDS,
        abi::MAX_BLOCK_SIZE
    );
    for line in include_str!("../include/septum.h").lines() {
        let included = line
            .strip_prefix("#include <septum/")
            .and_then(|rest| rest.strip_suffix('>'));
        let _ = match parts.iter().find(|(name, _)| Some(*name) == included) {
            Some((name, part)) => write!(text, "#line 1 \"septum/{name}\"\n{part}"),
            None => writeln!(text, "{line}"),
        };
    }
    text
}

pub(crate) fn structure(ty: &StructType) -> String {
    let mut text = String::from("typedef struct { ");
    for field in &ty.fields {
        let len = field.len.map(|len| format!("[{len}]")).unwrap_or_default();
        let _ = write!(text, "{} {}{len}; ", field.ty, field.name);
    }
    text + "} " + &ty.name
}

/// A name that a kernel's body can use, and how the entry point finds its value.
struct Binding {
    declaration: String,
    value: String,
}

/// One line of code that ends inside the opening brace of the kernel's body.
pub(crate) fn kernel(kernel: &Descriptor, index: usize, translation: &Translation<'_>) -> String {
    let Translation {
        target,
        prefix,
        constants,
        kernels,
    } = *translation;
    let entry = Entry { kernel, target };
    let bindings = entry.bindings(if kernel.declines_rtc { &[] } else { constants });
    let (name, symbol) = (&kernel.name, entry_symbol(prefix, &kernel.name));
    let words = PARAMS_WORD
        + kernel
            .params
            .iter()
            .map(|p| 1 + usize::from(p.kind.is_span()))
            .sum::<usize>();
    let words_type = format!("typedef struct {{ u64 at[{words}]; }} septum_words_{name};");
    let tickets: Vec<String> = (TICKETS_WORD..SHAPE_WORD)
        .map(|at| entry.word(at))
        .collect();
    let guard = format!(
        "if (septum_skip({}, {})) return;",
        entry.status(),
        tickets.join(", ")
    );
    let mut errors: String = kernel
        .failures
        .iter()
        .enumerate()
        .map(|(at, f)| format!(" enum {{ septum_error_{} = {at} }};", f.name))
        .collect();

    if kernel.exactness == Exactness::Inexact {
        errors += " enum { float_atomics_need_an_INEXACT_kernel };";
    }

    if target == Target::OpenCl {
        // Local memory can be declared in a kernel function only, so here the body is the entry point.
        let size = kernel
            .block_size
            .map(|size| format!("__attribute__((reqd_work_group_size({size}, 1, 1))) "));
        let locals: String = bindings
            .iter()
            .map(|b| format!(" {} = {};", b.declaration, b.value))
            .collect();
        return format!(
            "{words_type} __kernel {}void {symbol}(const septum_words_{name} septum_words{}) {{ \
             __local u32 septum_vote; {guard}{locals}{errors}",
            size.unwrap_or_default(),
            entry.buffers()
        );
    }
    // Compilers trust `restrict` on parameters more than on variables, so the body is a function of its own.
    let declarations: Vec<&str> = bindings.iter().map(|b| b.declaration.as_str()).collect();
    let values: Vec<&str> = bindings.iter().map(|b| b.value.as_str()).collect();
    let body = format!(
        "FUNCTION void septum_body_{name}({})",
        declarations.join(", ")
    );
    if kernels.is_some_and(|wanted| !wanted.contains(&index)) {
        return format!("{body} {{{errors}");
    }
    let head = if target == Target::Cuda {
        let bounds = kernel
            .block_size
            .map(|size| format!("__launch_bounds__({size}) "))
            .unwrap_or_default();
        format!(
            "{words_type} extern \"C\" __global__ void {bounds}{symbol}(const septum_words_{name} septum_words)"
        )
    } else {
        format!(
            "SEPTUM_EXPORT void {symbol}(const u64 *septum_words, u32 septum_first, u32 septum_last)"
        )
    };
    format!(
        "{body}; {head} {{ {guard} septum_body_{name}({}); }} {body} {{{errors}",
        values.join(", ")
    )
}

struct Entry<'a> {
    kernel: &'a Descriptor,
    target: Target,
}

impl Entry<'_> {
    fn word(&self, at: usize) -> String {
        if self.target == Target::Cpu {
            format!("septum_words[{at}]")
        } else {
            format!("septum_words.at[{at}]")
        }
    }

    /// The address in word `at`, as `pointer`.
    fn address(&self, pointer: &str, at: usize) -> String {
        match self.target {
            Target::OpenCl => format!("({pointer})(septum_buffer_{at} + {})", self.word(at)),
            _ => format!("({pointer}){}", self.word(at)),
        }
    }

    fn status(&self) -> String {
        self.address("GLOBAL u32 *", STATUS_WORD)
    }

    /// Each parameter with its first word.
    fn params(&self) -> impl Iterator<Item = (&Param, usize)> {
        self.kernel.params.iter().scan(PARAMS_WORD, |next, param| {
            let at = *next;
            *next += 1 + usize::from(param.kind.is_span());
            Some((param, at))
        })
    }

    /// OpenCL's buffer parameters, each named for the word with its offset.
    fn buffers(&self) -> String {
        let fixed = [STATUS_WORD]
            .into_iter()
            .chain(COUNTS_WORD..COUNTS_WORD + MAX_COUNTS)
            .map(|at| ("GLOBAL", at));
        let spans = self
            .params()
            .filter(|(param, _)| param.kind.is_span())
            .map(|(param, at)| (space(param), at));
        fixed
            .chain(spans)
            .map(|(space, at)| format!(", {space} u8 *septum_buffer_{at}"))
            .collect()
    }

    fn bindings(&self, constants: &[(String, Scalar)]) -> Vec<Binding> {
        let mut bindings = Vec::new();
        let mut bind = |declaration: &str, value: String| {
            bindings.push(Binding {
                declaration: declaration.into(),
                value,
            })
        };
        let block_size = match self.kernel.block_size {
            Some(size) => format!("{size}u"),
            None => format!("(u32)({} >> 32)", self.word(SHAPE_WORD)),
        };
        bind("GLOBAL u32 *const septum_status", self.status());
        bind(
            "const u32 septum_ticket",
            format!("(u32){}", self.word(TICKETS_WORD)),
        );
        bind("const u32 septum_block_size", block_size);
        if self.target == Target::Cpu {
            bind(
                "const u32 septum_blocks",
                format!("(u32){}", self.word(SHAPE_WORD)),
            );
            bind("const u32 septum_first", "septum_first".into());
            bind("const u32 septum_last", "septum_last".into());
        }
        let counts: String = (0..MAX_COUNTS)
            .map(|at| format!(", {}", self.address("GLOBAL const u32 *", COUNTS_WORD + at)))
            .collect();
        for (param, at) in self.params() {
            let (name, ty) = (&param.name, param.element.name());
            match param.element.scalar().filter(|_| !param.kind.is_span()) {
                Some(scalar) => {
                    let folded = constants.iter().find(|(constant, value)| {
                        param.kind == ParamKind::Constant
                            && constant == name
                            && value.ty() == scalar
                    });
                    let bits = folded.map_or_else(
                        || self.word(at),
                        |(_, value)| format!("{:#x}ul", value.bits()),
                    );
                    let value = match scalar {
                        ScalarType::F32 => format!("f32_from_bits((u32){bits})"),
                        ScalarType::F64 => format!("f64_from_bits({bits})"),
                        _ => format!("({ty}){bits}"),
                    };
                    bind(&format!("const {ty} {name}"), value);
                }
                None => {
                    let pointer = format!(
                        "{} {}{ty} *",
                        space(param),
                        if param.kind.writes() { "" } else { "const " }
                    );
                    bind(
                        &format!("{pointer}const SEPTUM_RESTRICT {name}"),
                        self.address(&pointer, at),
                    );
                    bind(
                        &format!("const u32 septum_len_{name}"),
                        format!("septum_length({}{counts})", self.word(at + 1)),
                    );
                }
            }
        }
        bindings
    }
}

fn space(param: &Param) -> &'static str {
    if param.kind == ParamKind::Uniform {
        "IN_UNIFORM"
    } else {
        "GLOBAL"
    }
}
