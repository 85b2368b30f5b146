/* Rescores the roads that have only their cell's three hits.
 *
 * No further hit confirms such a triplet, but a true one starts where longer roads do. So a
 * histogram of their z0 takes the place of the beam spot in its score.
 *
 * A frame's histogram has a bin for each of its hits, and wraps around. It so needs little memory
 * however small the frames are, and they never mix. */

#define ORIGIN_BIN_MM 0.1f
/* How far the z0 of a longer road is from its vertex, with the rounding to a bin. */
#define ORIGIN_BLUR_MM 0.07f
/* A triplet looks at the bins within this many of its errors, and no more than so many. */
#define ORIGIN_SIGMAS 2.5f
#define MAX_ORIGIN_BINS 50
/* The share of the particles that come from no vertex of longer roads. */
#define LONE_SHARE 0.05f

/* Where a road starts, from its first two hits. */
typedef struct {
    u32 hit_count;
    u32 first_layer;
    u32 first_hit;
    /* At the beam line. */
    Helix helix;
} Origin;

FUNCTION Origin find_origin(const u32 *road_hits, u32 stride, u32 layers, f32 curvature,
                            const f32 *x, const f32 *y, const f32 *z) {
    Origin origin = {0u};
    u32 second_hit = 0u;
    for (u32 layer = 0u; layer < layers; layer++) {
        u32 hit = road_hits[layer * stride];
        if (hit == NO_HIT) continue;
        if (origin.hit_count == 0u) {
            origin.first_layer = layer;
            origin.first_hit = hit;
        }
        if (origin.hit_count == 1u) second_hit = hit;
        origin.hit_count++;
    }
    Helix helix = helix_through(POINT_OF(origin.first_hit), POINT_OF(second_hit), curvature);
    origin.helix = advance(helix, step_to_point(helix, ORIGIN));
    return origin;
}

FUNCTION i32 nearest_bin(f32 z0) { return (i32)floorf(z0 / ORIGIN_BIN_MM + 0.5f); }

/* Where a bin is in the histogram of the frame whose hits are `frame_hits`. */
FUNCTION u32 bin_position(View frame_hits, i32 bin) {
    return frame_hits.first + ((u32)bin + (u32)I32_MAX) % VIEW_LEN(frame_hits);
}

#define HITS_OF_FRAME(frame)                                                                       \
    VIEW_RANGE(bins, (frame) * layers * bins_per_group, ((frame) + 1u) * layers * bins_per_group)

/* Counts the longer roads that are likelier than not. `histograms` has an element for each hit, and
 * `totals` one for each frame. Both start as zeros. */
KERNEL(count_origins, IN(u32, hits), IN(f32, curvatures), IN(f32, scores, LEN(curvatures)),
       IN(f32, x), IN(f32, y, LEN(x)), IN(f32, z, LEN(x)), IN(u32, frame, LEN(x)), IN(u32, bins),
       IN(i64, frames), INOUT(u32, histograms), INOUT(u32, totals), CONSTANT(u32, layers)) {
    u32 bins_per_group = BINS_PER_GROUP;
    FOR_EACH(road, LEN(scores)) {
        if (!(scores[road] < 0.0f)) continue;
        Origin origin = find_origin(hits + road, ROAD_STRIDE, layers, curvatures[road], x, y, z);
        if (origin.hit_count == CELL_COLUMNS) continue;

        u32 own_frame = frame[origin.first_hit];
        View frame_hits = HITS_OF_FRAME(own_frame);
        ATOMIC_ADD(&histograms[bin_position(frame_hits, nearest_bin(origin.helix.at.z))], 1u);
        ATOMIC_ADD(&totals[own_frame], 1u);
    }
}

KERNEL(rescore_triplets, IN(u32, hits), IN(f32, curvatures), IN(f32, scores, LEN(curvatures)),
       IN(f32, x), IN(f32, y, LEN(x)), IN(f32, z, LEN(x)), IN(u32, frame, LEN(x)), IN(u32, bins),
       IN(i64, frames), IN(f32, layer_table), IN(u32, histograms), IN(u32, totals),
       OUT(f32, new_scores, LEN(curvatures)), CONSTANT(u32, layers), CONSTANT(f32, k_per_gev),
       CONSTANT(f32, z0_max)) {
    u32 bins_per_group = BINS_PER_GROUP;
    FOR_EACH(road, LEN(scores)) {
        new_scores[road] = scores[road];
        Origin origin = find_origin(hits + road, ROAD_STRIDE, layers, curvatures[road], x, y, z);
        u32 own_frame = frame[origin.first_hit];
        if (origin.hit_count != CELL_COLUMNS || totals[own_frame] == 0u) continue;

        /* Scattering in the first hit's layer outweighs that in earlier ones. */
        Layer layer = read_layer(layer_table, layers, origin.first_layer);
        f32 secant_square = 1.0f + square(origin.helix.slope);
        f32 lever = layer.r_middle * curvatures[road] / k_per_gev;
        f32 secant_cube = secant_square * sqrtf(secant_square);
        f32 variance = layer.scattering_variance * square(lever) * secant_cube;
        /* Going back to the beam line about doubles a hit's error. */
        f32 error = sqrtf(variance + 4.0f * layer.z_variance + square(ORIGIN_BLUR_MM));

        f32 z0 = origin.helix.at.z;
        View frame_hits = HITS_OF_FRAME(own_frame);
        i32 reach = MIN(nearest_bin(ORIGIN_SIGMAS * error), MAX_ORIGIN_BINS);
        f32 near = 0.0f;
        for (i32 step = -reach; step <= reach; step++) {
            i32 bin = nearest_bin(z0) + step;
            f32 pull = ((f32)bin * ORIGIN_BIN_MM - z0) / error;
            near += (f32)histograms[bin_position(frame_hits, bin)] * expf(-0.5f * square(pull));
        }
        f32 density = near / (SQRT_TWO_PI * error * (f32)totals[own_frame]);
        f32 bonus = 2.0f * logf(density / spot_density(z0, z0_max) + LONE_SHARE);
        new_scores[road] -= MIN(bonus, MAX_VERTEX_BONUS);
    }
}
