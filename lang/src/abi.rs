//! How a launch reaches an entry point: as an array of 64-bit words.
//!
//! | word | holds |
//! |---|---|
//! | 0 | the address of the status table |
//! | 1 to 4 | eight 32-bit tickets, low half first: the launch's own, then its guards; 0 is none |
//! | 5 | the number of blocks (low half) and the block size (high half). The top bits have a [`Form`] and a [`RowPass`], for code that takes those |
//! | 6 to 9 | the addresses of the counts that spans take their length from |
//! | 10 on | the parameters in order |
//!
//! A number is one word with its bits. A span is two: its address, then its capacity (low half) and
//! which count it has (high half; from 1, or 0 for none). On OpenCL an address is an offset into a
//! buffer: the entry point takes the words, then the buffers of the status table, the counts and
//! the spans.
//!
//! # The status table
//!
//! It has [`RECORDS`] records of [`RECORD_WORDS`] 32-bit words, and is aligned to 8 bytes. A launch
//! that may fail has a ticket, and owns the record that starts at word
//! `ticket % TICKET_MODULUS * TICKET_STRIDE_WORDS`. Tickets are even, since a record is two strides
//! long. A launch whose guard has failed does nothing, and fails in turn.
//!
//! | word of a record | holds after a failure | otherwise |
//! |---|---|---|
//! | 0 | the ticket | no ticket |
//! | 1 to 7 | for each declared error, the lowest index at which it held | all ones |
//! | 8 to 15 | the first fault, as four 64-bit words | all ones |
//!
//! A *fault* is a check of the compiler's that failed, such as that of an index. It is the 96-bit
//! number `site | index << 16 | length << 64`: `site` is a position in
//! [`CodeInfo::sites`](crate::CodeInfo::sites), and `index` is signed and saturated to 48 bits. The
//! number is cut into four parts of 24 bits, low first. The thread lowers each word atomically to
//! `key << 24 | part`, where `key` is `loop << 32 | item` and `loop` numbers the kernel's parallel
//! loops, below 255. So all four words end up with the fault of the lowest key, without a lock.
//!
//! # The log of `printf`
//!
//! An entry point whose code [prints](crate::CodeInfo::prints) takes one more span after its
//! parameters, of [`PRINT_LOG_WORDS`] 64-bit words. The low half of word 0 starts as zero, and
//! counts the lines that were tried. Line `n`, if it is below [`MAX_PRINTED_LINES`], has the
//! [`PRINT_LINE_WORDS`] words from `PRINT_LINE_WORDS * (n + 1)` on: `item << 32 | format`, and then
//! the arguments. Integers are extended to 64 bits, and floats are the bits of an `f64`.

/// The version of this layout. Shared libraries carry code for it, so a later one must leave
/// version 1 callable.
pub const VERSION: u32 = 1;

/// The word with the address of the status table.
pub const STATUS_WORD: usize = 0;
/// The first word of tickets.
pub const TICKETS_WORD: usize = 1;
/// The word with the number of blocks and their size.
pub const SHAPE_WORD: usize = 5;
/// The first word with the address of a count.
pub const COUNTS_WORD: usize = 6;
/// The first word of parameters.
pub const PARAMS_WORD: usize = 10;

/// Where a [`Form`] is in the word with the shape.
pub const FORM_SHIFT: u32 = 62;

/// Where a [`RowPass`] is in it.
pub const ROW_PASS_SHIFT: u32 = 60;

/// Which form a launch gives the loops of code that [has forms](crate::CodeInfo::has_forms).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// That which the compiler has chosen.
    Auto = 0,
    /// One item in each lane.
    Lanes = 1,
    /// One item at a time.
    Scalar = 2,
}

/// One of the two launches in which code that has [a counter](crate::CodeInfo::counter) takes its rows
/// in the order of its items.
///
/// The counter's span is then a *ledger* for some capacity of rows:
///
/// | words of 32 bits | hold |
/// |---|---|
/// | 1 | the count, as in any launch. It starts as zero in both |
/// | 1 | in the second launch, the count of the first |
/// | 2 for each row | its key, which is a `u64`: `loop << 32 \| item` |
/// | 1 for each row | zeros, in which the item that has this first row counts |
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowPass {
    /// Rows are taken in any order, and get their keys. The host then sorts the keys.
    Note = 1,
    /// Each item takes the rows that have its key.
    Place = 2,
}

impl RowPass {
    /// With the counter's name after it, the name of a `u32` constant that has one of these. Any
    /// kernel takes that when it is loaded.
    pub const CONSTANT_PREFIX: &str = "septum_row_pass_";
    /// The words of a ledger before its keys.
    pub const HEADER_WORDS: usize = 2;
    /// Its words for each row.
    pub const ROW_WORDS: usize = 3;
    /// How many low bits of a key are used.
    pub const KEY_BITS: u32 = 40;

    /// The pass that has this number.
    pub fn from_number(number: u64) -> Option<Self> {
        [Self::Note, Self::Place]
            .into_iter()
            .find(|pass| *pass as u64 == number)
    }

    /// That of a launch.
    pub fn of_launch(words: &[u64]) -> Option<Self> {
        Self::from_number(words[SHAPE_WORD] >> ROW_PASS_SHIFT & 3)
    }
}

/// How many earlier launches one launch can test.
pub const MAX_GUARDS: usize = 7;
/// How many different counts the spans of one launch can take their lengths from.
pub const MAX_COUNTS: usize = 4;
/// The most parameters that a kernel can have. They fit the 1,024 bytes that OpenCL promises.
pub const MAX_PARAMS: usize = 36;
/// The most threads in a block.
pub const MAX_BLOCK_SIZE: u32 = 1024;
/// The most elements in a span, and the most items in a launch. An index then fits an `i32`.
pub const MAX_ITEMS: usize = i32::MAX as usize;

/// A ticket names a record by its remainder under this. Released code has the number built in.
pub const TICKET_MODULUS: usize = 4096;
/// The 32-bit words of the status table for each step of that remainder. It is built in too.
pub const TICKET_STRIDE_WORDS: usize = 8;
/// The number of 32-bit words in a record.
pub const RECORD_WORDS: usize = 16;
/// The number of records in the status table.
pub const RECORDS: usize = TICKET_MODULUS * TICKET_STRIDE_WORDS / RECORD_WORDS;
/// The word of a record at which its fault starts.
pub const FAULT_WORD: usize = 8;
/// The most errors that a kernel can declare.
pub const MAX_FAILURES: usize = FAULT_WORD - 1;

/// The most calls of `printf` that one launch keeps.
pub const MAX_PRINTED_LINES: usize = 1024;
/// The 64-bit words that one of them takes in the log.
pub const PRINT_LINE_WORDS: usize = 16;
/// The 64-bit words of a whole log.
pub const PRINT_LOG_WORDS: usize = PRINT_LINE_WORDS * (MAX_PRINTED_LINES + 1);

/// A kernel for the CPU device. A call runs the blocks from `first` up to `last`.
pub type CpuEntry = unsafe extern "C" fn(words: *const u64, first: u32, last: u32);

/// The stack that a kernel has on the CPU device, on whichever thread it runs.
/// `PER_THREAD` and `SHARED` live on it.
pub const STACK_BYTES: usize = 8 << 20;

/// The stack has this much more, for a thread's own copies of histograms.
pub const PRIVATE_COPIES_BYTES: usize = 2 << 20;

/// The ticket that names the record at `index`. It is not 0, which stands for none.
pub fn ticket_of(index: usize) -> u32 {
    (TICKET_MODULUS + index * RECORD_WORDS / TICKET_STRIDE_WORDS) as u32
}

/// The index of the record that a ticket names.
pub fn record_of(ticket: u32) -> usize {
    ticket as usize % TICKET_MODULUS * TICKET_STRIDE_WORDS / RECORD_WORDS
}

/// Enters a launch's own ticket and then its guards, where there are none yet.
pub fn set_tickets(words: &mut [u64], tickets: impl Iterator<Item = u32>) {
    tickets.enumerate().for_each(|(at, ticket)| {
        words[TICKETS_WORD + at / 2] |= u64::from(ticket) << (at % 2 * 32)
    });
}

/// A launch's own ticket and then its guards. Those that it lacks are 0.
pub fn tickets(words: &[u64]) -> impl Iterator<Item = u32> {
    (0..=MAX_GUARDS).map(|at| (words[TICKETS_WORD + at / 2] >> (at % 2 * 32)) as u32)
}

/// A launch's own ticket, or 0.
pub fn own_ticket(words: &[u64]) -> u32 {
    words[TICKETS_WORD] as u32
}

/// Whether a guard of the launch has failed. `first_word` reads the start of a record, by index.
pub fn is_skipped(words: &[u64], first_word: impl Fn(usize) -> u32) -> bool {
    let mut guards = tickets(words).skip(1);
    guards.any(|guard| guard != 0 && first_word(record_of(guard)) == guard)
}

/// The length that a span's second word gives. `count` reads the count whose address is in the word
/// at that position.
pub fn span_len(word: u64, count: impl FnOnce(usize) -> u32) -> u32 {
    match (word as u32, (word >> 32) as usize) {
        (capacity, 0) => capacity,
        (capacity, which) => capacity.min(count(COUNTS_WORD + which - 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn released_code_finds_each_record_by_its_ticket() {
        for index in 0..RECORDS {
            let ticket = ticket_of(index);
            assert_eq!(ticket as usize % 4096 * 8, index * RECORD_WORDS);
            assert_eq!(record_of(ticket), index);
        }
    }
}
