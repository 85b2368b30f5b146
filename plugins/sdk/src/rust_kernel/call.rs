//! One call of a Rust kernel's entry point. `septum_lang::abi` has the layout of its words.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use septum_core::catch_panic;
use septum_core::lang::abi::{self, PARAMS_WORD, RECORD_WORDS, SHAPE_WORD, STATUS_WORD};

use super::param::{Declaration, KernelParam};

/// A block's rows are a multiple of this, so that no two blocks write one cache line.
const ROW_ALIGNMENT: usize = 64;

/// The word of a status record that has the launch's ticket once it has failed or was skipped.
const FAILED_TICKET: usize = 0;
/// The word of a status record with the lowest index at which the launch failed.
const FAILED_INDEX: usize = 1;

/// Hands out the parameters of one call.
pub struct Call<'a> {
    words: *const u64,
    next_word: usize,
    rows: Range<usize>,
    /// `'a` is invariant, so that a parameter cannot be given a longer life than the call.
    marker: PhantomData<&'a mut &'a ()>,
}

impl<'a> Call<'a> {
    /// Runs `body` on the rows of `blocks`, and records its panic as the launch's failure.
    ///
    /// # Safety
    ///
    /// `words` are those of a launch with these parameters, and no other call has any of `blocks`.
    pub unsafe fn run(
        words: *const u64,
        blocks: Range<u32>,
        params: &[Declaration],
        body: impl for<'b> FnOnce(&mut Call<'b>),
    ) {
        let mut call = Call {
            words,
            next_word: PARAMS_WORD,
            rows: 0..0,
            marker: PhantomData,
        };
        // SAFETY: every launch has the words before its parameters.
        let header = unsafe { std::slice::from_raw_parts(words, PARAMS_WORD) };
        let ticket = abi::own_ticket(header);
        let own_record = abi::record_of(ticket);

        let failed_ticket = |record| call.record(record)[FAILED_TICKET].load(Relaxed);
        if abi::is_skipped(header, failed_ticket) {
            call.record(own_record)[FAILED_TICKET].store(ticket, Relaxed);
            return;
        }

        let rows = call.rows_of(blocks, params);
        call.rows = rows.clone();
        if !rows.is_empty() && catch_panic(|| body(&mut call)).is_err() {
            let record = call.record(own_record);
            record[FAILED_TICKET].store(ticket, Relaxed);
            record[FAILED_INDEX].fetch_min(rows.start as u32, Relaxed);
        }
    }

    /// The next parameter.
    ///
    /// # Safety
    ///
    /// `P` is its type.
    pub unsafe fn next<P: KernelParam<'a>>(&mut self) -> P {
        let position = self.next_word;
        self.next_word += P::DECLARATION.words();
        let is_whole_span = P::DECLARATION.kind.is_span() && !P::DECLARATION.has_rows;
        let range = if is_whole_span {
            0..self.span_len(position)
        } else {
            self.rows.clone()
        };
        // SAFETY: the rows are inside every span that has rows.
        unsafe { P::take(self.word(position), range) }
    }

    /// The rows that fall to `blocks`, when all blocks of the launch get an equal share.
    fn rows_of(&self, blocks: Range<u32>, params: &[Declaration]) -> Range<usize> {
        let len = self.shortest_len(params);
        let block_count = (self.word(SHAPE_WORD) as u32).max(1) as usize;
        let rows_per_block = len.div_ceil(block_count).next_multiple_of(ROW_ALIGNMENT);
        let first_row = |block: u32| len.min(rows_per_block * block as usize);
        first_row(blocks.start)..first_row(blocks.end)
    }

    /// The length of the shortest span that has rows. They differ only if some are counted.
    fn shortest_len(&self, params: &[Declaration]) -> usize {
        let mut shortest: Option<usize> = None;
        let mut position = PARAMS_WORD;
        for param in params {
            if param.has_rows {
                let len = self.span_len(position);
                shortest = Some(shortest.map_or(len, |other| other.min(len)));
            }
            position += param.words();
        }
        shortest.unwrap_or(0)
    }

    fn word(&self, position: usize) -> u64 {
        // SAFETY: `run` was given the words of a launch, and only positions in its layout are read.
        unsafe { *self.words.add(position) }
    }

    /// The length of the span whose address is the word at `position`.
    fn span_len(&self, position: usize) -> usize {
        // SAFETY: a count that a span names is alive, and nothing writes it during the launch.
        let read_count = |count| unsafe { *(self.word(count) as *const u32) };
        abi::span_len(self.word(position + 1), read_count) as usize
    }

    /// The status record at `index`, which one of the launch's tickets names.
    fn record(&self, index: usize) -> &[AtomicU32; RECORD_WORDS] {
        let table = self.word(STATUS_WORD) as *const [AtomicU32; RECORD_WORDS];
        // SAFETY: the status table has that record, and kernels write it with atomics only.
        unsafe { &*table.add(index) }
    }
}
