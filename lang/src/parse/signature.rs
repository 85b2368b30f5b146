//! `KERNEL(…)` and `STRUCT(…)`: what the host must know of a source.

use super::Parser;
use super::ast::Name;
use crate::abi::{MAX_BLOCK_SIZE, MAX_FAILURES, MAX_PARAMS};
use crate::diagnostic::{Result, Span, error};
use crate::preprocess::{self, Token, TokenKind};
use crate::{
    Descriptor, ElementType, Exactness, Failure, Field, Param, ParamKind, ScalarType, StructType,
    did_you_mean, limits,
};

/// The items of a signature that are no parameters.
const OPTIONS: [&str; 7] = [
    "BLOCK",
    "ERROR",
    "EXACT",
    "INEXACT",
    "NO_RTC",
    "UNCHECKED",
    "UNORDERED",
];

pub(crate) struct Signature {
    pub kind: SignatureKind,
    /// For a kernel, it ends with the brace that opens the body.
    pub span: Span,
}

pub(crate) enum SignatureKind {
    Kernel(Descriptor),
    Struct(StructType),
}

/// Reads the signatures, and passes over all else. So it is quick, and takes a native source too.
pub(crate) fn signatures(tokens: &[Token]) -> Result<Vec<Signature>> {
    let mut parser = Parser::new(tokens);
    let mut found = Vec::new();
    let mut brace_depth = 0_usize;
    while !parser.is_at_end() {
        let start = parser.peek().span;
        let kind = if parser.is_at_form("KERNEL") {
            let descriptor = parser.signature()?;
            parser.expect("{")?;
            brace_depth += 1;
            SignatureKind::Kernel(descriptor)
        } else if parser.is_at_form("STRUCT") {
            SignatureKind::Struct(parser.structure()?)
        } else {
            let position = parser.position;
            match parser.peek().text.as_str() {
                "{" => brace_depth += 1,
                "}" => brace_depth = brace_depth.saturating_sub(1),
                // A signature may use the name that this declares, if it is a plain one.
                "typedef" if brace_depth == 0 && parser.is_at_plain_typedef() => {
                    drop(parser.declaration());
                }
                _ => {}
            }
            parser.position = position + 1;
            continue;
        };
        let span = parser.span_from(start);
        found.push(Signature { kind, span });
    }
    Ok(found)
}

impl Parser<'_> {
    fn is_at_plain_typedef(&self) -> bool {
        const MOST_WORDS: usize = 8;
        let mut tokens = (0..MOST_WORDS).map(|ahead| self.peek_at(ahead));
        let after_words = tokens.find(|token| token.kind != TokenKind::Name);
        after_words.is_some_and(|token| token.is(";"))
    }

    /// `KERNEL(…)`
    pub(super) fn signature(&mut self) -> Result<Descriptor> {
        self.position += 2;
        let name = self.host_name("the kernel's name")?;
        if self.kernel_names.iter().any(|other| name.text == other) {
            let message = format!("there is already a kernel `{}`", name.text);
            return Err(error(name.span, message));
        }
        self.kernel_names.push(name.text.to_string());

        let mut kernel = Descriptor::new(&name.text);
        while self.accept(",") {
            self.signature_item(&mut kernel)?;
        }
        self.expect(")")?;
        Ok(kernel)
    }

    /// A name that becomes a part of a symbol, or of Rust bindings.
    fn host_name(&mut self, wanted: &str) -> Result<Name> {
        let name = self.name(wanted)?;
        let reason = if name.text.to_ascii_lowercase().starts_with("septum_") {
            "names that start with `septum_` are reserved"
        } else if !name.text.is_ascii() || name.text.contains('$') {
            "a name in a signature has only ASCII letters, digits and `_`"
        } else {
            return Ok(name);
        };
        Err(error(name.span, format!("`{}`: {reason}", name.text)))
    }

    /// A constant from 1 to `most`, up to the `)` after it.
    fn count(&mut self, what: &str, most: usize) -> Result<usize> {
        let first = self.position;
        let start = self.peek().span;
        self.conditional()?;
        let tokens = &self.tokens[first..self.position];
        let span = self.span_from(start);

        if let Some(name) = tokens.iter().find(|token| token.kind == TokenKind::Name) {
            let message = format!("`{}` is no macro", name.text);
            let help = "a signature takes numbers, macros and arithmetic on them";
            return Err(error(name.span, message).help(help));
        }
        match usize::try_from(preprocess::evaluate(tokens, span)?) {
            Ok(count) if (1..=most).contains(&count) => Ok(count),
            _ => Err(error(span, format!("expected {what} from 1 to {most}"))),
        }
    }

    fn signature_item(&mut self, kernel: &mut Descriptor) -> Result<()> {
        let Name { text: word, span } = self.name("a parameter such as `IN(f32, x)`")?;
        if let Some(kind) = ParamKind::ALL
            .into_iter()
            .find(|kind| word == kind.keyword())
        {
            return self.param(kernel, kind);
        }

        let is_usual = kernel.exactness == Exactness::Usual;
        match word.as_str() {
            "BLOCK" if kernel.block_size.is_none() => {
                self.expect("(")?;
                let size = self.count("a block size", MAX_BLOCK_SIZE as usize)?;
                kernel.block_size = Some(size as u32);
                self.expect(")")?;
            }
            "ERROR" => self.failure(kernel)?,
            "EXACT" if is_usual => kernel.exactness = Exactness::Exact,
            "INEXACT" if is_usual => kernel.exactness = Exactness::Inexact,
            "NO_RTC" => kernel.declines_rtc = true,
            "UNCHECKED" => kernel.is_unchecked = true,
            "UNORDERED" => {
                let is_fit = |param: &Param| param.kind.writes();
                let index = self.earlier_param(kernel, "span that this kernel writes", is_fit)?;
                kernel.params[index].is_unordered = true;
            }
            "BLOCK" | "EXACT" | "INEXACT" => {
                return Err(error(
                    span,
                    format!("`{word}` settles what is settled already"),
                ));
            }
            _ => {
                let known = ParamKind::ALL
                    .map(ParamKind::keyword)
                    .into_iter()
                    .chain(OPTIONS);
                let suggestion = did_you_mean(&word, known);
                let message = format!("`{word}` cannot stand in a signature{suggestion}");
                return Err(error(span, message));
            }
        }
        Ok(())
    }

    /// The index of the parameter whose name comes next, in parentheses.
    fn earlier_param(
        &mut self,
        kernel: &Descriptor,
        wanted: &str,
        is_fit: impl Fn(&Param) -> bool,
    ) -> Result<usize> {
        self.expect("(")?;
        let name = self.name("the name of an earlier span")?;
        self.expect(")")?;
        let mut params = kernel.params.iter();
        let index = params.position(|param| name.text == param.name && is_fit(param));
        index.ok_or_else(|| error(name.span, format!("`{}` is no earlier {wanted}", name.text)))
    }

    fn param(&mut self, kernel: &mut Descriptor, kind: ParamKind) -> Result<()> {
        self.expect("(")?;
        let element = if kind.is_span() {
            self.element()?
        } else {
            ElementType::Scalar(self.scalar()?)
        };
        self.expect(",")?;

        let name = self.host_name("the parameter's name")?;
        if kernel.params.iter().any(|param| name.text == param.name) {
            let message = format!("there is already a parameter `{}`", name.text);
            return Err(error(name.span, message));
        }
        if kernel.params.len() == MAX_PARAMS {
            let message = format!("a kernel has at most {MAX_PARAMS} parameters");
            return Err(error(name.span, message).help("put some in a `UNIFORM`"));
        }

        let mut same_len_as = None;
        if kind.is_span() && self.accept(",") {
            self.expect("LEN")?;
            let is_span = |param: &Param| param.kind.is_span();
            same_len_as = Some(self.earlier_param(kernel, "span of this kernel", is_span)?);
        }
        self.expect(")")?;
        kernel.params.push(Param {
            name: name.text.into(),
            kind,
            element,
            same_len_as,
            is_unordered: false,
        });
        Ok(())
    }

    fn failure(&mut self, kernel: &mut Descriptor) -> Result<()> {
        self.expect("(")?;
        let name = self.host_name("the error's name")?;
        let is_taken = kernel.failures.iter().any(|other| name.text == other.name);
        if is_taken || kernel.failures.len() == MAX_FAILURES {
            let message =
                format!("a kernel has at most {MAX_FAILURES} errors, each with a name of its own");
            return Err(error(name.span, message));
        }
        self.expect(",")?;
        kernel.failures.push(Failure {
            name: name.text.into(),
            message: self.string("a message in double quotes")?,
        });
        self.expect(")").map(drop)
    }

    fn element(&mut self) -> Result<ElementType> {
        let specifiers = self.specifiers()?;
        self.element_type(&specifiers.base).ok_or_else(|| {
            let help = "use a number type such as `f32` or `u8`, or a `STRUCT(…)`";
            error(specifiers.span, "this type cannot stand in a signature").help(help)
        })
    }

    fn scalar(&mut self) -> Result<ScalarType> {
        let span = self.peek().span;
        self.element()?.scalar().ok_or_else(|| {
            error(span, "only a number can stand here").help("pass a struct as a `UNIFORM`")
        })
    }

    /// `STRUCT(…)`
    pub(super) fn structure(&mut self) -> Result<StructType> {
        self.position += 2;
        let name = self.host_name("the struct's name")?;
        let mut fields: Vec<Field> = Vec::new();
        let mut size_bytes = 0;
        self.expect(",")?;
        loop {
            let span = self.peek().span;
            let field = self.field()?;
            if fields.iter().any(|other| other.name == field.name) {
                return Err(error(
                    span,
                    format!("there is already a field `{}`", field.name),
                ));
            }
            if size_bytes % field.ty.size_bytes() != 0 {
                let message = format!("`{}` would need padding before it", field.name);
                return Err(error(span, message).help("put wider fields first"));
            }
            size_bytes += field.ty.size_bytes() * field.len.unwrap_or(1);
            if size_bytes > limits::STRUCT_BYTES {
                let message = format!("a struct has at most {} bytes", limits::STRUCT_BYTES);
                return Err(error(span, message));
            }
            fields.push(field);
            if !self.accept(",") {
                break;
            }
        }
        self.expect(")")?;

        let ty = StructType {
            name: name.text.to_string(),
            fields,
        };
        self.declare_structure(&name, ElementType::Struct(ty.clone()))?;
        Ok(ty)
    }

    fn declare_structure(&mut self, name: &Name, element: ElementType) -> Result<()> {
        let size_bytes = element.size_bytes();
        let missing_bytes = size_bytes.next_multiple_of(element.align_bytes()) - size_bytes;
        if missing_bytes != 0 {
            let message = format!("`{}` would need padding at its end", name.text);
            let help = format!("add {missing_bytes} bytes of fields");
            return Err(error(name.span, message).help(help));
        }
        // A header that is included twice declares its structs twice.
        if self
            .element_types
            .get(&name.text)
            .is_some_and(|other| *other != element)
        {
            let message = format!("there is already a different struct `{}`", name.text);
            return Err(error(name.span, message));
        }
        self.element_types.insert(name.text.clone(), element);
        self.declare(name, true);
        Ok(())
    }

    fn field(&mut self) -> Result<Field> {
        self.expect("FIELD")?;
        self.expect("(")?;
        let ty = self.scalar()?;
        self.expect(",")?;
        let name = self.host_name("the field's name")?.text.into();
        let len = self
            .accept(",")
            .then(|| self.count("a length", limits::STRUCT_BYTES));
        let len = len.transpose()?;
        self.expect(")")?;
        Ok(Field { name, ty, len })
    }
}
