/* Reductions of TYPE. The order of additions depends on the indices alone, so floats have the
 * same bits on every backend. */
#include <septum.h>

/* A block works on one tile. Its threads form a SIDE x SIDE square, and each has a run of SIDE
 * consecutive values. */
#define SIDE 16u
#define THREADS (SIDE * SIDE)
#define TILE (THREADS * SIDE)

/* The values of `operation`. */
#define OPERATION_SUM 0u
#define OPERATION_MIN 1u
#define OPERATION_MAX 2u

FUNCTION TYPE combine(u32 operation, TYPE a, TYPE b) {
    return operation == OPERATION_SUM ? a + b : operation == OPERATION_MIN ? MIN(a, b) : MAX(a, b);
}

/* Combines `total` with the SIDE values from `first` on, or with as many of them as exist. */
FUNCTION TYPE reduce_run(GLOBAL const TYPE *values, u32 count, u32 first, u32 operation,
                         TYPE total) {
    if (first + SIDE <= count && operation == OPERATION_SUM) {
        UNROLL for (u32 k = 0u; k < SIDE; k++) {
            total += (values + first)[k];
        }
    } else {
        for (u32 i = first; i < MIN(first + SIDE, count); i++) {
            total = combine(operation, total, values[i]);
        }
    }
    return total;
}

/* The total of each tile. `neutral` is the result of `operation` for no values. */
KERNEL(reduce_tiles_TYPE, BLOCK(256), EXACT, IN(TYPE, values), OUT(TYPE, totals),
       VALUE(u32, operation), VALUE(TYPE, neutral)) {
    SHARED(TYPE, run_totals, THREADS);
    SHARED(TYPE, row_totals, SIDE);
    FOR_EACH_BLOCK(tile, LEN(totals)) {
        PHASE(t) {
            run_totals[t] =
                reduce_run(values, LEN(values), tile * TILE + t * SIDE, operation, neutral);
        }
        PHASE(t) if (t < SIDE) {
            TYPE total = neutral;
            for (u32 k = 0u; k < SIDE; k++) {
                total = combine(operation, total, run_totals[t * SIDE + k]);
            }
            row_totals[t] = total;
        }
        PHASE(t) if (t == 0u) {
            TYPE total = neutral;
            for (u32 k = 0u; k < SIDE; k++) {
                total = combine(operation, total, row_totals[k]);
            }
            totals[tile] = total;
        }
    }
}

/* The total of each segment. A long segment uses the totals of the whole tiles inside it. */
KERNEL(reduce_segments_TYPE, EXACT, IN(TYPE, values), IN(TYPE, tile_totals), IN(u32, offsets),
       OUT(TYPE, totals), VALUE(u32, operation), VALUE(TYPE, neutral),
       ERROR(range, "the segment ends before it starts, or past the values")) {
    FOR_EACH(segment, LEN(totals)) {
        u32 i = offsets[segment];
        u32 end = offsets[segment + 1u];
        TYPE total = neutral;
        if (i > end || end > LEN(values)) {
            FAIL(range, segment);
            end = 0u;
        }
        while (i < end) {
            bool is_whole_tile = i % TILE == 0u && i + TILE <= end;
            total = combine(operation, total, is_whole_tile ? tile_totals[i / TILE] : values[i]);
            i += is_whole_tile ? TILE : 1u;
        }
        totals[segment] = total;
    }
}
