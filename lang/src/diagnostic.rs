//! Places in a source, and what is wrong there.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::Error;
use crate::files::Files;

/// How much of a long line is shown on each side of the place.
const CONTEXT_BYTES: usize = 100;

const NATIVE_HELP: &str = "`#pragma septum native` hands the whole file to the vendor's compiler, \
                           with no promise of bits or bounds";

/// A range of bytes in the text of [`Files`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// For what is not in the author's files, such as the library.
    pub const NONE: Self = Self {
        start: u32::MAX,
        end: u32::MAX,
    };

    /// From the start of this one to the end of `other`.
    pub fn to(self, other: Self) -> Self {
        if other == Self::NONE || other.end < self.end {
            return self;
        }
        Self {
            start: self.start,
            end: other.end,
        }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

pub(crate) type Result<T> = std::result::Result<T, Box<Diagnostic>>;

/// An error or a warning, before it is drawn.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Diagnostic {
    pub span: Span,
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
    /// Whether the help ends with the way to make the source native.
    pub suggests_native: bool,
}

pub(crate) fn error(span: Span, message: impl Into<String>) -> Box<Diagnostic> {
    Box::new(Diagnostic {
        span,
        message: message.into(),
        help: None,
        suggests_native: false,
    })
}

impl Diagnostic {
    pub fn help(mut self: Box<Self>, help: impl Into<String>) -> Box<Self> {
        self.help = Some(help.into());
        self
    }

    /// For what only a vendor's compiler could read.
    pub fn or_native(mut self: Box<Self>) -> Box<Self> {
        self.suggests_native = true;
        self
    }

    fn whole_help(&self) -> Option<String> {
        match &self.help {
            _ if !self.suggests_native => self.help.clone(),
            Some(help) => Some(format!("{help}\n{NATIVE_HELP}")),
            None => Some(NATIVE_HELP.to_owned()),
        }
    }

    pub fn draw(&self, files: &Files<'_>, marks: &[LineMark]) -> Error {
        let Some(location) = locate(files, marks, self.span) else {
            return Error::new(files.main().name, None, &self.message);
        };

        let text = files.text();
        let start = self.span.start as usize;
        let line_start = text[..start].rfind('\n').map_or(0, |at| at + 1);
        let line_end = text[start..].find('\n').map_or(text.len(), |at| start + at);
        let end = (self.span.end as usize).min(line_end);
        let end = boundary_before(text, end.min(start + CONTEXT_BYTES));
        let shown_start = line_start.max(start.saturating_sub(CONTEXT_BYTES));
        let shown_start = boundary_before(text, shown_start);
        let shown_end = boundary_before(text, line_end.min(end + CONTEXT_BYTES));

        let snippet = Snippet::source(&text[shown_start..shown_end])
            .line_start(location.line as usize)
            .annotation(AnnotationKind::Primary.span(start - shown_start..end - shown_start));
        let group = Group::with_level(Level::ERROR)
            .element(snippet)
            .elements(self.whole_help().map(|help| Level::HELP.message(help)));

        let mut error = Error::new(location.file, Some(location.line), &self.message);
        error.excerpt = Renderer::plain().render(&[group]);
        error
    }
}

fn boundary_before(text: &str, position: usize) -> usize {
    let is_boundary = |at: &usize| text.is_char_boundary(*at);
    (0..=position).rev().find(is_boundary).unwrap_or(0)
}

/// A `#line` directive.
#[derive(Debug, Clone)]
pub(crate) struct LineMark {
    /// Where the directive ends.
    pub offset: u32,
    /// That of the line after it.
    pub line: u32,
    pub file: String,
}

/// A place as its author knows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Location<'a> {
    pub file: &'a str,
    pub line: u32,
}

/// `marks` are in the order of their offsets.
pub(crate) fn locate<'a>(
    files: &'a Files<'_>,
    marks: &'a [LineMark],
    span: Span,
) -> Option<Location<'a>> {
    let file = files.containing(span.start)?;
    let line = files.line_index(span.start);
    let earlier_marks = &marks[..marks.partition_point(|mark| mark.offset < span.start)];
    Some(match earlier_marks.last() {
        Some(mark) if mark.offset >= file.start => Location {
            file: &mark.file,
            line: (line - files.line_index(mark.offset))
                .saturating_sub(1)
                .saturating_add(mark.line),
        },
        _ => Location {
            file: file.name,
            line: line - files.line_index(file.start) + 1,
        },
    })
}
