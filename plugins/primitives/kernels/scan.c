/* Prefix sums of TYPE. The order of additions depends on the indices alone, so floats have the
 * same bits on every backend.
 *
 * The kernels are UNCHECKED, since checks make a small scan take half as long again on a GPU. */
#include <septum.h>

/* A block works on one tile. Its threads form a SIDE x SIDE square, and each has a run of
 * consecutive values. */
#define SIDE 16u
#define THREADS (SIDE * SIDE)
#define RUN_BYTES 64u
#define TILE_BYTES (THREADS * RUN_BYTES)
#define RUN (RUN_BYTES / (u32)sizeof(TYPE))
#define TILE (THREADS * RUN)

#define IS_INTEGER ((TYPE)1 / 2 == 0)

/* Adds up one column of a SIDE x SIDE square. */
FUNCTION TYPE sum_column(IN_SHARED const TYPE *top) {
    TYPE sum = 0;
    UNROLL for (u32 k = 0u; k < SIDE; k++) {
        sum += top[k * SIDE];
    }
    return sum;
}

/* An exclusive scan of up to SIDE values, starting from `sum`. Returns the total. */
FUNCTION TYPE scan_row(IN_SHARED TYPE *row, u32 count, TYPE sum) {
    UNROLL for (u32 k = 0u; k < SIDE; k++) {
        if (k >= count) break;
        TYPE value = row[k];
        row[k] = sum;
        sum += value;
    }
    return sum;
}

/* The first pass: the total of each tile. */
KERNEL(sum_tiles_TYPE, BLOCK(256), EXACT, UNCHECKED, IN(TYPE, values), OUT(TYPE, totals)) {
    SHARED(TYPE, thread_sums, THREADS);
    SHARED(TYPE, column_sums, SIDE);
    FOR_EACH_BLOCK(tile, LEN(totals)) {
        GLOBAL const TYPE *tile_values = values + tile * TILE;
        /* With a count on the device, the last tiles may be empty. */
        u32 count = MIN(TILE, LEN(values) - MIN(tile * TILE, LEN(values)));
#if LANES > 1
        /* The same sums as below, reading memory in order. */
        PHASE(t) thread_sums[t] = 0;
        for (u32 first = 0u; first < count; first += THREADS) {
            if (first + THREADS <= count) {
                PHASE(t) thread_sums[t] += (tile_values + first)[t];
            } else {
                PHASE(t) {
                    if (first + t < count) thread_sums[t] += tile_values[first + t];
                }
            }
        }
#else
        PHASE(t) {
            TYPE sum = 0;
            UNROLL for (u32 k = 0u; k < RUN; k++) {
                sum += k * THREADS + t < count ? tile_values[k * THREADS + t] : 0;
            }
            thread_sums[t] = sum;
        }
#endif
        PHASE(t) {
            if (t < SIDE) column_sums[t] = sum_column(thread_sums + t);
        }
        PHASE(t) {
            if (t == 0u) totals[tile] = scan_row(column_sums, SIDE, 0);
        }
    }
}

/* The second pass: scans each tile, starting from the sum of the tiles before it.
 *
 * `totals` is empty for a single tile. A few totals are not worth a scan of their own, so unless
 * `totals_are_scanned`, each block adds up those before it. */
KERNEL(scan_tiles_TYPE, BLOCK(256), EXACT, UNCHECKED, INOUT(TYPE, values), IN(TYPE, totals),
       VALUE(u32, totals_are_scanned)) {
    /* One element of padding after each run avoids bank conflicts. */
    SHARED(TYPE, staged, TILE + THREADS);
    SHARED(TYPE, run_sums, THREADS);
    SHARED(TYPE, row_sums, SIDE);
    SHARED(TYPE, earlier_sums, THREADS);
    SHARED(TYPE, column_sums, SIDE);
    FOR_EACH_BLOCK(tile, (LEN(values) + TILE - 1u) / TILE) {
        GLOBAL TYPE *tile_values = values + tile * TILE;
        u32 count = MIN(TILE, LEN(values) - tile * TILE);
        /* The totals that add up to this tile's start. */
        u32 first_total = totals_are_scanned ? tile : 0u;
        u32 end_total = tile + totals_are_scanned;
#if LANES > 1
        /* Integers have the same sum in any order, and one CPU thread runs the whole block. */
        if (IS_INTEGER) {
            PHASE(t) if (t == 0u) {
                TYPE sum = 0;
                for (u32 i = first_total; i < end_total; i++) {
                    sum += totals[i];
                }
                UNROLL for (u32 i = 0u; i < count; i++) {
                    TYPE value = tile_values[i];
                    tile_values[i] = sum;
                    sum += value;
                }
            }
            continue;
        }
#endif
        /* Load the tile, and share out the earlier tiles' totals among the threads. */
        PHASE(t) {
            UNROLL for (u32 k = 0u; k < RUN; k++) {
                u32 i = k * THREADS + t;
                staged[i + i / RUN] = i < count ? tile_values[i] : 0;
            }
            TYPE sum = 0;
            for (u32 i = first_total + t; i < end_total; i += THREADS) {
                sum += totals[i];
            }
            earlier_sums[t] = sum;
        }

        /* Scan each run, then each row of runs, and then the rows. */
        PHASE(t) run_sums[t] = scan_row(staged + t * (RUN + 1u), RUN, 0);
        PHASE(t) if (t < SIDE) {
            row_sums[t] = scan_row(run_sums + t * SIDE, SIDE, 0);
            column_sums[t] = sum_column(earlier_sums + t);
        }
        PHASE(t) {
            if (t == 0u) scan_row(row_sums, SIDE, scan_row(column_sums, SIDE, 0));
        }

        PHASE(t) {
            UNROLL for (u32 k = 0u; k < RUN; k++) {
                u32 i = k * THREADS + t;
                u32 run = i / RUN;
                if (i < count) {
                    tile_values[i] = row_sums[run / SIDE] + run_sums[run] + staged[i + run];
                }
            }
        }
    }
}
