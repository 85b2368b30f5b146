//! Loads, stores and atomics: of a whole vector where the lanes are side by side, and else by lane.

use super::doubts::Doubt;
use super::shapes::Shape;
use super::widener::{Layout, Widener};
use crate::ir::{
    AtomicOp, BinaryOp, Block, Expr, Initial, LaneAccess, LaneOp, Number, Place, PlaceKind,
    Statement, StatementKind, Type, VariableId,
};

/// How the lanes reach a place.
enum Access {
    /// The place holds a vector.
    Vector(Place),
    /// The lanes have the elements from this one on.
    SideBySide(Place),
    /// The same, if `condition` holds. All lanes are then active.
    LikelySideBySide {
        first: Place,
        condition: Expr,
    },
    Scattered,
}

fn root(place: &Place) -> VariableId {
    place.root().expect("pointers have been resolved")
}

/// Whether `array` is what a pointer to a single object reaches. It has no elements side by side.
fn is_one_object(array: &Place) -> bool {
    matches!(&array.kind, PlaceKind::View(object) if object.ty.element().is_none())
}

impl Widener<'_> {
    /// Whether `place` is a fixed part of a variable, which may be used with no active lane.
    pub fn is_in_registers(&self, place: &Place) -> bool {
        let mut is_fixed = true;
        place.operands(&mut |index| is_fixed &= index.as_constant().is_some());
        let is_private = self.module.variable(root(place)).storage.is_private();
        let layout = self.layout(root(place));
        is_fixed && is_private && matches!(layout, Layout::Common | Layout::Vectors)
    }

    /// The same path as `place` has, from `start`, and with each index as `new_index` gives it.
    fn follow(
        &mut self,
        place: &Place,
        start: Place,
        new_index: &mut impl FnMut(&mut Self, &Expr) -> Expr,
    ) -> Place {
        let Some(parent) = place.parent() else {
            return start;
        };
        let parent = self.follow(parent, start, new_index);
        match &place.kind {
            PlaceKind::Field(_, position) => parent.field(*position),
            PlaceKind::Index { index, .. } => parent.index(new_index(self, index)),
            PlaceKind::View(_) => {
                let seen = place.ty.element().expect("a view is a slice");
                match self.layout(root(place)) {
                    Layout::Vectors => parent.view(self.wide_type(seen)),
                    _ => parent.view(seen.clone()),
                }
            }
            other => unreachable!("{other:?} is not in scalar code"),
        }
    }

    /// For a place whose indices are all uniform.
    fn with_scalar_indices(&mut self, place: &Place) -> Place {
        let start = self.module.place(root(place));
        self.follow(place, start, &mut |widener, index| widener.scalar(index))
    }

    fn of_lane(
        &mut self,
        place: &Place,
        lane: &Expr,
        new_index: &mut impl FnMut(&mut Self, &Expr) -> Expr,
    ) -> Place {
        let whole = self.module.place(root(place));
        match self.layout(root(place)) {
            Layout::Common => self.follow(place, whole, new_index),
            Layout::Vectors => self.follow(place, whole, new_index).lane(lane.clone()),
            Layout::Copies => self.follow(place, whole.index(lane.clone()), new_index),
            Layout::PerThread => self.follow(place, whole.neighbour(lane.clone()), new_index),
        }
    }

    /// What `place` is to one active lane.
    pub fn place_of_lane(&mut self, place: &Place, lane: &Expr) -> Place {
        self.of_lane(place, lane, &mut |widener, index| {
            widener.value_of_lane(index, lane)
        })
    }

    /// What `place` is to [its own lane](Expr::own_lane), also one that is not active. That reads
    /// the first element, which exists because an active lane's does.
    pub fn place_in_every_lane(&mut self, place: &Place) -> Place {
        self.doubt(Doubt::ScatteredReads);
        let lane = Expr::own_lane();
        self.of_lane(place, &lane, &mut |widener, index| {
            if widener.scopes.is_empty() || widener.shapes.of_expr(index) == Shape::Uniform {
                return widener.value_of_lane(index, &lane);
            }
            // An index that is in bounds fits.
            let indices = widener.vector(index).convert(Number::U32);
            let indices = widener.mask().select(indices, Expr::u32(0).splat());
            Expr::load(widener.lane_of(indices, &lane))
        })
    }

    fn access(&mut self, place: &Place) -> Access {
        let is_number = place.ty.number().is_some_and(|n| n != Number::Bool);
        let (array, index) = match (self.layout(root(place)), &place.kind) {
            (Layout::Vectors, _) if self.shapes.of_indices(place) == Shape::Uniform => {
                return Access::Vector(self.with_scalar_indices(place));
            }
            (Layout::PerThread, PlaceKind::Variable(_)) if is_number => {
                return Access::SideBySide(place.clone());
            }
            (Layout::Common, PlaceKind::Index { array, index })
                if is_number
                    && !is_one_object(array)
                    && self.shapes.of_indices(array) == Shape::Uniform =>
            {
                (self.with_scalar_indices(array), index)
            }
            _ => return Access::Scattered,
        };

        // The first lane may be inactive, and its index just under 0.
        let element = |first: Expr| array.index(first.convert(Number::I32));
        match self.shapes.of_expr(index) {
            Shape::Counter | Shape::Consecutive => Access::SideBySide(element(self.scalar(index))),
            Shape::LikelyConsecutive => {
                let indices = self.vector(index).convert(Number::U32);
                let indices = self.copy(indices);
                let first = Expr::load(self.module.place(indices).lane(Expr::u32(0)));
                let expected = first
                    .clone()
                    .splat()
                    .binary(BinaryOp::Add, Expr::lane_index());
                let is_expected = self.module.load(indices).binary(BinaryOp::Equal, expected);
                Access::LikelySideBySide {
                    first: element(first),
                    condition: self.mask().and(is_expected).not().any().not(),
                }
            }
            Shape::Uniform | Shape::Varying => Access::Scattered,
        }
    }

    fn push_access(&mut self, op: LaneOp, first: Place, mask: Expr) {
        let access = LaneAccess {
            op,
            first,
            mask,
            by_lane: Block::new(),
        };
        self.push(StatementKind::Lanes(access.into()));
    }

    /// A number that differs between lanes.
    pub fn load(&mut self, place: &Place) -> Expr {
        let ty = self.wide_type(&place.ty);
        let gather =
            |widener: &mut Self| Expr::from_lanes(Expr::load(widener.place_in_every_lane(place)));
        let all = Expr::bool(true).splat();
        match self.access(place) {
            Access::Vector(vector) => Expr::load(vector),
            Access::Scattered => {
                let gathered = gather(self);
                self.settle(gathered)
            }
            Access::SideBySide(first) => {
                let result = self.temporary(ty, Initial::Assigned);
                let mask = match self.layout(root(place)) {
                    Layout::PerThread => all,
                    _ => self.mask(),
                };
                self.push_access(LaneOp::Load { result }, first, mask);
                self.module.load(result)
            }
            Access::LikelySideBySide { first, condition } => {
                let result = self.temporary(ty, Initial::Assigned);
                let at_once = self.capture(|widener| {
                    widener.push_access(LaneOp::Load { result }, first, all);
                });
                let by_lane = self.capture(|widener| {
                    let gathered = gather(widener);
                    widener.push_assign(result, gathered);
                });
                self.push_if(condition, at_once, by_lane);
                self.module.load(result)
            }
        }
    }

    pub fn assign(&mut self, target: &Place, value: &Expr) {
        let is_one_place = self.layout(root(target)) == Layout::Common
            && self.shapes.of_indices(target) == Shape::Uniform;
        let is_one_value = self.shapes.of_expr(value) == Shape::Uniform
            || self.shapes.of_variable(root(target)).is_consecutive();
        if is_one_place && is_one_value {
            let target = self.with_scalar_indices(target);
            let value = self.scalar(value);
            return self.push(StatementKind::Assign { target, value });
        }

        let scatter = |widener: &mut Self| {
            widener.in_each_lane(|widener, lane| {
                let value = widener.value_of_lane(value, lane);
                let target = widener.place_of_lane(target, lane);
                vec![StatementKind::Assign { target, value }]
            });
        };
        match self.access(target) {
            Access::Vector(vector) => self.assign_vector(vector, value),
            Access::Scattered => scatter(self),
            Access::SideBySide(first) => {
                let value = self.vector(value);
                self.push_access(LaneOp::Store { value }, first, self.mask());
            }
            Access::LikelySideBySide { first, condition } => {
                let at_once = self.capture(|widener| {
                    let value = widener.vector(value);
                    widener.push_access(LaneOp::Store { value }, first, Expr::bool(true).splat());
                });
                let by_lane = self.capture(scatter);
                self.push_if(condition, at_once, by_lane);
            }
        }
    }

    fn assign_vector(&mut self, target: Place, value: &Expr) {
        let variable = root(&target);
        let mut value = self.vector(value);
        if self.shapes.blended.contains(&variable) && self.depths[&variable] < self.scopes.len() {
            value = self.mask().select(value, Expr::load(target.clone()));
        }
        self.push(StatementKind::Assign { target, value });
    }

    pub fn atomic(&mut self, op: AtomicOp, target: &Place, operands: &[Expr], result: VariableId) {
        let own_result = self.module.add_temporary(target.ty.clone());
        let mut results = self.module.place(result);
        results.ty = target.ty.clone();
        self.in_each_lane(|widener, lane| {
            let declare = StatementKind::Declare {
                variable: own_result,
                initial: Initial::Zero,
            };
            let atomic = StatementKind::Atomic {
                op,
                target: widener.place_of_lane(target, lane),
                operands: Vec::from_iter(operands.iter().map(|a| widener.value_of_lane(a, lane))),
                result: own_result,
            };
            let keep = StatementKind::Assign {
                target: widener.place_of_lane(&results, lane),
                value: widener.module.load(own_result),
            };
            vec![declare, atomic, keep]
        });
    }

    /// Runs the statements that `build` gives for each active lane in turn. What it pushes itself
    /// runs once, before them.
    pub fn in_each_lane(&mut self, build: impl FnOnce(&mut Self, &Expr) -> Vec<StatementKind>) {
        self.doubt(Doubt::ScatteredWrites);
        let lane = self.module.add_temporary(Type::U32);
        let kinds = build(self, &self.module.load(lane));
        let in_place = |kind| Statement::new(kind, self.span);
        let body = kinds.into_iter().map(in_place).collect();
        let mask = self.mask();
        self.push(StatementKind::ForEachLane { lane, mask, body });
    }
}
