//! Finds how each value differs between the lanes of a group.
//!
//! A *divergent* block is one that some lanes may skip or leave early. They wait at its end, so a
//! variable that it writes differs between lanes only if it is used after that. This is why the
//! counter of a loop stays one number, even if each lane has its own count.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{
    BinaryOp, Expr, ExprKind, Initial, Label, Module, Place, PlaceKind, Statement, StatementKind,
    Type, VariableId, for_each_statement,
};
use crate::passes::read_in;

/// What the active lanes have. Each shape after the first says less than the one before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shape {
    /// The same in all. It is kept as one value.
    Uniform,
    /// Consecutive, and under 2³¹ in all lanes. So it stays consecutive in a wider type.
    Counter,
    /// That of the first lane plus the lane's number, which may wrap. It is kept as the former.
    Consecutive,
    /// Often consecutive, as an index is that has been clamped. That is worth a test at run time.
    LikelyConsecutive,
    Varying,
}

impl Shape {
    pub fn is_consecutive(self) -> bool {
        matches!(self, Self::Counter | Self::Consecutive)
    }

    /// Whether it is kept as one value.
    pub fn is_scalar(self) -> bool {
        self <= Self::Consecutive
    }

    /// For a variable that may have either.
    fn or(self, other: Self) -> Self {
        match (self, other) {
            // One number cannot stand for both.
            (Self::Uniform, Self::Counter | Self::Consecutive)
            | (Self::Counter | Self::Consecutive, Self::Uniform) => Self::LikelyConsecutive,
            _ => self.max(other),
        }
    }

    /// For the result of an operation that keeps only some lanes as they are.
    fn disturbed(self) -> Self {
        self.or(Self::Uniform)
    }

    /// For the result of any other operation.
    fn scrambled(self) -> Self {
        match self {
            Self::Uniform => Self::Uniform,
            _ => Self::Varying,
        }
    }
}

pub(super) struct Shapes<'a> {
    counter: &'a Expr,
    /// The variables that each thread of a block has across phases.
    pub per_thread: &'a FxHashSet<VariableId>,
    /// Those that the body declares. Any other is uniform, or is memory.
    variables: FxHashMap<VariableId, Shape>,
    /// The variables in which a write must keep the values of the lanes that wait.
    pub blended: FxHashSet<VariableId>,
    /// The blocks that some lanes may leave before others.
    pub divergent: FxHashSet<Label>,
}

impl<'a> Shapes<'a> {
    pub fn of(
        module: &Module,
        body: &[Statement],
        counter: &'a Expr,
        per_thread: &'a FxHashSet<VariableId>,
    ) -> Self {
        let mut analysis = Analysis {
            module,
            shapes: Self {
                counter,
                per_thread,
                variables: FxHashMap::default(),
                blended: FxHashSet::default(),
                divergent: FxHashSet::default(),
            },
            lifetimes: lifetimes(body),
            read: read_in(body),
            viewed: viewed_variables(body, |_, _| true),
            enclosing: Vec::new(),
            position: 0,
            has_changed: true,
        };
        while std::mem::take(&mut analysis.has_changed) {
            analysis.position = 0;
            analysis.block(body);
        }
        analysis.shapes
    }

    pub fn of_variable(&self, id: VariableId) -> Shape {
        self.variables.get(&id).copied().unwrap_or(Shape::Uniform)
    }

    /// The widest shape among the indices that lead to `place`.
    pub fn of_indices(&self, place: &Place) -> Shape {
        let mut shape = Shape::Uniform;
        place.operands(&mut |index| shape = shape.max(self.of_expr(index)));
        shape
    }

    pub fn of_expr(&self, expr: &Expr) -> Shape {
        let is_index = expr.ty.is_integer() && expr.number().bits() >= 32;
        match &expr.kind {
            _ if expr == self.counter => Shape::Counter,
            ExprKind::Load(place) => {
                let root = place.root().expect("pointers have been resolved");
                match place.as_variable() {
                    Some(_) if is_index && self.per_thread.contains(&root) => {
                        Shape::LikelyConsecutive
                    }
                    _ if self.per_thread.contains(&root) => Shape::Varying,
                    Some(_) => self.of_variable(root),
                    None => self
                        .of_variable(root)
                        .max(self.of_indices(place))
                        .scrambled(),
                }
            }
            ExprKind::Binary {
                op, left, right, ..
            } if is_index => binary(*op, self.of_expr(left), self.of_expr(right)),
            ExprKind::Convert { value, .. } if is_index => match self.of_expr(value) {
                Shape::Consecutive if expr.number().bits() > value.number().bits() => {
                    Shape::LikelyConsecutive
                }
                shape => shape,
            },
            ExprKind::Select { condition, yes, no } => {
                let either = self.of_expr(yes).or(self.of_expr(no));
                chosen_by(self.of_expr(condition) != Shape::Uniform, either)
            }
            _ => {
                let mut shape = Shape::Uniform;
                expr.operands(&mut |operand| shape = shape.max(self.of_expr(operand)));
                shape.scrambled()
            }
        }
    }
}

fn binary(op: BinaryOp, left: Shape, right: Shape) -> Shape {
    match (op, left, right) {
        (_, Shape::Uniform, Shape::Uniform) => Shape::Uniform,
        (BinaryOp::Add | BinaryOp::Subtract, shape, Shape::Uniform)
        | (BinaryOp::Add, Shape::Uniform, shape) => shape.max(Shape::Consecutive),
        (BinaryOp::Min | BinaryOp::Max | BinaryOp::And, shape, Shape::Uniform)
        | (BinaryOp::Min | BinaryOp::Max, Shape::Uniform, shape)
        | (BinaryOp::Remainder, shape, Shape::Uniform) => shape.disturbed(),
        _ => Shape::Varying,
    }
}

/// The shape of a value that is one of several, which together have the shape `either`.
fn chosen_by(is_each_lane: bool, either: Shape) -> Shape {
    match either {
        _ if !is_each_lane => either,
        Shape::Uniform => Shape::Varying,
        _ => either.disturbed(),
    }
}

/// The variables of which `body` has a view for which `test` holds. That gets the type of the part
/// that is viewed, and the type of the view.
pub(super) fn viewed_variables(
    body: &[Statement],
    test: fn(&Type, &Type) -> bool,
) -> FxHashSet<VariableId> {
    let mut variables = FxHashSet::default();
    for_each_statement(body, &mut |statement| {
        statement.walk_places(&mut |place| {
            for part in place.ancestors() {
                if matches!(&part.kind, PlaceKind::View(viewed) if test(&viewed.ty, &part.ty)) {
                    variables.extend(place.root());
                }
            }
        });
    });
    variables
}

/// Positions count statements in the order in which they are written.
#[derive(Clone, Copy)]
struct Lifetime {
    declared_at: usize,
    last_used_at: usize,
}

fn lifetimes(body: &[Statement]) -> FxHashMap<VariableId, Lifetime> {
    let mut lifetimes = FxHashMap::default();
    let mut position = 0;
    for_each_statement(body, &mut |statement| {
        let here = Lifetime {
            declared_at: position,
            last_used_at: position,
        };
        for &id in statement.declared_variables() {
            lifetimes.entry(id).or_insert(here);
        }
        statement.variables(&mut |id| {
            if let Some(lifetime) = lifetimes.get_mut(&id) {
                lifetime.last_used_at = position;
            }
        });
        position += 1;
    });
    lifetimes
}

/// A block that the current statement is inside.
struct Enclosing {
    /// The positions of its statements.
    positions: std::ops::Range<usize>,
    is_divergent: bool,
    is_loop: bool,
    label: Option<Label>,
}

struct Analysis<'a, 'm> {
    module: &'m Module,
    shapes: Shapes<'a>,
    lifetimes: FxHashMap<VariableId, Lifetime>,
    read: FxHashSet<VariableId>,
    viewed: FxHashSet<VariableId>,
    /// The innermost is last.
    enclosing: Vec<Enclosing>,
    /// That of the next statement.
    position: usize,
    has_changed: bool,
}

impl Analysis<'_, '_> {
    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            self.position += 1;
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &Statement) {
        match &statement.kind {
            StatementKind::Declare { variable, initial } => match initial {
                Initial::Value(value) => self.write(*variable, self.shapes.of_expr(value)),
                Initial::Zero => self.write(*variable, Shape::Uniform),
                Initial::Assigned => {}
            },
            StatementKind::Assign { target, value } => {
                let mut shape = self.shapes.of_expr(value);
                if target.as_variable().is_none() {
                    shape = shape.max(self.shapes.of_indices(target)).scrambled();
                }
                self.write(target.root().expect("pointers have been resolved"), shape);
            }
            StatementKind::Atomic { result, .. } if self.read.contains(result) => {
                self.write(*result, Shape::Varying);
            }
            StatementKind::Break(label) => {
                let mut left = self.enclosing.iter().rev();
                let innermost =
                    left.find(|block| block.is_divergent || block.label == Some(*label));
                if innermost.is_some_and(|block| block.is_divergent) {
                    self.has_changed |= self.shapes.divergent.insert(*label);
                }
            }
            _ => {}
        }
        for inner in statement.blocks().filter(|inner| !inner.is_empty()) {
            self.inner_block(statement, inner);
        }
    }

    fn inner_block(&mut self, statement: &Statement, block: &[Statement]) {
        let mut end = self.position;
        for_each_statement(block, &mut |_| end += 1);
        let (is_divergent, label) = match &statement.kind {
            StatementKind::If { condition, .. } | StatementKind::Loop { condition, .. } => {
                (self.shapes.of_expr(condition) != Shape::Uniform, None)
            }
            StatementKind::Labelled { label, .. } => {
                (self.shapes.divergent.contains(label), Some(*label))
            }
            _ => unreachable!("nothing else with a block is widened"),
        };
        self.enclosing.push(Enclosing {
            positions: self.position..end,
            is_divergent,
            is_loop: matches!(statement.kind, StatementKind::Loop { .. }),
            label,
        });
        self.block(block);
        self.enclosing.pop();
    }

    fn write(&mut self, id: VariableId, shape: Shape) {
        let Some(&lifetime) = self.lifetimes.get(&id) else {
            return;
        };
        let is_blended = self.is_used_by_waiting_lanes(lifetime);
        if is_blended {
            self.shapes.blended.insert(id);
        }

        let before = self.shapes.variables.get(&id).copied();
        let mut shape = chosen_by(is_blended, before.map_or(shape, |before| before.or(shape)));
        // What is used as memory must hold each lane's own value.
        if self.module.variable(id).ty.number().is_none() || self.viewed.contains(&id) {
            shape = shape.scrambled();
        }
        self.shapes.variables.insert(id, shape);
        self.has_changed |= before != Some(shape);
    }

    /// Whether a lane that does not run the current statement may use the variable later: further
    /// down, where the other side of a branch is too, or in the next round of a loop that is around
    /// the divergent block.
    fn is_used_by_waiting_lanes(&self, lifetime: Lifetime) -> bool {
        let is_inside_scope = |block: &&Enclosing| block.positions.start > lifetime.declared_at;
        let mut is_in_loop = false;
        for block in self.enclosing.iter().filter(is_inside_scope) {
            if block.is_divergent && (is_in_loop || lifetime.last_used_at >= block.positions.end) {
                return true;
            }
            is_in_loop |= block.is_loop;
        }
        false
    }
}
