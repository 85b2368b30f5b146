//! Native sources, which go whole to the vendor's compiler.
//!
//! Only the signatures are replaced, and the author's includes put in place. The vendor's preprocessor
//! may take other branches than septum's, so it gets them all.

use std::fmt::Write;

use crate::check::Checker;
use crate::compile::{Reader, find_kernel};
use crate::diagnostic::{Result, Span, error, locate};
use crate::emit::{Dialect, Emitter, Entry, NATIVE_PRELUDE, Spelling, escape};
use crate::files::File;
use crate::parse::{self, Signature, SignatureKind};
use crate::passes::Passes;
use crate::preprocess::{Token, directive_lines, is_septum_header};
use crate::{
    CodeInfo, Descriptor, Exactness, Source, StructType, Target, Translated, Translation, limits,
};

/// The functions of the library that a native source has, each as `_f32` and as `_vf32`.
const MATHS: [&str; 7] = ["floor", "exp", "log", "sin", "cos", "asin", "atan2"];

/// Standard output may be a table.
const PRINT_TO_STANDARD_ERROR: &str =
    "#include <stdio.h>\n#define printf(...) fprintf(stderr, __VA_ARGS__)\n";

pub(crate) fn translate(
    source: &Source,
    reader: &mut Reader<'_>,
    dialect: Dialect,
    directives: &str,
    translation: &Translation<'_>,
) -> Result<Translated> {
    let tokens = reader.preprocessor.run()?.tokens;
    let signatures = parse::signatures(&tokens)?;
    let kernels: Vec<(&Descriptor, Span)> = signatures
        .iter()
        .filter_map(|signature| match &signature.kind {
            SignatureKind::Kernel(descriptor) => Some((descriptor, signature.span)),
            SignatureKind::Struct(_) => None,
        })
        .collect();
    let wanted = translation.wanted_kernels(source);
    for descriptor in &wanted {
        find_kernel(descriptor, &kernels, |kernel| *kernel)?;
    }

    let mut writer = Writer {
        reader,
        replacements: Vec::new(),
        open_files: Vec::new(),
        text: prelude_with_maths(reader, dialect)? + NATIVE_PRELUDE + directives,
    };
    if dialect.target == Target::Cpu && source.text().contains("printf") {
        writer.text += PRINT_TO_STANDARD_ERROR;
    }
    for signature in &signatures {
        writer.add_signature(signature, &wanted, translation)?;
    }
    writer.file(reader.files.main())?;

    let info = CodeInfo {
        is_native: true,
        ..CodeInfo::default()
    };
    Ok(Translated {
        text: writer.text,
        kernels: vec![info; wanted.len()],
        warnings: Vec::new(),
    })
}

/// The prelude, and those functions of [`MATHS`] that the source names.
fn prelude_with_maths(reader: &Reader<'_>, dialect: Dialect) -> Result<String> {
    let mut checker = Checker::new("", dialect.target, dialect.lanes)?;
    let mut used = Vec::new();
    // A macro may paste a name together, so its start is enough.
    for name in MATHS
        .into_iter()
        .filter(|name| reader.files.text().contains(&format!("{name}_")))
    {
        used.extend(
            checker
                .function_named(&format!("{name}_f32"))?
                .map(|id| (name, id)),
        );
    }
    let mut passes = Passes::new(checker.module, dialect.lanes);
    passes.prepare_functions(used.iter().map(|(_, id)| *id).collect())?;

    let mut emitter = Emitter::new(&passes, &[], reader.files, &[], dialect);
    let mut names = String::new();
    for (name, id) in used {
        let function = emitter.function(id);
        let _ = writeln!(
            names,
            "#define {name}_f32 {function}\n#define {name}_vf32 {function}"
        );
    }
    Ok(emitter.finish() + &names)
}

/// What stands in for a part of the author's text.
struct Replacement<'a> {
    span: Span,
    content: Content<'a>,
}

#[derive(Clone)]
enum Content<'a> {
    Code(String),
    File(File<'a>),
    /// Only the vendor's preprocessor knows whether a `#line` counts, so it is said again here.
    Unchanged,
}

struct Writer<'r, 'a> {
    reader: &'r Reader<'a>,
    /// Those of the signatures.
    replacements: Vec<Replacement<'a>>,
    /// The offsets of the files that are being written.
    open_files: Vec<u32>,
    text: String,
}

impl<'a> Writer<'_, 'a> {
    fn add_signature(
        &mut self,
        signature: &Signature,
        wanted: &[&Descriptor],
        translation: &Translation<'_>,
    ) -> Result<()> {
        let span = signature.span;
        let (keyword, closing, code) = match &signature.kind {
            SignatureKind::Struct(ty) => ("STRUCT", ')', structure(ty)),
            SignatureKind::Kernel(kernel) => (
                "KERNEL",
                '{',
                kernel_head(kernel, wanted.contains(&kernel), translation),
            ),
        };
        let written = self
            .reader
            .files
            .text()
            .get(span.range())
            .unwrap_or_default();
        if !written.starts_with(keyword) || !written.ends_with(closing) {
            return Err(error(
                span,
                format!("in a native source, no macro can make a `{keyword}`"),
            ));
        }
        let content = Content::Code(code);
        self.replacements.push(Replacement { span, content });
        Ok(())
    }

    fn file(&mut self, file: File<'a>) -> Result<()> {
        if self.open_files.contains(&file.start) {
            return Ok(());
        }
        if self.open_files.len() > limits::INCLUDE_DEPTH
            || self.text.len() > 2 * limits::SOURCE_BYTES
        {
            return Err(error(
                Span::NONE,
                "with all its includes in place, the source is too large",
            ));
        }
        self.open_files.push(file.start);

        let lines = directive_lines(file.text);
        let is_once = lines
            .iter()
            .any(|line| starts_with(&line.tokens, &["pragma", "once"]));
        if is_once {
            let _ = writeln!(
                self.text,
                "#ifndef SEPTUM_ONCE_{0}\n#define SEPTUM_ONCE_{0}",
                file.start
            );
        }

        let mut copied = file.start;
        self.mark_line(copied);
        for Replacement { span, content } in self.replacements_in(file) {
            // A directive may stand inside a signature.
            if span.start < copied {
                continue;
            }
            let end = if matches!(content, Content::Unchanged) {
                span.end
            } else {
                span.start
            };
            self.text += &self.reader.files.text()[copied as usize..end as usize];
            match content {
                Content::Code(code) => self.text += &code,
                Content::File(included) => self.file(included)?,
                Content::Unchanged => {}
            }
            copied = span.end;
            self.mark_line(copied);
        }
        self.text += &file.text[(copied - file.start) as usize..];
        self.text += if is_once { "\n#endif\n" } else { "\n" };
        self.open_files.pop();
        Ok(())
    }

    /// In the order of the text.
    fn replacements_in(&self, file: File<'a>) -> Vec<Replacement<'a>> {
        let files = self.reader.files;
        let mut replacements = Vec::new();
        for line in directive_lines(file.text) {
            let tokens = &line.tokens;
            let included = line
                .quoted_include()
                .and_then(|name| files.included(file.name, name));
            let is_ours = starts_with(tokens, &["pragma", "once"])
                || starts_with(tokens, &["pragma", "septum"])
                || (starts_with(tokens, &["include"]) && is_septum_header(&tokens[1..]));
            let content = match included {
                _ if is_ours => Content::Code(String::new()),
                Some(included) => Content::File(included),
                None if ["else", "elif", "endif"]
                    .iter()
                    .any(|word| starts_with(tokens, &[word])) =>
                {
                    Content::Unchanged
                }
                None => continue,
            };
            let span = Span {
                start: file.start + line.span.start,
                end: file.start + line.span.end,
            };
            replacements.push(Replacement { span, content });
        }

        let is_inside = |own: &&Replacement<'a>| {
            files
                .containing(own.span.start)
                .is_some_and(|f| f.start == file.start)
        };
        replacements.extend(
            self.replacements
                .iter()
                .filter(is_inside)
                .map(|own| Replacement {
                    span: own.span,
                    content: own.content.clone(),
                }),
        );
        replacements.sort_by_key(|replacement| replacement.span.start);
        replacements
    }

    /// Starts a new line, which the vendor's compiler takes for that of `offset`.
    fn mark_line(&mut self, offset: u32) {
        let span = Span {
            start: offset,
            end: offset,
        };
        if let Some(location) = locate(
            self.reader.files,
            &self.reader.preprocessor.line_marks,
            span,
        ) {
            let _ = writeln!(
                self.text,
                "\n#line {} \"{}\"",
                location.line,
                escape(location.file)
            );
        }
    }
}

fn starts_with(tokens: &[Token], words: &[&str]) -> bool {
    tokens.len() >= words.len() && tokens.iter().zip(words).all(|(token, word)| token.is(word))
}

fn structure(ty: &StructType) -> String {
    let mut text = String::from("typedef struct { ");
    for field in &ty.fields {
        let len = field.len.map(|len| format!("[{len}]")).unwrap_or_default();
        let _ = write!(text, "{} {}{len}; ", field.ty, field.name);
    }
    text + "} " + &ty.name
}

/// What stands for `KERNEL(…) {`.
fn kernel_head(kernel: &Descriptor, is_wanted: bool, translation: &Translation<'_>) -> String {
    let spelling = |param: &crate::Param| Spelling {
        name: param.name.clone(),
        ty: param.element.name().to_owned(),
        is_written: param.kind.writes(),
    };
    let entry = Entry {
        kernel,
        translation,
        spellings: kernel.params.iter().map(spelling).collect(),
        has_log: false,
        has_forms: false,
        has_counter: false,
    };

    let mut head = if is_wanted {
        entry.open()
    } else {
        entry.open_unused()
    };
    for (position, failure) in kernel.failures.iter().enumerate() {
        let _ = write!(
            head,
            " enum {{ septum_error_{} = {position} }};",
            failure.name
        );
    }
    if kernel.exactness == Exactness::Inexact {
        head += " enum { float_atomics_need_an_INEXACT_kernel };";
    }
    head
}
