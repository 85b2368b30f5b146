//! Expressions on numbers. They have only the brackets that C needs, which tests the parser.

use super::Generator;
use super::numbers::Number;

/// How tightly an expression binds, from the loosest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Comma,
    Assignment,
    Conditional,
    LogicalOr,
    LogicalAnd,
    BitOr,
    BitXor,
    BitAnd,
    Equality,
    Relation,
    Shift,
    Sum,
    Product,
    Prefix,
    Primary,
}

#[derive(Clone)]
pub(super) struct Expr {
    text: String,
    pub ty: Number,
    precedence: Precedence,
}

impl Expr {
    pub fn new(text: impl Into<String>, ty: Number, precedence: Precedence) -> Self {
        Self {
            text: text.into(),
            ty,
            precedence,
        }
    }

    pub fn primary(text: impl Into<String>, ty: Number) -> Self {
        Self::new(text, ty, Precedence::Primary)
    }

    /// Its text, for a place that needs at least this precedence.
    pub fn at(&self, precedence: Precedence) -> String {
        if self.precedence >= precedence {
            self.text.clone()
        } else {
            format!("({})", self.text)
        }
    }

    /// Its text as an argument, an initialiser or the right side of an assignment.
    pub fn argument(&self) -> String {
        self.at(Precedence::Assignment)
    }

    pub fn cast(&self, ty: Number, spelling: &str) -> Self {
        let operand = self.at(Precedence::Prefix);
        Self::new(format!("({spelling}){operand}"), ty, Precedence::Prefix)
    }

    fn binary(&self, op: &str, right: &Self) -> Self {
        let common = self.ty.common(right.ty);
        let (precedence, ty) = match op {
            "*" | "/" | "%" => (Precedence::Product, common),
            "+" | "-" => (Precedence::Sum, common),
            "<<" | ">>" => (Precedence::Shift, self.ty.promoted()),
            "<" | "<=" | ">" | ">=" => (Precedence::Relation, Number::I32),
            "==" | "!=" => (Precedence::Equality, Number::I32),
            "&" => (Precedence::BitAnd, common),
            "^" => (Precedence::BitXor, common),
            "|" => (Precedence::BitOr, common),
            "&&" => (Precedence::LogicalAnd, Number::I32),
            "||" => (Precedence::LogicalOr, Number::I32),
            _ => unreachable!("`{op}` is no binary operator"),
        };
        let left = match precedence {
            // Some compilers refuse `a < b < c`.
            Precedence::Relation => self.at(Precedence::Shift),
            _ => self.at(precedence),
        };
        let right = if right.precedence > precedence {
            right.text.clone()
        } else {
            right.at(Precedence::Primary)
        };
        Self::new(format!("{left} {op} {right}"), ty, precedence)
    }

    /// `self op value`, for a small `int`.
    fn with(&self, op: &str, value: u32) -> Self {
        self.binary(op, &Self::primary(value.to_string(), Number::I32))
    }
}

pub(super) const COMPARISONS: &[&str] = &["<", "<=", ">", ">=", "==", "!="];
const FLOAT_OPERATORS: &[&str] = &["+", "-", "*", "/"];
const INTEGER_OPERATORS: &[&str] = &["+", "+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"];

struct MathsFunction {
    name: &'static str,
    ty: Number,
    arity: usize,
    /// Whether a native source has it too.
    is_native: bool,
}

const fn maths(name: &'static str, ty: Number, arity: usize, is_native: bool) -> MathsFunction {
    MathsFunction {
        name,
        ty,
        arity,
        is_native,
    }
}

const CHEAP_MATHS: &[&MathsFunction] = &[
    &maths("sqrt_f32", Number::F32, 1, true),
    &maths("abs_f32", Number::F32, 1, true),
    &maths("sqrt_f64", Number::F64, 1, true),
    &maths("floor_f32", Number::F32, 1, false),
    &maths("fma_f32", Number::F32, 3, false),
];
const COSTLY_MATHS: &MathsFunction = &maths("exp_f32", Number::F32, 1, false);

impl Generator {
    /// An expression of any type, with operators nested up to `depth`.
    ///
    /// In plain C it has no side effect, since C gives operands no order.
    pub(super) fn expression(&mut self, depth: u32) -> Expr {
        let Some(inner) = depth.checked_sub(1) else {
            return self.leaf();
        };
        match self.below(32) {
            0..=9 => self.arithmetic(inner),
            10..=13 => {
                let array = self.any_array();
                self.element(&array, depth)
            }
            14..=16 => {
                let ty = self.number_type();
                let value = self.convertible_to(ty, inner);
                value.cast(ty, self.spelling(ty))
            }
            17 | 18 => self.unary(inner),
            19 => self.condition(inner),
            20 | 21 => self.conditional(inner),
            22 | 23 => {
                let name = self.pick(&["MIN", "MAX"]);
                let left = self.expression(inner);
                let right = self.expression(inner);
                let text = format!("{name}({}, {})", left.argument(), right.argument());
                Expr::primary(text, left.ty.common(right.ty))
            }
            24 => self.maths_call(inner),
            25 | 26 => self.call(inner).unwrap_or_else(|| self.leaf()),
            27 => self.truncation(inner),
            28 | 29 if !self.is_plain_c() => self.side_effect(inner),
            30 if !self.is_plain_c() => self.sequence(inner),
            _ => self.leaf(),
        }
    }

    fn leaf(&mut self) -> Expr {
        match self.below(24) {
            0..=4 => {
                let ty = self.number_type();
                self.literal(ty)
            }
            5 => Expr::primary(format!("sizeof({})", self.record.name), Number::U64),
            6..=11 => {
                let array = self.any_array();
                self.element(&array, 0)
            }
            _ => {
                let variable = self.variable_where(|_| true).expect("`i` is in scope");
                Expr::primary(variable.text, variable.ty)
            }
        }
    }

    /// An expression whose conversion to `ty` is defined.
    pub(super) fn convertible_to(&mut self, ty: Number, depth: u32) -> Expr {
        let value = self.expression(depth);
        self.tamed(value, ty)
    }

    fn tamed(&self, value: Expr, ty: Number) -> Expr {
        let may_overflow = value.ty.is_float() && !ty.is_float() && ty != Number::Bool;
        if may_overflow && self.is_plain_c() {
            Expr::primary(format!("tame({})", value.argument()), Number::F64)
        } else {
            value
        }
    }

    pub(super) fn integer(&mut self, depth: u32) -> Expr {
        let value = self.expression(depth);
        if !value.ty.is_float() {
            return value;
        }
        let ty = self.integer_type();
        self.tamed(value, ty).cast(ty, self.spelling(ty))
    }

    /// A `u32` that differs between items, with the precedence of a cast.
    pub(super) fn varying(&mut self, depth: u32) -> String {
        let value = self.integer(depth).at(Precedence::Prefix);
        match self.below(3) {
            0 => format!("((u32){value} ^ i * 2654435761u)"),
            _ => format!("((u32){value} + i)"),
        }
    }

    pub(super) fn condition(&mut self, depth: u32) -> Expr {
        match self.below(8) {
            0 | 1 if depth > 0 => {
                let op = self.pick(&["&&", "||"]);
                let left = self.condition(depth - 1);
                left.binary(op, &self.condition(depth - 1))
            }
            2 => {
                let operand = self.expression(depth).at(Precedence::Prefix);
                Expr::new(format!("!{operand}"), Number::I32, Precedence::Prefix)
            }
            // Unlike most comparisons, this splits the items evenly.
            3 | 4 => Expr::new(self.varying(depth), Number::U32, Precedence::Prefix).with("&", 2),
            _ => {
                let op = self.pick(COMPARISONS);
                let left = self.expression(depth);
                left.binary(op, &self.expression(depth))
            }
        }
    }

    fn conditional(&mut self, depth: u32) -> Expr {
        let condition = self.condition(depth).at(Precedence::LogicalOr);
        let yes = self.expression(depth);
        let no = self.expression(depth);
        let otherwise = no.at(Precedence::Conditional);
        let text = format!("{condition} ? {} : {otherwise}", yes.argument());
        Expr::new(text, yes.ty.common(no.ty), Precedence::Conditional)
    }

    fn unary(&mut self, depth: u32) -> Expr {
        let op = self.pick(&["-", "-", "~", "+"]);
        let value = match op {
            "~" => self.integer(depth),
            _ => self.expression(depth),
        };
        let text = format!("{op}{}", value.at(Precedence::Primary));
        Expr::new(text, value.ty.promoted(), Precedence::Prefix)
    }

    fn arithmetic(&mut self, depth: u32) -> Expr {
        let left = self.expression(depth);
        let op = self.operator_for(left.ty);
        let right = self.right_operand(left.ty, op, depth);
        left.binary(op, &right)
    }

    fn operator_for(&mut self, left: Number) -> &'static str {
        if left.is_float() {
            self.pick(FLOAT_OPERATORS)
        } else {
            self.pick(INTEGER_OPERATORS)
        }
    }

    /// An operand for which `op` is defined, whatever the value on its left.
    fn right_operand(&mut self, left: Number, op: &str, depth: u32) -> Expr {
        match op {
            "+" | "-" | "*" if left.is_float() || self.one_in(2) => self.expression(depth),
            "/" if left.is_float() && self.is_plain_c() => {
                // Dividing by a zero would show its sign.
                let divisor = self.expression(depth).argument();
                Expr::primary(format!("stable_{}({divisor})", left.name()), left)
            }
            "/" if left.is_float() => self.expression(depth),
            "/" | "%" => self.divisor(depth),
            "<<" | ">>" if self.is_plain_c() => {
                self.integer(depth).with("&", left.greatest_shift())
            }
            _ => self.integer(depth),
        }
    }

    fn divisor(&mut self, depth: u32) -> Expr {
        if self.take_risk() {
            let value = Expr::new(self.varying(depth), Number::U32, Precedence::Prefix);
            return value.with("&", 15);
        }
        match self.below(5) {
            0 => Expr::primary(self.pick(&["1", "2", "3", "10", "(-4)"]), Number::I32),
            1 if !self.is_plain_c() => Expr::primary("(-1)", Number::I32),
            2 | 3 if !self.is_plain_c() => self.integer(depth).with("|", 1),
            4 => self.integer(depth).with("&", 7).with("-", 9),
            _ => self.integer(depth).with("&", 255).with("+", 1),
        }
    }

    /// To an integer and back. A compiler that makes this one rounding keeps the sign of a zero.
    fn truncation(&mut self, depth: u32) -> Expr {
        let value = self.expression(depth).cast(Number::F32, "f32");
        let whole = self.tamed(value, Number::I32).cast(Number::I32, "i32");
        whole.cast(Number::F32, "f32")
    }

    fn maths_call(&mut self, depth: u32) -> Expr {
        let is_plain_c = self.is_plain_c();
        let function = if !is_plain_c && self.one_in(12) {
            COSTLY_MATHS
        } else {
            self.pick_where(CHEAP_MATHS, |function| function.is_native || !is_plain_c)
                .expect("some are native")
        };
        let arguments: Vec<String> = (0..function.arity)
            .map(|_| self.expression(depth).argument())
            .collect();
        let text = format!("{}({})", function.name, arguments.join(", "));
        Expr::primary(text, function.ty)
    }

    /// Something to assign to.
    pub(super) fn place(&mut self, depth: u32) -> Expr {
        if self.one_in(3)
            && let Some(array) = self.array_where(|array| array.is_writable)
        {
            return self.element(&array, depth);
        }
        let variable = self.variable_where(|variable| variable.is_writable);
        let variable = variable.expect("each function starts with a writable variable");
        Expr::primary(variable.text, variable.ty)
    }

    /// An assignment, an increment or a decrement.
    pub(super) fn side_effect(&mut self, depth: u32) -> Expr {
        let place = self.place(depth.min(1));
        let target = place.at(Precedence::Primary);
        let step = self.pick(&["++", "--"]);
        let (op, value) = match self.below(8) {
            0 if place.ty != Number::Bool => {
                return Expr::primary(format!("{target}{step}"), place.ty);
            }
            1 if place.ty != Number::Bool => {
                return Expr::new(format!("{step}{target}"), place.ty, Precedence::Prefix);
            }
            0..=3 => ("", self.convertible_to(place.ty, depth)),
            _ => {
                let op = self.operator_for(place.ty);
                (op, self.compound_operand(place.ty, op, depth))
            }
        };
        let text = format!("{target} {op}= {}", value.argument());
        Expr::new(text, place.ty, Precedence::Assignment)
    }

    fn compound_operand(&mut self, ty: Number, op: &str, depth: u32) -> Expr {
        let value = self.right_operand(ty, op, depth);
        if self.is_plain_c() && value.ty.is_float() && !ty.is_float() {
            // The float result might not fit the integer that it is assigned to.
            return self.integer(depth);
        }
        value
    }

    /// A side effect, and then a value that C too evaluates only after it.
    pub(super) fn sequence(&mut self, depth: u32) -> Expr {
        let effect = self.side_effect(depth);
        let value = self.expression(depth);
        match self.below(4) {
            0 => effect.binary("&&", &value),
            1 => value.binary("||", &effect),
            _ => {
                let text = format!("{}, {}", effect.text, value.argument());
                Expr::new(text, value.ty, Precedence::Comma)
            }
        }
    }

    /// A sequence whose conversion to `ty` is defined.
    pub(super) fn sequence_for(&mut self, ty: Number, depth: u32) -> Expr {
        let value = self.sequence(depth);
        self.tamed(value, ty)
    }
}
