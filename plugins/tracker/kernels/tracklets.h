/* A tracklet is a pair of a middle hit and an outer hit that could come from the beam line. They
 * are too many to store, so each hit gets the bounds of its tracklets. */

/* How far phi turns between two radii, on a track from the beam line. One that would curl up before
 * the outer radius counts as just getting there. */
FUNCTION f32 turn_between(f32 inner, f32 outer, f32 curvature) {
    f32 half = MIN(0.5f * curvature, 1.0f / outer);
    return asinf(MIN(half * outer, 1.0f)) - asinf(MIN(half * inner, 1.0f));
}

/* What scattering may add to the dz / dr that ends at the edge of a layer. */
#define SLOPE_MARGIN 0.05f
#define SLOPE_MARGIN_FACTOR 1.05f
/* The reach of a hit that has no tracklets. */
#define NO_REACH -1.0f

/* For each of the two kinds of seed that have a hit's layer in the middle, `reaches` has a whole
 * column of how far the outer hit's phi may differ. The slopes are those of dz / dr. */
KERNEL(bound_tracklets, IN(f32, x), IN(f32, y, LEN(x)), IN(f32, z, LEN(x)), IN(f32, r, LEN(x)),
       IN(u32, layer, LEN(x)), IN(f32, layer_table), IN(f32, seeds), OUT(f32, phi, LEN(x)),
       OUT(f32, min_slope, LEN(x)), OUT(f32, max_slope, LEN(x)), OUT(f32, reaches),
       CONSTANT(u32, layers), CONSTANT(u32, max_holes), CONSTANT(f32, z0_max)) {
    u32 stride = LEN(reaches) / KINDS_PER_MIDDLE;
    u32 kinds = max_holes != 0u ? SEED_KINDS : 1u;
    FOR_EACH(hit, LEN(x)) {
        phi[hit] = atan2f(y[hit], x[hit]);

        reaches[hit] = NO_REACH;
        reaches[stride + hit] = NO_REACH;
        for (u32 kind = 0u; kind < kinds; kind++) {
            f32 max_curvature = read_seed(seeds, kind).max_curvature;
            if (max_curvature == 0.0f || layer[hit] != SEED_LAYERS[kind].middle) continue;
            f32 outer_r = read_layer(layer_table, layers, SEED_LAYERS[kind].outer).r_max;
            reaches[kind % KINDS_PER_MIDDLE * stride + hit] =
                turn_between(r[hit], outer_r, max_curvature);
        }

        /* The track's last hit is on one of these layers, so it stays inside one of them. */
        f32 falling = 0.0f;
        f32 rising = 0.0f;
        for (u32 last = layers - 1u - max_holes; last < layers; last++) {
            Layer last_layer = read_layer(layer_table, layers, last);
            if (last <= layer[hit] || !has_hits(last_layer)) continue;
            f32 per_mm = SLOPE_MARGIN_FACTOR / MAX(last_layer.r_min - r[hit], 0.0f);
            falling = MAX((last_layer.z_max + z[hit]) * per_mm, falling);
            rising = MAX((last_layer.z_max - z[hit]) * per_mm, rising);
        }
        min_slope[hit] = MAX((z[hit] - z0_max) / r[hit], -falling - SLOPE_MARGIN);
        max_slope[hit] = MIN((z[hit] + z0_max) / r[hit], rising + SLOPE_MARGIN);
    }
}
