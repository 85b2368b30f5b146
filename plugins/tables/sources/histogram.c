/* A histogram with equal bins. Bin 0 is the underflow, and the last is the overflow, which also has
 * NaN. The step defines OPERANDS, VALUE_OF_ROW, and WEIGHT and WEIGHT_OF_ROW if there are weights. */

#define AXIS VALUE(f64, low), VALUE(f64, high), VALUE(f64, width), VALUE(u32, bins)

/* The low edge of a bin inside the range, counting from 0. NumPy's `linspace` gives the same. */
#define EDGE(bin) ((bin) == bins ? high : (f64)(bin) * width + low)

KERNEL(write_edges, EXACT, AXIS, OUT(f64, lows), OUT(f64, highs, LEN(lows))) {
    FOR_EACH(bin, LEN(lows)) {
        u32 previous = bin - 1u;
        lows[bin] = bin == 0u ? -(f64)INFINITY : EDGE(previous);
        highs[bin] = bin > bins ? (f64)INFINITY : EDGE(bin);
    }
}

/* Adding this rounds a double below 2^32 to an integer, which is then in its low bits. */
#define ROUNDER 0x1p52

/* Each row's bin. On a CPU this runs in lanes, which the scattered additions of `fill` would spoil. */
KERNEL(find_bins, EXACT, OUT(u32, rows) OPERANDS, AXIS) {
    f64 bins_per_unit = 1.0 / width;
    f64 last_edge = (f64)bins;
    FOR_EACH(row, LEN(rows)) {
        f64 value = VALUE_OF_ROW;

        /* The value is in one of the two bins at the nearest edge, and that edge decides. */
        f64 place = (value - low) * bins_per_unit;
        f64 shifted = (place < last_edge ? MAX(place, 0.0) : last_edge) + ROUNDER;
        f64 edge = EDGE(shifted - ROUNDER);
        rows[row] = (u32)f64_to_bits(shifted) + !(value < edge);
    }
}

KERNEL(fill, IN(u32, rows) OPERANDS, INOUT(i64, counts), INOUT(ExactSum64, sums),
       INOUT(ExactSum64, square_sums)) {
    FOR_EACH(row, LEN(rows)) {
        u32 bin = rows[row];
        ATOMIC_ADD(&counts[bin], 1);
#ifdef WEIGHT
        WEIGHT weight = WEIGHT_OF_ROW;
        ADD_NUMBER(&sums[bin], weight);
        EXACT_ADD(&square_sums[bin], (f64)weight * (f64)weight);
#endif
    }
}

/* Without weights `sums` is empty, and each row counts as 1. */
KERNEL(round_bins, IN(i64, counts), IN(ExactSum64, sums), SUM_OUTPUTS) {
    FOR_EACH(bin, LEN(counts)) {
        ExactSum64 sum = {0};
        if (LEN(sums) != 0u) {
            sum = sums[bin];
        } else {
            ADD_NUMBER(&sum, counts[bin]);
        }
        rounded[bin] = EXACT_F64(&sum);
        write_terms(&sum, terms + (u64)bin * terms_per_sum, terms_per_sum, most_terms);
    }
}
