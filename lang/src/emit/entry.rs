//! Entry points: they read the words of a launch, as [`crate::abi`] lays them out.

use super::target::Target;
use crate::abi::{
    COUNTS_WORD, FORM_SHIFT, MAX_COUNTS, PARAMS_WORD, ROW_PASS_SHIFT, SHAPE_WORD, STATUS_WORD,
    TICKETS_WORD,
};
use crate::specialize::{folded_constant, folded_uniform, launch_bounds};
use crate::{Descriptor, Param, ParamKind, ScalarType, Translation};

/// The symbol of a kernel's entry point in a text that was translated with `prefix`.
pub fn entry_symbol(prefix: &str, kernel: &str) -> String {
    format!("septum_{prefix}_{kernel}")
}

/// How the body of a kernel spells one parameter.
pub(crate) struct Spelling {
    pub name: String,
    /// The type of the number, or of the elements.
    pub ty: String,
    /// Whether the body may write to the span.
    pub is_written: bool,
}

pub(crate) struct Entry<'a> {
    pub kernel: &'a Descriptor,
    pub translation: &'a Translation<'a>,
    /// One for each parameter.
    pub spellings: Vec<Spelling>,
    /// Whether it takes a log for `printf`, as `septum_log`.
    pub has_log: bool,
    /// Whether it has loops in two forms, and takes the choice of one, as `septum_form`.
    pub has_forms: bool,
    /// Whether it can take rows in a fixed order, and is told to by `septum_row_pass`.
    pub has_counter: bool,
}

/// A name that the body can use, and how the entry point finds its value.
struct Binding {
    declaration: String,
    value: String,
}

fn binding(declaration: impl Into<String>, value: impl Into<String>) -> Binding {
    Binding {
        declaration: declaration.into(),
        value: value.into(),
    }
}

pub(super) fn address_space(kind: ParamKind) -> &'static str {
    match kind {
        ParamKind::Uniform => "SEPTUM_IN_UNIFORM",
        _ => "SEPTUM_GLOBAL",
    }
}

impl Entry<'_> {
    fn target(&self) -> Target {
        self.translation.target
    }

    /// The entry point, and the start of the body up to and with its opening brace.
    pub fn open(&self) -> String {
        let name = &self.kernel.name;
        let symbol = entry_symbol(self.translation.prefix, name);
        let bindings = self.bindings();
        let word_count = self.log_word() + 2 * usize::from(self.has_log);
        let words = format!("typedef struct {{ u64 at[{word_count}]; }} septum_words_{name};");
        let words_param = format!("const septum_words_{name} septum_words");

        let tickets: Vec<String> = (TICKETS_WORD..SHAPE_WORD).map(|at| self.word(at)).collect();
        let guard = format!(
            "if (septum_skip({}, {})) return;",
            self.status(),
            tickets.join(", ")
        );
        let block_size = self.kernel.block_size;

        let head = match self.target() {
            // Local memory can be declared in a kernel function only, so the body is in that.
            Target::OpenCl => {
                let size = block_size
                    .map(|size| format!("__attribute__((reqd_work_group_size({size}, 1, 1))) "));
                let local = |b: &Binding| format!("\n    {} = {};", b.declaration, b.value);
                return format!(
                    "{words}\n__kernel {}void {symbol}({words_param}{}) {{\n    \
                     __local u32 septum_vote;\n    {guard}{}",
                    size.unwrap_or_default(),
                    self.buffers(),
                    bindings.iter().map(local).collect::<String>(),
                );
            }
            Target::Cuda | Target::Hip => {
                let bounds = launch_bounds(self.kernel, self.translation);
                let bounds = bounds.map(|bounds| bounds.attribute(self.target()));
                let bounds = bounds.unwrap_or_default();
                format!("{words}\nextern \"C\" __global__ void {bounds}{symbol}({words_param})")
            }
            Target::Cpu => format!(
                "SEPTUM_EXPORT void {symbol}(const u64 *septum_words, u32 septum_first, u32 septum_last)"
            ),
        };

        // Compilers trust `restrict` on parameters more than on variables, so the body is a function
        // of its own.
        let values: Vec<&str> = bindings.iter().map(|b| b.value.as_str()).collect();
        let body = self.body_head(&bindings);
        let call = format!(
            "septum_body_{name}(\n        {});",
            values.join(",\n        ")
        );
        let uniforms = self.folded_uniforms();
        format!("{body};\n\n{head} {{\n    {uniforms}{guard}\n    {call}\n}}\n\n{body} {{")
    }

    /// A definition for each uniform that is folded in. The C compiler takes its fields from that.
    fn folded_uniforms(&self) -> String {
        // A GPU would keep a static one in its memory.
        let storage = if self.target() == Target::Cpu {
            "static "
        } else {
            ""
        };
        let mut text = String::new();
        for (index, Spelling { name, ty, .. }) in self.spellings.iter().enumerate() {
            if let Some(words) = folded_uniform(self.kernel, index, self.translation) {
                let values: Vec<String> =
                    words.iter().map(|word| format!("{word:#x}ull")).collect();
                text += &format!(
                    "{storage}const union {{ u64 words[{}]; {ty} value; }} septum_folded_{name} = \
                     {{{{{}}}}};\n    ",
                    words.len(),
                    values.join(", ")
                );
            }
        }
        text
    }

    /// The start of a body that gets no entry point.
    pub fn open_unused(&self) -> String {
        match self.target() {
            Target::OpenCl => self.open(),
            _ => format!("{} {{", self.body_head(&self.bindings())),
        }
    }

    fn body_head(&self, bindings: &[Binding]) -> String {
        let declarations: Vec<&str> = bindings.iter().map(|b| b.declaration.as_str()).collect();
        let name = &self.kernel.name;
        format!(
            "SEPTUM_INLINE void septum_body_{name}(\n    {})",
            declarations.join(",\n    ")
        )
    }

    fn word(&self, at: usize) -> String {
        match self.target() {
            Target::Cpu => format!("septum_words[{at}]"),
            _ => format!("septum_words.at[{at}]"),
        }
    }

    /// The address in word `at`, as `pointer`.
    fn address(&self, pointer: &str, at: usize) -> String {
        match self.target() {
            Target::OpenCl => format!("({pointer})(septum_buffer_{at} + {})", self.word(at)),
            _ => format!("({pointer}){}", self.word(at)),
        }
    }

    fn status(&self) -> String {
        self.address("SEPTUM_GLOBAL u32 *", STATUS_WORD)
    }

    /// The first word of the parameter at `index`.
    fn first_word(&self, index: usize) -> usize {
        let earlier = self.kernel.params[..index].iter();
        PARAMS_WORD
            + earlier
                .map(|param| 1 + usize::from(param.kind.is_span()))
                .sum::<usize>()
    }

    fn log_word(&self) -> usize {
        self.first_word(self.kernel.params.len())
    }

    /// OpenCL's buffer parameters, each named for the word with its offset.
    fn buffers(&self) -> String {
        let buffer = |kind, at| format!(",\n    {} u8 *septum_buffer_{at}", address_space(kind));
        let mut buffers = buffer(ParamKind::InOut, STATUS_WORD);
        buffers.extend((COUNTS_WORD..COUNTS_WORD + MAX_COUNTS).map(|at| buffer(ParamKind::In, at)));
        for (index, param) in self.kernel.params.iter().enumerate() {
            if param.kind.is_span() {
                buffers += &buffer(param.kind, self.first_word(index));
            }
        }
        if self.has_log {
            buffers += &buffer(ParamKind::InOut, self.log_word());
        }
        buffers
    }

    fn bindings(&self) -> Vec<Binding> {
        let block_size = match self.kernel.block_size {
            Some(size) => format!("{size}u"),
            None if self.has_forms || self.has_counter => {
                format!("(u16)({} >> 32)", self.word(SHAPE_WORD))
            }
            None => format!("(u32)({} >> 32)", self.word(SHAPE_WORD)),
        };
        let mut bindings = vec![
            binding("SEPTUM_GLOBAL u32 *const septum_status", self.status()),
            binding(
                "const u32 septum_ticket",
                format!("(u32){}", self.word(TICKETS_WORD)),
            ),
            binding("const u32 septum_block_size", block_size),
        ];
        if self.target() == Target::Cpu {
            bindings.extend([
                binding(
                    "const u32 septum_blocks",
                    format!("(u32){}", self.word(SHAPE_WORD)),
                ),
                binding("const u32 septum_first", "septum_first"),
                binding("const u32 septum_last", "septum_last"),
            ]);
        }
        if self.has_forms {
            let form = format!("(u32)({} >> {FORM_SHIFT})", self.word(SHAPE_WORD));
            bindings.push(binding("const u32 septum_form", form));
        }
        if self.has_counter {
            let pass = format!("(u32)({} >> {ROW_PASS_SHIFT}) & 3u", self.word(SHAPE_WORD));
            bindings.push(binding("const u32 septum_row_pass", pass));
        }
        if self.has_log {
            let address = self.address("SEPTUM_GLOBAL u64 *", self.log_word());
            bindings.push(binding("SEPTUM_GLOBAL u64 *const septum_log", address));
        }

        for (index, (param, spelling)) in self.kernel.params.iter().zip(&self.spellings).enumerate()
        {
            let at = self.first_word(index);
            match param.element.scalar().filter(|_| !param.kind.is_span()) {
                Some(scalar) => bindings.push(self.number(param, scalar, spelling, at)),
                None => bindings.extend(self.span(index, spelling, at)),
            }
        }
        bindings
    }

    fn number(&self, param: &Param, scalar: ScalarType, spelling: &Spelling, at: usize) -> Binding {
        let bits = match folded_constant(self.kernel, param, self.translation) {
            Some(value) => format!("{:#x}ul", value.bits()),
            None => self.word(at),
        };
        let value = match scalar {
            ScalarType::F32 => format!("septum_u32_as_f32((u32){bits})"),
            ScalarType::F64 => format!("septum_u64_as_f64({bits})"),
            _ => format!("({scalar}){bits}"),
        };
        let qualifier = if spelling.is_written { "" } else { "const " };
        binding(format!("{qualifier}{scalar} {}", spelling.name), value)
    }

    /// The span's address, and its length.
    fn span(&self, index: usize, spelling: &Spelling, at: usize) -> [Binding; 2] {
        let param = &self.kernel.params[index];
        let Spelling {
            name,
            ty,
            is_written,
        } = spelling;
        let qualifier = if *is_written { "" } else { "const " };
        let pointer = format!("{} {qualifier}{ty} *", address_space(param.kind));

        let count = |at| format!(", {}", self.address("SEPTUM_GLOBAL const u32 *", at));
        let counts: String = (COUNTS_WORD..COUNTS_WORD + MAX_COUNTS).map(count).collect();
        let mut address = self.address(&pointer, at);
        let mut length = format!("septum_length({}{counts})", self.word(at + 1));
        if folded_uniform(self.kernel, index, self.translation).is_some() {
            address = format!("({pointer})&septum_folded_{name}.value");
            length = "1u".to_owned();
        }
        [
            binding(format!("{pointer}const SEPTUM_RESTRICT {name}"), address),
            binding(format!("const u32 septum_len_{name}"), length),
        ]
    }
}
