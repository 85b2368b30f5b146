//! The intermediate representation: typed, structured, and with every conversion written out.
//!
//! An [`Expr`] has no effect and cannot fail. Whatever can, such as a load from a span, is a
//! [`Statement`] of its own, so the order of statements is the only order there is.
//!
//! The checker makes every node here. The passes then remove some; each says which.

mod arithmetic;
mod expr;
mod place;
mod statement;
mod types;
mod visit;

use smol_str::SmolStr;

pub(crate) use arithmetic::{binary, convert, fma, to_integer, unary};
pub(crate) use expr::{BinaryOp, Expr, ExprKind, PointerPart, Reduction, UnaryOp};
pub(crate) use place::{Place, PlaceKind};
pub(crate) use statement::{
    AtomicOp, Block, Initial, LaneAccess, LaneOp, Range, Statement, StatementKind, Unroll, WarpOp,
    as_index_check, can_complete,
};
pub(crate) use types::{BitField, Field, Number, Record, Type};
pub(crate) use visit::{Part, any_statement, for_each_statement, for_each_statement_mut};

use crate::diagnostic::Span;
use crate::{Descriptor, ParamKind};

/// An index into [`Module::variables`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct VariableId(pub usize);

/// An index into [`Module::functions`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FunctionId(pub usize);

/// Names a [`StatementKind::Labelled`] block. It is unique in its module.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Label(pub usize);

/// The kernels of a source, and all that they use.
#[derive(Debug, Default)]
pub(crate) struct Module {
    pub variables: Vec<Variable>,
    /// Each comes after those that it calls.
    pub functions: Vec<Function>,
    pub kernels: Vec<Kernel>,
    label_count: usize,
}

impl Module {
    pub fn variable(&self, id: VariableId) -> &Variable {
        &self.variables[id.0]
    }

    pub fn add_variable(&mut self, variable: Variable) -> VariableId {
        self.variables.push(variable);
        VariableId(self.variables.len() - 1)
    }

    /// A private variable with no name.
    pub fn add_temporary(&mut self, ty: Type) -> VariableId {
        self.add_variable(Variable {
            name: None,
            ty,
            storage: Storage::Private,
        })
    }

    pub fn add_label(&mut self) -> Label {
        self.label_count += 1;
        Label(self.label_count)
    }

    /// The whole of a variable.
    pub fn place(&self, id: VariableId) -> Place {
        Place {
            kind: PlaceKind::Variable(id),
            ty: self.variable(id).ty.clone(),
        }
    }

    /// The value of a variable.
    pub fn load(&self, id: VariableId) -> Expr {
        Expr::load(self.place(id))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Variable {
    /// The author's name for it. A temporary has none.
    pub name: Option<SmolStr>,
    pub ty: Type,
    pub storage: Storage,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Storage {
    /// Each thread has its own.
    Private,
    /// `PER_THREAD`: private, and starts anew with each block.
    PerThread,
    /// `SHARED`: one for all threads of a block, and starts anew with each block.
    Shared,
    /// A kernel's parameter, of type [`Type::Slice`].
    Span {
        kind: ParamKind,
        /// The first span that the signature declares to be as long. That may be this one.
        length_of: VariableId,
    },
    /// A table at file scope, with its little-endian bytes.
    Constant(Vec<u8>),
}

impl Storage {
    pub fn is_private(&self) -> bool {
        matches!(self, Self::Private | Self::PerThread)
    }

    pub fn is_writable(&self) -> bool {
        match self {
            Self::Private | Self::PerThread | Self::Shared => true,
            Self::Span { kind, .. } => kind.writes(),
            Self::Constant(_) => false,
        }
    }
}

/// A helper. `return` is an assignment to `result`, and a break out of a block around the body.
#[derive(Debug, Clone)]
pub(crate) struct Function {
    pub name: SmolStr,
    pub params: Vec<VariableId>,
    /// The body declares it.
    pub result: Option<VariableId>,
    pub body: Block,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub(crate) struct Kernel {
    pub descriptor: Descriptor,
    /// One for each of the descriptor's parameters.
    pub params: Vec<VariableId>,
    pub body: Block,
    pub span: Span,
}
