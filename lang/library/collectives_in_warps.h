/* The collectives of a target with warps, which pass only each warp's result through shared memory. */

/* Gives a warp's first thread the result for its first `count` threads. */
static NUMBER TYPED(septum_reduce_first)(u32 operation, NUMBER value, u32 count) {
    UNROLL for (u32 step = 1u; step <= WARP_BITS; step++) {
        u32 source = THREAD % WARP + (WARP >> step);
        NUMBER other = septum_shuffle(value, source);
        if (source < count) value = TYPED(septum_combine)(operation, value, other);
    }
    return value;
}

/* The same for all of its threads. The last warp of a block may have fewer than the others. */
static NUMBER TYPED(septum_reduce_own_warp)(u32 operation, NUMBER value) {
    return TYPED(septum_reduce_first)(operation, value, BLOCK_SIZE - THREAD / WARP * WARP);
}

static NUMBER TYPED(septum_warp_reduce)(u32 operation, NUMBER value) {
    return septum_shuffle(TYPED(septum_reduce_own_warp)(operation, value), 0u);
}

static NUMBER TYPED(septum_block_reduce)(u32 operation, NUMBER value) {
    NUMBER *of_warps = (NUMBER *)septum_warp_scratch;
    NUMBER of_own_warp = TYPED(septum_reduce_own_warp)(operation, value);
    if (THREAD % WARP == 0u) of_warps[THREAD / WARP] = of_own_warp;
    BARRIER();

    u32 warps = (BLOCK_SIZE + WARP - 1u) / WARP;
    NUMBER of_block = TYPED(septum_reduce_first)(operation, of_warps[THREAD % WARP], warps);
    /* The result comes from shared memory, so that it may decide about a barrier. */
    if (THREAD == 0u) of_warps[0] = of_block;
    BARRIER();
    NUMBER result = of_warps[0];
    BARRIER();
    return result;
}

/* The sum of the warp's values up to and with the thread's own. */
static NUMBER TYPED(septum_scan_with_own)(NUMBER value) {
    UNROLL for (u32 step = 0u; step < WARP_BITS; step++) {
        u32 distance = 1u << step;
        NUMBER earlier = septum_shuffle(value, THREAD - distance);
        if (THREAD % WARP >= distance) value = earlier + value;
    }
    return value;
}

static NUMBER TYPED(septum_from_previous_thread)(NUMBER value) {
    NUMBER previous = septum_shuffle(value, THREAD - 1u);
    return THREAD % WARP == 0u ? 0 : previous;
}

static NUMBER TYPED(septum_WARP_SCAN)(NUMBER value) {
    return TYPED(septum_from_previous_thread)(TYPED(septum_scan_with_own)(value));
}

static NUMBER TYPED(septum_BLOCK_SCAN)(NUMBER value) {
    NUMBER *of_warps = (NUMBER *)septum_warp_scratch;
    NUMBER with_own = TYPED(septum_scan_with_own)(value);
    NUMBER in_own_warp = TYPED(septum_from_previous_thread)(with_own);
    if (THREAD % WARP == WARP - 1u) of_warps[THREAD / WARP] = with_own;
    BARRIER();

    NUMBER in_earlier_warps = 0;
    for (u32 warp = 0u; warp < THREAD / WARP; warp++) in_earlier_warps += of_warps[warp % WARP];
    BARRIER();
    return in_earlier_warps + in_own_warp;
}

static NUMBER TYPED(septum_WARP_SHUFFLE)(NUMBER value, u32 source) {
    NUMBER other = septum_shuffle(value, source);
    return THREAD / WARP * WARP + source % WARP < BLOCK_SIZE ? other : value;
}
