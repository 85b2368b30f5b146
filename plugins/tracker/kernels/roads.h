/* Roads: cells that a Kalman filter has followed outwards, through all layers. */

/* A road has its hits, and then these. */
#define ROAD_CHI2 0u
#define ROAD_SCORE 1u
#define ROAD_CURVATURE 2u
#define ROAD_CURVATURE_ERROR 3u
#define ROAD_VALUES 4u

/* The most that a vertex can take off the score of a triplet, as triplets.h explains. */
#define MAX_VERTEX_BONUS 8.0f

/* The variances of a hit's residuals, for a track that is at its layer. */
FUNCTION Pair residual_variances(const Track *track, Layer layer) {
    Pair variances = hit_variances(track->helix, layer);
    variances.offset += COV(track, OFFSET, OFFSET);
    variances.z += COV(track, Z, Z);
    return variances;
}

/* The most that a hit may add to the score. It must be likelier than a hole, where one is allowed,
 * and the last must bring the road below MAX_SCORE. That keeps the windows small in a dense
 * event. */
FUNCTION f32 max_hit_score(f32 score, bool may_miss, bool is_last) {
    return may_miss ? HOLE_SCORE : is_last ? MAX_SCORE - score : INFINITY;
}

/* The hit of a group that agrees best with a helix at its layer's middle, or NO_HIT. */
FUNCTION u32 closest_hit(Helix helix, Pair variances, f32 max_chi2, Layer layer, const f32 *x,
                         const f32 *y, const f32 *z, const u32 *bins, u32 bins_per_group,
                         u32 group) {
    if (!(max_chi2 > 0.0f)) return NO_HIT;

    /* The track goes this far in xy from the layer's middle to its surface. */
    f32 cosine = incidence(helix);
    f32 depth = half_thickness(layer) / cosine;
    f32 z_reach = sqrtf(max_chi2 * variances.z) + fabsf(helix.slope) * depth;
    f32 rphi_reach =
        sqrtf(max_chi2 * variances.offset) / cosine + sqrtf(1.0f - square(cosine)) * depth;
    Window window = find_window(bins, bins_per_group, group, atan2f(helix.at.y, helix.at.x),
                                rphi_reach / layer.r_min);

    u32 best = NO_HIT;
    f32 best_chi2 = max_chi2;
    FOR_EACH_PART(part, window) FOR_EACH_IN(hit, part) {
        f32 dz = z[hit] - helix.at.z;
        if (!(fabsf(dz) < z_reach)) continue;
        Point point = POINT_OF(hit);
        f32 ahead = distance_ahead(helix, point);
        f32 offset = distance_left(helix, point) - 0.5f * helix.curvature * square(ahead);
        f32 chi2 =
            square(offset) / variances.offset + square(dz - helix.slope * ahead) / variances.z;
        if (chi2 < best_chi2) {
            best = hit;
            best_chi2 = chi2;
        }
    }
    return best;
}

/* Each cell gives at most one road. `counts` starts as zeros. */
KERNEL(follow_cells, IN(u32, inner), IN(u32, middle, LEN(inner)), IN(u32, outer, LEN(inner)),
       IN(f32, x), IN(f32, y, LEN(x)), IN(f32, z, LEN(x)), IN(u32, layer, LEN(x)),
       IN(u32, frame, LEN(x)), IN(u32, bins), IN(i64, frames), IN(f32, layer_table),
       IN(f32, seeds), INOUT(u32, counts), INOUT(u64, total), OUT(u32, entries),
       UNORDERED(entries), CONSTANT(u32, layers), CONSTANT(u32, max_holes),
       CONSTANT(f32, k_per_gev), CONSTANT(f32, z0_max), CONSTANT(f32, start_error),
       CONSTANT(f32, hit_chi2), CONSTANT(f32, road_chi2)) {
    u32 bins_per_group = BINS_PER_GROUP;

    FOR_EACH(cell, LEN(inner)) {
        u32 hits[MAX_LAYERS];
        UNROLL for (u32 number = 0u; number < MAX_LAYERS; number++) {
            hits[number] = NO_HIT;
        }
        u32 last_of_cell = layer[outer[cell]];
        hits[layer[inner[cell]]] = inner[cell];
        hits[layer[middle[cell]]] = middle[cell];
        hits[last_of_cell] = outer[cell];
        u32 first_group = frame[middle[cell]] * layers;

        /* The filter starts on the beam line, with the helix of the cell's tracklet. */
        Point from = POINT_OF(middle[cell]);
        Point to = POINT_OF(outer[cell]);
        Helix helix = helix_through(from, to, curvature_through(ORIGIN, from, to));
        helix = advance(helix, step_to_point(helix, ORIGIN));
        Track track = start_track(helix, (Pair){square(start_error), square(START_Z_ERROR_MM)});
        f32 inverse_pt_square =
            square(helix.curvature / k_per_gev) + read_seed(seeds, 0u).inverse_pt_variance;

        f32 particles = (f32)count_hits(bins, bins_per_group, first_group + last_of_cell);
        f32 score = start_score(helix, particles, z0_max, k_per_gev);
        f32 chi2 = 0.0f;
        u32 holes = 0u;
        for (u32 number = 0u; number < layers && holes <= max_holes; number++) {
            Layer own = read_layer(layer_table, layers, number);
            u32 group = first_group + number;
            f32 layer_hits = (f32)count_hits(bins, bins_per_group, group);

            bool has_crossed = true;
            if (hits[number] == NO_HIT) {
                Step step = step_to_radius(track.helix, own.r_middle);
                has_crossed = has_hits(own) && !isnan(step.tangent);
                if (has_crossed) transport(&track, step);
            }
            if (has_crossed && number > last_of_cell) {
                Pair variances = residual_variances(&track, own);
                Agreement perfect = {0.0f, variances.offset * variances.z};
                f32 max_chi2 = max_hit_score(score, holes < max_holes, number + 1u == layers) -
                               hit_score(perfect, track.helix.at, layer_hits, z0_max);
                hits[number] = closest_hit(track.helix, variances, MIN(max_chi2, hit_chi2), own,
                                           x, y, z, bins, bins_per_group, group);
            }

            if (hits[number] == NO_HIT) {
                holes++;
                if (holes <= SCORED_HOLES) score += HOLE_SCORE;
            } else {
                Point hit = POINT_OF(hits[number]);
                Agreement agreement = add_hit(&track, hit, own);
                chi2 += agreement.chi2;
                score += hit_score(agreement, hit, layer_hits, z0_max);
            }

            if (number >= last_of_cell) {
                inverse_pt_square =
                    (square(track.helix.curvature) + COV(&track, CURVATURE, CURVATURE)) /
                    square(k_per_gev);
            }
            if (has_crossed) cross_material(&track, own, inverse_pt_square, OUTWARDS);
        }
        if (holes > max_holes) continue;

        u32 hit_count = layers - holes;
        f32 max_score = hit_count == CELL_COLUMNS ? MAX_SCORE + MAX_VERTEX_BONUS : MAX_SCORE;
        if (!(chi2 < road_chi2 * ((f32)hit_count - 2.0f) && score < max_score)) continue;

        counts[cell] = 1u;
        u32 at = append(entries, LEN(entries), total, 1u, layers + ROAD_VALUES, cell, 0u);
        if (at == NO_ROOM) continue;
        for (u32 number = 0u; number < layers; number++) {
            entries[at + number] = hits[number];
        }
        u32 *values = &entries[at + layers];
        values[ROAD_CHI2] = f32_to_bits(chi2);
        values[ROAD_SCORE] = f32_to_bits(score);
        values[ROAD_CURVATURE] = f32_to_bits(track.helix.curvature);
        values[ROAD_CURVATURE_ERROR] = f32_to_bits(sqrtf(fabsf(COV(&track, CURVATURE, CURVATURE))));
    }
}

/* How far apart the columns of the roads' `hits` are. */
#define ROAD_STRIDE (LEN(hits) / layers)
