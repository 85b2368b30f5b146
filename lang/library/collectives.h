/* Collectives on numbers of type NUMBER. A warp is 32 threads, whatever the hardware has.
 *
 * The order of each sum is promised, so both ways to work it out have the same. Every function leaves
 * the scratch free for the next. */

static NUMBER TYPED(septum_combine)(u32 operation, NUMBER a, NUMBER b) {
    return operation == SUM ? a + b : operation == LEAST ? MIN(a, b) : MAX(a, b);
}

static NUMBER TYPED(septum_BLOCK_SHUFFLE)(NUMBER value, u32 source) {
    NUMBER *values = (NUMBER *)septum_scratch;
    values[THREAD] = value;
    BARRIER();
    NUMBER result = source < BLOCK_SIZE ? values[AT(source)] : value;
    BARRIER();
    return result;
}

#if SEPTUM_HAS_WARPS
#include "collectives_in_warps.h"
#else
#include "collectives_in_memory.h"
#endif

static NUMBER TYPED(septum_WARP_SUM)(NUMBER x) { return TYPED(septum_warp_reduce)(SUM, x); }
static NUMBER TYPED(septum_WARP_MIN)(NUMBER x) { return TYPED(septum_warp_reduce)(LEAST, x); }
static NUMBER TYPED(septum_WARP_MAX)(NUMBER x) { return TYPED(septum_warp_reduce)(GREATEST, x); }
static NUMBER TYPED(septum_BLOCK_SUM)(NUMBER x) { return TYPED(septum_block_reduce)(SUM, x); }
static NUMBER TYPED(septum_BLOCK_MIN)(NUMBER x) { return TYPED(septum_block_reduce)(LEAST, x); }
static NUMBER TYPED(septum_BLOCK_MAX)(NUMBER x) { return TYPED(septum_block_reduce)(GREATEST, x); }
