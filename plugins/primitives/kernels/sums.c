/* Reductions of TYPE. The order of additions depends on the indices alone, so floats keep their bits. */
#include <septum.h>

/* A tile is a block's work: a run of SIDE values for each of its SIDE x SIDE threads. */
#define SIDE 16u
#define THREADS 256u
#define TILE 4096u

/* `operation` is as in reduce.rs. */
FUNCTION TYPE combine(u32 operation, TYPE a, TYPE b) {
    return operation == 0u ? a + b : operation == 1u ? MIN(a, b) : MAX(a, b);
}

/* The SIDE values from `first` on, or those of them that there are. */
FUNCTION TYPE fold_run(GLOBAL const TYPE *values, u32 count, u32 first, u32 operation, TYPE total) {
    if (first + SIDE <= count && operation == 0u) {
        UNROLL for (u32 k = 0u; k < SIDE; k++) total += (values + first)[k];
    } else {
        for (u32 i = first; i < MIN(first + SIDE, count); i++) total = combine(operation, total, values[i]);
    }
    return total;
}

KERNEL(reduce_tiles_TYPE, BLOCK(256), EXACT, IN(TYPE, values), OUT(TYPE, totals), VALUE(u32, operation),
       VALUE(TYPE, neutral)) {
    SHARED(TYPE, runs, THREADS);
    SHARED(TYPE, rows, SIDE);
    FOR_EACH_BLOCK(tile, LEN(totals)) {
        PHASE(t) runs[t] = fold_run(values, LEN(values), tile * TILE + t * SIDE, operation, neutral);
        PHASE(t) if (t < SIDE) {
            TYPE total = neutral;
            for (u32 k = 0u; k < SIDE; k++) total = combine(operation, total, runs[t * SIDE + k]);
            rows[t] = total;
        }
        PHASE(t) if (t == 0u) {
            TYPE total = neutral;
            for (u32 k = 0u; k < SIDE; k++) total = combine(operation, total, rows[k]);
            totals[tile] = total;
        }
    }
}

/* A long segment takes the totals of the whole tiles inside it. */
KERNEL(reduce_segments_TYPE, EXACT, IN(TYPE, values), IN(TYPE, tiles), IN(u32, offsets), OUT(TYPE, totals),
       VALUE(u32, operation), VALUE(TYPE, neutral),
       ERROR(range, "the segment ends before it starts, or past the values")) {
    FOR_EACH(segment, LEN(totals)) {
        u32 i = offsets[segment], end = offsets[segment + 1u];
        TYPE total = neutral;
        if (i > end || end > LEN(values)) {
            FAIL(range, segment);
            end = 0u;
        }
        while (i < end) {
            bool is_tile = i % TILE == 0u && i + TILE <= end;
            total = combine(operation, total, is_tile ? tiles[i / TILE] : values[i]);
            i += is_tile ? TILE : 1u;
        }
        totals[segment] = total;
    }
}
