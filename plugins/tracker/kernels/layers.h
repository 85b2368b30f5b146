/* The table `layers`: the radii that the data has, and the errors and windows that follow from them.
 *
 * A tracklet takes the beam line as its third point. So scattering by an angle t at a radius p
 * changes the curvature of every later tracklet, between the radii a and b, by 2 t p / (a b). */

/* The limit on the ratio of a layer's largest radius to its smallest. */
#define MAX_RADIUS_RATIO 1.5f
/* A barrel that starts within this radius is in cm or m, unless it ends beyond MIN_OUTER_MM. */
#define MIN_INNER_MM 10.0f
/* No silicon barrel reaches this many cm. */
#define MIN_OUTER_MM 200.0f
/* A barrel that starts beyond this radius is in micrometres. */
#define MAX_INNER_MM 2000.0f
/* Every hit beyond this radius is in the last shell. */
#define LAST_SHELL_MM 10000.0f

/* `ranges` has each layer's least radius, and then each one's largest. */
#define MIDDLE(layer) ((ranges[layer] + ranges[layers + (layer)]) * 0.5f)

/* Whether each shell from `low` to `high` has a hit. `empty_shells` has a bit for each, modulo 32. */
FUNCTION bool is_one_band(f32 low, f32 high, u32 empty_shells) {
    u32 occupied = 0u;
    for (u32 bit = 0u; bit < 32u; bit++) {
        occupied += ~empty_shells >> bit & 1u;
    }
    return occupied == f32_to_u32(high * SHELLS_PER_MM) - f32_to_u32(low * SHELLS_PER_MM) + 1u;
}

/* Turns the `extents` of `key_hits` into `ranges`. It sets `is_unusual` unless they are plainly
 * those of a barrel in mm, with no stray hit. src/radii.rs then looks closer. */
KERNEL(find_ranges, EXACT, IN(u32, extents), OUT(f32, ranges), OUT(u32, is_unusual),
       CONSTANT(u32, layers)) {
    FOR_EACH(i, 1u) {
        bool is_plain = extents[EXTENT_WORDS * layers] == U32_MAX;
        for (u32 layer = 0u; layer < layers; layer++) {
            GLOBAL const u32 *extent = &extents[EXTENT_WORDS * layer];
            bool has_hits = extent[2] != U32_MAX;
            f32 low = has_hits ? f32_from_bits(extent[0]) : 0.0f;
            f32 high = has_hits ? f32_from_bits(~extent[1]) : 0.0f;
            ranges[layer] = low;
            ranges[layers + layer] = high;

            bool is_thin = high <= MAX_RADIUS_RATIO * low && high < LAST_SHELL_MM;
            bool is_in_order = layer == 0u || MIDDLE(layer - 1u) < MIDDLE(layer);
            if (!(has_hits && is_thin && is_in_order && is_one_band(low, high, extent[2]))) {
                is_plain = false;
            }
        }

        f32 inner = MIDDLE(0u);
        bool is_too_small = inner < MIN_INNER_MM && MIDDLE(layers - 1u) < MIN_OUTER_MM;
        is_unusual[0] = !is_plain || is_too_small || inner > MAX_INNER_MM || inner == 0.0f;
    }
}

/* A tracklet may bend more than one of `pt_min` by this many of its errors. */
#define CURVATURE_MARGIN_SIGMAS 2.0f
/* The columns of `describe_layers`. */
#define LAYER_COLUMNS 5u

FUNCTION f32 sum_of_squares(f32 a, f32 b, f32 c) { return a * a + b * b + c * c; }

/* The radii of the layers up to `last`, added in quadrature as their scattering is. */
FUNCTION f32 scattering_radius(GLOBAL const f32 *ranges, u32 layers, u32 last) {
    f32 sum = 0.0f;
    for (u32 layer = 0u; layer <= last; layer++) {
        sum += MIDDLE(layer) * MIDDLE(layer);
    }
    return sqrt_f32(sum);
}

/* The error of the curvature of a tracklet that starts on `layer` and scatters by `angle`. It is 0
 * where there can be no such tracklet. */
FUNCTION f32 curvature_error(GLOBAL const f32 *ranges, u32 layers, u32 layer, f32 angle,
                             f32 resolution) {
    if (layer + 1u >= layers) return 0.0f;
    f32 a = MIDDLE(layer);
    f32 b = MIDDLE(layer + 1u);
    if (!(a > 0.0f && b > 0.0f)) return 0.0f;

    f32 from_scattering = angle * scattering_radius(ranges, layers, layer) / (a * b);
    f32 from_inner_hit = resolution / (a * (b - a));
    f32 from_outer_hit = resolution / (b * (b - a));
    return 2.0f * sqrt_f32(sum_of_squares(from_scattering, from_inner_hit, from_outer_hit));
}

/* Fills `columns`, one whole column after another. The first is the largest curvature of a tracklet
 * that starts on the layer. The others are the squared errors of a cell whose middle hit is on it:
 * what the hits' errors do to the change of dip, and to that of curvature; what one radian of
 * scattering does to the latter; and the error of 1 / pT from the inner tracklet. */
KERNEL(describe_layers, EXACT, IN(f32, ranges), VALUE(f32, resolution), VALUE(f32, pt_min),
       OUT(f32, columns), CONSTANT(u32, layers), CONSTANT(f32, k_per_gev),
       CONSTANT(f32, scattering)) {
    FOR_EACH(layer, layers) {
        f32 angle = scattering / pt_min;
        f32 own_error = curvature_error(ranges, layers, layer, angle, resolution);
        columns[layer] = abs_f32(k_per_gev) / pt_min + CURVATURE_MARGIN_SIGMAS * own_error;
        for (u32 column = 1u; column < LAYER_COLUMNS; column++) {
            columns[column * layers + layer] = 0.0f;
        }

        if (layer == 0u || layer + 1u >= layers) continue;
        f32 a = MIDDLE(layer - 1u);
        f32 b = MIDDLE(layer);
        f32 c = MIDDLE(layer + 1u);
        if (!(a * b * c > 0.0f)) continue;

        /* The angles by which one hit's error turns the two tracklets. */
        f32 inner = resolution / (b - a);
        f32 outer = resolution / (c - b);
        f32 lever = scattering_radius(ranges, layers, layer - 1u) * (1.0f / a - 1.0f / c) / b;
        f32 q_error = curvature_error(ranges, layers, layer - 1u, angle, resolution) / k_per_gev;
        columns[layers + layer] = sum_of_squares(inner, inner + outer, outer);
        columns[2u * layers + layer] =
            4.0f * sum_of_squares(inner / a, (inner + outer) / b, outer / c);
        columns[3u * layers + layer] = 4.0f * sum_of_squares(lever, 1.0f / c, 0.0f);
        columns[4u * layers + layer] = q_error * q_error;
    }
}
