//! A kernel source, read and ready to translate.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::compile::{self, Reader, on_large_stack, with_stack_for_signatures};
use crate::files::{self, Files};
use crate::parse::{self, SignatureKind};
use crate::{
    CodeInfo, Define, Descriptor, Error, Interpreter, Isa, LaunchBounds, Scalar, Target, defines,
    flags,
};

/// A digest of the compiler's own files, from the build script.
const COMPILER_DIGEST: &str = env!("SEPTUM_COMPILER_DIGEST");

/// One source file with its includes, and its signatures.
///
/// Only the preprocessor has run on it. The bodies are read by [`Source::translate`], which code that
/// is already compiled never needs.
#[derive(Debug, Clone)]
pub struct Source {
    name: String,
    text: String,
    files: Vec<PathBuf>,
    signatures: Signatures,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Signatures {
    kernels: Vec<Descriptor>,
    /// The targets on which the source is native.
    native_on: Vec<Target>,
}

/// How to translate a [`Source`].
#[derive(Debug, Clone, Copy)]
pub struct Translation<'a> {
    /// The kind of compiler.
    pub target: Target,
    /// What [`entry_symbol`](crate::entry_symbol) names the entry points with.
    pub prefix: &'a str,
    /// The `CONSTANT` parameters and [uniforms](crate::uniform_constants) to fold in. The others stay
    /// arguments.
    pub constants: &'a [(String, Scalar)],
    /// For CUDA and HIP, by the names of kernels.
    pub launch_bounds: &'a [(String, LaunchBounds)],
    /// The indices of the kernels that need entry points, if not all do.
    pub kernels: Option<&'a [usize]>,
    /// On the CPU, the instruction set that the text will be compiled for.
    pub isa: Isa,
    /// The compiler's flags, of which the preprocessor takes each `-D` and `-U`.
    pub flags: &'a [String],
}

impl<'a> Translation<'a> {
    /// Every kernel, for the baseline, with no constant folded in and no flags.
    pub fn new(target: Target, prefix: &'a str) -> Self {
        Self {
            target,
            prefix,
            constants: &[],
            launch_bounds: &[],
            kernels: None,
            isa: Isa::Baseline,
            flags: &[],
        }
    }

    /// Whether a flag defines the macro `name`.
    pub(crate) fn defines(&self, name: &str) -> bool {
        let mut flags = self.flags.iter();
        flags.any(|flag| flag.strip_prefix("-D") == Some(name))
    }

    /// Whether the code is for `septum check`.
    pub(crate) fn is_instrumented(&self) -> bool {
        self.defines("SEPTUM_CHECK") && self.target == Target::Cpu
    }

    pub(crate) fn wanted_kernels<'s>(&self, source: &'s Source) -> Vec<&'s Descriptor> {
        match self.kernels {
            Some(indices) => indices
                .iter()
                .map(|&index| &source.kernels()[index])
                .collect(),
            None => source.kernels().iter().collect(),
        }
    }
}

/// What a vendor's compiler is given.
#[derive(Debug, Clone)]
pub struct Translated {
    /// It includes no file, unless the source is native.
    pub text: String,
    /// One for each kernel that was asked for, in that order.
    pub kernels: Vec<CodeInfo>,
    /// What is valid, and most likely a mistake.
    pub warnings: Vec<Error>,
}

impl Source {
    /// Reads a file, and the files that it includes with `#include "…"`.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let packed = files::pack(path.as_ref())?;
        Self::scanned(
            files::file_name(path.as_ref()),
            packed.text,
            packed.paths,
            &[],
        )
    }

    /// Reads a text that includes no files of its own, or a [`Source::text`]. Errors call it `name`.
    pub fn from_text(name: &str, text: &str) -> Result<Self, Error> {
        files::check_size(name, text)?;
        Self::scanned(name.to_owned(), files::normalise(text), Vec::new(), &[])
    }

    /// The same source, with the signatures that it has under the `-D` and `-U` among `flags`.
    pub fn with_flags(&self, flags: &[String]) -> Result<Self, Error> {
        Self::scanned(
            self.name.clone(),
            self.text.clone(),
            self.files.clone(),
            flags,
        )
    }

    fn scanned(
        name: String,
        text: String,
        files: Vec<PathBuf>,
        flags: &[String],
    ) -> Result<Self, Error> {
        let mut source = Self {
            name,
            text,
            files,
            signatures: Signatures::default(),
        };
        source.signatures =
            with_stack_for_signatures(|| source.scan(&flags::macro_directives(flags)))?;
        Ok(source)
    }

    /// The kernels that any target has.
    fn scan(&self, directives: &str) -> Result<Signatures, Error> {
        let files = Files::new(&self.name, &self.text);
        // Unless it asks, a source cannot tell the targets apart.
        let asks = |target: &Target| {
            self.text.contains(target.macro_name()) || directives.contains(target.macro_name())
        };
        let is_same_everywhere = !Target::ALL.iter().any(asks);

        let mut signatures = Signatures::default();
        for target in Target::ALL {
            let lanes = if target == Target::Cpu {
                Isa::Baseline.lanes()
            } else {
                1
            };
            let mut reader = Reader::new(&files, target, lanes, directives);
            let preprocessed = reader
                .preprocessor
                .run()
                .map_err(|error| reader.draw(&error))?;
            let is_native = preprocessed.is_native || self.is_cpp();

            // An error that the preprocessor has read past may be the cause of this one, or of there
            // being no kernel.
            let cause = preprocessed.deferred_error.filter(|_| !is_native);
            let found = parse::signatures(&preprocessed.tokens);
            for signature in found.map_err(|error| reader.draw(cause.as_ref().unwrap_or(&error)))? {
                if let SignatureKind::Kernel(kernel) = signature.kind
                    && signatures
                        .kernels
                        .iter()
                        .all(|known| known.name != kernel.name)
                {
                    signatures.kernels.push(kernel);
                }
            }
            if let Some(cause) =
                cause.filter(|_| is_same_everywhere && signatures.kernels.is_empty())
            {
                return Err(reader.draw(&cause));
            }

            if is_same_everywhere {
                signatures
                    .native_on
                    .extend(Target::ALL.iter().filter(|_| is_native));
                break;
            }
            signatures.native_on.extend(is_native.then_some(target));
        }
        Ok(signatures)
    }

    /// Its signatures as JSON, with which [`Source::from_signatures`] needs no preprocessor.
    pub fn signatures(&self) -> String {
        // Strings and integers always serialize.
        serde_json::to_string(&self.signatures).unwrap_or_default()
    }

    /// The source that has this name, [text](Source::text) and [signatures](Source::signatures).
    pub fn from_signatures(name: &str, text: &str, signatures: &str) -> Result<Self, Error> {
        let unreadable =
            |cause| Error::new(name, None, format!("its signatures are damaged: {cause}"));
        Ok(Self {
            name: name.to_owned(),
            text: text.to_owned(),
            files: Vec::new(),
            signatures: serde_json::from_str(signatures).map_err(unreadable)?,
        })
    }

    /// The file's name, without its folder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The whole source as one text, which [`Source::from_text`] reads back.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The files that were read.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The kernels, in the order of the source.
    pub fn kernels(&self) -> &[Descriptor] {
        &self.signatures.kernels
    }

    /// The macros that stand for the same number on every backend, in the order of the source.
    pub fn defines(&self) -> Vec<Define> {
        on_large_stack(|| defines::find(&Files::new(&self.name, &self.text)))
    }

    /// Whether the file's name says that it is C++, which runs on the CPU device, CUDA and HIP only.
    pub fn is_cpp(&self) -> bool {
        [".cpp", ".cc", ".cxx"]
            .iter()
            .any(|ending| self.name.ends_with(ending))
    }

    /// Whether it goes whole to the vendor's compiler, with no promise of bits or bounds.
    pub fn is_native(&self, target: Target) -> bool {
        self.signatures.native_on.contains(&target)
    }

    /// Compiles it to the text for a vendor's compiler.
    pub fn translate(&self, translation: &Translation<'_>) -> Result<Translated, Error> {
        on_large_stack(|| compile::translate(self, translation))
    }

    /// A text that changes whenever the translation would, but for its instruction set and flags. It
    /// costs no more than a copy of the source.
    pub fn recipe(&self, translation: &Translation<'_>) -> String {
        let Translation {
            target,
            prefix,
            constants,
            launch_bounds,
            ..
        } = translation;
        let kernels: Vec<&str> = translation
            .wanted_kernels(self)
            .iter()
            .map(|kernel| &*kernel.name)
            .collect();
        let Self { name, text, .. } = self;
        format!(
            "{COMPILER_DIGEST} {target:?} {prefix:?} {constants:?} {launch_bounds:?} {kernels:?} \
             {name:?}\n{text}"
        )
    }

    /// Its kernels, in a form that runs with no compiler. That is slow, and is for tests.
    pub fn interpreter(&self) -> Result<Interpreter, Error> {
        on_large_stack(|| Interpreter::new(self))
    }
}
