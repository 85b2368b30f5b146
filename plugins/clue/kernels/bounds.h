/* What must be known of each batch first: the scale of its weights, and the extent of its coordinates. */

#define BATCH_OF(i) (LEN(batches) != 0u ? batches[i] : 0u)
#define MAGNITUDE(x) (f32_to_bits(x) & 0x7fffffffu)
#define INFINITE_BITS 0x7f800000u

/* Raises each batch's bound to the bits of its largest weight or product, rounded down to a power of two.
 * Few rows then find a bound to raise, and a first run over every `step`th row leaves almost none.
 * `are_uneven` starts as a zero, and is set if any two weights differ. */
KERNEL(bound_weights, IN(f32, weights), IN(u32, batches), INOUT(u32, bounds), INOUT(u32, are_uneven),
       VALUE(f32, neighbour_weight), VALUE(u32, step),
       ERROR(weight, "the weight in that row, or its product with neighbour_weight, is not finite")) {
    FOR_EACH_LANES(i, LEN(weights) / step) {
        vmask live = LIVE(i);
        vu32 row = (i + LANE_INDEX) * step;
        vf32 weight = step == 1u ? LOAD(weights, i, live) : GATHER(weights, row, live);
        if (ATOMIC_LOAD(&are_uneven[0]) == 0u && ANY(live & (weight != weights[0]))) ATOMIC_STORE(&are_uneven[0], 1u);
        vu32 batch = SPLAT(vu32, 0u);
        if (LEN(batches) != 0u) batch = step == 1u ? LOAD(batches, i, live) : GATHER(batches, row, live);
        vu32 own = vf32_to_bits(weight) & 0x7fffffffu, product = vf32_to_bits(weight * neighbour_weight) & 0x7fffffffu;
        vu32 bits = SELECT(own > product, own, product);
        bits = SELECT(bits > 0x007fffffu, bits & INFINITE_BITS, bits);
        u32 known = ATOMIC_LOAD(&bounds[LANE(batch, 0)]);
        FOR_EACH_LANE(l, live & ((batch != LANE(batch, 0)) | (bits > known))) {
            GLOBAL u32 *bound = &bounds[LANE(batch, l)];
            if (LANE(bits, l) == INFINITE_BITS) {
                if (step == 1u) FAIL(weight, i + l);
            } else if (LANE(bits, l) > ATOMIC_LOAD(bound)) {
                ATOMIC_MAX(bound, LANE(bits, l));
            }
        }
    }
}

/* Unsigned numbers in the order of the floats. */
FUNCTION u32 to_ordered(f32 x) { return f32_to_bits(x) ^ (f32_to_bits(x) >> 31 ? U32_MAX : 0x80000000u); }
FUNCTION f32 from_ordered(u32 bits) { return f32_from_bits(bits ^ (bits >> 31 ? 0x80000000u : U32_MAX)); }

/* `extents` starts as zeros, and gets two for each batch: the largest `x` and the largest `-x`. */
KERNEL(find_extents, IN(f32, x), IN(u32, batches), INOUT(u32, extents),
       ERROR(coordinate, "a coordinate in that row is not finite")) {
    FOR_EACH(i, LEN(x)) {
        if (MAGNITUDE(x[i]) >= INFINITE_BITS) FAIL(coordinate, i);
        for (u32 side = 0u; side < 2u; side++) {
            GLOBAL u32 *extent = &extents[2u * BATCH_OF(i) + side];
            u32 own = to_ordered(side == 0u ? x[i] : -x[i]);
            if (own > ATOMIC_LOAD(extent)) ATOMIC_MAX(extent, own);
        }
    }
}

KERNEL(check_period, IN(f32, x), IN(u32, batches), IN(u32, extents), VALUE(f32, period),
       ERROR(span, "a periodic coordinate in that row is more than its period above the lowest of its batch")) {
    FOR_EACH(i, LEN(x)) {
        if (x[i] + from_ordered(extents[2u * BATCH_OF(i) + 1u]) > period) FAIL(span, i);
    }
}
