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

/// Changes whenever code compiled earlier could no longer be called.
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
