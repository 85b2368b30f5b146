//! The arguments of a launch, decoded from its words. `septum_lang::abi` describes those.

use septum_core::lang::abi::{self, PARAMS_WORD};
use septum_core::lang::{Descriptor, Param};

/// What a run left in each argument, in the order of the parameters. It is empty for an argument
/// that the kernel does not write.
pub(crate) type Outputs = Vec<Vec<u8>>;

pub(crate) struct Argument<'a> {
    pub param: &'a Param,
    /// The index of its first word, which holds a number's bits or a span's address.
    pub word: usize,
    /// A span's contents, in the device's own memory. It is empty for anything else.
    pub bytes: &'a [u8],
}

/// Decodes the arguments. In `words`, each length that is counted on the device is replaced by its
/// present value.
///
/// # Safety
///
/// `words` are those of a launch of this kernel, with addresses. Its spans and their counts are
/// alive, and nothing writes them while the result is in use.
pub(crate) unsafe fn decode<'a>(kernel: &'a Descriptor, words: &mut [u64]) -> Vec<Argument<'a>> {
    let mut arguments = Vec::new();
    let mut word = PARAMS_WORD;
    for param in &kernel.params {
        let mut argument = Argument {
            param,
            word,
            bytes: &[],
        };
        if param.kind.is_span() {
            // SAFETY: the caller's duties are the same.
            argument.bytes = unsafe { decode_span(words, word, param.element.size_bytes()) };
            word += 2;
        } else {
            word += 1;
        }
        arguments.push(argument);
    }
    arguments
}

/// # Safety
///
/// As for [`decode`], and a span starts at `word`.
unsafe fn decode_span<'a>(words: &mut [u64], word: usize, element_bytes: usize) -> &'a [u8] {
    let len_word = word + 1;
    // SAFETY: the caller guarantees that the span's count is alive.
    let read_count = |count_word: usize| unsafe { *(words[count_word] as *const u32) };
    let len = abi::span_len(words[len_word], read_count);
    words[len_word] = len.into();

    // An empty span may have a null address.
    if len == 0 {
        return &[];
    }
    // SAFETY: the caller guarantees that the span is alive and does not change.
    unsafe { std::slice::from_raw_parts(words[word] as *const u8, len as usize * element_bytes) }
}
