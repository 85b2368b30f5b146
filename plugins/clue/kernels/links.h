/* Each point's link to its nearest higher point, and the clusters that the links make.
 * A link is that point's position, or OUTLIER, or SEED of the point's own row. */

#define OUTLIER (-1)
#define SEED(row) (-2 - (row))

typedef struct { vi32 position; vf32 distance; } Nearest;

/* What a later row must exceed: an equal density is enough if it is positive. */
FUNCTION vf32 to_beat_if_later(vf32 density) { return SELECT(density > 0.0f, vf32_from_bits(vf32_to_bits(density) - 1u), density); }

/* Squares that share a root are fewer than 8 floats apart. */
FUNCTION vf32 past_ties(vf32 square) { return vf32_from_bits(vf32_to_bits(square) + 8u); }

/* Once a near point is known, few of a crowd are nearer. This passes over SIEVE at a time, and stays before `end`. */
#define SIEVE 16u
FUNCTION u32 skip_far(Points points, const Group *group, vf32 most_square, u32 dims, bool is_periodic, u32 j, u32 end) {
    for (; j + SIEVE < end; j += SIEVE) {
        vmask is_near = squares_at(points, group, dims, is_periodic, j) <= most_square;
        UNROLL for (u32 k = 1u; k < SIEVE; k++) is_near |= squares_at(points, group, dims, is_periodic, j + k) <= most_square;
        if (ANY(is_near)) break;
    }
    return j;
}

/* The whole rule, with its ties. */
FUNCTION Nearest break_ties(Points points, GLOBAL const f32 *densities, const Group *group, vi32 row, vf32 density,
                            vf32 most_square, u32 dims, bool is_periodic) {
    vf32 to_beat_later = to_beat_if_later(density);
    Nearest best = {SPLAT(vi32, OUTLIER), SPLAT(vf32, F32_INFINITY)};
    vf32 best_density = density;
    vi32 best_row = row;
    FOR_EACH_RUN(run, points, group) {
        for (u32 j = run.first; j < run.end; j++) {
            if (j % SIEVE == 0u) j = skip_far(points, group, most_square, dims, is_periodic, j, run.end);
            vf32 square = squares_at(points, group, dims, is_periodic, j);
            f32 its_density = densities[j];
            i32 its_row = (i32)points.rows[j];
            vmask is_candidate = (square <= most_square) & (its_density > SELECT(its_row > row, to_beat_later, density));
            if (points.has_batches) is_candidate &= group->batch == points.batches[j];
            if (!ANY(is_candidate)) continue;

            vf32 distance = sqrt_vf32(square);
            vmask wins_tie = (its_density > best_density) | ((its_density == best_density) & (its_row > best_row));
            vmask wins = is_candidate & ((distance < best.distance) | ((distance == best.distance) & wins_tie));
            best.position = SELECT(wins, SPLAT(vi32, j), best.position);
            best.distance = SELECT(wins, distance, best.distance);
            best_density = SELECT(wins, SPLAT(vf32, its_density), best_density);
            best_row = SELECT(wins, SPLAT(vi32, its_row), best_row);
            most_square = SELECT(wins, min_vf32(most_square, past_ties(square)), most_square);
        }
    }
    return best;
}

/* Looks for the two least squares, which takes no branch and no root. Only if they may share a root is there a tie. */
FUNCTION Nearest find_nearest(Points points, GLOBAL const f32 *densities, const Group *group, vi32 row, vf32 density,
                              vf32 most_square, u32 dims, bool is_periodic) {
    vf32 to_beat_later = to_beat_if_later(density);
    /* The bits of squares are in the squares' order, and integers have a minimum that takes one cycle. */
    vu32 least = SPLAT(vu32, INFINITE_BITS), second = least;
    vi32 position = SPLAT(vi32, OUTLIER);
    EXTRAS(extras, points.rows, densities);
    FOR_EACH_RUN(run, points, group) {
        FOR_EACH_CANDIDATE(it, run.first, run.end, {
            vmask is_later = (i32)it.extra[0] > row;
            vmask is_higher = f32_from_bits(it.extra[1]) > SELECT(is_later, to_beat_later, density);
            if (points.has_batches) is_higher &= group->batch == it.batch;
            vu32 square = vf32_to_bits(squares_to(points, group, dims, is_periodic, it)) | SELECT(is_higher, SPLAT(vu32, 0u), U32_MAX);
            position = SELECT(square < least, SPLAT(vi32, it.position), position);
            second = min_vu32(second, max_vu32(least, square));
            least = min_vu32(least, square);
        })
    }
    vmask is_found = vf32_from_bits(least) <= most_square;
    if (ANY(is_found & (second - least <= 8u))) {
        most_square = SELECT(is_found, min_vf32(most_square, past_ties(vf32_from_bits(least))), -1.0f);
        return break_ties(points, densities, group, row, density, most_square, dims, is_periodic);
    }
    Nearest best = {SELECT(is_found, position, OUTLIER), SELECT(is_found, sqrt_vf32(vf32_from_bits(least)), F32_INFINITY)};
    return best;
}

/* `seeds` starts as zeros, and gets a 1 at each seed's row. `distances` may be empty. */
KERNEL(link_points, UNIFORM(Search, search), IN(u32, starts), IN(u32, cells), IN(u32, rows, LEN(cells)),
       IN(u32, batches), IN(f32, coords), IN(f32, densities, LEN(cells)), VALUE(f32, rhoc), VALUE(f32, seed_square),
       VALUE(f32, other_square), OUT(i32, links, LEN(cells)), INOUT(u32, seeds, LEN(cells)), OUT(f32, distances),
       CONSTANT(u32, dims), CONSTANT(u32, is_periodic)) {
    POINTS(points);
    FOR_EACH_LANES(i, LEN(rows)) {
        vmask live = LIVE(i);
        Group group;
        load_group(&group, points, dims, i, LIVE_COUNT(i));
        vi32 row = (vi32)LOAD(rows, i, live);
        vf32 density = LOAD(densities, i, live);
        vmask is_dense = density >= rhoc;
        vf32 most_square = SELECT(live, SELECT(is_dense, SPLAT(vf32, seed_square), other_square), -1.0f);
        Nearest nearest;
#define FIND(dims, is_periodic) \
    nearest = find_nearest(points, densities, &group, row, density, most_square, dims, is_periodic)
        FOR_SHAPE(FIND);
        vmask is_seed = live & is_dense & (nearest.position == OUTLIER);
        STORE(links, i, SELECT(is_seed, SEED(row), nearest.position), live);
        FOR_EACH_LANE(l, is_seed) seeds[LANE(row, l)] = 1u;
        if (LEN(distances) != 0u) STORE(distances, i, nearest.distance, live);
    }
}

/* `numbers` is the scan of the seeds. Each walk halves the chain that it follows, so that long chains cost little.
 * Threads race to do that, but whichever link wins leads to the same root. */
KERNEL(label_points, IN(u32, positions), INOUT(i32, links, LEN(positions)), IN(u32, numbers, LEN(positions)),
       OUT(i32, cluster_ids, LEN(positions)), OUT(u8, is_seed, LEN(positions)), UNORDERED(links)) {
    FOR_EACH(row, LEN(positions)) {
        PREFETCH(links, positions[MIN(row + 24u, LEN(positions) - 1u)]);
        u32 at = positions[row];
        i32 link = ATOMIC_LOAD(&links[at]);
        is_seed[row] = link == SEED((i32)row);
        /* Most chains are short, and a branch on their ends would be a guess. */
        UNROLL for (u32 step = 0u; step < 3u; step++) {
            at += ((u32)link - at) & (u32)~(link >> 31);
            link = ATOMIC_LOAD(&links[at]);
        }
        while (link >= 0) {
            link = ATOMIC_LOAD(&links[link]);
            if (link < 0) break;
            ATOMIC_STORE(&links[at], link);
            at = (u32)link;
            link = ATOMIC_LOAD(&links[at]);
        }
        cluster_ids[row] = link == OUTLIER ? -1 : (i32)numbers[SEED(link)];
    }
}
