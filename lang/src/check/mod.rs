//! The checker: it resolves names, works out types, refuses what has no meaning, and builds the IR.

mod bit_fields;
mod builder;
mod builtins;
mod convert;
mod declaration;
mod expression;
mod function;
mod initializer;
mod lanes;
mod loops;
mod operators;
mod overloads;
mod place;
mod print;
mod scope;
mod statement;
mod types;

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use self::function::Helper;
use self::lanes::ActiveLanes;
use self::scope::{Scope, Symbol};
use self::statement::Jump;
use crate::diagnostic::{Diagnostic, Result, Span, error};
use crate::files::Files;
use crate::ir::{Block, Expr, FunctionId, Label, Module, Number, Type, VariableId};
use crate::parse::ast::{self, Item};
use crate::preprocess::{Environment, Preprocessor, library_file};
use crate::{Descriptor, Target, limits, parse};

pub(crate) struct Checker<'a> {
    pub module: Module,
    pub warnings: Vec<Diagnostic>,
    /// The number of lanes on the target.
    lanes: u32,
    /// The text that spans count in.
    text: &'a str,
    library_scope: Scope,
    /// It hides the library's scope, but not from the library.
    file_scope: Scope,
    helpers: Vec<Helper<'a>>,
    /// The type of each `STRUCT`.
    host_structs: FxHashMap<SmolStr, Type>,
    record_count: usize,
    table_bytes: u64,
    depth: usize,
    body: Body<'a>,
}

/// The function that is being checked. At file scope there is one with no scopes.
#[derive(Default)]
struct Body<'a> {
    is_library: bool,
    /// The innermost is last.
    scopes: Vec<Scope>,
    /// The statements so far of the innermost block.
    block: Block,
    /// The loops and switches around the current statement. The innermost is last.
    jumps: Vec<Jump>,
    /// What `return` leaves.
    exit: Option<Label>,
    result: Option<VariableId>,
    /// A helper has none.
    kernel: Option<&'a Descriptor>,
    /// The variable of each of the kernel's parameters.
    kernel_params: Vec<VariableId>,
    active_lanes: ActiveLanes,
    /// The parameter with the caller's active lanes, once the helper has needed them.
    callers_lanes: Option<VariableId>,
}

/// A type, and whether what has it may be written.
#[derive(Debug, Clone, PartialEq)]
struct Qualified {
    ty: Type,
    is_const: bool,
}

impl From<Type> for Qualified {
    fn from(ty: Type) -> Self {
        Self {
            ty,
            is_const: false,
        }
    }
}

/// The library's syntax tree. It is the same for every source, and only its collectives differ by target.
fn library(target: Target) -> Result<&'static [Item]> {
    static WITH_WARPS: OnceLock<Result<Vec<Item>>> = OnceLock::new();
    static FOR_CPU: OnceLock<Result<Vec<Item>>> = OnceLock::new();
    static WITHOUT_WARPS: OnceLock<Result<Vec<Item>>> = OnceLock::new();

    let read = || {
        let no_files = Files::new("", "");
        let environment = Environment {
            target,
            lanes: 1,
            directives: "",
        };
        let text = library_file("library.c").unwrap_or_default();
        parse::parse(
            &Preprocessor::for_library(&no_files, environment, text)
                .run()?
                .tokens,
        )
    };
    let library = match target {
        Target::Cpu => &FOR_CPU,
        _ if target.has_warps() => &WITH_WARPS,
        _ => &WITHOUT_WARPS,
    };
    library.get_or_init(read).as_deref().map_err(Clone::clone)
}

impl<'a> Checker<'a> {
    /// A checker that knows the library, and no source yet.
    pub fn new(text: &'a str, target: Target, lanes: u32) -> Result<Self> {
        let mut checker = Self {
            module: Module::default(),
            warnings: Vec::new(),
            lanes,
            text,
            library_scope: Scope::default(),
            file_scope: Scope::default(),
            helpers: Vec::new(),
            host_structs: FxHashMap::default(),
            record_count: 0,
            table_bytes: 0,
            depth: 0,
            body: Body::default(),
        };
        for number in Number::ALL {
            let scope = &mut checker.library_scope;
            scope.insert(number.name(), Symbol::Type(Type::Number(number).into()));
            scope.insert(
                &number.lanes_name(),
                Symbol::Type(Type::Lanes(number).into()),
            );
        }

        checker.body.is_library = true;
        checker.declare_library_support()?;
        checker.declare_items(library(target)?)?;
        checker.body.is_library = false;
        Ok(checker)
    }

    /// Checks all of a source, also the helpers that no kernel calls.
    pub fn check(&mut self, items: &'a [Item]) -> Result<()> {
        self.declare_items(items)?;
        for item in items {
            match item {
                Item::Function(function) => drop(self.function_named(&function.name.text)?),
                Item::Kernel(kernel) => self.kernel(kernel)?,
                Item::Declaration(_) | Item::Struct { .. } => {}
            }
        }
        Ok(())
    }

    /// The function that a source means by `name`, if there is one.
    pub fn function_named(&mut self, name: &str) -> Result<Option<FunctionId>> {
        match self.lookup(name) {
            Some(&Symbol::Helper(index)) => Ok(Some(self.helper(index, Span::NONE)?.id)),
            _ => Ok(None),
        }
    }

    /// Gives each name at file scope its meaning. Bodies are checked later, so their order is free.
    fn declare_items(&mut self, items: &'a [Item]) -> Result<()> {
        for item in items {
            match item {
                Item::Declaration(declaration) => self.declaration(declaration)?,
                Item::Function(function) => self.declare_helper(function)?,
                Item::Struct { ty, span } => self.declare_struct(ty, *span)?,
                Item::Kernel(_) => {}
            }
        }
        Ok(())
    }

    /// The value of an expression that must be known now.
    pub fn constant(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let (statements, value) = self.capture(|checker| checker.value(expr))?;
        if statements.is_empty() && value.as_constant().is_some() && value.ty.number().is_some() {
            return Ok(value);
        }
        let help = "use numbers, macros, enumerators and `const` variables that are made of \
                    those; a `CONSTANT` parameter gets its value too late";
        Err(error(expr.span, "this must be a constant").help(help))
    }

    fn constant_integer(&mut self, expr: &ast::Expr) -> Result<i128> {
        let value = self.constant(expr)?.as_integer();
        value.ok_or_else(|| error(expr.span, "this must be an integer"))
    }

    /// Every recursion goes through here, which bounds the stack.
    fn nested<T>(&mut self, span: Span, check: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::CHECKER_DEPTH {
            let help = "define each helper before those that call it";
            return Err(error(span, "this is nested too deeply").help(help));
        }
        self.depth += 1;
        let result = check(self);
        self.depth -= 1;
        result
    }

    fn warn(&mut self, warning: Diagnostic) {
        const MOST_WARNINGS: usize = 20;
        let is_new = self.warnings.iter().all(|other| other.span != warning.span);
        if is_new && !self.body.is_library && self.warnings.len() < MOST_WARNINGS {
            self.warnings.push(warning);
        }
    }
}
