/* Each layer's radii and length, from its hits. src/radii.rs explains the shells. */

#define SHELLS_PER_MM 4.0f
/* Every hit beyond this radius is in the last shell. */
#define LAST_SHELL_MM 10000.0f
/* The limit on the ratio of a layer's largest radius to its smallest. */
#define MAX_RADIUS_RATIO 1.5f
/* A barrel that starts within this radius is in cm or m, unless it ends beyond MIN_OUTER_MM. */
#define MIN_INNER_MM 10.0f
/* No silicon barrel reaches this many cm. */
#define MIN_OUTER_MM 200.0f
/* A barrel that starts beyond this radius is in micrometres. */
#define MAX_INNER_MM 2000.0f

/* The words of a layer's extent. They start as all ones and only decrease, so all but the first are
 * inverted. The shells have a bit each, modulo 32. */
enum { LEAST_RADIUS, LARGEST_RADIUS, OCCUPIED_SHELLS, LARGEST_Z };
#define EXTENT_WORDS 4u

/* Nearly every hit is inside the extent so far, and then costs no atomic write. */
FUNCTION void lower_to(u32 *word, u32 value) {
    if (value < ATOMIC_LOAD(word)) ATOMIC_MIN(word, value);
}

/* Gives each row its layer's number and its radius, and finds the extents. One more word after
 * those gets the first row whose label is of no layer. */
KERNEL(measure_layers, IN(f32, x), IN(f32, y, LEN(x)), IN(f32, z, LEN(x)), IN(u64, labels, LEN(x)),
       IN(u64, layer_labels), IN(f32, centre), OUT(u32, hit_layers, LEN(x)),
       OUT(f32, radii, LEN(x)), INOUT(u32, extents), CONSTANT(u32, layers)) {
    FOR_EACH(row, LEN(x)) {
        u32 layer = layer_of_label(layer_labels, layers, labels[row]);
        f32 radius = sqrtf(square(x[row] - centre[0]) + square(y[row] - centre[1]));
        hit_layers[row] = MIN(layer, layers - 1u);
        radii[row] = radius;
        if (layer == layers) {
            lower_to(&extents[EXTENT_WORDS * layers], row);
            continue;
        }

        u32 *extent = &extents[EXTENT_WORDS * layer];
        lower_to(&extent[LEAST_RADIUS], f32_to_bits(radius));
        lower_to(&extent[LARGEST_RADIUS], ~f32_to_bits(radius));
        lower_to(&extent[LARGEST_Z], ~f32_to_bits(fabsf(z[row])));
        u32 shell_bit = 1u << (f32_to_u32(radius * SHELLS_PER_MM) % 32u);
        if (shell_bit & ATOMIC_LOAD(&extent[OCCUPIED_SHELLS])) {
            ATOMIC_AND(&extent[OCCUPIED_SHELLS], ~shell_bit);
        }
    }
}

/* Whether each shell from `low` to `high` has a hit. */
FUNCTION bool is_one_band(f32 low, f32 high, u32 occupied_shells) {
    u32 shells = f32_to_u32(high * SHELLS_PER_MM) - f32_to_u32(low * SHELLS_PER_MM) + 1u;
    return __builtin_popcount(occupied_shells) == shells;
}

/* Seeds are in so many layers, and need hits on all but one of them. */
#define SEED_LAYER_COUNT 4u

/* `ranges` gets each layer's least radius, then each one's largest, and then each one's middle. All
 * are 0 for a layer with no hits. It sets `is_unusual` unless they are plainly those of a barrel in
 * mm, with no stray hit. src/radii.rs then looks closer. */
KERNEL(find_ranges, EXACT, IN(u32, extents), IN(u64, layer_labels), OUT(f32, ranges),
       OUT(u32, is_unusual), CONSTANT(u32, layers), CONSTANT(u32, max_holes)) {
    FOR_EACH(i, 1u) {
        bool is_plain = extents[EXTENT_WORDS * layers] == U32_MAX;
        u32 empty_layers = 0u;
        f32 inner = 0.0f;
        f32 outer = 0.0f;
        for (u32 layer = 0u; layer < layers; layer++) {
            const u32 *extent = &extents[EXTENT_WORDS * layer];
            u32 occupied_shells = ~extent[OCCUPIED_SHELLS];
            f32 low = occupied_shells != 0u ? f32_from_bits(extent[LEAST_RADIUS]) : 0.0f;
            f32 high = f32_from_bits(~extent[LARGEST_RADIUS]);
            ranges[layer] = low;
            ranges[layers + layer] = high;
            f32 middle = 0.5f * (low + high);
            ranges[2u * layers + layer] = middle;
            if (occupied_shells == 0u) {
                empty_layers++;
                is_plain &= layer_labels[layer] != NO_LABEL;
                is_plain &= layer >= SEED_LAYER_COUNT || empty_layers == 1u;
                continue;
            }

            bool is_thin = high <= MAX_RADIUS_RATIO * low && high < LAST_SHELL_MM;
            is_plain &= is_thin && middle > outer && is_one_band(low, high, occupied_shells);
            if (inner == 0.0f) inner = middle;
            outer = middle;
        }

        bool is_too_small = inner < MIN_INNER_MM && outer < MIN_OUTER_MM;
        bool is_in_mm = !is_too_small && inner <= MAX_INNER_MM;
        is_unusual[0] = !(is_plain && is_in_mm && empty_layers <= max_holes);
    }
}
