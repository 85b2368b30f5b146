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

#if SEPTUM_HAS_WARPS
#define WARP_SIZE 32u
#define WARPS (THREADS / WARP_SIZE)
/* A key's digit and its rank in its warp share a register, with the rank in the low bits. */
#define RANK_BITS 16
#define RANK_MASK ((1u << RANK_BITS) - 1u)

/* A bit for each thread of the warp that has the same digit. */
FUNCTION u32 threads_with(u32 digit) {
    u32 threads = U32_MAX;
    UNROLL for (u32 bit = 0u; bit < DIGIT_BITS; bit++) {
        bool is_set = (digit & 1u << bit) != 0u;
        u32 votes = WARP_BALLOT(is_set);
        threads &= is_set ? votes : ~votes;
    }
    return threads;
}

/* Counts the digit of each thread in its warp's `counters`. Gives how many of this digit the warp
 * has counted earlier, in earlier calls or in earlier threads. */
FUNCTION u32 rank_in_warp(u32 *counters, u32 digit) {
    u32 lane = THREAD % WARP_SIZE;
    u32 peers = threads_with(digit);
    u32 earlier_peers = __builtin_popcount(peers & ((1u << lane) - 1u));
    u32 counted = 0u;
    if (earlier_peers == 0u) {
        counted = counters[digit];
        counters[digit] = counted + __builtin_popcount(peers);
    }
    return WARP_SHUFFLE(counted, __builtin_ctz(peers)) + earlier_peers;
}
#elif LANES > 1
/* How many elements ahead of a write its cache line is fetched. */
#define PREFETCH_DISTANCE 16u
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
#if SEPTUM_HAS_WARPS
    /* Each warp ranks its part of the tile, 32 keys at a time. The tile is then sorted in shared
     * memory, so that the writes to global memory coalesce. */
    SHARED(u32, counters, WARPS * RADIX);
    SHARED(TYPE, staged, TILE);
    FOR_EACH_BLOCK(tile, tiles) {
        SUM_UNSCANNED_COUNTS
        u32 first = tile * TILE;
        u32 count = KEYS_IN_TILE(first);
        u32 warp = THREAD / WARP_SIZE;
        /* The index in the tile of this thread's first key. Its others follow a warp apart. */
        u32 base = warp * WARP_SIZE * KEYS_PER_THREAD + THREAD % WARP_SIZE;
        u32 digit_start = DIGIT_START(THREAD);

        /* This thread's keys, and later their rows. */
        TYPE items[KEYS_PER_THREAD];
        UNROLL for (u32 k = 0u; k < KEYS_PER_THREAD; k++) {
            u32 i = first + base + WARP_SIZE * k;
            items[k] = i < LEN(keys) ? keys[i] : 0u;
        }
        u32 ranks[KEYS_PER_THREAD];
        UNROLL for (u32 round = 0u; round < KEYS_PER_THREAD; round++) {
            u32 digit = base + WARP_SIZE * round < count ? DIGIT(items[round]) : MAX_DIGIT;
            ranks[round] = (digit << RANK_BITS) | rank_in_warp(counters + warp * RADIX, digit);
        }

        /* Scan the counters by digit and then by warp. Each thread has the digit of its number. */
        u32 total = 0u;
        UNROLL for (u32 w = 0u; w < WARPS; w++) {
            total += counters[w * RADIX + THREAD];
        }
        u32 start = BLOCK_SCAN(total);
        offsets[THREAD] = digit_start - start;
        UNROLL for (u32 w = 0u; w < WARPS; w++) {
            u32 warp_count = counters[w * RADIX + THREAD];
            counters[w * RADIX + THREAD] = start;
            start += warp_count;
        }
        BARRIER();

        /* Sort the keys in shared memory, load the rows, and write the keys out. No index is changed
         * by its modulus, which saves a check. */
        UNROLL for (u32 k = 0u; k < KEYS_PER_THREAD; k++) {
            u32 digit = (ranks[k] >> RANK_BITS) % RADIX;
            ranks[k] = counters[warp * RADIX + digit] + (ranks[k] & RANK_MASK);
            staged[ranks[k] % TILE] = items[k];
        }
        UNROLL for (u32 k = 0u; k < KEYS_PER_THREAD; k++) {
            u32 i = first + base + WARP_SIZE * k;
            items[k] = i < LEN(rows) ? rows[i] : i;
        }
        BARRIER();
        u32 destinations[KEYS_PER_THREAD];
        UNROLL for (u32 k = 0u; k < KEYS_PER_THREAD; k++) {
            u32 rank = k * THREADS + THREAD;
            TYPE key = staged[rank];
            destinations[k] = offsets[DIGIT(key)] + rank;
            if (rank < count) sorted_keys[destinations[k]] = key;
        }
        BARRIER();

        /* The rows take the same route. */
        UNROLL for (u32 k = 0u; k < KEYS_PER_THREAD; k++) {
            staged[ranks[k] % TILE] = items[k];
        }
        BARRIER();
        UNROLL for (u32 k = 0u; k < KEYS_PER_THREAD; k++) {
            u32 rank = k * THREADS + THREAD;
            if (rank < count) sorted_rows[destinations[k]] = (u32)staged[rank];
        }
    }
#elif LANES > 1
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
