//! Gives a step the slot from which it reads a column, in the type and on the device that it needs.

use septum_sdk::Need;

use super::graph::{ColumnLocation, ColumnRef, Plan, Slot, SlotId, SlotSource};
use crate::placement::Placement;

impl Plan {
    /// The slot that has `column` as `need` and `placement` want it. It is made if there is none.
    pub(super) fn slot_for(
        &mut self,
        column: ColumnRef,
        need: Need,
        placement: Placement,
    ) -> SlotId {
        let ty = need.type_for(self.column_type(column));
        let source = match column.location {
            ColumnLocation::Host(position) => SlotSource::Host {
                table: column.table,
                position,
            },
            // The usual case: the values stay on the device, where an earlier step left them.
            ColumnLocation::Slot(slot)
                if self.slots[slot].ty == ty && self.slots[slot].placement == placement =>
            {
                return slot;
            }
            ColumnLocation::Slot(slot) => SlotSource::Converted(slot),
        };
        self.share_slot(Slot {
            name: self.column_name(column).to_owned(),
            ty,
            need,
            placement,
            source,
        })
    }

    /// Adds `wanted`, unless the plan has a slot that differs at most in whether it must be finite.
    fn share_slot(&mut self, wanted: Slot) -> SlotId {
        let slots = &mut self.slots;
        let existing = slots.iter().position(|slot| {
            slot.source == wanted.source
                && slot.ty == wanted.ty
                && slot.placement == wanted.placement
                && (slot.need == Need::Key) == (wanted.need == Need::Key)
        });

        let Some(slot) = existing else {
            slots.push(wanted);
            return slots.len() - 1;
        };
        // The stricter need counts for all who share the slot.
        if matches!(wanted.need, Need::Finite(_)) {
            slots[slot].need = wanted.need;
        }
        slot
    }
}
