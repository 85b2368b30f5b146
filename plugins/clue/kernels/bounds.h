/* Bounds for each batch: the scale of its weights, and the extent of its coordinates. */

/* Raises each batch's bound to the bits of its largest weight, or product of a weight with
 * `neighbour_weight`, rounded down to a power of two.
 *
 * It looks at every `step`th row. The rounding leaves few rows that raise a bound, and a first
 * launch with a large step leaves almost none.
 *
 * `weights_differ` starts as 0, and is set if any two weights differ. */
KERNEL(bound_weights, IN(f32, weights), IN(u32, batches), INOUT(u32, bounds),
       INOUT(u32, weights_differ), VALUE(f32, neighbour_weight), VALUE(u32, step),
       ERROR(weight,
             "the weight in that row, or its product with neighbour_weight, is not finite")) {
    FOR_EACH_LANES(i, LEN(weights) / step) {
        vmask live = LIVE(i);
        vu32 row = (i + LANE_INDEX) * step;
        vf32 weight = step == 1u ? LOAD(weights, i, live) : GATHER(weights, row, live);
        if (ATOMIC_LOAD(&weights_differ[0]) == 0u && ANY(live & (weight != weights[0]))) {
            ATOMIC_STORE(&weights_differ[0], 1u);
        }

        vu32 batch = SPLAT(vu32, 0u);
        if (LEN(batches) != 0u) {
            batch = step == 1u ? LOAD(batches, i, live) : GATHER(batches, row, live);
        }

        vu32 weight_bits = vf32_to_bits(weight) & MAGNITUDE_MASK;
        vu32 product_bits = vf32_to_bits(weight * neighbour_weight) & MAGNITUDE_MASK;
        vu32 bits = SELECT(weight_bits > product_bits, weight_bits, product_bits);
        /* A subnormal has no exponent to round to, so it keeps its bits. */
        bits = SELECT(bits > MANTISSA_MASK, bits & EXPONENT_MASK, bits);

        /* Skip the lanes that the bound of the first lane's batch covers already. */
        u32 first_bound = ATOMIC_LOAD(&bounds[LANE(batch, 0)]);
        FOR_EACH_LANE(lane, live & ((batch != LANE(batch, 0)) | (bits > first_bound))) {
            GLOBAL u32 *bound = &bounds[LANE(batch, lane)];
            if (LANE(bits, lane) == INFINITY_BITS) {
                if (step == 1u) FAIL(weight, i + lane);
            } else if (LANE(bits, lane) > ATOMIC_LOAD(bound)) {
                ATOMIC_MAX(bound, LANE(bits, lane));
            }
        }
    }
}

/* Maps a float to an unsigned integer in the same order, which atomics can compare. */
FUNCTION u32 to_ordered(f32 x) {
    return f32_to_bits(x) ^ (f32_to_bits(x) >> 31 ? U32_MAX : SIGN_BIT);
}

FUNCTION f32 from_ordered(u32 bits) {
    return f32_from_bits(bits ^ (bits >> 31 ? SIGN_BIT : U32_MAX));
}

/* The words of a batch's extent, as `to_ordered` gives them: the largest x and the largest -x. */
#define EXTENT_MAX 0u
#define EXTENT_NEGATED_MIN 1u
#define EXTENT_WORDS 2u

/* Finds the extent of each batch. `extents` starts as zeros. */
KERNEL(find_extents, IN(f32, x), IN(u32, batches), INOUT(u32, extents),
       ERROR(coordinate, "a coordinate in that row is not finite")) {
    FOR_EACH(i, LEN(x)) {
        if (MAGNITUDE_BITS(x[i]) >= INFINITY_BITS) FAIL(coordinate, i);
        for (u32 word = 0u; word < EXTENT_WORDS; word++) {
            GLOBAL u32 *extent = &extents[EXTENT_WORDS * BATCH_OF(i) + word];
            u32 bits = to_ordered(word == EXTENT_MAX ? x[i] : -x[i]);
            if (bits > ATOMIC_LOAD(extent)) ATOMIC_MAX(extent, bits);
        }
    }
}

/* `is_too_wide` starts as 0, and is set if a batch is wider than `max_width` along `x`. */
KERNEL(check_period, IN(f32, x), IN(u32, batches), IN(u32, extents), VALUE(f32, max_width),
       INOUT(u32, is_too_wide)) {
    FOR_EACH(i, LEN(x)) {
        f32 above_min =
            x[i] + from_ordered(extents[EXTENT_WORDS * BATCH_OF(i) + EXTENT_NEGATED_MIN]);
        if (above_min > max_width) set_flag(is_too_wide);
    }
}
