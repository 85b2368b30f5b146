/* Blocks as a CUDA programmer writes them. No kernel fixes its block size. */
#include <septum.h>

/* Gives each thread the value of its mirror image in the block. */
static u32 mirrored(u32 value) {
    SHARED(u32, tile, 1024);
    tile[THREAD] = value;
    BARRIER();
    if (BLOCK_SIZE % 2u == 1u) {
        BARRIER();
        if (THREAD == BLOCK_SIZE / 2u) return value;
        return tile[BLOCK_SIZE - 1u - THREAD];
    }
    if (THREAD == 0u) return tile[BLOCK_SIZE - 1u];
    return tile[BLOCK_SIZE - 1u - THREAD];
}

/* out[i] = x[i] + 3 * its mirror image, where what lies past the end counts as 0. */
KERNEL(mirror, IN(u32, x), OUT(u32, out, LEN(x))) {
    FOR_EACH_BLOCK(b, (LEN(x) + BLOCK_SIZE - 1u) / BLOCK_SIZE) {
        u32 i = b * BLOCK_SIZE + THREAD;
        u32 own = i < LEN(x) ? x[i] : 0u;
        u32 other = mirrored(own);
        u32 own_again = mirrored(other);
        if (i >= LEN(x)) continue;
        out[i] = own_again + 3u * other;
    }
}

/* Halves the block's values until the greatest is under 8, and counts how often. */
KERNEL(halve_together, IN(u32, x), OUT(u32, rounds, LEN(x))) {
    FOR_EACH_BLOCK(b, LEN(x) / BLOCK_SIZE) {
        u32 i = b * BLOCK_SIZE + THREAD;
        u32 value = x[i];
        u32 count = 0u;
        while (BLOCK_MAX(value) >= 8u) {
            value /= 2u;
            count++;
        }
        rounds[i] = count;
    }
}

/* Each thread adds up the items that it happens to take. */
KERNEL(add_up, IN(u32, x), INOUT(u32, total)) {
    u32 own = 0u;
    FOR_EACH(i, LEN(x)) own += x[i];
    u32 of_block = BLOCK_SUM(own);
    if (THREAD == 0u) ATOMIC_ADD(total, of_block);
}

/* Every block counts its threads twice, in loops that are deeper than the array. */
KERNEL(count_threads, OUT(u32, counts)) {
    SHARED(u32, count, 1);
    bool is_wanted;
    if (LEN(counts) > 1u) {
        FOR_EACH_BLOCK(b, LEN(counts) / 2u) {
            ATOMIC_ADD(count, 1u);
            is_wanted = BLOCK_ANY(true);
            if (is_wanted) {
                BARRIER();
                if (THREAD != 0u) continue;
                counts[2u * b] = count[0];
            }
        }
        FOR_EACH_BLOCK(b, LEN(counts) / 2u) {
            ATOMIC_ADD(count, 1u);
            BARRIER();
            counts[2u * b + 1u] = count[0];
        }
    }
}

/* The results of thread i start at out[10 * i]. */
#define COLLECTIVES(name, type)                                                \
    KERNEL(name, IN(type, x), OUT(type, out)) {                                \
        FOR_EACH_BLOCK(b, LEN(x) / BLOCK_SIZE) {                               \
            u32 i = b * BLOCK_SIZE + THREAD;                                   \
            type value = x[i];                                                 \
            type *results = out + 10u * i;                                     \
            results[0] = WARP_SUM(value);                                      \
            results[1] = WARP_MIN(value);                                      \
            results[2] = WARP_MAX(value);                                      \
            results[3] = WARP_SCAN(value);                                     \
            results[4] = WARP_SHUFFLE(value, THREAD + 7u);                     \
            results[5] = BLOCK_SUM(value);                                     \
            results[6] = BLOCK_MIN(value);                                     \
            results[7] = BLOCK_MAX(value);                                     \
            results[8] = BLOCK_SCAN(value);                                    \
            results[9] = BLOCK_SHUFFLE(value, 3u * THREAD);                    \
        }                                                                      \
    }
COLLECTIVES(collect_f32, f32)
COLLECTIVES(collect_i64, i64)

KERNEL(vote, IN(u32, x), OUT(u32, ballots, LEN(x)), OUT(u32, counts, LEN(x))) {
    FOR_EACH_BLOCK(b, LEN(x) / BLOCK_SIZE) {
        u32 i = b * BLOCK_SIZE + THREAD;
        ballots[i] = WARP_BALLOT(x[i] % 3u == 0u);
        counts[i] = BLOCK_COUNT(x[i] % 3u == 0u);
    }
}
