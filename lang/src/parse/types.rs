//! Types: the specifiers that name one, and the declarators that derive others from it.

use super::Parser;
use super::ast::{
    BaseType, Declarator, Derived, Enumerator, Member, Members, Specifiers, StorageClass, TypeName,
};
use super::keyword::{Word, declaration_word, is_keyword};
use crate::diagnostic::{Diagnostic, Result, Span, error};
use crate::ir::Number;
use crate::preprocess::TokenKind;
use crate::{Accumulator, ElementType, ScalarType, did_you_mean, limits};

impl Parser<'_> {
    /// Whether the token that is `ahead` starts a type.
    pub(super) fn starts_type(&self, ahead: usize) -> bool {
        let token = self.peek_at(ahead);
        token.kind == TokenKind::Name
            && (declaration_word(&token.text).is_some() || self.meaning(&token.text) == Some(true))
    }

    /// What a type is in a signature, if it can stand in one.
    pub(super) fn element_type(&self, base: &BaseType) -> Option<ElementType> {
        match base {
            BaseType::Number(number) => number.scalar().map(ElementType::Scalar),
            BaseType::Named(name) => match self.element_types.get(&name.text) {
                Some(element) => Some(element.clone()),
                None => built_in_element(&name.text),
            },
            _ => None,
        }
    }

    pub(super) fn type_name(&mut self) -> Result<TypeName> {
        Ok(TypeName {
            specifiers: self.specifiers()?,
            declarator: self.declarator()?,
        })
    }

    pub(super) fn specifiers(&mut self) -> Result<Specifiers> {
        let start = self.peek().span;
        let mut class = StorageClass::Automatic;
        let mut is_const = false;
        let mut base = None;
        let mut arithmetic_words = Vec::new();
        loop {
            let token = self.peek();
            let has_type = base.is_some() || !arithmetic_words.is_empty();
            match declaration_word(&token.text) {
                Some(Word::Compound) if !has_type => base = Some(self.nested(Self::compound_type)?),
                Some(Word::Arithmetic) if base.is_none() => {
                    arithmetic_words.push(self.advance().text.as_str());
                }
                Some(Word::Class(own_class)) => {
                    class = own_class;
                    self.advance();
                }
                Some(Word::Const | Word::Hint | Word::Attribute) => {
                    is_const |= self.qualifiers()?
                }
                None if !has_type && self.starts_type(0) => {
                    base = Some(BaseType::Named(self.name("a type")?));
                }
                _ => break,
            }
        }

        let span = self.span_from(start);
        let base = match base {
            Some(base) => base,
            None if arithmetic_words.is_empty() => return Err(self.unknown_type()),
            None => arithmetic_type(arithmetic_words, span)?,
        };
        Ok(Specifiers {
            base,
            class,
            is_const,
            span,
        })
    }

    fn unknown_type(&self) -> Box<Diagnostic> {
        let token = self.peek();
        if token.kind != TokenKind::Name || is_keyword(&token.text) {
            return self.unexpected("a type");
        }
        let message = format!("there is no type `{}`", token.text);
        if token.text.ends_with("_t") {
            return error(token.span, message).help("it may need `#include <stdint.h>`");
        }
        let names = self.scopes.iter().flatten();
        let mut types: Vec<&str> = names
            .filter(|(_, is_type)| **is_type)
            .map(|(n, _)| &**n)
            .collect();
        types.sort_unstable();
        error(token.span, message + &did_you_mean(&token.text, types)).or_native()
    }

    /// Reads qualifiers and attributes, and tells whether `const` is among them.
    pub(super) fn qualifiers(&mut self) -> Result<bool> {
        let mut is_const = false;
        loop {
            match declaration_word(&self.peek().text) {
                Some(Word::Const) => is_const = true,
                Some(Word::Hint) => {}
                Some(Word::Attribute) => {
                    self.attribute()?;
                    continue;
                }
                _ => return Ok(is_const),
            }
            self.advance();
        }
    }

    fn attribute(&mut self) -> Result<()> {
        self.advance();
        self.expect("(")?;
        let mut depth = 1;
        while depth > 0 {
            if self.is_at_end() {
                return Err(self.unexpected("`)`"));
            }
            let token = self.advance();
            match token.text.trim_matches('_') {
                "(" => depth += 1,
                ")" => depth -= 1,
                // These would change what the code means.
                name @ ("packed" | "vector_size" | "ext_vector_type" | "mode" | "cleanup") => {
                    let message = format!("a kernel has no attribute `{name}`");
                    return Err(error(token.span, message).or_native());
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn compound_type(&mut self) -> Result<BaseType> {
        let keyword = self.advance();
        if keyword.text.contains("typeof") {
            return Ok(BaseType::TypeOf(self.operand_in_parentheses()?.into()));
        }
        self.qualifiers()?;
        let tag = (!self.is_at("{"))
            .then(|| self.name("a name or `{`"))
            .transpose()?;
        let has_body = self.accept("{");

        if keyword.is("enum") {
            let enumerators = has_body.then(|| self.list("}", Self::enumerator));
            return Ok(BaseType::Enum {
                tag,
                enumerators: enumerators.transpose()?.unwrap_or_default(),
            });
        }
        Ok(BaseType::Record {
            is_union: keyword.is("union"),
            tag,
            members: has_body.then(|| self.members()).transpose()?,
        })
    }

    fn enumerator(&mut self) -> Result<Enumerator> {
        let name = self.name("a name")?;
        self.declare(&name, false);
        let value = self
            .accept("=")
            .then(|| self.counting_anew(Self::conditional));
        Ok(Enumerator {
            name,
            value: value.transpose()?,
        })
    }

    fn members(&mut self) -> Result<Vec<Members>> {
        let mut members = Vec::new();
        while !self.accept("}") {
            let specifiers = self.specifiers()?;
            let declarators = self.list(";", |parser| {
                let declarator = parser.declarator()?;
                let width = parser
                    .accept(":")
                    .then(|| parser.conditional())
                    .transpose()?;
                Ok(Member { declarator, width })
            })?;
            members.push(Members {
                specifiers,
                declarators,
            });
        }
        Ok(members)
    }

    /// A declarator, with or without a name.
    pub(super) fn declarator(&mut self) -> Result<Declarator> {
        let mut steps = Vec::new();
        while self.accept("*") {
            let is_const = self.qualifiers()?;
            steps.push(Derived::Pointer { is_const });
        }

        let mut inner = Declarator::default();
        if self.is_at("(") && self.peek_at(1).is("*") {
            self.advance();
            inner = self.nested(Self::declarator)?;
            self.expect(")")?;
        } else if self.peek().kind == TokenKind::Name && !is_keyword(&self.peek().text) {
            inner.name = Some(self.name("a name")?);
        }

        let mut suffixes = Vec::new();
        while let Some(suffix) = self.nested(Self::declarator_suffix)? {
            suffixes.push(suffix);
        }
        self.qualifiers()?;

        // What is written nearer to the name is made of what is written further from it.
        steps.extend(suffixes.into_iter().rev());
        steps.extend(inner.steps);
        if steps.len() > limits::NESTING {
            let message = format!("this type is nested over {} deep", limits::NESTING);
            return Err(error(self.peek().span, message));
        }
        Ok(Declarator {
            name: inner.name,
            steps,
        })
    }

    fn declarator_suffix(&mut self) -> Result<Option<Derived>> {
        if self.accept("[") {
            self.accept("static");
            self.qualifiers()?;
            let len = (!self.is_at("]")).then(|| self.conditional()).transpose()?;
            self.expect("]")?;
            return Ok(Some(Derived::Array(len)));
        }
        if !self.accept("(") {
            return Ok(None);
        }
        if self.is_at("void") && self.peek_at(1).is(")") {
            self.advance();
        }
        Ok(Some(Derived::Function(self.list(")", Self::type_name)?)))
    }
}

/// The type that words such as `unsigned long int` name, in any order.
fn arithmetic_type(mut words: Vec<&str>, span: Span) -> Result<BaseType> {
    let spelling = words.join(" ");
    let is_unsigned = words.contains(&"unsigned");
    let has_sign = is_unsigned || words.contains(&"signed");
    words.retain(|word| !word.ends_with("signed"));
    words.sort_unstable();

    let number = match words[..] {
        ["void"] if !has_sign => return Ok(BaseType::Void),
        ["_Bool"] if !has_sign => Number::Bool,
        ["float"] if !has_sign => Number::F32,
        ["double"] if !has_sign => Number::F64,
        ["char"] => Number::I8,
        ["short"] | ["int", "short"] => Number::I16,
        [] | ["int"] => Number::I32,
        ["long"] | ["int", "long"] | ["long", "long"] | ["int", "long", "long"] => Number::I64,
        _ => return Err(error(span, format!("there is no type `{spelling}`")).or_native()),
    };
    Ok(BaseType::Number(if is_unsigned {
        number.unsigned()
    } else {
        number
    }))
}

fn built_in_element(name: &str) -> Option<ElementType> {
    let mut accumulators = Accumulator::ALL.into_iter();
    match accumulators.find(|accumulator| accumulator.name() == name) {
        Some(accumulator) => Some(ElementType::Struct(accumulator.struct_type())),
        None => ScalarType::from_name(name).map(ElementType::Scalar),
    }
}
