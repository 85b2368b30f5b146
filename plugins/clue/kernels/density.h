/* Densities, summed exactly in units of 2^-40 of the batch's bound.
 * A term has 41 bits. It is kept as two halves, so that the inner loop adds lanes no wider than the coordinates. */

#define HALF_BITS 20
/* This many halves add up inside 32 bits. */
#define MOST_TERMS 1024u

typedef struct { vi32 high, low; } Term;

/* The exponent of the unit. No float has a bit below 2^-149, so a smaller unit would change nothing. */
FUNCTION vi32 unit_exponent(vu32 bound) {
    vi32 exponent = (vi32)(bound >> 23) - 126 - 40;
    return SELECT(exponent < -149, -149, exponent);
}

/* x * 2^exponent, in two steps since that power may be no float. */
FUNCTION vf32 scale_by(vf32 x, vi32 exponent) {
    vi32 first = exponent >> 1;
    return x * vf32_from_bits((vu32)(first + 127) << 23) * vf32_from_bits((vu32)(exponent - first + 127) << 23);
}

FUNCTION Term to_term(vf32 value, vi32 unit) {
    /* Adding 1.5 * 2^23 leaves the nearest whole number, ties to even, in the low bits. */
    const f32 rounder = 12582912.0f, half_size = (f32)(1 << HALF_BITS);
    vf32 units = scale_by(value, -unit);
    Term term;
    term.high = CONVERT(vi32, units * (1.0f / half_size));
    term.low = (vi32)(vf32_to_bits(units - CONVERT(vf32, term.high) * half_size + rounder) - f32_to_bits(rounder));
    return term;
}

/* Adds halves to a wide sum. A function could not return a vector that is wider than the registers. */
#define ADD_HALVES(sum, high, low) sum += CONVERT(vi64, high) * (1 << HALF_BITS) + CONVERT(vi64, low)

FUNCTION vi32 unit_of(GLOBAL const u32 *bounds, bool has_bounds, vu32 batch, vmask live, f32 neighbour_weight) {
    if (!has_bounds) return unit_exponent(SPLAT(vu32, MAX(f32_to_bits(1.0f), MAGNITUDE(neighbour_weight))));
    if (ALL(batch == LANE(batch, 0))) return unit_exponent(SPLAT(vu32, bounds[LANE(batch, 0)]));
    return unit_exponent(GATHER(bounds, batch, live));
}

/* For each position: what the point adds to its neighbours, and its own weight. Even weights need neither. */
KERNEL(make_terms, EXACT, IN(f32, weights), IN(u32, bounds), IN(u32, are_uneven), IN(u32, batches), IN(u32, rows),
       VALUE(f32, neighbour_weight), OUT(i32, highs, LEN(rows)), OUT(i32, lows, LEN(rows)),
       OUT(f32, own_weights, LEN(rows))) {
    FOR_EACH_LANES(i, are_uneven[0] ? LEN(rows) : 0u) {
        vmask live = LIVE(i);
        vf32 weight = gather_rows(weights, rows, LEN(rows), i);
        vu32 batch = LEN(batches) != 0u ? LOAD(batches, i, live) : SPLAT(vu32, 0u);
        Term term = to_term(weight * neighbour_weight, unit_of(bounds, true, batch, live, neighbour_weight));
        STORE(highs, i, term.high, live);
        STORE(lows, i, term.low, live);
        STORE(own_weights, i, weight, live);
    }
}

/* With even weights, each neighbour adds the term `each`. A point meets itself among them. */
FUNCTION vf32 count_terms(Points points, const Group *group, Term own, Term each, f32 most_square, u32 dims,
                          bool is_periodic) {
    EXTRAS(extras, points.rows, points.rows);
    vi32 count = SPLAT(vi32, -1);
    FOR_EACH_RUN(run, points, group) {
        FOR_EACH_CANDIDATE(it, run.first, run.end, {
            vmask is_near = squares_to(points, group, dims, is_periodic, it) <= most_square;
            if (points.has_batches) is_near &= group->batch == it.batch;
            count += SELECT(is_near, SPLAT(vi32, 1), 0);
        })
    }
    vi64 sum = SPLAT(vi64, 0);
    ADD_HALVES(sum, each.high, each.low);
    sum *= CONVERT(vi64, count);
    ADD_HALVES(sum, own.high, own.low);
    return CONVERT(vf32, sum);
}

FUNCTION vf32 sum_terms(Points points, GLOBAL const i32 *highs, GLOBAL const i32 *lows, const Group *group, Term own,
                        f32 most_square, u32 dims, bool is_periodic) {
    EXTRAS(extras, highs, lows);
    vi64 sum = SPLAT(vi64, 0);
    ADD_HALVES(sum, own.high, own.low);
    FOR_EACH_RUN(run, points, group) {
        for (u32 first = run.first; first < run.end; first += MOST_TERMS) {
            vi32 high = SPLAT(vi32, 0), low = SPLAT(vi32, 0);
            FOR_EACH_CANDIDATE(it, first, MIN(run.end, first + MOST_TERMS), {
                vmask is_near = squares_to(points, group, dims, is_periodic, it) <= most_square;
                if (points.has_batches) is_near &= group->batch == it.batch;
                high += SELECT(is_near, SPLAT(vi32, it.extra[0]), 0);
                low += SELECT(is_near, SPLAT(vi32, it.extra[1]), 0);
            })
            ADD_HALVES(sum, high, low);
        }
    }
    return CONVERT(vf32, sum);
}

/* `densities` comes in as the points' own weights, if those are uneven. */
KERNEL(sum_densities, EXACT, UNIFORM(Search, search), IN(u32, starts), IN(u32, cells), IN(u32, rows, LEN(cells)),
       IN(u32, batches), IN(f32, coords), IN(f32, weights), IN(u32, bounds), IN(u32, are_uneven), IN(i32, highs, LEN(cells)),
       IN(i32, lows, LEN(cells)), VALUE(f32, neighbour_weight), VALUE(f32, most_square), INOUT(f32, densities, LEN(cells)),
       CONSTANT(u32, dims), CONSTANT(u32, is_periodic)) {
    POINTS(points);
    /* Even weights give every batch the bound of the first row's. */
    vf32 even_weight = SPLAT(vf32, LEN(weights) != 0u ? weights[0] : 1.0f);
    vi32 even_unit = unit_of(bounds, LEN(bounds) != 0u, SPLAT(vu32, 0u), LANE_INDEX == 0u, neighbour_weight);
    Term even_own = to_term(even_weight, even_unit), each = to_term(even_weight * neighbour_weight, even_unit);
    FOR_EACH_LANES(i, LEN(rows)) {
        vmask live = LIVE(i);
        Group group;
        load_group(&group, points, dims, i, LIVE_COUNT(i));
        vi32 unit = even_unit;
        vf32 units;
        if (are_uneven[0]) {
            unit = unit_of(bounds, true, group.batch, live, neighbour_weight);
            /* A point meets itself among its neighbours, so that term is taken off beforehand. */
            Term own = to_term(LOAD(densities, i, live), unit);
            own.high -= LOAD(highs, i, live);
            own.low -= LOAD(lows, i, live);
#define SUM(dims, is_periodic) units = sum_terms(points, highs, lows, &group, own, most_square, dims, is_periodic)
            FOR_SHAPE(SUM);
        } else {
#define TALLY(dims, is_periodic) units = count_terms(points, &group, even_own, each, most_square, dims, is_periodic)
            FOR_SHAPE(TALLY);
        }
        STORE(densities, i, scale_by(units, unit), live);
    }
}

/* The same where a neighbour counts for less with its distance d: for exp(rate * d^2), or else exp(rate * d).
 * That factor is at most 1, so the batch's bound still holds. `weights` are by position. */
KERNEL(sum_shaped_densities, EXACT, UNIFORM(Search, search), IN(u32, starts), IN(u32, cells), IN(u32, rows, LEN(cells)),
       IN(u32, batches), IN(f32, coords), IN(u32, bounds), IN(f32, weights, LEN(cells)), VALUE(f32, neighbour_weight),
       VALUE(f32, most_square), VALUE(u32, is_gaussian), VALUE(f32, rate), OUT(f32, densities, LEN(cells)),
       CONSTANT(u32, dims), CONSTANT(u32, is_periodic)) {
    POINTS(points);
    FOR_EACH_LANES(i, LEN(rows)) {
        vmask live = LIVE(i);
        Group group;
        load_group(&group, points, dims, i, LIVE_COUNT(i));
        vi32 unit = unit_of(bounds, LEN(bounds) != 0u, group.batch, live, neighbour_weight);
        Term own = to_term(LOAD(weights, i, live), unit);
        vi64 sum = SPLAT(vi64, 0);
        ADD_HALVES(sum, own.high, own.low);
        FOR_EACH_RUN(run, points, (&group)) {
            for (u32 j = run.first; j < run.end; j++) {
                vf32 square = squares_at(points, &group, dims, is_periodic != 0u, j);
                vmask is_near = live & (square <= most_square) & (i + LANE_INDEX != j);
                if (points.has_batches) is_near &= group.batch == batches[j];
                if (!ANY(is_near)) continue;
                vf32 factor = exp_vf32(rate * (is_gaussian ? square : sqrt_vf32(square)));
                Term term = to_term(SELECT(is_near, weights[j] * neighbour_weight * factor, 0.0f), unit);
                ADD_HALVES(sum, term.high, term.low);
            }
        }
        STORE(densities, i, scale_by(CONVERT(vf32, sum), unit), live);
    }
}
