//! Places: variables and their parts.

use super::{Expr, Type, VariableId};

/// Something in memory.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Place {
    pub kind: PlaceKind,
    pub ty: Type,
}

/// An index is an integer of any type, and counts with its true value.
///
/// A place that may be out of bounds, or is not private, is accessed only by a statement that names
/// it: as the target or the whole value of an assignment, by an atomic, or by a lane access.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum PlaceKind {
    Variable(VariableId),
    /// The field of a record that has this position.
    Field(Box<Place>, usize),
    Index {
        array: Box<Place>,
        index: Expr,
    },
    /// One lane of a private place. The `u32` index is less than the number of lanes.
    Lane {
        lanes: Box<Place>,
        index: Expr,
    },
    /// The element that is `index` after the one pointed at. The pointer pass removes it.
    Deref {
        pointer: Expr,
        index: Expr,
    },
    /// The bytes of a place, as a slice of as many whole elements of another type as fit. Only the
    /// pointer pass makes it.
    View(Box<Place>),
    /// The variable `own` of the thread that is `distance` after this one in its block. Only the
    /// widening pass makes it.
    Neighbour {
        own: Box<Place>,
        distance: Expr,
    },
}

impl Place {
    pub fn field(self, position: usize) -> Self {
        Self {
            ty: self.ty.fields()[position].ty.clone(),
            kind: PlaceKind::Field(Box::new(self), position),
        }
    }

    pub fn index(self, index: Expr) -> Self {
        let ty = self.ty.element().expect("only an array is indexed").clone();
        let array = Box::new(self);
        Self {
            kind: PlaceKind::Index { array, index },
            ty,
        }
    }

    pub fn lane(self, index: Expr) -> Self {
        let ty = Type::Number(self.ty.number().expect("lanes have a number type"));
        let lanes = Box::new(self);
        Self {
            kind: PlaceKind::Lane { lanes, index },
            ty,
        }
    }

    pub fn neighbour(self, distance: Expr) -> Self {
        let ty = self.ty.clone();
        let own = Box::new(self);
        Self {
            kind: PlaceKind::Neighbour { own, distance },
            ty,
        }
    }

    pub fn deref(pointer: Expr, index: Expr) -> Self {
        Self {
            ty: pointer.ty.pointee().expect("it is a pointer").clone(),
            kind: PlaceKind::Deref { pointer, index },
        }
    }

    pub fn view(self, element: Type) -> Self {
        Self {
            kind: PlaceKind::View(Box::new(self)),
            ty: Type::Slice(element.into()),
        }
    }

    /// The place that this one is a part or a view of.
    pub fn parent(&self) -> Option<&Self> {
        match &self.kind {
            PlaceKind::Field(parent, _)
            | PlaceKind::Index { array: parent, .. }
            | PlaceKind::Lane { lanes: parent, .. }
            | PlaceKind::Neighbour { own: parent, .. }
            | PlaceKind::View(parent) => Some(parent),
            PlaceKind::Variable(_) | PlaceKind::Deref { .. } => None,
        }
    }

    pub fn parent_mut(&mut self) -> Option<&mut Self> {
        match &mut self.kind {
            PlaceKind::Field(parent, _)
            | PlaceKind::Index { array: parent, .. }
            | PlaceKind::Lane { lanes: parent, .. }
            | PlaceKind::Neighbour { own: parent, .. }
            | PlaceKind::View(parent) => Some(parent),
            PlaceKind::Variable(_) | PlaceKind::Deref { .. } => None,
        }
    }

    /// This place, its parent, and so on.
    pub fn ancestors(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |place| place.parent())
    }

    /// The variable or the dereference that it is a part of.
    pub fn base(&self) -> &Self {
        self.parent().map_or(self, Self::base)
    }

    pub fn base_mut(&mut self) -> &mut Self {
        if self.parent().is_none() {
            return self;
        }
        self.parent_mut().expect("it has a parent").base_mut()
    }

    /// The indices that lead to it, outermost first.
    pub fn indices_mut(&mut self) -> Vec<&mut Expr> {
        match &mut self.kind {
            PlaceKind::Variable(_) | PlaceKind::Deref { .. } => Vec::new(),
            PlaceKind::Field(parent, _)
            | PlaceKind::View(parent)
            | PlaceKind::Neighbour { own: parent, .. }
            | PlaceKind::Lane { lanes: parent, .. } => parent.indices_mut(),
            PlaceKind::Index { array, index } => {
                let mut indices = array.indices_mut();
                indices.push(index);
                indices
            }
        }
    }

    /// The variable that it is a part of, unless it is reached through a pointer.
    pub fn root(&self) -> Option<VariableId> {
        self.base().as_variable()
    }

    pub fn as_variable(&self) -> Option<VariableId> {
        match self.kind {
            PlaceKind::Variable(id) => Some(id),
            _ => None,
        }
    }
}
