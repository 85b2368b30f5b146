/* Reading a launch, and reporting its failure. src/abi.rs has the layouts. */

SEPTUM_INLINE SEPTUM_GLOBAL u32 *septum_record(SEPTUM_GLOBAL u32 *status, u32 ticket) {
    return status + ticket % SEPTUM_TICKET_MODULUS * SEPTUM_TICKET_STRIDE;
}

SEPTUM_INLINE bool septum_failed(SEPTUM_GLOBAL u32 *status, u64 word) {
    u32 ticket = (u32)word;
    return ticket != 0u && *septum_record(status, ticket) == ticket;
}

/* Whether work that this launch depends on has failed. The launch then counts as failed too. */
SEPTUM_INLINE bool septum_skip(SEPTUM_GLOBAL u32 *status, u64 a, u64 b, u64 c, u64 d) {
#if defined(SEPTUM_CHECK)
    septum_find_hook(status);
#endif
    if (a >> 32 == 0) return false;
    bool failed = septum_failed(status, a >> 32) || septum_failed(status, b) ||
                  septum_failed(status, b >> 32) || septum_failed(status, c) ||
                  septum_failed(status, c >> 32) || septum_failed(status, d) ||
                  septum_failed(status, d >> 32);
    if (failed && (u32)a != 0u) septum_atomic_store(septum_record(status, (u32)a), (u32)a);
    return failed;
}

SEPTUM_INLINE u32 septum_length(u64 word, SEPTUM_GLOBAL const u32 *a, SEPTUM_GLOBAL const u32 *b,
                                SEPTUM_GLOBAL const u32 *c, SEPTUM_GLOBAL const u32 *d) {
    u32 capacity = (u32)word;
    u32 which = (u32)(word >> 32);
    if (which == 0u) return capacity;
    return septum_min_u32(which == 1u ? *a : which == 2u ? *b : which == 3u ? *c : *d, capacity);
}

/* Records that the declared error with this position holds at `index`. */
SEPTUM_INLINE void septum_fail(SEPTUM_GLOBAL u32 *status, u32 ticket, u32 error, u32 index) {
    SEPTUM_GLOBAL u32 *record = septum_record(status, ticket);
    septum_atomic_store(record, ticket);
    septum_atomic_min(record + 1 + error, septum_min_u32(index, 0xfffffffeu));
}

/* A thread's first fault. It is kept in registers, and reported when the thread ends. A GPU spends
 * an instruction on each word that a check may set, so a check sets as few as it can. */
typedef struct {
    /* 0, or one more than the number of the loop times 2^16 plus that of the site. */
    u32 site;
    u32 item;
    u32 index_low;
    /* Only an index of 64 bits sets this. */
    u32 index_high;
} SeptumFault;

/* The `site` of a thread that has failed only because another of its block has. */
#define SEPTUM_OTHERS_FAULT 0xffffffffu
#define SEPTUM_HAS_FAILED (septum_fault.site != 0u)
#define SEPTUM_FAILED_SITE ((septum_fault.site - 1u) & 0xffffu)
#define SEPTUM_FAILED_INDEX ((u64)septum_fault.index_high << 32 | septum_fault.index_low)

#define SEPTUM_SET_ITEM(own_item) if (!SEPTUM_HAS_FAILED) septum_fault.item = own_item
#define SEPTUM_FAULT(own_site, index) \
    if (!SEPTUM_HAS_FAILED) septum_fault.site = own_site, septum_fault.index_low = (u32)(index)
#define SEPTUM_WIDE_FAULT(own_site, index) \
    SEPTUM_FAULT(own_site, index), septum_fault.index_high = (u32)((u64)(index) >> 32)

/* Lanes are several items at once, of which a lower one may fail later. Its fault then counts. */
#define SEPTUM_SET_LANE_ITEM(own_item) \
    if (!SEPTUM_HAS_FAILED || own_item < septum_fault.item) septum_fault.site = 0u, septum_fault.item = own_item

SEPTUM_INLINE void septum_report(SEPTUM_GLOBAL u32 *status, u32 ticket, SeptumFault fault,
                                 i64 failed_index, u32 length) {
    if (fault.site == SEPTUM_OTHERS_FAULT || ticket == 0u) return;
    SEPTUM_GLOBAL u32 *record = septum_record(status, ticket);
    septum_atomic_store(record, ticket);

    const i64 most = ((i64)1 << 47) - 1;
    u64 index = (u64)septum_max_i64(septum_min_i64(failed_index, most), -most - 1);
    u64 key = (u64)((fault.site - 1u) >> 16) << 32 | fault.item;
    u64 low = index << 16 | ((fault.site - 1u) & 0xffffu);
    /* Taken from `low`, this would become a funnel shift, which Oclgrind lacks. */
    u64 high = (index >> 32 & 0xffffu) | (u64)length << 16;
    SEPTUM_GLOBAL u64 *words = (SEPTUM_GLOBAL u64 *)(record + SEPTUM_FAULT_WORD);
    for (u32 part = 0u; part < 4u; part++) {
        u64 word = key << 24 | ((part < 2u ? low : high) >> part % 2u * 24u & 0xffffffu);
#if defined(SEPTUM_LACKS_WIDE_ATOMICS)
        /* The launch still fails. If several threads do, the message may mix their numbers. */
        if (word < words[part]) words[part] = word;
#else
        septum_atomic_min(words + part, word);
#endif
    }
}

/* Takes the next line of the log. It gives the position of its first argument, or 0 if none is left. */
SEPTUM_INLINE u32 septum_print(SEPTUM_GLOBAL u64 *log, u32 item, u32 format) {
    SEPTUM_GLOBAL u32 *count = (SEPTUM_GLOBAL u32 *)log;
    /* The count must not wrap. */
    if (septum_atomic_load(count) >= 0x7fffffffu) return 0u;
    u32 line = septum_atomic_add(count, 1u);
    if (line >= SEPTUM_PRINTED_LINES) return 0u;
    log[SEPTUM_LINE_WORDS * (line + 1u)] = (u64)item << 32 | format;
    return SEPTUM_LINE_WORDS * (line + 1u) + 1u;
}
