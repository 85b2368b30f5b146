//! Faults: noting one where it happens, and reporting it when the thread ends.

use indexmap::IndexSet;

use super::Emitter;
use crate::ir::{Expr, Number, Statement, any_statement};
use crate::{FaultKind, Site};

/// A fault has 8 bits for the number of its loop, and all ones stand for no fault.
const MAX_LOOP_NUMBER: u32 = 254;

/// A check, with what the report needs and the thread does not note.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Check {
    pub site: Site,
    index_type: Number,
    /// It is the same throughout a launch.
    length: String,
}

impl Faults {
    /// The number that tells the items of the current loop from those of others.
    pub fn loop_key(&self) -> u32 {
        self.loop_number.min(MAX_LOOP_NUMBER)
    }
}

#[derive(Default)]
pub(super) struct Faults {
    pub checks: IndexSet<Check>,
    /// It grows at the start and at the end of each parallel loop.
    pub loop_number: u32,
    /// Whether a thread may have failed without the others of its block knowing.
    pub is_unshared: bool,
}

/// The item that a fault or a printed line belongs to.
#[derive(Clone)]
pub(super) struct Item {
    pub text: String,
    /// Whether the thread works on several items at once.
    pub has_lanes: bool,
    /// Whether `text` is the first of those, as no lane has been picked.
    pub is_first_of_lanes: bool,
}

impl Item {
    pub fn new(text: String, has_lanes: bool) -> Self {
        Self {
            text,
            has_lanes,
            is_first_of_lanes: has_lanes,
        }
    }
}

impl Default for Item {
    fn default() -> Self {
        Self::new("0u".to_owned(), false)
    }
}

impl Emitter<'_> {
    /// Writes a loop whose rounds are items.
    pub(super) fn items(&mut self, head: &str, item: Item, body: &[Statement]) {
        let outer = std::mem::replace(&mut self.function.item, item);
        let can_fault = any_statement(body, &Statement::is_fault);
        self.open(head);
        if can_fault {
            self.note_item();
        }
        self.block(body);
        self.close("");
        self.function.item = outer;
        if can_fault {
            self.note_item();
        }
    }

    fn note_item(&mut self) {
        self.line(&format!("SEPTUM_SET_ITEM({});", self.function.item.text));
    }

    pub(super) fn fault(&mut self, kind: &FaultKind, index: &Expr, length: &Expr) {
        let location = self.locate(self.span);
        let check = Check {
            site: Site {
                file: location.file.to_owned(),
                line: location.line,
                kind: kind.clone(),
            },
            index_type: index.number(),
            length: self.bare(length),
        };
        let faults = &mut self.function.faults;
        let position = faults.checks.insert_full(check).0 as u32;
        let number = (faults.loop_key() << 16 | position) + 1;

        if self.function.item.has_lanes {
            self.line(&format!(
                "SEPTUM_SET_LANE_ITEM({});",
                self.function.item.text
            ));
        }
        let form = if index.number().bits() == 64 {
            "SEPTUM_WIDE_FAULT"
        } else {
            "SEPTUM_FAULT"
        };
        let index = self.bare(index);
        self.line(&format!("{form}({number:#x}u, {index});"));
    }

    /// The end of a kernel that can fault.
    pub(super) fn report_fault(&mut self) {
        let case = |(position, check): (usize, &Check)| {
            let Check {
                index_type, length, ..
            } = check;
            let index = format!("({})SEPTUM_FAILED_INDEX", index_type.name());
            format!("case {position}: septum_index = {index}; septum_len = {length}; break;")
        };
        let cases: Vec<String> = self
            .function
            .faults
            .checks
            .iter()
            .enumerate()
            .map(case)
            .collect();

        self.open("if (!SEPTUM_LIKELY(!SEPTUM_HAS_FAILED))");
        self.unmarked_line("i64 septum_index = 0;");
        self.unmarked_line("u32 septum_len = 0u;");
        self.unmarked_line("switch (SEPTUM_FAILED_SITE) {");
        for case in cases {
            self.unmarked_line(&case);
        }
        self.unmarked_line("}");
        self.unmarked_line(
            "septum_report(septum_status, septum_ticket, septum_fault, septum_index, septum_len);",
        );
        self.close("");
    }
}
