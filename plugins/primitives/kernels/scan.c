/* Prefix sums of TYPE. The order of additions depends on the indices alone, so floats keep their bits. */
#include <septum.h>

/* A tile is a block's work: a run of 64 bytes for each of its SIDE x SIDE threads. */
#define SIDE 16u
#define THREADS 256u
#define RUN (64u / (u32)sizeof(TYPE))
#define TILE (THREADS * RUN)

/* Adds up a column of a square. */
FUNCTION TYPE sum_column(IN_SHARED const TYPE *top) {
    TYPE sum = 0;
    UNROLL for (u32 k = 0u; k < SIDE; k++) sum += top[k * SIDE];
    return sum;
}

FUNCTION TYPE scan_row(IN_SHARED TYPE *row, u32 count, TYPE sum) {
    UNROLL for (u32 k = 0u; k < SIDE; k++) {
        if (k >= count) break;
        TYPE value = row[k];
        row[k] = sum;
        sum += value;
    }
    return sum;
}

KERNEL(sum_tiles_TYPE, BLOCK(256), EXACT, IN(TYPE, values), OUT(TYPE, totals)) {
    SHARED(TYPE, sums, THREADS);
    SHARED(TYPE, columns, SIDE);
    FOR_EACH_BLOCK(tile, LEN(totals)) {
        GLOBAL const TYPE *own = values + tile * TILE;
        u32 count = MIN(TILE, LEN(values) - tile * TILE);
#if defined(SEPTUM_CPU)
        /* The same sums, in the order of memory. */
        PHASE(t) sums[t] = 0;
        for (u32 first = 0u; first < count; first += THREADS) {
            if (first + THREADS <= count) PHASE(t) sums[t] += (own + first)[t];
            else PHASE(t) if (first + t < count) sums[t] += own[first + t];
        }
#else
        PHASE(t) {
            TYPE sum = 0;
            UNROLL for (u32 k = 0u; k < RUN; k++) sum += k * THREADS + t < count ? own[k * THREADS + t] : 0;
            sums[t] = sum;
        }
#endif
        PHASE(t) if (t < SIDE) columns[t] = sum_column(sums + t);
        PHASE(t) if (t == 0u) totals[tile] = scan_row(columns, SIDE, 0);
    }
}

/* `totals` is empty for a single tile. Few of them are not worth a scan of their own, and each block adds them up. */
KERNEL(scan_tiles_TYPE, BLOCK(256), EXACT, INOUT(TYPE, values), IN(TYPE, totals), VALUE(u32, are_scanned)) {
    /* A spare element after each run keeps the threads off each other's banks. */
    SHARED(TYPE, staged, TILE + THREADS);
    SHARED(TYPE, runs, THREADS);
    SHARED(TYPE, rows, SIDE);
    SHARED(TYPE, earlier, THREADS);
    SHARED(TYPE, columns, SIDE);
    FOR_EACH_BLOCK(tile, (LEN(values) + TILE - 1u) / TILE) {
        GLOBAL TYPE *own = values + tile * TILE;
        u32 count = MIN(TILE, LEN(values) - tile * TILE), first = are_scanned ? tile : 0u, end = tile + are_scanned;
#if defined(SEPTUM_CPU)
        /* Integers have the same sum in any order, and one thread has the whole block. */
        if ((TYPE)1 / 2 == 0) {
            PHASE(t) if (t == 0u) {
                TYPE sum = 0;
                for (u32 i = first; i < end; i++) sum += totals[i];
                UNROLL for (u32 i = 0u; i < count; i++) {
                    TYPE value = own[i];
                    own[i] = sum;
                    sum += value;
                }
            }
            continue;
        }
#endif
        PHASE(t) {
            UNROLL for (u32 k = 0u; k < RUN; k++) {
                u32 i = k * THREADS + t;
                staged[i + i / RUN] = i < count ? own[i] : 0;
            }
            TYPE sum = 0;
            for (u32 i = first + t; i < end; i += THREADS) sum += totals[i];
            earlier[t] = sum;
        }
        PHASE(t) runs[t] = scan_row(staged + t * (RUN + 1u), RUN, 0);
        PHASE(t) if (t < SIDE) {
            rows[t] = scan_row(runs + t * SIDE, SIDE, 0);
            columns[t] = sum_column(earlier + t);
        }
        PHASE(t) if (t == 0u) scan_row(rows, SIDE, scan_row(columns, SIDE, 0));
        PHASE(t) UNROLL for (u32 k = 0u; k < RUN; k++) {
            u32 i = k * THREADS + t, run = i / RUN;
            if (i < count) own[i] = rows[run / SIDE] + runs[run] + staged[i + run];
        }
    }
}
