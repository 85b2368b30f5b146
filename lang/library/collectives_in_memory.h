/* The collectives of a target without warps, which pass each value through shared memory.
 *
 * No barrier is under a condition, or in a loop that a failed thread would skip: each of those doubles
 * PoCL's time to compile. */

/* `septum_fold_warps` leaves each warp's result in the place of its first thread, and
 * `septum_fold_block` then leaves the block's in the first place. */
#if defined(SEPTUM_CPU)

/* A CPU runs a block's threads in turn, so one of them is quicker than a pass over all for each step. */
static void TYPED(septum_fold)(u32 operation, u32 first, u32 count, u32 stride) {
    NUMBER *values = (NUMBER *)septum_scratch;
    UNROLL for (u32 step = 1u; step <= WARP_BITS; step++) {
        u32 half = count >> step;
        for (u32 k = 0u; k < half; k += stride) {
            u32 lower = first + k;
            if (lower + half < BLOCK_SIZE) {
                values[AT(lower)] = TYPED(septum_combine)(operation, values[AT(lower)], values[AT(lower + half)]);
            }
        }
    }
}

static void TYPED(septum_fold_warps)(u32 operation) {
    if (THREAD == 0u) {
        for (u32 first = 0u; first < BLOCK_SIZE; first += WARP) TYPED(septum_fold)(operation, first, WARP, 1u);
    }
    BARRIER();
}

static void TYPED(septum_fold_block)(u32 operation) {
    if (THREAD == 0u) TYPED(septum_fold)(operation, 0u, MOST_THREADS, WARP);
    BARRIER();
}

#else

static void TYPED(septum_fold_warps)(u32 operation) {
    NUMBER *values = (NUMBER *)septum_scratch;
    for (u32 step = 1u; step <= WARP_BITS; step++) {
        u32 half = WARP >> step;
        if (THREAD % WARP < half && THREAD + half < BLOCK_SIZE) {
            values[THREAD] = TYPED(septum_combine)(operation, values[THREAD], values[AT(THREAD + half)]);
        }
        BARRIER();
    }
}

static void TYPED(septum_fold_block)(u32 operation) {
    NUMBER *values = (NUMBER *)septum_scratch;
    for (u32 step = 1u; step <= WARP_BITS; step++) {
        u32 half = MOST_THREADS >> step;
        if (THREAD % WARP == 0u && THREAD < half && THREAD + half < BLOCK_SIZE) {
            values[THREAD] = TYPED(septum_combine)(operation, values[THREAD], values[AT(THREAD + half)]);
        }
        BARRIER();
    }
}

#endif

static void TYPED(septum_reduce_warps)(u32 operation, NUMBER value) {
    ((NUMBER *)septum_scratch)[THREAD] = value;
    BARRIER();
    TYPED(septum_fold_warps)(operation);
}

static NUMBER TYPED(septum_warp_reduce)(u32 operation, NUMBER value) {
    TYPED(septum_reduce_warps)(operation, value);
    NUMBER result = ((NUMBER *)septum_scratch)[AT(THREAD / WARP * WARP)];
    BARRIER();
    return result;
}

static NUMBER TYPED(septum_block_reduce)(u32 operation, NUMBER value) {
    TYPED(septum_reduce_warps)(operation, value);
    TYPED(septum_fold_block)(operation);
    NUMBER result = ((NUMBER *)septum_scratch)[0];
    BARRIER();
    return result;
}

/* Leaves in each thread's place the sum of its warp's values up to and with its own. It gives the
 * sum of those before its own. */
static NUMBER TYPED(septum_scan_warps)(NUMBER value) {
    NUMBER *sums = (NUMBER *)septum_scratch;
    sums[THREAD] = value;
    BARRIER();
    for (u32 step = 0u; step < WARP_BITS; step++) {
        u32 distance = 1u << step;
        if (THREAD % WARP >= distance) value = sums[AT(THREAD - distance)] + value;
        BARRIER();
        sums[THREAD] = value;
        BARRIER();
    }
    return THREAD % WARP == 0u ? 0 : sums[AT(THREAD - 1u)];
}

static NUMBER TYPED(septum_WARP_SCAN)(NUMBER value) {
    NUMBER before = TYPED(septum_scan_warps)(value);
    BARRIER();
    return before;
}

static NUMBER TYPED(septum_BLOCK_SCAN)(NUMBER value) {
    NUMBER *sums = (NUMBER *)septum_scratch;
    NUMBER in_own_warp = TYPED(septum_scan_warps)(value);
    NUMBER in_earlier_warps = 0;
    for (u32 last = WARP - 1u; last < THREAD; last += WARP) in_earlier_warps += sums[AT(last)];
    BARRIER();
    return in_earlier_warps + in_own_warp;
}

static NUMBER TYPED(septum_WARP_SHUFFLE)(NUMBER value, u32 source) {
    return TYPED(septum_BLOCK_SHUFFLE)(value, THREAD / WARP * WARP + source % WARP);
}
