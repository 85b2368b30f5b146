//! What the code that is being written can name, and where it can jump to.

use super::Generator;
use super::numbers::Number;

/// A number with a name, such as `v3` or `p4->f1`.
#[derive(Clone)]
pub(super) struct Variable {
    pub text: String,
    pub ty: Number,
    pub is_writable: bool,
    /// Whether C lets a pointer to `ty` reach it.
    pub is_addressable: bool,
    /// For a counter: it is never negative, and always less than this.
    pub limit: Option<u32>,
}

impl Variable {
    pub fn writable(text: impl Into<String>, ty: Number) -> Self {
        Self {
            is_writable: true,
            is_addressable: true,
            ..Self::read_only(text, ty)
        }
    }

    pub fn read_only(text: impl Into<String>, ty: Number) -> Self {
        Self {
            text: text.into(),
            ty,
            is_writable: false,
            is_addressable: false,
            limit: None,
        }
    }

    pub fn counter(text: impl Into<String>, ty: Number, limit: u32) -> Self {
        Self {
            limit: Some(limit),
            ..Self::read_only(text, ty)
        }
    }
}

/// The indices that are safe in an array.
#[derive(Clone)]
pub(super) struct Bounds {
    pub len: u32,
    /// `len` as a `u32` of the kernel. For a span the compiler does not know its value.
    pub text: String,
    /// Whether a wrong index is allowed. It is not if it could reach another item's data, since
    /// that would be a race and not a fault.
    pub may_overrun: bool,
}

impl Bounds {
    pub fn new(len: u32) -> Self {
        Self {
            len,
            text: format!("{len}u"),
            may_overrun: true,
        }
    }

    pub fn never_overrun(len: u32) -> Self {
        Self {
            may_overrun: false,
            ..Self::new(len)
        }
    }
}

/// An outer dimension of an array.
#[derive(Clone)]
pub(super) struct Rows {
    pub count: u32,
    /// What follows the row's index: a field, if the rows are structs.
    pub suffix: String,
}

/// Numbers that can be indexed: a span, an array, or what a pointer reaches.
#[derive(Clone)]
pub(super) struct Array {
    pub text: String,
    pub ty: Number,
    pub bounds: Bounds,
    pub is_writable: bool,
    pub rows: Option<Rows>,
}

impl Array {
    pub fn writable(text: impl Into<String>, ty: Number, bounds: Bounds) -> Self {
        Self {
            is_writable: true,
            ..Self::read_only(text, ty, bounds)
        }
    }

    pub fn read_only(text: impl Into<String>, ty: Number, bounds: Bounds) -> Self {
        Self {
            text: text.into(),
            ty,
            bounds,
            is_writable: false,
            rows: None,
        }
    }
}

/// What a `return` must give.
#[derive(Clone)]
pub(super) enum Returns {
    Number(Number),
    /// The variable of the kernel's struct type that has this name.
    Record(String),
}

#[derive(Clone, Default)]
pub(super) struct Scope {
    pub variables: Vec<Variable>,
    pub arrays: Vec<Array>,
    /// Writable values of the kernel's struct type.
    pub records: Vec<String>,
    /// Variables of lane types, with the type of a lane.
    pub lanes: Vec<Variable>,
    /// The statements that mix the innermost scope's own variables into `hash`.
    pub folds: Vec<String>,
    pub nesting: u32,
    pub can_break: bool,
    pub can_continue: bool,
    /// Only a helper can return. It cannot name the kernel's spans.
    pub returns: Option<Returns>,
}

/// The statement that mixes a value into `hash`.
pub(super) fn fold(text: &str, ty: Number) -> String {
    if ty.is_float() {
        let ty = ty.name();
        format!("hash = mix(hash, {ty}_to_bits(stable_{ty}({text})));")
    } else {
        format!("hash = mix(hash, {text});")
    }
}

impl Generator {
    /// Writes the inside of a pair of braces, and forgets what it declares.
    pub(super) fn in_scope(&mut self, write: impl FnOnce(&mut Self)) {
        let outer = self.scope.clone();
        self.scope.folds.clear();
        self.scope.nesting += 1;
        write(self);
        self.write_folds();
        self.scope = outer;
    }

    pub(super) fn write_folds(&mut self) {
        for statement in std::mem::take(&mut self.scope.folds) {
            self.write(statement);
        }
    }

    /// Brings a variable into scope, and has its last value count.
    pub(super) fn add_variable(&mut self, variable: Variable) {
        self.scope.folds.push(fold(&variable.text, variable.ty));
        self.scope.variables.push(variable);
    }

    /// Brings an array into scope, and has its last values count.
    pub(super) fn add_array(&mut self, array: Array) {
        let name = &array.text;
        let len = array.bounds.len;
        let (count, element) = match &array.rows {
            Some(Rows { count, suffix }) => {
                (count * len, format!("{name}[e / {len}]{suffix}[e % {len}]"))
            }
            None => (len, format!("{name}[e]")),
        };
        let statement = fold(&element, array.ty);
        let fold_all = format!("for (u32 e = 0; e < {count}; e++) {statement}");
        self.scope.folds.push(fold_all);
        self.scope.arrays.push(array);
    }

    pub(super) fn variable_where(&mut self, test: impl Fn(&Variable) -> bool) -> Option<Variable> {
        self.pick_where(&self.scope.variables.clone(), test)
    }

    pub(super) fn array_where(&mut self, test: impl Fn(&Array) -> bool) -> Option<Array> {
        self.pick_where(&self.scope.arrays.clone(), test)
    }

    /// Half of the time one that is writable, or the spans would crowd those out.
    pub(super) fn any_array(&mut self) -> Array {
        let must_be_writable = self.one_in(2);
        self.array_where(|array| array.is_writable || !must_be_writable)
            .or_else(|| self.array_where(|_| true))
            .expect("the kernel's table is always in scope")
    }
}
