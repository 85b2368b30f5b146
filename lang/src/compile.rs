//! Takes one source through the compiler's stages, for one target.

use crate::check::Checker;
use crate::diagnostic::{Diagnostic, Result, Span, error};
use crate::emit::{Dialect, Emitter};
use crate::files::Files;
use crate::ir::{Kernel, Module};
use crate::passes::{Constants, Passes};
use crate::preprocess::{Environment, Preprocessed, Preprocessor};
use crate::specialize::folded_constant;
use crate::{Descriptor, Error, Source, Target, Translated, Translation, flags, native, parse};

/// Enough for the deepest source within the limits, in an unoptimised build.
const STACK_BYTES: usize = 64 << 20;

/// Runs `work` on a stack of its own, since the caller's may be small.
pub(crate) fn on_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(STACK_BYTES, work)
}

/// The same for reading signatures, which seldom needs a new stack.
pub(crate) fn with_stack_for_signatures<T>(work: impl FnOnce() -> T) -> T {
    const NEEDED_BYTES: usize = 4 << 20;
    stacker::maybe_grow(NEEDED_BYTES, NEEDED_BYTES, work)
}

/// A source that is being read for one target.
pub(crate) struct Reader<'a> {
    pub files: &'a Files<'a>,
    pub preprocessor: Preprocessor<'a>,
    pub target: Target,
    pub lanes: u32,
}

impl<'a> Reader<'a> {
    pub fn new(files: &'a Files<'a>, target: Target, lanes: u32, directives: &'a str) -> Self {
        let environment = Environment {
            target,
            lanes,
            directives,
        };
        Self {
            files,
            preprocessor: Preprocessor::new(files, environment),
            target,
            lanes,
        }
    }

    pub fn draw(&self, diagnostic: &Diagnostic) -> Error {
        diagnostic.draw(self.files, &self.preprocessor.line_marks)
    }

    /// The IR of a source that is not native, and its warnings.
    pub fn check(&self, preprocessed: Preprocessed) -> Result<(Module, Vec<Diagnostic>)> {
        if let Some(error) = preprocessed.deferred_error {
            return Err(error);
        }
        let items = parse::parse(&preprocessed.tokens)?;
        let mut checker = Checker::new(self.files.text(), self.target, self.lanes)?;
        checker.check(&items)?;
        Ok((checker.module, checker.warnings))
    }
}

pub(crate) fn translate(
    source: &Source,
    translation: &Translation<'_>,
) -> std::result::Result<Translated, Error> {
    let has_flag = |name: &str| translation.defines(name);
    let is_instrumented = translation.is_instrumented();
    let dialect = Dialect {
        target: translation.target,
        lanes: match translation.target {
            Target::Cpu if !is_instrumented => translation.isa.lanes(),
            _ => 1,
        },
        is_instrumented,
        has_fast_math: has_flag("SEPTUM_FAST_MATH"),
        divides_in_f64: has_flag("SEPTUM_DIVIDE_IN_F64") && translation.target == Target::OpenCl,
    };

    let files = Files::new(source.name(), source.text());
    let directives = flags::macro_directives(translation.flags);
    let mut reader = Reader::new(&files, dialect.target, dialect.lanes, &directives);
    let preprocessed = reader
        .preprocessor
        .run()
        .map_err(|error| reader.draw(&error))?;
    if !preprocessed.is_native && !source.is_cpp() {
        let translated = compile(source, &reader, preprocessed, dialect, translation);
        return translated.map_err(|error| reader.draw(&error));
    }

    let dialect = Dialect {
        lanes: 1,
        ..dialect
    };
    let mut reader = Reader::new(&files, dialect.target, dialect.lanes, &directives);
    let translated = native::translate(source, &mut reader, dialect, &directives, translation);
    translated.map_err(|error| reader.draw(&error))
}

fn compile(
    source: &Source,
    reader: &Reader<'_>,
    preprocessed: Preprocessed,
    dialect: Dialect,
    translation: &Translation<'_>,
) -> Result<Translated> {
    let (mut module, warnings) = reader.check(preprocessed)?;
    let all_kernels = std::mem::take(&mut module.kernels);
    let mut kernels: Vec<&Kernel> = Vec::new();
    for wanted in translation.wanted_kernels(source) {
        kernels.push(find_kernel(wanted, &all_kernels, |kernel| {
            (&kernel.descriptor, kernel.span)
        })?);
    }

    let mut passes = Passes::new(module, dialect.lanes);
    let mut lowered = Vec::new();
    for kernel in &kernels {
        lowered.push(passes.kernel(kernel, &known_constants(kernel, translation))?);
    }

    let line_marks = &reader.preprocessor.line_marks;
    let mut emitter = Emitter::new(&passes, &lowered, reader.files, line_marks, dialect);
    let mut infos = Vec::new();
    for (kernel, lowered) in kernels.iter().zip(&lowered) {
        infos.push(emitter.kernel(kernel, lowered, translation)?);
    }
    Ok(Translated {
        text: emitter.finish(),
        kernels: infos,
        warnings: warnings
            .iter()
            .chain(lowered.iter().flat_map(|kernel| &kernel.warning))
            .map(|warning| reader.draw(warning))
            .collect(),
    })
}

/// The kernel of `found` that the host knows as `wanted`. The host checks each launch against that
/// signature, so the code must have the very same.
pub(crate) fn find_kernel<'k, K>(
    wanted: &Descriptor,
    found: &'k [K],
    signature: impl Fn(&K) -> (&Descriptor, Span),
) -> Result<&'k K> {
    let name = &wanted.name;
    let Some(kernel) = found
        .iter()
        .find(|kernel| signature(kernel).0.name == *name)
    else {
        let message = format!("kernel `{name}` is under an `#if` that leaves it out here");
        return Err(error(Span::NONE, message));
    };
    let (descriptor, span) = signature(kernel);
    if descriptor != wanted {
        let message =
            format!("the signature of `{name}` changes with the target, the lanes or the flags");
        return Err(
            error(span, message).help("give it one signature, and put any `#if` in its body")
        );
    }
    Ok(kernel)
}

fn known_constants(kernel: &Kernel, translation: &Translation<'_>) -> Constants {
    let descriptor = &kernel.descriptor;
    let params = descriptor.params.iter().zip(&kernel.params);
    let known =
        |(param, id): (_, &_)| Some((*id, folded_constant(descriptor, param, translation)?));
    params.filter_map(known).collect()
}
