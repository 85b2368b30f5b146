/* A stable sort of TYPE keys: one pass of a radix sort by an 8-bit digit, or all of it for a few. */
#include <septum.h>

/* A block works on one tile of keys, and has one thread for each value of a digit. */
#define DIGIT_BITS 8u
#define RADIX (1u << DIGIT_BITS)
#define THREADS RADIX
#define KEYS_PER_THREAD 16u
#define TILE (THREADS * KEYS_PER_THREAD)

/* Padding past the end of the keys gets this digit, so that it sorts last. */
#define MAX_DIGIT (RADIX - 1u)

/* XOR with `flip_negative` or `flip_positive` maps the bits of a signed or floating-point key to
 * an unsigned key in the same order. A mask picks between them, because a conditional would become
 * a branch on each key's sign. */
#define SIGN_MASK(key) ((TYPE)0 - ((key) >> (8u * sizeof(TYPE) - 1u)))
#define ORDERED(key) ((key) ^ flip_positive ^ (SIGN_MASK(key) & (flip_negative ^ flip_positive)))
#define DIGIT(key) ((u32)(ORDERED(key) >> shift) & MAX_DIGIT)

/* The whole sort for a few keys, by all but their highest `unused_bits`: each key counts those that
 * come before it. */
KERNEL(rank_keys_TYPE, IN(TYPE, keys), VALUE(u32, unused_bits), VALUE(TYPE, flip_negative),
       VALUE(TYPE, flip_positive), OUT(TYPE, sorted_keys, LEN(keys)),
       OUT(u32, sorted_rows, LEN(keys))) {
    FOR_EACH(row, LEN(keys)) {
        TYPE own = ORDERED(keys[row]) << unused_bits;
        u32 rank = 0u;
        for (u32 other = 0u; other < LEN(keys); other++) {
            TYPE key = ORDERED(keys[other]) << unused_bits;
            rank += key < own || (key == own && other < row);
        }
        sorted_keys[rank] = keys[row];
        sorted_rows[rank] = row;
    }
}

/* The histogram of each tile's digits. `counts` is indexed by digit and then by tile, so its scan
 * gives the destination of each tile's keys of each digit. */
KERNEL(count_digits_TYPE, BLOCK(256), IN(TYPE, keys), OUT(u32, counts), VALUE(u32, shift),
       VALUE(TYPE, flip_negative), VALUE(TYPE, flip_positive)) {
    SHARED(u32, histogram, RADIX);
    u32 tiles = LEN(counts) / RADIX;
    FOR_EACH_BLOCK(tile, tiles) {
        u32 first = tile * TILE;
        u32 end = MIN(first + TILE, LEN(keys));
        PHASE(t) histogram[t] = 0u;
#if LANES > 1
        PHASE(t) if (t == 0u) {
            for (u32 i = first; i < end; i++) {
                histogram[DIGIT(keys[i])]++;
            }
        }
#else
        PHASE(t) {
            /* RADIX stands for no key. */
            u32 digits[KEYS_PER_THREAD];
            UNROLL for (u32 k = 0u, i = first + t; k < KEYS_PER_THREAD; k++, i += THREADS) {
                digits[k] = i < end ? DIGIT(keys[i]) : RADIX;
            }
            UNROLL for (u32 k = 0u; k < KEYS_PER_THREAD; k++) {
                if (digits[k] != RADIX) ATOMIC_ADD(&histogram[digits[k]], 1u);
            }
        }
#endif
        PHASE(t) counts[t * tiles + tile] = histogram[t];
    }
}

/* Sums over a block treat it as a SIDE x SIDE square: first within each row, then over rows. */
#define SIDE 16u

/* The counts of a few tiles are not worth a scan of their own, so each block adds them up.
 * `totals` gets the total of each digit, and after those the total of each SIDE digits. */
#define SUM_UNSCANNED_COUNTS                                                                       \
    if (!counts_are_scanned) {                                                                     \
        PHASE(t) {                                                                                 \
            u32 sum = 0u;                                                                          \
            for (u32 k = 0u; k < tiles; k++) {                                                     \
                sum += counts[t * tiles + k];                                                      \
            }                                                                                      \
            totals[t] = sum;                                                                       \
        }                                                                                          \
        PHASE(t) {                                                                                 \
            if (t < RADIX / SIDE) totals[RADIX + t] = sum_first(totals + t * SIDE, SIDE);          \
        }                                                                                          \
    }

/* The sum of the first `count` values of a row. */
FUNCTION u32 sum_first(IN_SHARED const u32 *row, u32 count) {
    u32 sum = 0u;
    UNROLL for (u32 k = 0u; k < SIDE; k++) {
        sum += k < count ? row[k] : 0u;
    }
    return sum;
}

/* The number of keys that have a lower digit, or this digit in an earlier tile. */
FUNCTION u32 count_before(GLOBAL const u32 *digit_counts, IN_SHARED const u32 *totals, u32 digit,
                          u32 tile) {
    u32 sum = sum_first(totals + RADIX, digit / SIDE) +
              sum_first(totals + digit / SIDE * SIDE, digit % SIDE);
    for (u32 k = 0u; k < tile; k++) {
        sum += digit_counts[k];
    }
    return sum;
}

/* The destination of the tile's first key with this digit. */
#define DIGIT_START(digit)                                                                         \
    (counts_are_scanned ? counts[(digit) * tiles + tile]                                           \
                        : count_before(counts + (digit) * tiles, totals, digit, tile))

/* With a count on the device, the last tiles may be empty. */
#define KEYS_IN_TILE(first) MIN(TILE, LEN(keys) - MIN(first, LEN(keys)))

#define ROW_OF(i) (LEN(rows) != 0u ? rows[i] : (i))

#if LANES > 1
/* How many elements ahead of a write its cache line is fetched. */
#define PREFETCH_DISTANCE 16u
#elif defined(SEPTUM_CUDA)
#define WARP_SIZE 32u
#define WARPS (THREADS / WARP_SIZE)
#define FULL_WARP U32_MAX
/* A key's digit and its rank in its warp share a register, with the rank in the low bits. */
#define RANK_BITS 16
#define RANK_MASK ((1u << RANK_BITS) - 1u)
#else
#define NIBBLE_BITS 4u
#define NIBBLE_RADIX (1u << NIBBLE_BITS)
#define NIBBLE(digit, pass) (((digit) >> (NIBBLE_BITS * (pass))) & (NIBBLE_RADIX - 1u))
#endif

/* Moves each key and its row to their place in the order of this digit. If `rows` is empty, a
 * key's row is its index. */
KERNEL(place_digits_TYPE, BLOCK(256), IN(TYPE, keys), IN(u32, rows), IN(u32, counts),
       VALUE(u32, counts_are_scanned), OUT(TYPE, sorted_keys, LEN(keys)),
       OUT(u32, sorted_rows, LEN(keys)), VALUE(u32, shift), VALUE(TYPE, flip_negative),
       VALUE(TYPE, flip_positive)) {
    SHARED(u32, offsets, RADIX);
    SHARED(u32, totals, RADIX + RADIX / SIDE);
    u32 tiles = LEN(counts) / RADIX;
#if LANES > 1
    /* One CPU thread runs the whole block, so it can go through the tile in order. */
    FOR_EACH_BLOCK(tile, tiles) {
        SUM_UNSCANNED_COUNTS
        PHASE(t) offsets[t] = DIGIT_START(t);
        PHASE(t) if (t == 0u) {
            for (u32 i = tile * TILE; i < MIN((tile + 1u) * TILE, LEN(keys)); i++) {
                u32 to = offsets[DIGIT(keys[i])]++;
                sorted_keys[to] = keys[i];
                sorted_rows[to] = ROW_OF(i);
                /* The hardware prefetcher cannot follow 512 streams of writes. */
                PREFETCH(sorted_keys, to + PREFETCH_DISTANCE);
                PREFETCH(sorted_rows, to + PREFETCH_DISTANCE);
            }
        }
    }
#elif defined(SEPTUM_CUDA)
    /* Each warp ranks its part of the tile, 32 keys at a time, by ballots on the digits' bits. The
     * tile is then sorted in shared memory, so that the writes to global memory coalesce. */
    SHARED(u32, counters, WARPS * RADIX);
    SHARED(u32, warp_totals, WARPS);
    SHARED(TYPE, staged, TILE);
    const u32 t = threadIdx.x;
    const u32 lane = t % WARP_SIZE;
    const u32 warp = t / WARP_SIZE;
    /* The index in the tile of this thread's first key. Its others follow a warp apart. */
    const u32 base = warp * WARP_SIZE * KEYS_PER_THREAD + lane;
    u32 *const warp_counters = counters + warp * RADIX;
    FOR_EACH_BLOCK(tile, tiles) {
        SUM_UNSCANNED_COUNTS
        u32 first = tile * TILE;
        u32 count = KEYS_IN_TILE(first);
        u32 digit_start = DIGIT_START(t);
        u32 ranks[KEYS_PER_THREAD];
        u32 destinations[KEYS_PER_THREAD];
        /* This thread's keys, and later their rows. */
        TYPE items[KEYS_PER_THREAD];
        UNROLL for (u32 k = 0u; k < KEYS_PER_THREAD; k++) {
            items[k] = base + WARP_SIZE * k < count ? keys[first + base + WARP_SIZE * k] : 0u;
        }
        for (u32 digit = lane; digit < RADIX; digit += WARP_SIZE) {
            warp_counters[digit] = 0u;
        }
        __syncwarp();

        /* Rank each key among those of its warp that have the same digit. */
        UNROLL for (u32 k = 0u; k < KEYS_PER_THREAD; k++) {
            u32 digit = base + WARP_SIZE * k < count ? DIGIT(items[k]) : MAX_DIGIT;
            u32 peers = FULL_WARP;
            UNROLL for (u32 bit = 1u; bit < RADIX; bit *= 2u) {
                u32 votes = __ballot_sync(FULL_WARP, digit & bit);
                peers &= digit & bit ? votes : ~votes;
            }
            u32 rank = warp_counters[digit] + __popc(peers & ((1u << lane) - 1u));
            __syncwarp();
            /* The last lane with this digit updates its counter. */
            if (peers >> lane == 1u) warp_counters[digit] = rank + 1u;
            __syncwarp();
            ranks[k] = (digit << RANK_BITS) | rank;
        }
        __syncthreads();

        /* Scan the counters by digit and then by warp. Thread t has the digit t. */
        u32 total = 0u;
        UNROLL for (u32 w = 0u; w < WARPS; w++) {
            total += counters[w * RADIX + t];
        }
        u32 start = total;
        UNROLL for (u32 step = 1u; step < WARP_SIZE; step *= 2u) {
            u32 lower = __shfl_up_sync(FULL_WARP, start, step);
            start += lane >= step ? lower : 0u;
        }
        if (lane == WARP_SIZE - 1u) warp_totals[warp] = start;
        __syncthreads();
        start -= total;
        UNROLL for (u32 w = 0u; w < WARPS; w++) {
            start += w < warp ? warp_totals[w] : 0u;
        }
        offsets[t] = digit_start - start;
        UNROLL for (u32 w = 0u; w < WARPS; w++) {
            u32 warp_count = counters[w * RADIX + t];
            counters[w * RADIX + t] = start;
            start += warp_count;
        }
        __syncthreads();

        /* Sort the keys in shared memory, load the rows, and write the keys out. */
        UNROLL for (u32 k = 0u; k < KEYS_PER_THREAD; k++) {
            ranks[k] = warp_counters[ranks[k] >> RANK_BITS] + (ranks[k] & RANK_MASK);
            staged[ranks[k]] = items[k];
        }
        UNROLL for (u32 k = 0u; k < KEYS_PER_THREAD; k++) {
            items[k] = base + WARP_SIZE * k < count ? ROW_OF(first + base + WARP_SIZE * k) : 0u;
        }
        __syncthreads();
        UNROLL for (u32 k = 0u, rank = t; k < KEYS_PER_THREAD; k++, rank += THREADS) {
            TYPE key = staged[rank];
            destinations[k] = offsets[DIGIT(key)] + rank;
            if (rank < count) sorted_keys[destinations[k]] = key;
        }
        __syncthreads();

        /* The rows take the same route. */
        UNROLL for (u32 k = 0u; k < KEYS_PER_THREAD; k++) {
            staged[ranks[k]] = items[k];
        }
        __syncthreads();
        UNROLL for (u32 k = 0u, rank = t; k < KEYS_PER_THREAD; k++, rank += THREADS) {
            if (rank < count) sorted_rows[destinations[k]] = (u32)staged[rank];
        }
    }
#else
    /* The tile is sorted in shared memory, one nibble of the digit at a time. Each thread counts
     * its keys in counters of its own, whose scan ranks every key with no atomics. */
    SHARED(u8, digits, TILE);
    /* Indices into the tile. A pass reads one half and writes the other. */
    SHARED(u16, order, 2u * TILE);
    SHARED(u16, counters, NIBBLE_RADIX * THREADS);
    SHARED(u16, sums, THREADS + THREADS / SIDE);
    FOR_EACH_BLOCK(tile, tiles) {
        u32 first = tile * TILE;
        u32 count = KEYS_IN_TILE(first);
        PHASE(t) {
            for (u32 i = t; i < TILE; i += THREADS) {
                digits[i] = i < count ? DIGIT(keys[first + i]) : MAX_DIGIT;
                order[i] = i;
            }
        }

        for (u32 pass = 0u; pass < DIGIT_BITS / NIBBLE_BITS; pass++) {
            u32 from = pass * TILE;
            u32 to = TILE - from;

            /* Count the nibbles, by nibble and then by thread. */
            PHASE(t) {
                for (u32 k = 0u; k < NIBBLE_RADIX; k++) {
                    counters[k * THREADS + t] = 0u;
                }
                for (u32 k = 0u; k < KEYS_PER_THREAD; k++) {
                    u32 i = order[from + t * KEYS_PER_THREAD + k];
                    counters[NIBBLE(digits[i], pass) * THREADS + t]++;
                }
            }

            /* Scan the counters, through the sums of each thread's share and of each row. */
            PHASE(t) {
                u32 sum = 0u;
                for (u32 k = 0u; k < NIBBLE_RADIX; k++) {
                    sum += counters[t * NIBBLE_RADIX + k];
                }
                sums[t] = sum;
            }
            PHASE(t) if (t < THREADS / SIDE) {
                u32 sum = 0u;
                for (u32 k = 0u; k < SIDE; k++) {
                    sum += sums[t * SIDE + k];
                }
                sums[THREADS + t] = sum;
            }
            PHASE(t) {
                u32 sum = 0u;
                for (u32 k = 0u; k < t / SIDE; k++) {
                    sum += sums[THREADS + k];
                }
                for (u32 k = t / SIDE * SIDE; k < t; k++) {
                    sum += sums[k];
                }
                for (u32 k = 0u; k < NIBBLE_RADIX; k++) {
                    u32 counter = counters[t * NIBBLE_RADIX + k];
                    counters[t * NIBBLE_RADIX + k] = sum;
                    sum += counter;
                }
            }

            /* Move each index to its rank. */
            PHASE(t) {
                for (u32 k = 0u; k < KEYS_PER_THREAD; k++) {
                    u32 i = order[from + t * KEYS_PER_THREAD + k];
                    order[to + counters[NIBBLE(digits[i], pass) * THREADS + t]++] = i;
                }
            }
        }

        /* The first key of each digit gives the offset from ranks in the tile to destinations. */
        SUM_UNSCANNED_COUNTS
        PHASE(t) {
            for (u32 rank = t; rank < count; rank += THREADS) {
                u32 digit = digits[order[rank]];
                if (rank == 0u || digits[order[rank - 1u]] != digit) {
                    offsets[digit] = DIGIT_START(digit) - rank;
                }
            }
        }
        PHASE(t) {
            for (u32 rank = t; rank < count; rank += THREADS) {
                u32 i = order[rank];
                u32 to = offsets[digits[i]] + rank;
                sorted_keys[to] = keys[first + i];
                sorted_rows[to] = ROW_OF(first + i);
            }
        }
    }
#endif
}
