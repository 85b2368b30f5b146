//! Declarations with their initializers, functions and kernels.

use super::Parser;
use super::ast::{
    Declaration, Declarator, Declared, Derived, Designated, Designator, Function, Initializer,
    Item, Kernel, Specifiers, StorageClass,
};
use super::keyword::is_keyword;
use crate::diagnostic::Result;
use crate::preprocess::TokenKind;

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
