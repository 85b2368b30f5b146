/* A call's own copy of a small span, in which its atomics gather. src/passes/private_copies.rs has more. */

/* Clearing and merging a word costs about this much less than an atomic. */
#define SEPTUM_WORDS_FOR_AN_ATOMIC 8u

/* The copy is only as long as it must be, since each page of the stack is probed. */
#define SEPTUM_START_COPY(element, capacity, span, type, neutral)                              \
    typedef type septum_word_##span __attribute__((may_alias));                                \
    const u64 septum_words_##span = (u64)septum_len_##span * (sizeof(element) / sizeof(type)); \
    const bool septum_has_copy_##span =                                                        \
        septum_len_##span <= capacity &&                                                       \
        septum_words_##span <= (u64)(septum_last - septum_first) * septum_block_size * SEPTUM_WORDS_FOR_AN_ATOMIC; \
    element septum_copy_##span[septum_has_copy_##span ? septum_len_##span + 1u : 1u]           \
        __attribute__((aligned(64)));                                                          \
    for (u64 septum_i = 0u; septum_has_copy_##span && septum_i < septum_words_##span; septum_i++) \
        ((septum_word_##span *)septum_copy_##span)[septum_i] = neutral

/* The part of the copy that stands for the part of the span at `at`. */
#define SEPTUM_IN_COPY(span, at) \
    ((septum_word_##span *)((u8 *)septum_copy_##span + ((const u8 *)(at) - (const u8 *)span)))

#define SEPTUM_GATHER(span, op, at, value)                                                     \
    if (septum_has_copy_##span) septum_plain_##op(SEPTUM_IN_COPY(span, at), value);            \
    else septum_atomic_##op(at, value)

#define SEPTUM_FINISH_COPY(atomic, span, type, neutral)                                        \
    for (u64 septum_i = 0u; septum_has_copy_##span && septum_i < septum_words_##span; septum_i++) { \
        type septum_gathered = ((septum_word_##span *)septum_copy_##span)[septum_i];           \
        if (septum_gathered != neutral) atomic((type *)span + septum_i, septum_gathered);      \
    }
