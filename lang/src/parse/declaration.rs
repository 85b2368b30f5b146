//! Declarations, types, initializers and functions.

use super::Parser;
use super::ast::{
    BaseType, Declaration, Declarator, Declared, Derived, Designated, Designator, Enumerator,
    Function, Initializer, Item, Kernel, Member, Members, Specifiers, StorageClass, TypeName,
};
use crate::diagnostic::{Result, Span, error};
use crate::ir::Number;
use crate::preprocess::TokenKind;
use crate::{Accumulator, ElementType, ScalarType, did_you_mean, limits};

/// What a keyword does in a declaration.
#[derive(Clone, Copy, PartialEq)]
enum Word {
    /// A part of a number type's name, or `void`.
    Arithmetic,
    /// It starts a type with more to it.
    Compound,
    Const,
    Class(StorageClass),
    /// It has parentheses after it, and changes nothing.
    Attribute,
    /// It changes nothing that a kernel can see.
    Hint,
}

fn declaration_word(text: &str) -> Option<Word> {
    Some(match text {
        "void" | "_Bool" | "char" | "short" | "int" | "long" | "float" | "double" | "signed"
        | "unsigned" => Word::Arithmetic,
        "struct" | "union" | "enum" | "__typeof__" | "typeof" => Word::Compound,
        "const" => Word::Const,
        "static" => Word::Class(StorageClass::Static),
        "typedef" => Word::Class(StorageClass::Typedef),
        "__attribute__" | "_Alignas" => Word::Attribute,
        "extern" => Word::Class(StorageClass::Extern),
        "__device__" | "__host__" | "__forceinline__" | "__constant__" => Word::Hint,
        "auto" | "inline" | "__inline" | "__inline__" | "register" | "restrict" | "__restrict"
        | "__restrict__" | "volatile" | "_Noreturn" => Word::Hint,
        _ => return None,
    })
}

pub(super) fn is_keyword(text: &str) -> bool {
    let is_of_statements = matches!(
        text,
        "break" | "case" | "continue" | "default" | "do" | "else" | "for" | "goto" | "if"
    );
    is_of_statements
        || matches!(
            text,
            "return" | "sizeof" | "switch" | "while" | "_Static_assert"
        )
        || declaration_word(text).is_some()
}

impl Parser<'_> {
    /// Gives nothing for a stray `;`.
    pub(super) fn item(&mut self) -> Result<Option<Item>> {
        self.chain_len = 0;
        let span = self.peek().span;
        if self.accept(";") {
            return Ok(None);
        }
        if self.is_at_form("STRUCT") {
            let ty = self.structure()?;
            return Ok(Some(Item::Struct { ty, span }));
        }
        if self.is_at_form("KERNEL") {
            return self.in_scope(Self::kernel).map(Some);
        }
        if self.is_at("_Static_assert") {
            return Ok(Some(Item::Declaration(self.declaration()?)));
        }

        let specifiers = self.specifiers()?;
        let first = (!self.is_at(";")).then(|| self.declarator()).transpose()?;
        Ok(Some(match first {
            Some(declarator) if self.is_at("{") => {
                Item::Function(self.function(specifiers, declarator)?)
            }
            _ => Item::Declaration(self.declared_names(specifiers, first)?),
        }))
    }

    fn kernel(&mut self) -> Result<Item> {
        let span = self.peek().span;
        let descriptor = self.signature()?;
        if let Some(scope) = self.scopes.last_mut() {
            let names = descriptor.params.iter().map(|param| param.name.as_str());
            scope.extend(names.map(|name| (name.into(), false)));
        }
        Ok(Item::Kernel(Kernel {
            descriptor,
            span,
            body: self.block()?,
        }))
    }

    fn function(&mut self, specifiers: Specifiers, declarator: Declarator) -> Result<Function> {
        let (Some(name), Some(Derived::Function(params))) =
            (declarator.name.clone(), declarator.steps.last())
        else {
            return Err(self.unexpected("`;`"));
        };
        self.declare(&name, false);

        let body = self.in_scope(|parser| {
            for name in params.iter().filter_map(|p| p.declarator.name.as_ref()) {
                parser.declare(name, false);
            }
            parser.block()
        })?;
        Ok(Function {
            specifiers,
            declarator,
            name,
            body,
            end: self.tokens[self.position - 1].span,
        })
    }

    /// Whether the token that is `ahead` starts a type.
    pub(super) fn starts_type(&self, ahead: usize) -> bool {
        let token = self.peek_at(ahead);
        token.kind == TokenKind::Name
            && (declaration_word(&token.text).is_some() || self.meaning(&token.text) == Some(true))
    }

    pub(super) fn starts_declaration(&self) -> bool {
        // Two names in a row can only be a declaration, perhaps of a type that is misspelt.
        let is_name = |ahead| {
            let token = self.peek_at(ahead);
            token.kind == TokenKind::Name && !is_keyword(&token.text)
        };
        self.starts_type(0) || self.is_at("_Static_assert") || (is_name(0) && is_name(1))
    }

    /// A declaration, with its `;`.
    pub(super) fn declaration(&mut self) -> Result<Declaration> {
        if self.accept("_Static_assert") {
            self.expect("(")?;
            let condition = self.conditional()?;
            let message = self.accept(",").then(|| self.string("a message"));
            let message = message.transpose()?.unwrap_or_default();
            self.expect(")")?;
            self.expect(";")?;
            return Ok(Declaration::StaticAssert { condition, message });
        }
        let specifiers = self.specifiers()?;
        let first = (!self.is_at(";")).then(|| self.declarator()).transpose()?;
        self.declared_names(specifiers, first)
    }

    /// The rest of a declaration, after its first declarator.
    fn declared_names(
        &mut self,
        specifiers: Specifiers,
        mut next: Option<Declarator>,
    ) -> Result<Declaration> {
        let mut names = Vec::new();
        while let Some(declarator) = next {
            let name = declarator.name.clone();
            let name = name.ok_or_else(|| self.unexpected("a name"))?;
            let is_type = specifiers.class == StorageClass::Typedef;
            self.declare(&name, is_type);
            if is_type
                && self.scopes.len() == 1
                && declarator.steps.is_empty()
                && let Some(element) = self.element_type(&specifiers.base)
            {
                self.element_types.insert(name.text.clone(), element);
            }

            let initializer = self.accept("=").then(|| self.initializer()).transpose()?;
            names.push(Declared {
                name,
                declarator,
                initializer,
            });
            next = self.accept(",").then(|| self.declarator()).transpose()?;
        }
        self.expect(";")?;
        Ok(Declaration::Names { specifiers, names })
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

    fn unknown_type(&self) -> Box<crate::diagnostic::Diagnostic> {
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
    fn declarator(&mut self) -> Result<Declarator> {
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

    pub(super) fn initializer(&mut self) -> Result<Initializer> {
        let span = self.peek().span;
        if !self.accept("{") {
            return Ok(Initializer::Expr(self.counting_anew(Self::assignment)?));
        }
        let items = self.nested(|parser| parser.list("}", Self::designated))?;
        Ok(Initializer::List { items, span })
    }

    fn designated(&mut self) -> Result<Designated> {
        let mut designators = Vec::new();
        loop {
            if self.accept(".") {
                designators.push(Designator::Field(self.name("a field's name")?));
            } else if self.accept("[") {
                designators.push(Designator::Index(self.counting_anew(Self::conditional)?));
                self.expect("]")?;
            } else {
                break;
            }
        }
        if !designators.is_empty() {
            self.expect("=")?;
        }
        Ok(Designated {
            designators,
            initializer: self.initializer()?,
        })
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
