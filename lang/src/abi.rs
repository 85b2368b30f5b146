//! How a launch reaches an entry point: as an array of 64-bit words.
//!
//! | word | holds |
//! |---|---|
//! | 0 | the address of the status table |
//! | 1 to 4 | eight 32-bit tickets, low half first: the launch's own, then its guards; 0 is none |
//! | 5 | the number of blocks (low half) and the block size (high half) |
//! | 6 to 9 | the addresses of the counts that spans take their length from |
//! | 10 on | the parameters in order |
//!
//! A number is one word with its bits. A span is two: its address, then its capacity (low half) and which count
//! it has (high half; from 1, or 0 for none). On OpenCL an address is an offset into a buffer: the entry point
//! takes the words, then the buffers of the status table, the counts and the spans.
//!
//! The status table has [`RECORDS`] records of [`RECORD_WORDS`] 32-bit words, all ones when unused. A launch that
//! may fail has a ticket, and owns record `ticket % RECORDS`. On failure the record's first word becomes the ticket,
//! and each of the others the lowest index at which one declared error held. A launch whose guard has failed does
//! nothing, and fails in turn.

/// The version of this layout. Shared libraries carry code for it, so a later one must leave version 1 callable.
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

/// The number of records in the status table.
pub const RECORDS: usize = 4096;
/// The number of 32-bit words in a record.
pub const RECORD_WORDS: usize = 8;
/// The most errors that a kernel can declare.
pub const MAX_FAILURES: usize = RECORD_WORDS - 1;

/// A kernel for the CPU device. A call runs the blocks from `first` up to `last`.
pub type CpuEntry = unsafe extern "C" fn(words: *const u64, first: u32, last: u32);

/// The stack that a thread needs to run kernels. `PER_THREAD` and `SHARED` live on it.
pub const STACK_BYTES: usize = 8 << 20;

/// Enters a launch's own ticket and then its guards, where there are none yet.
pub fn set_tickets(words: &mut [u64], tickets: impl Iterator<Item = u32>) {
    tickets.enumerate().for_each(|(at, ticket)| {
        words[TICKETS_WORD + at / 2] |= u64::from(ticket) << (at % 2 * 32)
    });
}

/// A launch's own ticket, or 0.
pub fn own_ticket(words: &[u64]) -> u32 {
    words[TICKETS_WORD] as u32
}

/// Whether a guard of the launch has failed. `first_word` reads the start of a record. `septum_skip` is the same in C.
pub fn is_skipped(words: &[u64], first_word: impl Fn(usize) -> u32) -> bool {
    let mut guards =
        (1..=MAX_GUARDS).map(|at| (words[TICKETS_WORD + at / 2] >> (at % 2 * 32)) as u32);
    guards.any(|guard| guard != 0 && first_word(guard as usize % RECORDS) == guard)
}

/// The length that a span's second word gives. `count` reads the count whose address is in the word at that position.
pub fn span_len(word: u64, count: impl FnOnce(usize) -> u32) -> u32 {
    match (word as u32, (word >> 32) as usize) {
        (capacity, 0) => capacity,
        (capacity, which) => capacity.min(count(COUNTS_WORD + which - 1)),
    }
}
