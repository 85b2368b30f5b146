//! A source as it is written, with no types worked out.

use smol_str::SmolStr;

use super::literal::Literal;
use crate::diagnostic::Span;
use crate::ir::{BinaryOp, Number, Unroll};
use crate::{Descriptor, StructType};

#[derive(Debug, Clone)]
pub(crate) struct Name {
    pub text: SmolStr,
    pub span: Span,
}

/// What stands at file scope.
#[derive(Debug)]
pub(crate) enum Item {
    Declaration(Declaration),
    Function(Function),
    Kernel(Kernel),
    /// `STRUCT(…)`
    Struct {
        ty: StructType,
        span: Span,
    },
}

#[derive(Debug)]
pub(crate) struct Function {
    pub specifiers: Specifiers,
    /// Its last step is [`Derived::Function`].
    pub declarator: Declarator,
    pub name: Name,
    pub body: Vec<Statement>,
    /// That of its closing brace.
    pub end: Span,
}

#[derive(Debug)]
pub(crate) struct Kernel {
    pub descriptor: Descriptor,
    pub span: Span,
    pub body: Vec<Statement>,
}

#[derive(Debug)]
pub(crate) enum Declaration {
    Names {
        specifiers: Specifiers,
        names: Vec<Declared>,
    },
    StaticAssert {
        condition: Expr,
        message: String,
    },
}

#[derive(Debug)]
pub(crate) struct Declared {
    pub name: Name,
    pub declarator: Declarator,
    pub initializer: Option<Initializer>,
}

/// The words before a declarator.
#[derive(Debug)]
pub(crate) struct Specifiers {
    pub base: BaseType,
    pub class: StorageClass,
    pub is_const: bool,
    pub span: Span,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum StorageClass {
    Automatic,
    Static,
    Extern,
    Typedef,
}

#[derive(Debug)]
pub(crate) enum BaseType {
    Void,
    Number(Number),
    Named(Name),
    Record {
        is_union: bool,
        tag: Option<Name>,
        members: Option<Vec<Members>>,
    },
    /// With no enumerators, it is one that has been defined.
    Enum {
        tag: Option<Name>,
        enumerators: Vec<Enumerator>,
    },
    TypeOf(Box<Operand>),
}

/// What `sizeof` and its kin take.
#[derive(Debug)]
pub(crate) enum Operand {
    Type(TypeName),
    Expr(Expr),
}

/// One declaration inside a struct. With no declarator, it is an anonymous struct or union.
#[derive(Debug)]
pub(crate) struct Members {
    pub specifiers: Specifiers,
    pub declarators: Vec<Member>,
}

#[derive(Debug)]
pub(crate) struct Member {
    pub declarator: Declarator,
    /// That of a bit-field.
    pub width: Option<Expr>,
}

#[derive(Debug)]
pub(crate) struct Enumerator {
    pub name: Name,
    pub value: Option<Expr>,
}

#[derive(Debug, Default)]
pub(crate) struct Declarator {
    pub name: Option<Name>,
    /// What is made of the base type, in order: `int *a[3]` has a pointer, and then an array.
    pub steps: Vec<Derived>,
}

#[derive(Debug)]
pub(crate) enum Derived {
    Pointer { is_const: bool },
    Array(Option<Expr>),
    Function(Vec<TypeName>),
}

/// A type as a cast spells it, or a parameter.
#[derive(Debug)]
pub(crate) struct TypeName {
    pub specifiers: Specifiers,
    pub declarator: Declarator,
}

#[derive(Debug)]
pub(crate) enum Initializer {
    Expr(Expr),
    List { items: Vec<Designated>, span: Span },
}

#[derive(Debug)]
pub(crate) struct Designated {
    pub designators: Vec<Designator>,
    pub initializer: Initializer,
}

#[derive(Debug)]
pub(crate) enum Designator {
    Field(Name),
    Index(Expr),
}

#[derive(Debug)]
pub(crate) struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

#[derive(Debug)]
pub(crate) enum StatementKind {
    Declaration(Declaration),
    /// `SHARED(type, name, len)`, or without a length `PER_THREAD(type, name)`.
    BlockVariable {
        ty: TypeName,
        name: Name,
        len: Option<Expr>,
    },
    Expr(Expr),
    Block(Vec<Statement>),
    /// An `if`, and each `else if` after it.
    If {
        arms: Vec<Arm>,
        otherwise: Option<Box<Statement>>,
    },
    Switch {
        value: Expr,
        body: Vec<Statement>,
    },
    /// `case value:`, or without a value `default:`.
    Case(Option<Expr>),
    Loop {
        head: LoopHead,
        body: Box<Statement>,
        unroll: Unroll,
    },
    Break,
    Continue,
    Return(Option<Expr>),
}

#[derive(Debug)]
pub(crate) struct Arm {
    pub condition: Expr,
    pub body: Statement,
}

#[derive(Debug)]
pub(crate) enum LoopHead {
    /// `for`, and `while`.
    For {
        start: Option<Box<Statement>>,
        condition: Option<Expr>,
        step: Option<Expr>,
    },
    DoWhile(Expr),
    /// One of septum's own, such as `FOR_EACH(i, n)`.
    Each {
        kind: Each,
        names: Vec<Name>,
        operands: Vec<Expr>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Each {
    Item,
    Point2D,
    Point3D,
    Lanes,
    Block,
    Thread,
    Lane,
    InView,
    LanesInView,
}

impl Each {
    pub const ALL: [Self; 9] = [
        Self::Item,
        Self::Point2D,
        Self::Point3D,
        Self::Lanes,
        Self::Block,
        Self::Thread,
        Self::Lane,
        Self::InView,
        Self::LanesInView,
    ];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Item => "FOR_EACH",
            Self::Point2D => "FOR_EACH_2D",
            Self::Point3D => "FOR_EACH_3D",
            Self::Lanes => "FOR_EACH_LANES",
            Self::Block => "FOR_EACH_BLOCK",
            Self::Thread => "PHASE",
            Self::Lane => "FOR_EACH_LANE",
            Self::InView => "FOR_EACH_IN",
            Self::LanesInView => "FOR_EACH_LANES_IN",
        }
    }

    /// How many indices it declares. It has as many operands, but for `PHASE`, which has none.
    pub fn index_count(self) -> usize {
        match self {
            Self::Point2D => 2,
            Self::Point3D => 3,
            _ => 1,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    pub has_parentheses: bool,
}

#[derive(Debug)]
pub(crate) enum ExprKind {
    Number(Literal),
    String(String),
    Name(SmolStr),
    Prefix(Prefix, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    Logic(Logic, Box<Expr>, Box<Expr>),
    Comma(Box<Expr>, Box<Expr>),
    Conditional {
        condition: Box<Expr>,
        yes: Box<Expr>,
        no: Box<Expr>,
    },
    /// `=`, or with an operator `+=` and its kin.
    Assign {
        op: Option<BinaryOp>,
        target: Box<Expr>,
        value: Box<Expr>,
    },
    /// `++` adds, and `--` subtracts.
    Step {
        op: BinaryOp,
        target: Box<Expr>,
        is_postfix: bool,
    },
    Index(Box<Expr>, Box<Expr>),
    /// `a->b` is `(*a).b`.
    Field(Box<Expr>, Name),
    Call(Name, Vec<Expr>),
    /// A cast, `SPLAT` or `CONVERT`.
    Cast(Box<TypeName>, Box<Expr>),
    CompoundLiteral(Box<TypeName>, Box<Initializer>),
    SizeOf(Box<Operand>),
    AlignOf(Box<Operand>),
    Generic(Box<Expr>, Vec<Association>),
    /// `({ … })`
    Statements(Vec<Statement>),
}

/// A case of `_Generic`. The default has no type.
#[derive(Debug)]
pub(crate) struct Association {
    pub ty: Option<TypeName>,
    pub value: Expr,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prefix {
    Plus,
    Minus,
    Complement,
    Not,
    Deref,
    Address,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Logic {
    And,
    Or,
}
