//! What the host must know about a kernel's generated code, and the faults that the code reports.
//!
//! It is stored with the compiled code, so that loading needs no front end. The names of the fields
//! are therefore part of a file format.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::abi::{FAULT_WORD, MAX_ITEMS, RECORD_WORDS};

// The widths of the fields of a fault. `abi` describes how they are packed.
const PART_BITS: usize = 24;
const SITE_BITS: u32 = 16;
const INDEX_BITS: u32 = 48;

/// Facts about the code of one kernel for one target. The default is for unknown code.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CodeInfo {
    /// Whether it cannot leave its arrays. An `UNCHECKED` or a native kernel can.
    pub is_checked: bool,
    /// Whether the source went whole to the vendor's compiler.
    pub is_native: bool,
    /// The checks that may fail.
    pub sites: Vec<Site>,
    /// The formats of its calls of `printf`. If there are any, its entry point takes a log.
    pub prints: Vec<PrintFormat>,
    /// The shared memory of one block.
    pub shared_bytes: usize,
    /// The private memory of one thread.
    pub private_bytes: usize,
    /// The part of that which lives across phases. The CPU keeps it for each thread of a block.
    pub per_thread_bytes: usize,
    /// Its `UNIFORM` parameters, and one more if it has constant tables.
    pub constant_args: usize,
    /// On the CPU, its plain loops over items and its phases.
    pub loops: Vec<LoopInfo>,
    /// The parameter from which it takes rows, if it can do so [in a fixed order](crate::abi::RowPass).
    pub counter: Option<String>,
    /// The spans and shared arrays with atomics whose results it uses.
    pub contended_spans: Vec<String>,
}

/// How the CPU runs one loop over items, or one phase.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoopInfo {
    /// The file, as its author named it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The form that the compiler has chosen.
    pub form: LoopForm,
    /// Why, as a clause.
    pub reason: String,
}

/// The compiler's choice for a loop. All give the same bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LoopForm {
    /// One item at a time. It has no other form.
    Scalar,
    /// One item in each lane.
    Lanes,
    /// The faster of the two, as the loop finds by timing them on its own items.
    Timed,
}

impl fmt::Display for LoopInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let form = match self.form {
            LoopForm::Scalar => "is scalar",
            LoopForm::Lanes => "runs in lanes",
            LoopForm::Timed => "runs in lanes where timing shows them to be faster",
        };
        write!(
            f,
            "{}:{}: the loop {form}, since {}",
            self.file, self.line, self.reason
        )
    }
}

/// A check in a kernel's code.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// The file, as its author named it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// What is wrong if the check fails.
    pub kind: FaultKind,
}

/// What a [`Site`] checks for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// An index is outside a span or an array.
    Index {
        /// Its name in the source.
        array: String,
    },
    /// A span or an array that may only be read is written.
    ReadOnly {
        /// Its name in the source.
        array: String,
    },
    /// A pointer that points to nothing is used.
    #[default]
    NullPointer,
    /// A pointer is not aligned for its type.
    Misaligned,
    /// An integer is divided by zero.
    DivisionByZero,
    /// A parallel loop has over [`MAX_ITEMS`] items.
    TooManyItems,
    /// An `assert` does not hold.
    Assertion {
        /// Its argument, as it is written.
        condition: String,
    },
}

/// The format of one call of `printf`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrintFormat {
    /// Each but a [`PrintPiece::Text`] takes one 64-bit argument.
    pub pieces: Vec<PrintPiece>,
}

/// A part of a [`PrintFormat`]. A `spec` is exactly one conversion of C's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PrintPiece {
    /// Text that is printed as it is.
    Text(String),
    /// An integer.
    Integer {
        /// For a `long long`, such as `%-8lld` or `%llx`.
        spec: String,
    },
    /// A character.
    Char {
        /// For an `int`, such as `%c`.
        spec: String,
    },
    /// A float.
    Float {
        /// For a `double`, such as `%8.3f`.
        spec: String,
    },
}

impl Default for PrintPiece {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

/// A check that has failed. It displays as its place and what went wrong, without the item.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    /// The check.
    pub site: Site,
    /// The lowest item that failed, in the first loop in which any did.
    pub item: u32,
    /// The index that was used, if the check is of an array.
    pub index: i64,
    /// The length of that array.
    pub len: u32,
}

impl CodeInfo {
    /// Whether a launch can end in a [`Fault`].
    pub fn can_fault(&self) -> bool {
        !self.sites.is_empty()
    }

    /// Whether it has loops in two forms, so that a launch may [choose one](crate::abi::Form).
    pub fn has_forms(&self) -> bool {
        self.loops.iter().any(|info| info.form != LoopForm::Scalar)
    }

    /// The fault in the status record of a launch of this code, if there is one.
    pub fn fault(&self, record: &[u32; RECORD_WORDS]) -> Option<Fault> {
        let (halves, _) = record[FAULT_WORD..].as_chunks();
        let word = |position: usize| {
            let [low, high] = halves[position];
            u64::from(low) | u64::from(high) << u32::BITS
        };
        if word(0) == u64::MAX {
            return None;
        }

        let mut number = 0_u128;
        for position in 0..halves.len() {
            let part = word(position) & ((1 << PART_BITS) - 1);
            number |= u128::from(part) << (position * PART_BITS);
        }
        Some(Fault {
            site: self.sites.get(usize::from(number as u16))?.clone(),
            item: (word(0) >> PART_BITS) as u32,
            // The index fills the top of the low 64 bits, so this shift extends its sign.
            index: number as i64 >> SITE_BITS,
            len: (number >> (SITE_BITS + INDEX_BITS)) as u32,
        })
    }

    /// Those of a source's kernels as JSON, which is how prebuilt code carries them.
    pub fn list_to_json(list: &[Self]) -> String {
        // Strings and integers always serialize.
        serde_json::to_string(list).unwrap_or_default()
    }

    /// The reverse of [`CodeInfo::list_to_json`]. A list from a later septum may give `None`.
    pub fn list_from_json(json: &str) -> Option<Vec<Self>> {
        serde_json::from_str(json).ok()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { index, len, .. } = self;
        write!(f, "{}:{}: ", self.site.file, self.site.line)?;
        match &self.site.kind {
            FaultKind::Index { array } => {
                let noun = if *len == 1 { "element" } else { "elements" };
                write!(
                    f,
                    "index {index} is outside `{array}`, which has {len} {noun}"
                )
            }
            FaultKind::ReadOnly { array } => write!(f, "`{array}` is written, but is read-only"),
            FaultKind::NullPointer => f.write_str("a null pointer is used"),
            FaultKind::Misaligned => f.write_str("a pointer is not aligned for its type"),
            FaultKind::DivisionByZero => f.write_str("an integer is divided by zero"),
            FaultKind::TooManyItems => {
                write!(f, "a loop has {index} items, and the limit is {MAX_ITEMS}")
            }
            FaultKind::Assertion { condition } => write!(f, "`assert({condition})` does not hold"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_index_site() -> CodeInfo {
        let site = Site {
            file: "k.c".to_owned(),
            line: 2,
            kind: FaultKind::Index {
                array: "gain".to_owned(),
            },
        };
        CodeInfo {
            sites: vec![Site::default(), site],
            ..CodeInfo::default()
        }
    }

    /// The record that a thread leaves which faults at site 1, in loop 3.
    fn record(item: u32, index: i64, len: u32) -> [u32; RECORD_WORDS] {
        let index = index as u128 & 0xffff_ffff_ffff;
        let number = 1 | index << 16 | u128::from(len) << 64;
        let key = 3 << 32 | u64::from(item);

        let mut record = [u32::MAX; RECORD_WORDS];
        for part in 0..4 {
            let word = key << 24 | (number >> (24 * part)) as u64 & 0xff_ffff;
            record[8 + 2 * part] = word as u32;
            record[9 + 2 * part] = (word >> 32) as u32;
        }
        record
    }

    #[test]
    fn a_fault_keeps_its_item_index_and_length() {
        let cases = [
            (0, 0, 0),
            (7, -1, 5),
            (u32::MAX, (1 << 47) - 1, u32::MAX),
            (1, -1 << 47, 1),
        ];
        for case in cases {
            let (item, index, len) = case;
            let fault = with_index_site().fault(&record(item, index, len)).unwrap();
            assert_eq!((fault.item, fault.index, fault.len), case);
        }
        assert_eq!(with_index_site().fault(&[u32::MAX; RECORD_WORDS]), None);
    }

    #[test]
    fn a_fault_names_its_place_and_its_numbers() {
        let fault = with_index_site().fault(&record(9, 1, 1)).unwrap();
        assert_eq!(
            fault.to_string(),
            "k.c:2: index 1 is outside `gain`, which has 1 element"
        );
    }

    #[test]
    fn a_list_is_read_back_from_json() {
        let list = vec![with_index_site(), CodeInfo::default()];
        assert_eq!(
            CodeInfo::list_from_json(&CodeInfo::list_to_json(&list)),
            Some(list)
        );
    }
}
