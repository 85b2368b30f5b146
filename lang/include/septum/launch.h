/* What generated entry points use to read a launch, and the error record. abi.rs has the layout. */

#define LEN(span) septum_len_##span

/* Records that the error `name`, which the signature declares, holds at `index`. The kernel goes on. */
#define FAIL(name, index) septum_fail(septum_status, septum_ticket, septum_error_##name, index)

FUNCTION GLOBAL u32 *septum_record(GLOBAL u32 *status, u32 ticket) {
    return status + ticket % SEPTUM_RECORDS * SEPTUM_RECORD_WORDS;
}

FUNCTION void septum_fail(GLOBAL u32 *status, u32 ticket, u32 error, u32 index) {
    GLOBAL u32 *record = septum_record(status, ticket);
    ATOMIC_STORE(record, ticket);
    ATOMIC_MIN(record + 1 + error, MIN(index, U32_MAX - 1u));
}

FUNCTION bool septum_failed(GLOBAL u32 *status, u64 word) {
    u32 ticket = (u32)word;
    return ticket != 0u && *septum_record(status, ticket) == ticket;
}

/* Whether work that this launch depends on has failed. The launch then counts as failed too. */
FUNCTION bool septum_skip(GLOBAL u32 *status, u64 a, u64 b, u64 c, u64 d) {
#if defined(SEPTUM_CHECK)
    septum_find_hook(status);
#endif
    if (a >> 32 == 0) return false;
    bool failed = septum_failed(status, a >> 32) || septum_failed(status, b) || septum_failed(status, b >> 32) ||
                  septum_failed(status, c) || septum_failed(status, c >> 32) || septum_failed(status, d) ||
                  septum_failed(status, d >> 32);
    if (failed && (u32)a != 0u) ATOMIC_STORE(septum_record(status, (u32)a), (u32)a);
    return failed;
}

FUNCTION u32 septum_length(u64 word, GLOBAL const u32 *a, GLOBAL const u32 *b, GLOBAL const u32 *c,
                           GLOBAL const u32 *d) {
    u32 capacity = (u32)word, which = (u32)(word >> 32);
    if (which == 0u) return capacity;
    u32 count = which == 1u ? *a : which == 2u ? *b : which == 3u ? *c : *d;
    return MIN(count, capacity);
}

#if defined(__cplusplus)
#define SEPTUM_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define SEPTUM_EXPORT __attribute__((visibility("default")))
#endif
