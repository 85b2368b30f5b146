/* Each point's link to its nearest higher point, and the clusters that the links make. */

/* A link is the position of the point followed, or OUTLIER, or SEED_LINK of the point's own row. */
#define OUTLIER (-1)
#define SEED_LINK(row) (-2 - (row))
#define SEED_ROW(link) (-2 - (link))

/* A `max_square` that no candidate is within. */
#define MATCH_NOTHING (-1.0f)

typedef struct {
    vi32 position;
    vf32 distance;
} Nearest;

/* The density that a later row must exceed to be higher. An equal density is enough if it is
 * positive, so that is the float just below. */
FUNCTION vf32 threshold_for_later_rows(vf32 density) {
    return SELECT(density > 0.0f, vf32_from_bits(vf32_to_bits(density) - 1u), density);
}

/* Squares whose roots round to the same distance are fewer than this many floats apart. */
#define TIE_ULPS 8u

/* An upper bound on the squares that have the same root as `square`. */
FUNCTION vf32 max_tied_square(vf32 square) {
    return vf32_from_bits(vf32_to_bits(square) + TIE_ULPS);
}

#define SKIP_CHUNK 16u

/* Skips whole chunks of positions from `j` on that have no point within `max_square`, and stops
 * before `end`. Once a near point is known, few in a crowded cell are nearer. */
FUNCTION u32 skip_far(Points points, const Group *group, vf32 max_square, u32 dims,
                      bool is_periodic, u32 j, u32 end) {
    for (; j + SKIP_CHUNK < end; j += SKIP_CHUNK) {
        vmask is_near = squares_at(points, group, dims, is_periodic, j) <= max_square;
        UNROLL for (u32 k = 1u; k < SKIP_CHUNK; k++) {
            is_near |= squares_at(points, group, dims, is_periodic, j + k) <= max_square;
        }
        if (ANY(is_near)) break;
    }
    return j;
}

/* The slow path, with the whole rule: equal distances go to the higher density, and then to the
 * later row. */
FUNCTION Nearest break_ties(Points points, GLOBAL const f32 *densities, const Group *group,
                            vi32 row, vf32 density, vf32 max_square, u32 dims, bool is_periodic) {
    vf32 later_threshold = threshold_for_later_rows(density);
    Nearest best = {SPLAT(vi32, OUTLIER), SPLAT(vf32, F32_INFINITY)};
    vf32 best_density = density;
    vi32 best_row = row;
    FOR_EACH_RUN(run, points, group) {
        for (u32 j = run.first; j < run.end; j++) {
            if (j % SKIP_CHUNK == 0u) {
                j = skip_far(points, group, max_square, dims, is_periodic, j, run.end);
            }
            vf32 square = squares_at(points, group, dims, is_periodic, j);
            f32 other_density = densities[j];
            i32 other_row = (i32)points.rows[j];
            vmask is_candidate =
                (square <= max_square) &
                (other_density > SELECT(other_row > row, later_threshold, density));
            if (points.has_batches) is_candidate &= group->batch == points.batches[j];
            if (!ANY(is_candidate)) continue;

            vf32 distance = sqrt_vf32(square);
            vmask wins_tie = (other_density > best_density) |
                             ((other_density == best_density) & (other_row > best_row));
            vmask wins = is_candidate &
                         ((distance < best.distance) | ((distance == best.distance) & wins_tie));
            best.position = SELECT(wins, SPLAT(vi32, j), best.position);
            best.distance = SELECT(wins, distance, best.distance);
            best_density = SELECT(wins, SPLAT(vf32, other_density), best_density);
            best_row = SELECT(wins, SPLAT(vi32, other_row), best_row);
            max_square = SELECT(wins, min_vf32(max_square, max_tied_square(square)), max_square);
        }
    }
    return best;
}

/* The fast path looks for the two smallest squares, which takes no branch and no root. There can
 * be a tie only if those two may have the same root. */
FUNCTION Nearest find_nearest(Points points, GLOBAL const f32 *densities, const Group *group,
                              vi32 row, vf32 density, vf32 max_square, u32 dims, bool is_periodic) {
    vf32 later_threshold = threshold_for_later_rows(density);
    /* Squares are compared by their bits, since an integer minimum takes one cycle. */
    vu32 smallest = SPLAT(vu32, INFINITY_BITS);
    vu32 second = smallest;
    vi32 position = SPLAT(vi32, OUTLIER);
    Extras extras = EXTRAS_FROM(points.rows, densities);
    FOR_EACH_RUN(run, points, group) {
        FOR_EACH_CANDIDATE(other, run.first, run.end, {
            vmask is_later = (i32)other.extra[0] > row;
            vmask is_higher =
                f32_from_bits(other.extra[1]) > SELECT(is_later, later_threshold, density);
            if (points.has_batches) is_higher &= group->batch == other.batch;
            /* A point that is not higher gets all ones, and so is never the smallest. */
            vu32 square = vf32_to_bits(squares_to(points, group, dims, is_periodic, other)) |
                          SELECT(is_higher, SPLAT(vu32, 0u), U32_MAX);
            position = SELECT(square < smallest, SPLAT(vi32, other.position), position);
            second = min_vu32(second, max_vu32(smallest, square));
            smallest = min_vu32(smallest, square);
        })
    }

    vmask is_found = vf32_from_bits(smallest) <= max_square;
    if (ANY(is_found & (second - smallest <= TIE_ULPS))) {
        max_square = SELECT(is_found,
                            min_vf32(max_square, max_tied_square(vf32_from_bits(smallest))),
                            MATCH_NOTHING);
        return break_ties(points, densities, group, row, density, max_square, dims, is_periodic);
    }
    Nearest best = {SELECT(is_found, position, OUTLIER),
                    SELECT(is_found, sqrt_vf32(vf32_from_bits(smallest)), F32_INFINITY)};
    return best;
}

/* Links each point to its nearest higher one: within `dense_square` if its density is `rhoc` or
 * more, and otherwise within `sparse_square`.
 * `seeds` starts as zeros, and gets a 1 at each seed's row. `distances` may be empty. */
KERNEL(link_points, UNCHECKED, UNIFORM(Search, search), IN(u32, cell_starts), IN(u32, cells),
       IN(u32, rows, LEN(cells)), IN(u32, batches), IN(f32, coords), IN(f32, densities, LEN(cells)),
       VALUE(f32, rhoc), VALUE(f32, dense_square), VALUE(f32, sparse_square),
       OUT(i32, links, LEN(cells)), INOUT(u32, seeds, LEN(cells)), OUT(f32, distances),
       CONSTANT(u32, dims), CONSTANT(u32, is_periodic)) {
    Points points = POINTS_FROM_PARAMETERS;
    FOR_EACH_LANES(i, LEN(rows)) {
        vmask live = LIVE(i);
        Group group;
        load_group(&group, points, dims, i, LIVE_COUNT(i));
        vi32 row = (vi32)LOAD(rows, i, live);
        vf32 density = LOAD(densities, i, live);
        vmask is_dense = density >= rhoc;
        vf32 max_square =
            SELECT(live, SELECT(is_dense, SPLAT(vf32, dense_square), sparse_square), MATCH_NOTHING);

        Nearest nearest;
#define FIND_NEAREST(dims, is_periodic)                                                            \
    nearest = find_nearest(points, densities, &group, row, density, max_square, dims, is_periodic)
        SPECIALISE(FIND_NEAREST)

        vmask is_seed = live & is_dense & (nearest.position == OUTLIER);
        STORE(links, i, SELECT(is_seed, SEED_LINK(row), nearest.position), live);
        FOR_EACH_LANE(lane, is_seed) {
            seeds[LANE(row, lane)] = 1u;
        }
        if (LEN(distances) != 0u) STORE(distances, i, nearest.distance, live);
    }
}

/* Most chains end within this many links. A branch on their ends would often be mispredicted. */
#define BRANCHLESS_STEPS 3u

/* Follows each row's links to a seed or an outlier. `seed_numbers` is the scan of the seeds.
 *
 * Each walk halves the path that it follows, so long chains cost little. Threads race to do that,
 * but whichever link wins leads to the same root. */
KERNEL(label_points, UNCHECKED, IN(u32, positions), INOUT(i32, links, LEN(positions)),
       IN(u32, seed_numbers, LEN(positions)), OUT(i32, cluster_ids, LEN(positions)),
       OUT(u8, is_seed, LEN(positions)), UNORDERED(links)) {
    FOR_EACH(row, LEN(positions)) {
        PREFETCH(links, positions[MIN(row + PREFETCH_DISTANCE, LEN(positions) - 1u)]);
        u32 position = positions[row];
        i32 link = ATOMIC_LOAD(&links[position]);
        is_seed[row] = link == SEED_LINK((i32)row);

        UNROLL for (u32 step = 0u; step < BRANCHLESS_STEPS; step++) {
            /* Moves to `link`, unless that is negative. */
            position += ((u32)link - position) & (u32)~(link >> 31);
            link = ATOMIC_LOAD(&links[position]);
        }
        while (link >= 0) {
            link = ATOMIC_LOAD(&links[link]);
            if (link < 0) break;
            ATOMIC_STORE(&links[position], link);
            position = (u32)link;
            link = ATOMIC_LOAD(&links[position]);
        }
        cluster_ids[row] = link == OUTLIER ? -1 : (i32)seed_numbers[SEED_ROW(link)];
    }
}
