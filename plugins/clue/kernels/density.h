/* Densities, summed exactly in fixed point with one unit for each batch.
 *
 * A density of few units is "faint": a far larger weight elsewhere in its batch has rounded it
 * away. It is summed again, with a unit that comes from its own terms. */

/* A density of fewer units than this, 2^20, is faint. */
#define FAINT_UNITS 1048576.0f

/* The exponent of each lane's unit. Without bounds, every weight is 1. */
FUNCTION vi32 batch_unit(GLOBAL const u32 *bounds, bool has_bounds, vu32 batch, vmask live,
                         f32 neighbour_weight) {
    if (!has_bounds) {
        return unit_exponent(SPLAT(vu32, MAX(f32_to_bits(1.0f), MAGNITUDE_BITS(neighbour_weight))));
    }
    if (ALL(batch == LANE(batch, 0))) return unit_exponent(SPLAT(vu32, bounds[LANE(batch, 0)]));
    return unit_exponent(GATHER(bounds, batch, live));
}

/* For each position: the term that the point adds to its neighbours, and its own weight. Equal
 * weights need neither. `has_rounded` starts as 0, and stays so only if every term is exact. */
KERNEL(make_terms, EXACT, IN(f32, weights), IN(u32, bounds), IN(u32, weights_differ),
       IN(u32, batches), IN(u32, rows), VALUE(f32, neighbour_weight),
       OUT(i32, high_halves, LEN(rows)), OUT(i32, low_halves, LEN(rows)),
       OUT(f32, own_weights, LEN(rows)), INOUT(u32, has_rounded)) {
    FOR_EACH_LANES(i, weights_differ[0] ? LEN(rows) : 0u) {
        vmask live = LIVE(i);
        vf32 weight = gather_rows(weights, rows, LEN(rows), i);
        vu32 batch = LEN(batches) != 0u ? LOAD(batches, i, live) : SPLAT(vu32, 0u);
        vi32 unit = batch_unit(bounds, true, batch, live, neighbour_weight);
        vf32 product = weight * neighbour_weight;
        Term term = to_term(product, unit);
        if (ANY(may_round(weight, unit) | may_round(product, unit))) set_flag(has_rounded);
        STORE(high_halves, i, term.high, live);
        STORE(low_halves, i, term.low, live);
        STORE(own_weights, i, weight, live);
    }
}

/* A group's densities in units, for equal weights: `own`, and `each` for every neighbour. */
FUNCTION vf32 count_terms(Points points, const Group *group, Term own, Term each, f32 dc_square,
                          u32 dims, bool is_periodic) {
    Extras extras = EXTRAS_FROM(points.rows, points.rows);
    /* A point finds itself among its neighbours. */
    vi32 count = SPLAT(vi32, -1);
    FOR_EACH_RUN(run, points, group) {
        FOR_EACH_CANDIDATE(other, run.first, run.end, {
            vmask is_near = squares_to(points, group, dims, is_periodic, other) <= dc_square;
            if (points.has_batches) is_near &= group->batch == other.batch;
            count += SELECT(is_near, SPLAT(vi32, 1), 0);
        })
    }

    vi64 sum = SPLAT(vi64, 0);
    ADD_HALVES(sum, each.high, each.low);
    sum *= CONVERT(vi64, count);
    ADD_HALVES(sum, own.high, own.low);
    return CONVERT(vf32, sum);
}

/* A group's densities in units, for weights that differ: `own`, and the term of every point within
 * `dc_square`. */
FUNCTION vf32 sum_terms(Points points, GLOBAL const i32 *high_halves, GLOBAL const i32 *low_halves,
                        const Group *group, Term own, f32 dc_square, u32 dims, bool is_periodic) {
    Extras extras = EXTRAS_FROM(high_halves, low_halves);
    vi64 sum = SPLAT(vi64, 0);
    ADD_HALVES(sum, own.high, own.low);
    FOR_EACH_RUN(run, points, group) {
        for (u32 first = run.first; first < run.end; first += MAX_HALVES_PER_SUM) {
            vi32 high = SPLAT(vi32, 0);
            vi32 low = SPLAT(vi32, 0);
            FOR_EACH_CANDIDATE(other, first, MIN(run.end, first + MAX_HALVES_PER_SUM), {
                vmask is_near = squares_to(points, group, dims, is_periodic, other) <= dc_square;
                if (points.has_batches) is_near &= group->batch == other.batch;
                high += SELECT(is_near, SPLAT(vi32, other.extra[0]), 0);
                low += SELECT(is_near, SPLAT(vi32, other.extra[1]), 0);
            })
            ADD_HALVES(sum, high, low);
        }
    }
    return CONVERT(vf32, sum);
}

/* The factor on a neighbour at distance d: 1, exp(rate * d^2), or exp(rate * d). */
#define SHAPE_FLAT 0u
#define SHAPE_GAUSSIAN 1u
#define SHAPE_EXPONENTIAL 2u

/* All that a neighbour's term depends on. */
typedef struct {
    /* By row. */
    GLOBAL const f32 *weights;
    bool has_weights;
    f32 neighbour_weight;
    f32 dc_square;
    u32 shape;
    f32 rate;
} Weighting;

FUNCTION vf32 load_own_weights(Points points, Weighting weighting, u32 first, vmask live) {
    if (!weighting.has_weights) return SPLAT(vf32, 1.0f);
    return GATHER(weighting.weights, LOAD(points.rows, first, live), live);
}

/* The lanes of the group at position `first` for which `j` is another point within `dc`. */
FUNCTION vmask is_neighbour(Points points, Weighting weighting, const Group *group, u32 first,
                            u32 j, vf32 square) {
    vmask is_near = (square <= weighting.dc_square) & (first + LANE_INDEX != j);
    if (points.has_batches) is_near &= group->batch == points.batches[j];
    return is_near;
}

/* What the point at position `j` adds to a neighbour at the squared distance `square`. */
FUNCTION vf32 contribution(Points points, Weighting weighting, u32 j, vf32 square) {
    f32 weight = weighting.has_weights ? weighting.weights[points.rows[j]] : 1.0f;
    vf32 product = SPLAT(vf32, weight * weighting.neighbour_weight);
    if (weighting.shape == SHAPE_FLAT) return product;
    return product * exp_vf32(weighting.rate *
                              (weighting.shape == SHAPE_GAUSSIAN ? square : sqrt_vf32(square)));
}

/* The densities of the `live` lanes of the group at position `first`, in units of 2^`unit`. */
FUNCTION vf32 sum_contributions(Points points, Weighting weighting, const Group *group, u32 first,
                                vmask live, vi32 unit, u32 dims, bool is_periodic) {
    Term own = to_term(SELECT(live, load_own_weights(points, weighting, first, live), 0.0f), unit);
    vi64 sum = SPLAT(vi64, 0);
    ADD_HALVES(sum, own.high, own.low);
    FOR_EACH_RUN(run, points, group) {
        for (u32 j = run.first; j < run.end; j++) {
            vf32 square = squares_at(points, group, dims, is_periodic, j);
            vmask is_near = live & is_neighbour(points, weighting, group, first, j, square);
            if (!ANY(is_near)) continue;
            Term term =
                to_term(SELECT(is_near, contribution(points, weighting, j, square), 0.0f), unit);
            ADD_HALVES(sum, term.high, term.low);
        }
    }
    return CONVERT(vf32, sum);
}

/* The densities of the `live` lanes, each summed with a unit from its own largest term. */
FUNCTION vf32 sum_faint(Points points, Weighting weighting, const Group *group, u32 first,
                        vmask live, u32 dims, bool is_periodic) {
    vf32 largest = abs_vf32(load_own_weights(points, weighting, first, live));
    FOR_EACH_RUN(run, points, group) {
        for (u32 j = run.first; j < run.end; j++) {
            vf32 square = squares_at(points, group, dims, is_periodic, j);
            vmask is_near = live & is_neighbour(points, weighting, group, first, j, square);
            if (!ANY(is_near)) continue;
            vf32 magnitude = abs_vf32(contribution(points, weighting, j, square));
            largest = max_vf32(largest, SELECT(is_near, magnitude, 0.0f));
        }
    }

    vi32 unit = unit_exponent(vf32_to_bits(largest));
    vf32 units = sum_contributions(points, weighting, group, first, live, unit, dims, is_periodic);
    return scale_by(units, unit);
}

/* The densities where all neighbours count alike. `densities` comes in as the points' own weights,
 * if those differ. */
KERNEL(sum_densities, EXACT, UNCHECKED, UNIFORM(Search, search), IN(u32, cell_starts), IN(u32, cells),
       IN(u32, rows, LEN(cells)), IN(u32, batches), IN(f32, coords), IN(f32, weights),
       IN(u32, bounds), IN(u32, weights_differ), IN(i32, high_halves, LEN(cells)),
       IN(i32, low_halves, LEN(cells)), IN(u32, has_rounded), VALUE(f32, neighbour_weight),
       VALUE(f32, dc_square), INOUT(f32, densities, LEN(cells)), CONSTANT(u32, dims),
       CONSTANT(u32, is_periodic),
       ERROR(overflow,
             "the density in that row is too large for f32; scale the weights and rhoc down")) {
    Points points = POINTS_FROM_PARAMETERS;
    Weighting weighting = {
        weights, LEN(weights) != 0u, neighbour_weight, dc_square, SHAPE_FLAT, 0.0f};

    /* If the weights are equal, every batch has the bound of the first row's. */
    vf32 equal_weight = SPLAT(vf32, LEN(weights) != 0u ? weights[0] : 1.0f);
    vi32 equal_unit =
        batch_unit(bounds, LEN(bounds) != 0u, SPLAT(vu32, 0u), LANE_INDEX == 0u, neighbour_weight);
    Term equal_own = to_term(equal_weight, equal_unit);
    Term equal_each = to_term(equal_weight * neighbour_weight, equal_unit);

    FOR_EACH_LANES(i, LEN(rows)) {
        vmask live = LIVE(i);
        Group group;
        load_group(&group, points, dims, i, LIVE_COUNT(i));
        vi32 unit = equal_unit;
        vf32 units;
        if (weights_differ[0]) {
            unit = batch_unit(bounds, true, group.batch, live, neighbour_weight);
            /* A point finds itself among its neighbours, so that term is subtracted beforehand. */
            Term own = to_term(LOAD(densities, i, live), unit);
            own.high -= LOAD(high_halves, i, live);
            own.low -= LOAD(low_halves, i, live);
#define SUM_TERMS(dims, is_periodic)                                                               \
    units = sum_terms(points, high_halves, low_halves, &group, own, dc_square, dims, is_periodic)
            SPECIALISE(SUM_TERMS)
        } else {
#define COUNT_TERMS(dims, is_periodic)                                                             \
    units = count_terms(points, &group, equal_own, equal_each, dc_square, dims, is_periodic)
            SPECIALISE(COUNT_TERMS)
        }

        vf32 density = scale_by(units, unit);
        vmask is_faint = live & (abs_vf32(units) < FAINT_UNITS);
        /* Exact terms would give the same sum again, so weights of 0 cost no second search. */
        if (ANY(is_faint) && (has_rounded[0] || !weights_differ[0])) {
            vf32 finer = sum_faint(points, weighting, &group, i, is_faint, dims, is_periodic != 0u);
            density = SELECT(is_faint, finer, density);
        }
        STORE(densities, i, density, live);
        FOR_EACH_LANE(lane, live & NOT(IS_FINITE(density))) {
            FAIL(overflow, rows[i + lane]);
        }
    }
}

/* The densities where a neighbour counts for less with its distance. That factor is at most 1, so
 * the batch's bound still holds. */
KERNEL(sum_shaped_densities, EXACT, UNIFORM(Search, search), IN(u32, cell_starts), IN(u32, cells),
       IN(u32, rows, LEN(cells)), IN(u32, batches), IN(f32, coords), IN(u32, bounds),
       IN(f32, weights), VALUE(f32, neighbour_weight), VALUE(f32, dc_square),
       VALUE(u32, is_gaussian), VALUE(f32, rate), OUT(f32, densities, LEN(cells)),
       CONSTANT(u32, dims), CONSTANT(u32, is_periodic),
       ERROR(overflow,
             "the density in that row is too large for f32; scale the weights and rhoc down")) {
    Points points = POINTS_FROM_PARAMETERS;
    u32 shape = is_gaussian ? SHAPE_GAUSSIAN : SHAPE_EXPONENTIAL;
    Weighting weighting = {weights, LEN(weights) != 0u, neighbour_weight, dc_square, shape, rate};
    FOR_EACH_LANES(i, LEN(rows)) {
        vmask live = LIVE(i);
        Group group;
        load_group(&group, points, dims, i, LIVE_COUNT(i));
        vi32 unit = batch_unit(bounds, LEN(bounds) != 0u, group.batch, live, neighbour_weight);
        vf32 units =
            sum_contributions(points, weighting, &group, i, live, unit, dims, is_periodic != 0u);

        vf32 density = scale_by(units, unit);
        vmask is_faint = live & (abs_vf32(units) < FAINT_UNITS);
        if (ANY(is_faint)) {
            vf32 finer = sum_faint(points, weighting, &group, i, is_faint, dims, is_periodic != 0u);
            density = SELECT(is_faint, finer, density);
        }
        STORE(densities, i, density, live);
        FOR_EACH_LANE(lane, live & NOT(IS_FINITE(density))) {
            FAIL(overflow, rows[i + lane]);
        }
    }
}
