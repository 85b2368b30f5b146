//! Reads `KERNEL(...)` and `STRUCT(...)`, the only parts of a source that septum understands.

use std::ops::Range;

use crate::abi::{MAX_BLOCK_SIZE, MAX_FAILURES, MAX_PARAMS};
use crate::exits::Exits;
use crate::include::escape;
use crate::lexer::{Kind, Lexer, Token};
use crate::{
    Descriptor, ElementType, Error, Exactness, Failure, Field, Param, ParamKind, ScalarType,
    StructType, did_you_mean,
};

const MAX_STRUCT_BYTES: usize = 64 << 10;

/// The declarations of a source, each with the text that it takes up.
#[derive(Debug, Clone, Default)]
pub(crate) struct Declarations {
    pub kernels: Vec<Descriptor>,
    /// For each kernel, from `KERNEL` to its body's opening brace, inclusive; and a `#line` for that brace.
    pub kernel_ranges: Vec<(Range<usize>, String)>,
    /// A header that is included twice declares its structs twice.
    pub structs: Vec<(StructType, Range<usize>)>,
}

pub(crate) fn parse(name: &str, text: &str) -> Result<Declarations, Error> {
    let mut parser = Parser {
        lexer: Lexer::new(text),
        file: name,
        line_shift: 0,
        line: 1,
        found: Declarations::default(),
    };
    // In C++ a `return` may be a lambda's.
    let mut exits = (!crate::source::is_cpp(name)).then(Exits::default);
    while let Some(token) = parser.next() {
        if let Some(fault) = exits.as_mut().and_then(|exits| exits.see(token)) {
            return Err(parser.error(fault));
        }
        match token.text {
            "KERNEL" => {
                parser.kernel(token.start)?;
                exits = exits.map(|_| Exits::default());
            }
            "STRUCT" => parser.structure(token.start)?,
            _ => {}
        }
    }
    Ok(parser.found)
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    file: &'a str,
    /// The author's line less the line in the expanded text.
    line_shift: i64,
    /// The author's line of the latest token.
    line: u32,
    found: Declarations,
}

impl<'a> Parser<'a> {
    /// The next token, passing over `#line` and whatever is under `#if 0`.
    fn next(&mut self) -> Option<Token<'a>> {
        let mut disabled_depth = 0_usize;
        loop {
            let token = self.lexer.next()?;
            self.line = u32::try_from(i64::from(token.line) + self.line_shift).unwrap_or(1);
            match token.directive() {
                Some(("line", rest)) => {
                    let (line, file) = rest.split_once(' ').unwrap_or((rest, self.file));
                    self.line_shift = i64::from(line.parse().unwrap_or(self.line))
                        - i64::from(token.last_line())
                        - 1;
                    self.file = file.trim_matches('"');
                }
                Some(("if" | "ifdef" | "ifndef", _)) if disabled_depth > 0 => disabled_depth += 1,
                Some(("if", rest)) if Lexer::new(rest).map(|token| token.text).eq(["0"]) => {
                    disabled_depth = 1
                }
                Some(("endif", _)) if disabled_depth > 0 => disabled_depth -= 1,
                Some(("else" | "elif", _)) if disabled_depth == 1 => disabled_depth = 0,
                _ if disabled_depth == 0 => return Some(token),
                _ => {}
            }
        }
    }

    fn error(&self, message: String) -> Error {
        Error::new(self.file, Some(self.line), message)
    }

    fn token(
        &mut self,
        wanted: &str,
        fits: impl Fn(&Token<'_>) -> bool,
    ) -> Result<Token<'a>, Error> {
        match self.next() {
            Some(token) if fits(&token) => Ok(token),
            Some(token) => {
                let found: String = token.text.chars().take(40).collect();
                Err(self.error(format!(
                    "expected {wanted}, found `{found}`; a signature takes no macros or expressions"
                )))
            }
            None => Err(self.error(format!("expected {wanted}, found the end of the file"))),
        }
    }

    fn expect(&mut self, text: &str) -> Result<Token<'a>, Error> {
        self.token(&format!("`{text}`"), |token| token.text == text)
    }

    fn name(&mut self, wanted: &str) -> Result<&'a str, Error> {
        let is_name = |token: &Token<'_>| {
            token.kind == Kind::Word && !token.text.starts_with(|c: char| c.is_ascii_digit())
        };
        let name = self.token(wanted, is_name)?.text;
        if name.to_ascii_lowercase().starts_with("septum_") {
            return Err(self.error(format!(
                "`{name}`: names that start with `septum_` are reserved"
            )));
        }
        Ok(name)
    }

    fn number(&mut self, what: &str, most: usize) -> Result<usize, Error> {
        let value = |text: &str| {
            text.parse()
                .ok()
                .filter(|n| (1..=most).contains(n) && !text.starts_with('0'))
        };
        let token = self.token(&format!("{what} from 1 to {most}"), |token| {
            value(token.text).is_some()
        })?;
        Ok(value(token.text).unwrap_or(1))
    }

    /// Reads `,` or `)`. Gives the end of the latter, which closes a list.
    fn list_end(&mut self) -> Result<Option<usize>, Error> {
        let token = self.token("`,` or `)`", |token| matches!(token.text, "," | ")"))?;
        Ok((token.text == ")").then(|| token.range().end))
    }

    fn kernel(&mut self, start: usize) -> Result<(), Error> {
        self.expect("(")?;
        let name = self.name("the kernel's name")?;
        if self.found.kernels.iter().any(|kernel| kernel.name == name) {
            return Err(self.error(format!("there is already a kernel `{name}`")));
        }
        let mut kernel = Descriptor::new(name);
        while self.list_end()?.is_none() {
            self.kernel_item(&mut kernel)?;
        }
        let end = self.expect("{")?.range().end;
        self.found.kernels.push(kernel);
        self.found.kernel_ranges.push((
            start..end,
            format!("#line {} \"{}\"", self.line.max(1), escape(self.file)),
        ));
        Ok(())
    }

    fn kernel_item(&mut self, kernel: &mut Descriptor) -> Result<(), Error> {
        let word = self.name("a parameter such as `IN(f32, x)`")?;
        if let Some(kind) = ParamKind::ALL
            .into_iter()
            .find(|kind| kind.keyword() == word)
        {
            return self.param(kernel, kind);
        }
        match word {
            "BLOCK" if kernel.block_size.is_none() => {
                self.expect("(")?;
                kernel.block_size =
                    Some(self.number("a block size", MAX_BLOCK_SIZE as usize)? as u32);
                self.expect(")")?;
            }
            "ERROR" => self.failure(kernel)?,
            "EXACT" if kernel.exactness == Exactness::Usual => kernel.exactness = Exactness::Exact,
            "INEXACT" if kernel.exactness == Exactness::Usual => {
                kernel.exactness = Exactness::Inexact
            }
            "NO_RTC" => kernel.declines_rtc = true,
            "UNORDERED" => {
                self.expect("(")?;
                let name = self.name("the name of an earlier span")?;
                match kernel
                    .params
                    .iter_mut()
                    .find(|param| param.name == name && param.kind.writes())
                {
                    Some(param) => param.is_unordered = true,
                    None => {
                        return Err(self.error(format!(
                            "`{name}` is not an earlier span that this kernel writes"
                        )));
                    }
                }
                self.expect(")")?;
            }
            "BLOCK" | "EXACT" | "INEXACT" => {
                return Err(self.error(format!("`{word}` settles what is settled already")));
            }
            _ => {
                let known = ParamKind::ALL.map(ParamKind::keyword).into_iter().chain([
                    "BLOCK",
                    "ERROR",
                    "EXACT",
                    "INEXACT",
                    "NO_RTC",
                    "UNORDERED",
                ]);
                return Err(self.error(format!(
                    "`{word}` cannot stand in a signature{}",
                    did_you_mean(word, known)
                )));
            }
        }
        Ok(())
    }

    fn param(&mut self, kernel: &mut Descriptor, kind: ParamKind) -> Result<(), Error> {
        self.expect("(")?;
        let element = if kind.is_span() {
            self.element()?
        } else {
            ElementType::Scalar(self.scalar()?)
        };
        self.expect(",")?;
        let name = self.name("the parameter's name")?;
        if kernel.params.iter().any(|param| param.name == name) {
            return Err(self.error(format!("there is already a parameter `{name}`")));
        }
        if kernel.params.len() == MAX_PARAMS {
            return Err(self.error(format!(
                "a kernel has at most {MAX_PARAMS} parameters; put some in a `UNIFORM`"
            )));
        }
        let mut same_len_as = None;
        if !kind.is_span() {
            self.expect(")")?;
        } else if self.list_end()?.is_none() {
            self.expect("LEN")?;
            self.expect("(")?;
            let other = self.name("the name of an earlier span")?;
            same_len_as = kernel
                .params
                .iter()
                .position(|param| param.name == other && param.kind.is_span());
            if same_len_as.is_none() {
                return Err(self.error(format!("`{other}` is not an earlier span of this kernel")));
            }
            self.expect(")")?;
            self.expect(")")?;
        }
        kernel.params.push(Param {
            name: name.to_owned(),
            kind,
            element,
            same_len_as,
            is_unordered: false,
        });
        Ok(())
    }

    fn failure(&mut self, kernel: &mut Descriptor) -> Result<(), Error> {
        self.expect("(")?;
        let name = self.name("the error's name")?;
        if kernel.failures.len() == MAX_FAILURES
            || kernel.failures.iter().any(|failure| failure.name == name)
        {
            return Err(self.error(format!(
                "a kernel has at most {MAX_FAILURES} errors, each with a name of its own"
            )));
        }
        self.expect(",")?;
        let is_string = |token: &Token<'_>| {
            token.text.len() >= 2 && token.text.starts_with('"') && token.text.ends_with('"')
        };
        let quoted = self.token("a message in double quotes", is_string)?.text;
        let message = quoted[1..quoted.len() - 1]
            .replace("\\\n", "")
            .replace("\\\"", "\"")
            .replace("\\\\", "\\");
        kernel.failures.push(Failure {
            name: name.to_owned(),
            message,
        });
        self.expect(")").map(drop)
    }

    fn scalar(&mut self) -> Result<ScalarType, Error> {
        let name = self.name("a number type")?;
        ScalarType::from_name(name).ok_or_else(|| self.unknown_type(name, Vec::new()))
    }

    fn element(&mut self) -> Result<ElementType, Error> {
        let name = self.name("a type")?;
        let structs = || self.found.structs.iter().map(|(ty, _)| ty);
        ScalarType::from_name(name)
            .map(ElementType::Scalar)
            .or_else(|| {
                structs()
                    .find(|ty| ty.name == name)
                    .cloned()
                    .map(ElementType::Struct)
            })
            .ok_or_else(|| self.unknown_type(name, structs().map(|ty| ty.name.as_str()).collect()))
    }

    fn unknown_type(&self, name: &str, structs: Vec<&str>) -> Error {
        let known = ScalarType::ALL.iter().map(|ty| ty.name()).chain(structs);
        self.error(format!(
            "`{name}` is not a type that can stand here{}",
            did_you_mean(name, known)
        ))
    }

    fn structure(&mut self, start: usize) -> Result<(), Error> {
        self.expect("(")?;
        let mut ty = StructType {
            name: self.name("the struct's name")?.to_owned(),
            fields: Vec::new(),
        };
        self.expect(",")?;
        let (mut size_bytes, mut align_bytes) = (0, 1);
        let end = loop {
            let field = self.field()?;
            let item_bytes = field.ty.size_bytes();
            if ty.fields.iter().any(|other| other.name == field.name) {
                return Err(self.error(format!("there is already a field `{}`", field.name)));
            }
            if size_bytes % item_bytes != 0 {
                return Err(self.error(format!(
                    "`{}` would need padding before it; put wider fields first",
                    field.name
                )));
            }
            size_bytes += item_bytes * field.len.unwrap_or(1);
            align_bytes = align_bytes.max(item_bytes);
            if size_bytes > MAX_STRUCT_BYTES {
                return Err(self.error(format!("a struct has at most {MAX_STRUCT_BYTES} bytes")));
            }
            ty.fields.push(field);
            if let Some(end) = self.list_end()? {
                break end;
            }
        };
        if size_bytes % align_bytes != 0 {
            let missing = align_bytes - size_bytes % align_bytes;
            return Err(self.error(format!(
                "`{}` would need padding at its end; add {missing} bytes of fields",
                ty.name
            )));
        }
        if self
            .found
            .structs
            .iter()
            .any(|(other, _)| other.name == ty.name && *other != ty)
        {
            return Err(self.error(format!("there is already a different struct `{}`", ty.name)));
        }
        self.found.structs.push((ty, start..end));
        Ok(())
    }

    fn field(&mut self) -> Result<Field, Error> {
        self.expect("FIELD")?;
        self.expect("(")?;
        let ty = self.scalar()?;
        self.expect(",")?;
        let name = self.name("the field's name")?.to_owned();
        let mut len = None;
        if self.list_end()?.is_none() {
            len = Some(self.number("a length", MAX_STRUCT_BYTES)?);
            self.expect(")")?;
        }
        Ok(Field { name, ty, len })
    }
}
