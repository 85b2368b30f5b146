/* Loops that have two forms. A loop's items are cut into stretches. Of each, whole groups may run
 * in lanes, and the rest run one by one. */

/* septum_form, from the configuration. src/abi.rs has the numbers. */
enum { SEPTUM_AUTO_FORM, SEPTUM_LANES_FORM, SEPTUM_SCALAR_FORM };

/* Each of these gives the items from septum_at to septum_end. */
#define SEPTUM_STRETCHES_OF_ITEMS(count)                                                       \
    for (u32 septum_at = (u32)septum_share(count, septum_first, septum_blocks),                \
             septum_end = (u32)septum_share(count, septum_last, septum_blocks);                \
         septum_at < septum_end;)
/* SEPTUM_LOOP calls the end of its share septum_end_septum_row. */
#define SEPTUM_STRETCHES_OF_ROWS(y, z, nx, ny, nz)                                             \
    SEPTUM_LOOP(u64, septum_row, (u64)(nx) * (ny) * (nz), (nx) - septum_row % (nx))            \
        for (u32 septum_at = (u32)(septum_row % (nx)), y = (u32)(septum_row / (nx) % (ny)),    \
                 z __attribute__((unused)) = (u32)(septum_row / (nx) / (ny)),                  \
                 septum_end = (u32)septum_min_u64(nx, septum_at + septum_end_septum_row - septum_row); \
             septum_at < septum_end;)
#define SEPTUM_STRETCHES_OF_THREADS \
    for (u32 septum_at = 0u, septum_end = septum_block_size; septum_at < septum_end;)

#define SEPTUM_GROUPS(i, goes_on)                                                              \
    if (septum_stretch.is_in_lanes)                                                            \
        for (u32 i = septum_at; septum_stretch.end - i >= SEPTUM_LANES && (goes_on);           \
             septum_at = i += SEPTUM_LANES)
#define SEPTUM_SINGLES(i) for (u32 i = septum_at; i < septum_stretch.end; i++)

typedef struct {
    u32 end;
    bool is_in_lanes;
    /* The rest is for a stretch that is timed. Any other has no items here. */
    u32 timed_items;
    u64 started_at;
} SeptumStretch;

#define SEPTUM_START_STRETCH() \
    const SeptumStretch septum_stretch = {septum_end, septum_form != SEPTUM_SCALAR_FORM}

/* Where the compiler cannot tell which form is faster, a trial does. It times the two in turns, on
 * the loop's own items, until one has a clear lead. The winner then runs for a term, which doubles
 * each time that it wins again. Votes count and not sums of times, since a page fault takes longer
 * than a stretch. */

/* A stretch starts with so many items, and doubles while it takes too few ticks to tell by. */
#define SEPTUM_TRIAL_ITEMS 128u
#define SEPTUM_FEW_TICKS 2000u
#define SEPTUM_MOST_DOUBLINGS 6u
#define SEPTUM_CLEAR_LEAD 4
/* The first term is as long as so many stretches of the loser would take, up to a margin. */
#define SEPTUM_STRETCHES_IN_A_TERM 128u
#define SEPTUM_WIDEST_MARGIN 16u
#define SEPTUM_LONGEST_TERM (1u << 22)

/* Threads share one of these with no lock. Any mixture of their values is a valid state. */
typedef struct {
    /* Of the term. A trial is on while there are none. */
    u32 items_left;
    u32 term;
    u32 has_scalar_won;
    /* The ticks for 256 items of the last stretch, if that was the scalar one of a pair. */
    u32 scalar_ticks;
    /* The votes for lanes, less those against. */
    i32 lead;
    u32 doublings;
} SeptumTrial;

SEPTUM_INLINE void septum_copy_trial(volatile SeptumTrial *to, const volatile SeptumTrial *from) {
    to->items_left = from->items_left;
    to->term = from->term;
    to->has_scalar_won = from->has_scalar_won;
    to->scalar_ticks = from->scalar_ticks;
    to->lead = from->lead;
    to->doublings = from->doublings;
}

#define SEPTUM_LOAD_TRIAL(number)                                                              \
    static SeptumTrial septum_kept_trial##number __attribute__((aligned(64)));                 \
    SeptumTrial septum_trial##number;                                                          \
    septum_copy_trial(&septum_trial##number, &septum_kept_trial##number)
#define SEPTUM_STORE_TRIAL(number) septum_copy_trial(&septum_kept_trial##number, &septum_trial##number)

SEPTUM_INLINE u64 septum_ticks(void) {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    u64 ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return 0u;
#endif
}

SEPTUM_INLINE SeptumStretch septum_start_stretch(SeptumTrial *trial, u32 form, u32 at, u32 end,
                                                 u32 trial_items) {
    SeptumStretch stretch = {end, form != SEPTUM_SCALAR_FORM};
    u32 items = end - at;
    if (form != SEPTUM_AUTO_FORM || items < SEPTUM_LANES) return stretch;

    if (SEPTUM_LIKELY(trial->items_left != 0u)) {
        items = septum_min_u32(items, septum_max_u32(trial->items_left, trial_items) & ~(SEPTUM_LANES - 1u));
        trial->items_left -= septum_min_u32(items, trial->items_left);
        stretch.is_in_lanes = !trial->has_scalar_won;
    } else {
        items = septum_min_u32(items, trial_items << trial->doublings);
        stretch.is_in_lanes = trial->scalar_ticks != 0u;
        stretch.timed_items = items;
        stretch.started_at = septum_ticks();
    }
    stretch.end = at + items;
    return stretch;
}

__attribute__((noinline, unused)) static void septum_vote(SeptumTrial *trial, u32 items, u64 started_at) {
    u64 elapsed = septum_ticks() - started_at;
    if (elapsed < SEPTUM_FEW_TICKS && trial->doublings < SEPTUM_MOST_DOUBLINGS) {
        trial->doublings++;
        trial->scalar_ticks = 0u;
        return;
    }

    u64 ticks = septum_min_u64(elapsed * 256u / items + 1u, 0xffffffffu);
    u64 scalar_ticks = trial->scalar_ticks;
    trial->scalar_ticks = scalar_ticks == 0u ? (u32)ticks : 0u;
    if (scalar_ticks == 0u) return;

    /* A form that is faster by half gets two votes. */
    trial->lead += ticks <= scalar_ticks ? 1 + (3u * ticks < 2u * scalar_ticks) : -1 - (2u * ticks > 3u * scalar_ticks);
    if (trial->lead > -SEPTUM_CLEAR_LEAD && trial->lead < SEPTUM_CLEAR_LEAD) return;

    u32 has_scalar_won = trial->lead < 0;
    u32 term = has_scalar_won == trial->has_scalar_won ? 2u * trial->term : 0u;
    u64 margin = septum_min_u64(septum_max_u64(ticks / scalar_ticks, scalar_ticks / ticks), SEPTUM_WIDEST_MARGIN);
    term = septum_max_u32(term, SEPTUM_STRETCHES_IN_A_TERM * items * (u32)margin);
    trial->term = septum_min_u32(term, SEPTUM_LONGEST_TERM);
    trial->items_left = trial->term;
    trial->has_scalar_won = has_scalar_won;
    trial->lead = 0;
}

#define SEPTUM_START_TIMED_STRETCH(number, trial_items)                                        \
    const SeptumStretch septum_stretch =                                                       \
        septum_start_stretch(&septum_trial##number, septum_form, septum_at, septum_end, trial_items)
#define SEPTUM_END_TIMED_STRETCH(number)                                                       \
    if (!SEPTUM_LIKELY(septum_stretch.timed_items == 0u))                                      \
        septum_vote(&septum_trial##number, septum_stretch.timed_items, septum_stretch.started_at)
