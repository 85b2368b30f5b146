/* An image from which the beam is found before any track is known.
 *
 * Three hits that line up in z give a circle in xy. Those of true tracks all pass through the beam,
 * and the others pass anywhere. So a sample of such circles is drawn into an image of the plane
 * around the axis, and the beam is the image's peak. */

#define IMAGE_SIDE 64u
#define IMAGE_PIXELS (IMAGE_SIDE * IMAGE_SIDE)
/* The pixel on the axis has this number in both directions. */
#define AXIS_PIXEL 32u

/* About this many middle hits are sampled. */
#define SAMPLE_HITS 500u

/* Which triplets are drawn, and how finely. */
typedef struct {
    f32 min_pt;
    f32 max_slope;
    f32 pixel_mm;
} Drawing;

/* In dense frames only stiff and central tracks count. They scatter less, so they are sharper, and
 * fewer hits line up with them by chance. */
FUNCTION Drawing choose_drawing(u32 bins_per_group) {
    const u32 DENSE_HITS_PER_LAYER = 1024u;
    const Drawing DENSE = {.min_pt = 0.8f, .max_slope = 1.5f, .pixel_mm = 0.125f};
    const Drawing SPARSE = {.min_pt = 0.3f, .max_slope = 100.0f, .pixel_mm = 0.25f};
    return bins_per_group >= DENSE_HITS_PER_LAYER ? DENSE : SPARSE;
}

#define MAX_Z_PULL 2.0f

/* A GPU needs many threads for each bin of the sample. Each takes a slice of the middle hits, one
 * of the outer hits and one of the inner hits. */
#define MAX_SEARCH_SLICES 512u
#if SEPTUM_HAS_WARPS
#define MIDDLE_SLICES 4u
#define OUTER_SLICES 16u
#define INNER_SLICES 8u
#else
#define MIDDLE_SLICES 1u
#define OUTER_SLICES 1u
#define INNER_SLICES 1u
#endif
#define SEARCH_SLICES (MIDDLE_SLICES * OUTER_SLICES * INNER_SLICES)

#define SUBPIXELS 65536u

/* Counts one vote in each row or in each column, whichever the helix crosses more of. */
FUNCTION void draw_line(u32 *image, f32 pixel_mm, Helix helix) {
    bool is_along_x = fabsf(helix.cos_phi) > fabsf(helix.sin_phi);
    f32 gradient = is_along_x ? helix.sin_phi / helix.cos_phi : helix.cos_phi / helix.sin_phi;
    f32 along = (is_along_x ? helix.at.x : helix.at.y) / pixel_mm + AXIS_PIXEL;
    f32 across = (is_along_x ? helix.at.y : helix.at.x) / pixel_mm + AXIS_PIXEL;
    u32 along_pitch = is_along_x ? 1u : IMAGE_SIDE;
    u32 across_pitch = is_along_x ? IMAGE_SIDE : 1u;

    /* The position across is in fixed point, so that a step needs no conversion. */
    u32 position = (u32)(i32)((across - gradient * along + 0.5f) * SUBPIXELS);
    u32 change = (u32)(i32)(gradient * SUBPIXELS);
    for (u32 step = 0u; step < IMAGE_SIDE; step++, position += change) {
        u32 other = position / SUBPIXELS;
        if (other < IMAGE_SIDE) ATOMIC_ADD(&image[step * along_pitch + other * across_pitch], 1u);
    }
}

/* Draws the circle through three hits, if it is stiff enough. */
FUNCTION void vote(u32 *image, f32 pixel_mm, Point inner, Point middle, Point outer,
                   f32 max_curvature) {
    f32 curvature = curvature_through(inner, middle, outer);
    if (!(fabsf(curvature) < max_curvature)) return;
    Helix helix = helix_through(inner, middle, curvature);
    helix = advance(helix, step_to_point(helix, ORIGIN));
    if (fabsf(distance_left(helix, ORIGIN)) < AXIS_PIXEL * pixel_mm) {
        draw_line(image, pixel_mm, helix);
    }
}

/* A later kind of seed takes longer to search, so its error must be this much smaller. */
#define SHARPER_FACTOR 1.5f

/* The kind of seed whose lines are the sharpest, of those whose layers all have hits. */
FUNCTION u32 sharpest_kind(const f32 *seeds) {
    u32 best = 0u;
    f32 best_error = INFINITY;
    for (u32 kind = 0u; kind < SEED_KINDS; kind++) {
        f32 error = read_seed(seeds, kind).d0_error;
        if (error > 0.0f && error * SHARPER_FACTOR < best_error) {
            best = kind;
            best_error = error;
        }
    }
    return best;
}

/* `image` starts as zeros. The sample is of whole bins, so that the order of rows does not
 * matter. */
KERNEL(draw_triplets, IN(f32, x), IN(f32, y, LEN(x)), IN(f32, z, LEN(x)), IN(f32, r, LEN(x)),
       IN(u32, bins), IN(u32, frames), IN(f32, layer_table), IN(f32, seeds), VALUE(f32, pt_min),
       INOUT(u32, image), CONSTANT(u32, layers), CONSTANT(f32, z0_max)) {
    u32 bins_per_group = BINS_PER_GROUP;
    u32 stride = LEN(x) / (layers * SAMPLE_HITS) | 1u;
    u32 samples = (LEN(bins) / layers + stride - 1u) / stride;

    FOR_EACH(item, samples * SEARCH_SLICES) {
        u32 kind = sharpest_kind(seeds);
        SeedLayers numbers = SEED_LAYERS[kind];
        Seed seed = read_seed(seeds, kind);
        if (seed.max_curvature == 0.0f) continue;

        u32 sample = item / SEARCH_SLICES * stride;
        u32 first_group = sample / bins_per_group * layers;
        u32 bin = (first_group + numbers.middle) * bins_per_group + sample % bins_per_group;
        View middle_hits = VIEW(bins, bin);
        middle_hits.first += item / (INNER_SLICES * OUTER_SLICES) % MIDDLE_SLICES;
        if (middle_hits.first >= middle_hits.end) continue;

        Layer inner_layer = read_layer(layer_table, layers, numbers.inner);
        f32 inner_r = inner_layer.r_middle;
        f32 outer_r = read_layer(layer_table, layers, numbers.outer).r_max;

        Drawing drawing = choose_drawing(bins_per_group);
        f32 pt = MAX(pt_min, drawing.min_pt);
        f32 max_curvature = seed.max_curvature * pt_min / pt;
        f32 z_from_scattering = seed.z_from_scattering / square(pt);

        for (u32 b = middle_hits.first; b < middle_hits.end; b += MIDDLE_SLICES) {
            Point middle = POINT_OF(b);
            f32 reach = 0.5f * max_curvature * (outer_r - r[b]) +
                        AXIS_PIXEL * drawing.pixel_mm * (1.0f / r[b] - 1.0f / outer_r);
            Window outer_hits = find_window(bins, bins_per_group, first_group + numbers.outer,
                                            atan2f(middle.y, middle.x), reach);
            outer_hits = slice_window(outer_hits, item / INNER_SLICES % OUTER_SLICES, OUTER_SLICES);

            FOR_EACH_PART(outer_part, outer_hits) FOR_EACH_IN(c, outer_part) {
                f32 dr = r[c] - r[b];
                f32 dz = z[c] - middle.z;
                if (!(fabsf(middle.z * dr - r[b] * dz) < z0_max * dr)) continue;
                if (fabsf(dz) > drawing.max_slope * dr) continue;

                /* The inner hit is near the straight line through the other two. */
                Point outer = POINT_OF(c);
                Helix line = helix_through(outer, middle, 0.0f);
                Step back = {0.5f * (r[b] - inner_r)};
                Point expected = advance(line, back).at;
                f32 inner_reach = 0.5f * max_curvature * (r[b] - inner_layer.r_min) *
                                  (r[c] - inner_layer.r_min) / inner_layer.r_min;
                Window inner_hits = find_window(bins, bins_per_group, first_group + numbers.inner,
                                                atan2f(expected.y, expected.x), inner_reach);
                inner_hits = slice_window(inner_hits, item % INNER_SLICES, INNER_SLICES);

                f32 secant_square = 1.0f + square(line.slope);
                f32 z_variance =
                    seed.z_from_hits + z_from_scattering * secant_square * sqrtf(secant_square);
                f32 z_reach = MAX_Z_PULL * sqrtf(z_variance);
                FOR_EACH_PART(inner_part, inner_hits) FOR_EACH_LANES_IN(a, inner_part) {
                    vmask live = LIVE(a);
                    vf32 ahead = (LOAD(x, a, live) - middle.x) * line.cos_phi +
                                 (LOAD(y, a, live) - middle.y) * line.sin_phi;
                    vf32 residual = LOAD(z, a, live) - middle.z - line.slope * ahead;
                    FOR_EACH_LANE(lane, live & (abs_vf32(residual) < z_reach)) {
                        Point inner = POINT_OF(a + lane);
                        vote(image, drawing.pixel_mm, inner, middle, outer, max_curvature);
                    }
                }
            }
        }
    }
}
