//! Places: variables, and the fields, elements and lanes in them.

use super::Emitter;
use super::entry::address_space;
use super::types::field_name;
use crate::ir::{Place, PlaceKind, Storage};

impl Emitter<'_> {
    pub(super) fn load(&mut self, place: &Place) -> String {
        let text = self.place(place);
        // A `bool` in an array or a record is a byte, and one in a mask is all ones.
        if self.is_bool(&place.ty) && place.as_variable().is_none() {
            format!("({text} != 0)")
        } else if let Some(number) = self.halved(&place.ty) {
            format!("septum_join_{number}({text})")
        } else {
            text
        }
    }

    pub(super) fn place(&mut self, place: &Place) -> String {
        match &place.kind {
            PlaceKind::Variable(id) => self.variable(*id),
            PlaceKind::Field(record, position) => {
                format!(
                    "{}.{}",
                    self.place(record),
                    field_name(record.ty.fields(), *position)
                )
            }
            PlaceKind::Index { array, index } => match &array.kind {
                // One object is the only element of its own view.
                PlaceKind::View(object) if object.ty == place.ty => self.place(object),
                _ => format!("{}[{}]", self.place(array), self.bare(index)),
            },
            PlaceKind::Lane { lanes, index } if self.halved(&lanes.ty).is_some() => {
                format!(
                    "SEPTUM_KEPT_LANE({}, {})",
                    self.place(lanes),
                    self.bare(index)
                )
            }
            PlaceKind::Lane { lanes, index } if self.is_vector(&lanes.ty) => {
                format!("{}[{}]", self.place(lanes), self.bare(index))
            }
            PlaceKind::Lane { lanes, .. } => self.place(lanes),
            PlaceKind::Neighbour { own, distance } => {
                let name = self.name(own.as_variable().expect("only a variable has neighbours"));
                format!("{name}[septum_thread + {}]", self.expr(distance))
            }
            PlaceKind::View(viewed) => {
                let element = self.alias_name(place.ty.element().expect("a view is a slice"));
                let take_address = if viewed.ty.element().is_some() {
                    ""
                } else {
                    "&"
                };
                format!(
                    "(({}{element} *){take_address}{})",
                    self.space_of(viewed),
                    self.place(viewed)
                )
            }
            PlaceKind::Deref { .. } => unreachable!("pointers have been resolved"),
        }
    }

    /// The address space of a place, with a space after it.
    fn space_of(&self, place: &Place) -> String {
        let root = place.root().expect("pointers have been resolved");
        match self.passes.module.variable(root).storage {
            Storage::Private | Storage::PerThread => String::new(),
            Storage::Shared => "SEPTUM_IN_SHARED ".to_owned(),
            Storage::Span { kind, .. } => format!("{} ", address_space(kind)),
            Storage::Constant(_) => "SEPTUM_IN_UNIFORM ".to_owned(),
        }
    }
}
