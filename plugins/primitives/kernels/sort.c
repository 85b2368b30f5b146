/* One pass of a stable radix sort of TYPE keys, by one byte. */
#include <septum.h>

#define THREADS 256u
#define RUN 16u
#define TILE 4096u
#define DIGITS 256u

/* The flips turn the bits of a signed or floating key into those of an unsigned one in the same order.
 * A choice between them would become a branch on each key's sign. */
#define SIGN_MASK(key) ((TYPE)0 - ((key) >> (8u * sizeof(TYPE) - 1u)))
#define DIGIT(key) ((u32)(((key) ^ flip_other ^ (SIGN_MASK(key) & (flip_negative ^ flip_other))) >> shift) & 255u)

/* `counts` has each digit's tiles side by side, so its scan gives where each tile's keys of each digit go. */
KERNEL(count_digits_TYPE, BLOCK(256), IN(TYPE, keys), OUT(u32, counts), VALUE(u32, shift), VALUE(TYPE, flip_negative),
       VALUE(TYPE, flip_other)) {
    SHARED(u32, found, DIGITS);
    u32 tiles = LEN(counts) / DIGITS;
    FOR_EACH_BLOCK(tile, tiles) {
        u32 first = tile * TILE, end = MIN(first + TILE, LEN(keys));
        PHASE(t) found[t] = 0u;
#if defined(SEPTUM_CPU)
        PHASE(t) if (t == 0u) for (u32 i = first; i < end; i++) found[DIGIT(keys[i])]++;
#else
        PHASE(t) {
            u32 digits[RUN];
            UNROLL for (u32 k = 0u, i = first + t; k < RUN; k++, i += THREADS) digits[k] = i < end ? DIGIT(keys[i]) : DIGITS;
            UNROLL for (u32 k = 0u; k < RUN; k++) if (digits[k] != DIGITS) ATOMIC_ADD(&found[digits[k]], 1u);
        }
#endif
        PHASE(t) counts[t * tiles + tile] = found[t];
    }
}

/* Few tiles' counts are not worth a scan of their own, and each block adds them up: `totals` gets each digit's, and
 * then those of each ROW digits. */
#define ROW 16u
#define ADD_UP_COUNTS                                                                         \
    if (!are_scanned) {                                                                       \
        PHASE(t) {                                                                            \
            u32 sum = 0u;                                                                     \
            for (u32 k = 0u; k < tiles; k++) sum += counts[t * tiles + k];                    \
            totals[t] = sum;                                                                  \
        }                                                                                     \
        PHASE(t) if (t < DIGITS / ROW) totals[DIGITS + t] = sum_first(totals + t * ROW, ROW); \
    }

FUNCTION u32 sum_first(IN_SHARED const u32 *row, u32 count) {
    u32 sum = 0u;
    UNROLL for (u32 k = 0u; k < ROW; k++) sum += k < count ? row[k] : 0u;
    return sum;
}

FUNCTION u32 sum_before(GLOBAL const u32 *own_counts, IN_SHARED const u32 *totals, u32 digit, u32 tile) {
    u32 sum = sum_first(totals + DIGITS, digit / ROW) + sum_first(totals + digit / ROW * ROW, digit % ROW);
    for (u32 k = 0u; k < tile; k++) sum += own_counts[k];
    return sum;
}

/* Where the tile's first key with this digit goes. */
#define PLACE(digit) (are_scanned ? counts[(digit) * tiles + tile] : sum_before(counts + (digit) * tiles, totals, digit, tile))
#define VALUE_OF(i) (LEN(values) != 0u ? values[i] : (i))

/* Empty `values` stand for the keys' own indices. */
KERNEL(place_digits_TYPE, BLOCK(256), IN(TYPE, keys), IN(u32, values), IN(u32, counts), VALUE(u32, are_scanned),
       OUT(TYPE, sorted_keys, LEN(keys)), OUT(u32, sorted_values, LEN(keys)), VALUE(u32, shift),
       VALUE(TYPE, flip_negative), VALUE(TYPE, flip_other)) {
    SHARED(u32, next, DIGITS);
    SHARED(u32, totals, DIGITS + DIGITS / ROW);
    u32 tiles = LEN(counts) / DIGITS;
#if defined(SEPTUM_CPU)
    /* One thread has the whole block, so it can simply go through the tile in order. */
    FOR_EACH_BLOCK(tile, tiles) {
        ADD_UP_COUNTS
        PHASE(t) next[t] = PLACE(t);
        PHASE(t) if (t == 0u) for (u32 i = tile * TILE; i < MIN((tile + 1u) * TILE, LEN(keys)); i++) {
            u32 to = next[DIGIT(keys[i])]++;
            sorted_keys[to] = keys[i];
            sorted_values[to] = VALUE_OF(i);
            /* The processor cannot follow 512 trails of writes by itself. */
            PREFETCH(sorted_keys, to + 16u);
            PREFETCH(sorted_values, to + 16u);
        }
    }
#elif defined(SEPTUM_CUDA)
    /* Each warp ranks its part of the tile, 32 keys at a time, by votes on the digits' bits. The tile is then put in
     * order in shared memory, so that neighbouring threads write neighbouring elements. */
    SHARED(u32, counters, THREADS / 32u * DIGITS);
    SHARED(u32, warp_totals, THREADS / 32u);
    SHARED(TYPE, staged, TILE);
    const u32 t = threadIdx.x, lane = t % 32u, warp = t / 32u, own = warp * 32u * RUN + lane;
    u32 *const warp_counters = counters + warp * DIGITS;
    FOR_EACH_BLOCK(tile, tiles) {
        ADD_UP_COUNTS
        u32 first = tile * TILE, count = MIN(TILE, LEN(keys) - first), place = PLACE(t), ranks[RUN], tos[RUN];
        TYPE mine[RUN];
        UNROLL for (u32 k = 0u; k < RUN; k++) mine[k] = own + 32u * k < count ? keys[first + own + 32u * k] : 0u;
        for (u32 digit = lane; digit < DIGITS; digit += 32u) warp_counters[digit] = 0u;
        __syncwarp();
        UNROLL for (u32 k = 0u; k < RUN; k++) {
            u32 digit = own + 32u * k < count ? DIGIT(mine[k]) : 255u, peers = U32_MAX;
            UNROLL for (u32 bit = 1u; bit < DIGITS; bit *= 2u) {
                u32 votes = __ballot_sync(U32_MAX, digit & bit);
                peers &= digit & bit ? votes : ~votes;
            }
            u32 rank = warp_counters[digit] + __popc(peers & ((1u << lane) - 1u));
            __syncwarp();
            if (peers >> lane == 1u) warp_counters[digit] = rank + 1u;
            __syncwarp();
            ranks[k] = digit << 16 | rank;
        }
        __syncthreads();
        u32 total = 0u;
        UNROLL for (u32 w = 0u; w < THREADS / 32u; w++) total += counters[w * DIGITS + t];
        u32 start = total;
        UNROLL for (u32 step = 1u; step < 32u; step *= 2u) {
            u32 lower = __shfl_up_sync(U32_MAX, start, step);
            start += lane >= step ? lower : 0u;
        }
        if (lane == 31u) warp_totals[warp] = start;
        __syncthreads();
        start -= total;
        UNROLL for (u32 w = 0u; w < THREADS / 32u; w++) start += w < warp ? warp_totals[w] : 0u;
        next[t] = place - start;
        UNROLL for (u32 w = 0u; w < THREADS / 32u; w++) {
            u32 found = counters[w * DIGITS + t];
            counters[w * DIGITS + t] = start;
            start += found;
        }
        __syncthreads();
        UNROLL for (u32 k = 0u; k < RUN; k++) staged[ranks[k] = warp_counters[ranks[k] >> 16] + (ranks[k] & 0xffffu)] = mine[k];
        UNROLL for (u32 k = 0u; k < RUN; k++) mine[k] = own + 32u * k < count ? VALUE_OF(first + own + 32u * k) : 0u;
        __syncthreads();
        UNROLL for (u32 k = 0u, at = t; k < RUN; k++, at += THREADS) {
            TYPE key = staged[at];
            tos[k] = next[DIGIT(key)] + at;
            if (at < count) sorted_keys[tos[k]] = key;
        }
        __syncthreads();
        UNROLL for (u32 k = 0u; k < RUN; k++) staged[ranks[k]] = mine[k];
        __syncthreads();
        UNROLL for (u32 k = 0u, at = t; k < RUN; k++, at += THREADS) if (at < count) sorted_values[tos[k]] = (u32)staged[at];
    }
#else
    /* The tile is sorted in shared memory, by half a digit at a time. Each thread counts its own run in counters of
     * its own, whose scan ranks every key with no atomics. */
    SHARED(u8, digits, TILE);
    SHARED(u16, order, 2u * TILE);
    SHARED(u16, counters, 16u * THREADS);
    SHARED(u16, sums, THREADS + 16u);
    FOR_EACH_BLOCK(tile, tiles) {
        u32 first = tile * TILE, count = MIN(TILE, LEN(keys) - first);
        PHASE(t) for (u32 i = t; i < TILE; i += THREADS) {
            digits[i] = i < count ? DIGIT(keys[first + i]) : 255u;
            order[i] = i;
        }
        for (u32 pass = 0u; pass < 2u; pass++) {
            u32 from = pass * TILE, to = TILE - from;
            PHASE(t) {
                for (u32 k = 0u; k < 16u; k++) counters[k * THREADS + t] = 0u;
                for (u32 k = 0u; k < RUN; k++) counters[(digits[order[from + t * RUN + k]] >> 4u * pass & 15u) * THREADS + t]++;
            }
            PHASE(t) {
                u32 sum = 0u;
                for (u32 k = 0u; k < 16u; k++) sum += counters[t * 16u + k];
                sums[t] = sum;
            }
            PHASE(t) if (t < 16u) {
                u32 sum = 0u;
                for (u32 k = 0u; k < 16u; k++) sum += sums[t * 16u + k];
                sums[THREADS + t] = sum;
            }
            PHASE(t) {
                u32 sum = 0u;
                for (u32 k = 0u; k < t / 16u; k++) sum += sums[THREADS + k];
                for (u32 k = t / 16u * 16u; k < t; k++) sum += sums[k];
                for (u32 k = 0u; k < 16u; k++) {
                    u32 own = counters[t * 16u + k];
                    counters[t * 16u + k] = sum;
                    sum += own;
                }
            }
            PHASE(t) for (u32 k = 0u; k < RUN; k++) {
                u32 i = order[from + t * RUN + k];
                order[to + counters[(digits[i] >> 4u * pass & 15u) * THREADS + t]++] = i;
            }
        }
        ADD_UP_COUNTS
        PHASE(t) for (u32 at = t; at < count; at += THREADS) {
            u32 digit = digits[order[at]];
            if (at == 0u || digits[order[at - 1u]] != digit) next[digit] = PLACE(digit) - at;
        }
        PHASE(t) for (u32 at = t; at < count; at += THREADS) {
            u32 i = order[at], to = next[digits[i]] + at;
            sorted_keys[to] = keys[first + i];
            sorted_values[to] = VALUE_OF(first + i);
        }
    }
#endif
}
