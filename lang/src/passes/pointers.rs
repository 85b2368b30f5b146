//! Turns each access through a pointer into an access to an array by name.
//!
//! At run time a pointer is only the number of its region, that region's indices, and an offset.
//! Where it may have several regions, the access becomes one for each.

use super::regions::{Alternative, PointsTo};
use super::rewrite_block;
use crate::FaultKind;
use crate::diagnostic::{Result, Span, error};
use crate::ir::{
    BinaryOp, Block, Expr, ExprKind, Module, Number, Place, PlaceKind, PointerPart, Statement,
    StatementKind, Storage, Type,
};

pub(super) fn resolve(module: &Module, body: Block, lanes: u32) -> Result<Block> {
    let mut resolver = Resolver {
        module,
        points_to: PointsTo::of(module, &body)?,
        lanes,
    };
    rewrite_block(body, &mut |mut statement, block| {
        statement.outer_exprs_mut(&mut |outer| outer.walk_mut(&mut |expr| resolver.expr(expr)));
        resolver.access(statement, block)
    })
}

struct Resolver<'m> {
    module: &'m Module,
    points_to: PointsTo,
    lanes: u32,
}

fn is_in_region(pointer: &Expr, region: u32) -> Expr {
    let own = pointer.clone().pointer_part(PointerPart::Region);
    own.binary(BinaryOp::Equal, Expr::u32(region))
}

impl Resolver<'_> {
    /// Its operands have been resolved.
    fn expr(&mut self, expr: &mut Expr) {
        match &expr.kind {
            ExprKind::Address(place) => *expr = self.address(place, false, &expr.ty),
            ExprKind::ArrayAddress(place) => *expr = self.address(place, true, &expr.ty),
            ExprKind::SameArray(pair) => *expr = self.same_array(pair),
            _ => {}
        }
    }

    fn address(&mut self, place: &Place, is_array: bool, ty: &Type) -> Expr {
        let PlaceKind::Deref { pointer, .. } = &place.base().kind else {
            let mut place = place.clone();
            let indices = place.indices_mut().into_iter();
            let indices = indices
                .map(|index| index.take().convert(Number::I64))
                .collect();
            let region = self.points_to.region(place, is_array);
            return Expr::new(ExprKind::RegionAddress { region, indices }, ty.clone());
        };

        let targets = self.points_to.targets(pointer);
        let null = Expr::constant(ty.clone(), 0);
        let mut otherwise = targets.may_be_null.then(|| null.clone());
        for Alternative { region, place } in self.points_to.alternatives(place, &targets) {
            let own = self.address(&place, is_array, ty);
            otherwise = Some(match otherwise {
                Some(other) => is_in_region(pointer, region).select(own, other),
                None => own,
            });
        }
        otherwise.unwrap_or(null)
    }

    fn same_array(&mut self, [left, right]: &[Expr; 2]) -> Expr {
        let mut most_indices = |pointer| {
            let regions = self.points_to.targets(pointer).regions.into_iter();
            regions
                .map(|region| self.points_to.index_count(region))
                .max()
                .unwrap_or(0)
        };
        let indices = (0..most_indices(left).min(most_indices(right))).map(PointerPart::Index);

        let is_equal = |part| {
            let right = right.clone().pointer_part(part);
            left.clone()
                .pointer_part(part)
                .binary(BinaryOp::Equal, right)
        };
        indices
            .map(is_equal)
            .fold(is_equal(PointerPart::Region), Expr::and)
    }

    fn access(&mut self, mut statement: Statement, block: &mut Block) -> Result<()> {
        let span = statement.span;
        let Some(place) = statement
            .access_mut()
            .filter(|place| place.root().is_none())
            .cloned()
        else {
            block.push(statement);
            return Ok(());
        };
        let PlaceKind::Deref { pointer, .. } = &place.base().kind else {
            unreachable!("it is of no variable");
        };
        let targets = self.points_to.targets(pointer);

        // These have blocks inside, which must not be copied.
        let is_certain = targets.regions.len() == 1 && !targets.may_be_null;
        match statement.kind {
            StatementKind::Lanes(access) if !is_certain => {
                block.extend(access.by_lane);
                return Ok(());
            }
            StatementKind::Prefetch { .. } if !is_certain => return Ok(()),
            _ => {}
        }

        let null = || vec![Statement::fault(FaultKind::NullPointer, span)];
        let mut otherwise = targets.may_be_null.then(null);
        for Alternative { region, place } in self.points_to.alternatives(&place, &targets) {
            self.check_views(&place, span)?;
            let mut own = statement.clone();
            *own.access_mut().expect("it is the same kind of statement") = place;
            otherwise = Some(match otherwise {
                Some(other) => {
                    Statement::branch(is_in_region(pointer, region), vec![own], other, span)
                }
                None => vec![own],
            });
        }
        block.extend(otherwise.unwrap_or_else(null));
        Ok(())
    }

    /// Refuses to see bytes as another type where that would differ between targets.
    fn check_views(&self, place: &Place, span: Span) -> Result<()> {
        for view in place.ancestors() {
            let PlaceKind::View(viewed) = &view.kind else {
                continue;
            };
            let own = &viewed.ty;
            let seen = view.ty.element().expect("a view is a slice");
            if own.innermost() == seen.innermost() {
                continue;
            }
            if !own.is_plain() || !seen.is_plain() {
                let message = format!("this reads `{own}` as `{seen}`");
                let help =
                    "only numbers, and arrays and structs of them, can be seen as another type";
                return Err(error(span, message).help(help));
            }

            // The emitter aligns each variable that it declares for any number.
            let storage = viewed
                .as_variable()
                .map(|id| &self.module.variable(id).storage);
            let is_aligned =
                storage.is_some_and(|storage| !matches!(storage, Storage::Span { .. }));
            if !is_aligned && own.align_bytes(self.lanes) < seen.align_bytes(self.lanes) {
                let message =
                    format!("this reads `{own}` as `{seen}`, for which it may not be aligned");
                return Err(error(span, message).help("copy the bytes with `memcpy`"));
            }
        }
        Ok(())
    }
}
