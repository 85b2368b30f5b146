//! Finds what each pointer may point into.
//!
//! A *region* is an array or an object whose address is taken, with its indices left open:
//! `hits[…].at`. The analysis ignores the order of statements, and takes all the elements of an
//! array as one. Nearly every pointer turns out to have one region.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::{Result, Span, error};
use crate::ir::{
    BinaryOp, Expr, ExprKind, Initial, Module, Number, Place, PlaceKind, PointerPart, Statement,
    StatementKind, Type, VariableId, for_each_statement,
};
use crate::limits;

#[derive(PartialEq)]
struct Region {
    /// Each of its indices is 0.
    place: Place,
    /// Whether the pointer is to its elements, and not to the whole of it.
    is_array: bool,
}

/// All that a pointer may be.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Targets {
    /// Their numbers, which start at 1, in order.
    pub regions: Vec<u32>,
    pub may_be_null: bool,
    /// Whether its offset may be other than 0.
    pub has_offset: bool,
}

impl Targets {
    fn add(&mut self, other: &Self) {
        self.regions.extend(&other.regions);
        self.regions.sort_unstable();
        self.regions.dedup();
        self.may_be_null |= other.may_be_null;
        self.has_offset |= other.has_offset;
    }
}

/// One pointer in a variable.
struct Cell {
    /// The positions of the fields that lead to it.
    path: Vec<usize>,
    targets: Targets,
}

/// What a place may really be.
pub(super) struct Alternative {
    /// That of the pointer which it is reached through.
    pub region: u32,
    /// It is reached through no pointer.
    pub place: Place,
}

#[derive(Default)]
pub(super) struct PointsTo {
    regions: Vec<Region>,
    /// The numbers of each variable's regions.
    regions_of: FxHashMap<Option<VariableId>, Vec<u32>>,
    cells: FxHashMap<VariableId, Vec<Cell>>,
    /// The variables in which a pointer may have been given no value.
    zeroed: FxHashSet<VariableId>,
    has_changed: bool,
}

/// A statement that stores pointers.
struct Flow<'s> {
    target: Place,
    value: &'s Expr,
    span: Span,
}

impl PointsTo {
    pub fn of(module: &Module, body: &[Statement]) -> Result<Self> {
        let mut analysis = Self::default();
        let mut flows = Vec::new();
        for_each_statement(body, &mut |statement| {
            let (target, value) = match &statement.kind {
                StatementKind::Assign { target, value } if target.ty.has_pointers() => {
                    (target.clone(), value)
                }
                StatementKind::Declare { variable, initial }
                    if module.variable(*variable).ty.has_pointers() =>
                {
                    match initial {
                        Initial::Value(value) => (module.place(*variable), value),
                        Initial::Zero => {
                            analysis.zeroed.insert(*variable);
                            return;
                        }
                        Initial::Assigned => return,
                    }
                }
                _ => return,
            };
            let span = statement.span;
            flows.push(Flow {
                target,
                value,
                span,
            });
        });

        analysis.has_changed = true;
        while std::mem::take(&mut analysis.has_changed) {
            for flow in &flows {
                analysis.store(flow);
                analysis.check_size(flow.span)?;
            }
        }
        Ok(analysis)
    }

    fn check_size(&self, span: Span) -> Result<()> {
        let newest_depth = self
            .regions
            .last()
            .map_or(0, |last| last.place.ancestors().count());
        if self.regions.len() <= limits::REGIONS && newest_depth <= limits::NESTING {
            return Ok(());
        }
        let message = format!(
            "the kernel's pointers may point into over {} arrays",
            limits::REGIONS
        );
        Err(error(span, message))
    }

    fn store(&mut self, flow: &Flow<'_>) {
        let mut is_zeroed = false;
        let mut stored = Vec::new();
        if flow.value.ty.pointee().is_some() {
            let targets = self.targets(flow.value);
            stored.push(Cell {
                path: Vec::new(),
                targets,
            });
        } else if let Some(source) = flow.value.as_place() {
            for source in self.possible_places(source) {
                let (variable, prefix) = cell_of(&source);
                is_zeroed |= self.zeroed.contains(&variable);
                for cell in self.cells.get(&variable).into_iter().flatten() {
                    stored.extend(cell.path.strip_prefix(&prefix[..]).map(|path| Cell {
                        path: path.to_vec(),
                        targets: cell.targets.clone(),
                    }));
                }
            }
        }

        for target in self.possible_places(&flow.target) {
            let (variable, prefix) = cell_of(&target);
            self.has_changed |= is_zeroed && self.zeroed.insert(variable);
            for cell in &stored {
                self.add_to_cell(variable, [&prefix[..], &cell.path].concat(), &cell.targets);
            }
        }
    }

    fn add_to_cell(&mut self, variable: VariableId, path: Vec<usize>, targets: &Targets) {
        let cells = self.cells.entry(variable).or_default();
        let position = cells
            .iter()
            .position(|cell| cell.path == path)
            .unwrap_or_else(|| {
                let targets = Targets::default();
                cells.push(Cell { path, targets });
                cells.len() - 1
            });
        let before = cells[position].targets.clone();
        cells[position].targets.add(targets);
        self.has_changed |= cells[position].targets != before;
    }

    pub fn targets(&mut self, pointer: &Expr) -> Targets {
        let mut targets = Targets::default();
        match &pointer.kind {
            ExprKind::Constant(_) => targets.may_be_null = true,
            ExprKind::RegionAddress { region, .. } => targets.regions.push(*region),
            ExprKind::Address(place) | ExprKind::ArrayAddress(place) => {
                let is_array = matches!(pointer.kind, ExprKind::ArrayAddress(_));
                for place in self.possible_places(place) {
                    targets.regions.push(self.region(place, is_array));
                }
                if let PlaceKind::Deref { pointer, .. } = &place.base().kind {
                    targets.may_be_null = self.targets(pointer).may_be_null;
                }
            }
            ExprKind::WithOffset { pointer, .. } => {
                targets = self.targets(pointer);
                targets.has_offset = true;
            }
            ExprKind::Select { yes, no, .. } => {
                targets = self.targets(yes);
                targets.add(&self.targets(no));
            }
            ExprKind::Load(place) => {
                for place in self.possible_places(place) {
                    let (variable, path) = cell_of(&place);
                    targets.may_be_null |= self.zeroed.contains(&variable);
                    let mut cells = self.cells.get(&variable).into_iter().flatten();
                    if let Some(cell) = cells.find(|cell| cell.path == path) {
                        targets.add(&cell.targets);
                    }
                }
            }
            other => unreachable!("{other:?} is no pointer"),
        }
        targets
    }

    /// The number of the region of `place`, which is reached through no pointer.
    pub fn region(&mut self, mut place: Place, is_array: bool) -> u32 {
        for index in place.indices_mut() {
            *index = Expr::u32(0);
        }
        let known = self.regions_of.entry(place.root()).or_default();
        let region = Region { place, is_array };
        let is_same = |number: &&u32| self.regions[**number as usize - 1] == region;
        if let Some(number) = known.iter().find(is_same) {
            return *number;
        }
        self.regions.push(region);
        known.push(self.regions.len() as u32);
        self.regions.len() as u32
    }

    /// How many indices a pointer into this region carries.
    pub fn index_count(&self, region: u32) -> usize {
        let parts = self.regions[region as usize - 1].place.ancestors();
        parts
            .filter(|part| matches!(part.kind, PlaceKind::Index { .. }))
            .count()
    }

    fn possible_places(&mut self, place: &Place) -> Vec<Place> {
        let PlaceKind::Deref { pointer, .. } = &place.base().kind else {
            return vec![place.clone()];
        };
        let targets = self.targets(pointer);
        let alternatives = self.alternatives(place, &targets).into_iter();
        alternatives.map(|alternative| alternative.place).collect()
    }

    /// `place` is reached through a pointer, which has these `targets`.
    pub fn alternatives(&self, place: &Place, targets: &Targets) -> Vec<Alternative> {
        let base = place.base();
        let PlaceKind::Deref { pointer, index } = &base.kind else {
            unreachable!("the caller has looked");
        };
        let mut index = index.clone();
        if targets.has_offset {
            index = pointer
                .offset()
                .binary(BinaryOp::Add, index.convert(Number::I64));
        }

        let alternative = |&region: &u32| {
            let mut place = place.clone();
            *place.base_mut() = self.element(region, pointer, index.clone(), &base.ty);
            Alternative { region, place }
        };
        targets.regions.iter().map(alternative).collect()
    }

    /// Element `index` of the region, where `pointer` is into it and sees elements of type `ty`.
    fn element(&self, region: u32, pointer: &Expr, index: Expr, ty: &Type) -> Place {
        let Region { place, is_array } = &self.regions[region as usize - 1];
        let mut place = place.clone();
        for (position, outer) in place.indices_mut().into_iter().enumerate() {
            *outer = pointer.clone().pointer_part(PointerPart::Index(position));
        }

        if *is_array && place.ty.element() == Some(ty) {
            place.index(index)
        } else if place.ty == *ty && index.as_constant() == Some(0) {
            place
        } else {
            place.view(ty.clone()).index(index)
        }
    }
}

/// The variable of a place that is reached through no pointer, and the fields that lead to it.
fn cell_of(place: &Place) -> (VariableId, Vec<usize>) {
    let field = |part: &Place| match part.kind {
        PlaceKind::Field(_, position) => Some(position),
        _ => None,
    };
    let mut path: Vec<usize> = place.ancestors().filter_map(field).collect();
    path.reverse();
    (
        place.root().expect("it is reached through no pointer"),
        path,
    )
}
