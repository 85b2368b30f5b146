/* The table `seeds`: the triplets of layers in which tracks are sought, and their errors.
 *
 * The beam line and a cell's two outer hits fix a helix. The cell's residuals are the distances of
 * its inner hit from that helix. To first order each is a weighted sum of the hits' displacements,
 * and so is the error of the curvature. */

typedef struct {
    u32 inner;
    u32 middle;
    u32 outer;
} SeedLayers;

/* The first kind has no hole. The others lack one of the first three layers. Two kinds in a row
 * have the same middle layer. */
#define SEED_KINDS 4u
#define KINDS_PER_MIDDLE 2u
static const SeedLayers SEED_LAYERS[SEED_KINDS] = {{0, 1, 2}, {0, 1, 3}, {1, 2, 3}, {0, 2, 3}};

/* A variance has a part from the hits' errors, and one from scattering that is given for 1 GeV. */
typedef struct {
    /* Of the helix through the two outer hits. It is 0 if one of the layers has no hits. */
    f32 max_curvature;
    /* Of 1 / pT from that curvature, for a track of `pt_min`. */
    f32 inverse_pt_variance;
    f32 offset_from_hits;
    f32 offset_from_scattering;
    f32 z_from_hits;
    f32 z_from_scattering;
    /* Of d0 from the three hits alone, for a track of TYPICAL_PT_GEV. */
    f32 d0_error;
} Seed;

/* The table has one whole column after another, in the order of the fields. */
#define SEED_COLUMNS 7u

FUNCTION Seed read_seed(const f32 *table, u32 kind) {
    Seed seed = {
        .max_curvature = table[kind],
        .inverse_pt_variance = table[SEED_KINDS + kind],
        .offset_from_hits = table[2u * SEED_KINDS + kind],
        .offset_from_scattering = table[3u * SEED_KINDS + kind],
        .z_from_hits = table[4u * SEED_KINDS + kind],
        .z_from_scattering = table[5u * SEED_KINDS + kind],
        .d0_error = table[6u * SEED_KINDS + kind],
    };
    return seed;
}

/* A number for each of a seed's three layers. */
typedef struct {
    f32 inner;
    f32 middle;
    f32 outer;
} Triple;

/* The variance of a weighted sum of three displacements that have these `variances`. */
FUNCTION f32 from_hits(Triple weights, Triple variances) {
    return square(weights.inner) * variances.inner + square(weights.middle) * variances.middle +
           square(weights.outer) * variances.outer;
}

/* The same for the displacements at `radii` that scattering causes. */
FUNCTION f32 from_scattering(Triple weights, Triple radii, const f32 *layer_table, u32 layers) {
    f32 variance = 0.0f;
    for (u32 number = 0u; number < layers; number++) {
        Layer layer = read_layer(layer_table, layers, number);
        if (!has_hits(layer)) continue;
        f32 radius = layer.r_middle;
        f32 lever = weights.inner * MAX(radii.inner - radius, 0.0f) +
                    weights.middle * MAX(radii.middle - radius, 0.0f) +
                    weights.outer * MAX(radii.outer - radius, 0.0f);
        variance += layer.scattering_variance * square(lever);
    }
    return variance;
}

/* The same for a displacement of the track's start. Moving it and all hits alike changes
 * nothing. */
FUNCTION f32 from_beam(Triple weights, f32 start_error) {
    return square((weights.inner + weights.middle + weights.outer) * start_error);
}

/* A tracklet may bend more than one of `pt_min` by this many of its errors. */
#define CURVATURE_MARGIN_SIGMAS 2.0f
/* The errors of a still softer track would make those of all others too large. */
#define SOFT_PT_GEV 0.1f
#define TYPICAL_PT_GEV 0.6f

KERNEL(describe_seeds, EXACT, IN(f32, layer_table), VALUE(f32, pt_min), OUT(f32, table),
       CONSTANT(u32, layers), CONSTANT(f32, k_per_gev), CONSTANT(f32, start_error)) {
    FOR_EACH(kind, SEED_KINDS) {
        for (u32 column = 0u; column < SEED_COLUMNS; column++) {
            table[column * SEED_KINDS + kind] = 0.0f;
        }
        if (SEED_LAYERS[kind].outer >= layers) continue;
        Layer inner = read_layer(layer_table, layers, SEED_LAYERS[kind].inner);
        Layer middle = read_layer(layer_table, layers, SEED_LAYERS[kind].middle);
        Layer outer = read_layer(layer_table, layers, SEED_LAYERS[kind].outer);
        if (!(has_hits(inner) && has_hits(middle) && has_hits(outer))) continue;

        f32 a = inner.r_middle;
        f32 b = middle.r_middle;
        f32 c = outer.r_middle;
        Triple radii = {a, b, c};
        Triple rphi_variances = {inner.rphi_variance, middle.rphi_variance, outer.rphi_variance};
        Triple z_variances = {inner.z_variance, middle.z_variance, outer.z_variance};

        /* The weights are those of a parabola through the beam line in xy, and of a line in z. */
        Triple curvature = {0.0f, -2.0f / (b * (c - b)), 2.0f / (c * (c - b))};
        Triple offset = {1.0f, a * (a - c) / (b * (c - b)), a * (b - a) / (c * (c - b))};
        Triple z = {1.0f, (a - c) / (c - b), (b - a) / (c - b)};

        f32 softest = MAX(pt_min, SOFT_PT_GEV);
        f32 curvature_variance =
            from_hits(curvature, rphi_variances) + from_beam(curvature, start_error) +
            from_scattering(curvature, radii, layer_table, layers) / square(softest);
        f32 margin = CURVATURE_MARGIN_SIGMAS * sqrtf(curvature_variance);

        f32 offset_from_hits = from_hits(offset, rphi_variances);
        f32 offset_from_scattering = from_scattering(offset, radii, layer_table, layers);
        f32 typical_variance = offset_from_hits + offset_from_scattering / square(TYPICAL_PT_GEV);

        table[kind] = fabsf(k_per_gev) / pt_min + margin;
        table[SEED_KINDS + kind] = curvature_variance / square(k_per_gev);
        table[2u * SEED_KINDS + kind] = offset_from_hits + from_beam(offset, start_error);
        table[3u * SEED_KINDS + kind] = offset_from_scattering;
        table[4u * SEED_KINDS + kind] = from_hits(z, z_variances);
        table[5u * SEED_KINDS + kind] = from_scattering(z, radii, layer_table, layers);
        table[6u * SEED_KINDS + kind] = sqrtf(typical_variance / from_beam(offset, 1.0f));
    }
}
