/* Orders the hits by frame, layer and phi, and finds those in a window of phi.
 *
 * A group is one layer of one frame. The index table cuts each group into the same power of two of
 * bins, and has where each bin's hits start, and then their end. */

/* A key is the group, and then phi as a fraction of a turn in so many bits. */
#define PHI_BITS 12u
#define PHI_STEPS (1u << PHI_BITS)

/* `centre` has the x and y around which phi is measured. `first_rows` has the first row of each
 * row's frame, and `frame_numbers` the frame's number at that row. Both are empty for one frame. */
KERNEL(key_hits, IN(f32, x), IN(f32, y, LEN(x)), IN(u32, hit_layers, LEN(x)), IN(u32, first_rows),
       IN(u32, frame_numbers), IN(f32, centre), OUT(u64, keys, LEN(x)), CONSTANT(u32, layers)) {
    FOR_EACH(row, LEN(x)) {
        f32 phi = atan2f(y[row] - centre[1], x[row] - centre[0]);
        u32 step = f32_to_u32((phi + F32_PI) * (PHI_STEPS / TWO_PI)) % PHI_STEPS;
        u32 frame = LEN(first_rows) != 0u ? frame_numbers[first_rows[row]] : 0u;
        keys[row] = (u64)(frame * layers + hit_layers[row]) << PHI_BITS | step;
    }
}

/* `frame_count` may be 0 for one frame. */
FUNCTION u32 count_groups(u32 frame_count, u32 layers) { return MAX(frame_count, 1u) * layers; }

/* The length of the index table, for one or two hits to a bin. */
KERNEL(size_bins, IN(u32, hit_layers), IN(u32, frames), OUT(u32, length), CONSTANT(u32, layers)) {
    FOR_EACH(i, 1u) {
        u32 groups = count_groups(LEN(frames), layers);
        u32 hits_per_group = MIN(MAX(LEN(hit_layers) / groups, 1u), PHI_STEPS);
        length[0] = (groups << (31u - __builtin_clz(hits_per_group))) + 1u;
    }
}

/* The bins of each group in the index table `bins`. `frames` has an element for each frame. */
#define BINS_PER_GROUP (LEN(bins) / count_groups(LEN(frames), layers))

/* Writes the table `hits`, with x and y measured from `centre`, and the index table. */
KERNEL(order_hits, IN(u64, keys), IN(u32, rows, LEN(keys)), IN(f32, input_x),
       IN(f32, input_y, LEN(input_x)), IN(f32, input_z, LEN(input_x)), IN(f32, centre),
       IN(u32, frames), OUT(f32, x, LEN(keys)), OUT(f32, y, LEN(keys)), OUT(f32, z, LEN(keys)),
       OUT(f32, r, LEN(keys)), OUT(u32, layer, LEN(keys)), OUT(u32, frame, LEN(keys)),
       OUT(u32, bins), CONSTANT(u32, layers)) {
    FOR_EACH(hit, LEN(keys)) {
        u32 row = rows[hit];
        f32 own_x = input_x[row] - centre[0];
        f32 own_y = input_y[row] - centre[1];
        x[hit] = own_x;
        y[hit] = own_y;
        z[hit] = input_z[row];
        r[hit] = sqrtf(square(own_x) + square(own_y));

        u32 group = (u32)(keys[hit] >> PHI_BITS);
        layer[hit] = group % layers;
        frame[hit] = group / layers;
    }

    /* Each hit starts its own bin and the empty ones before it, unless an earlier hit does. */
    u32 shift = PHI_BITS - __builtin_ctz(BINS_PER_GROUP);
    FOR_EACH(hit, LEN(keys) + 1u) {
        u32 first = hit != 0u ? (u32)(keys[hit - 1u] >> shift) + 1u : 0u;
        u32 end = hit != LEN(keys) ? (u32)(keys[hit] >> shift) + 1u : LEN(bins);
        for (u32 bin = first; bin < end; bin++) {
            bins[bin] = hit;
        }
    }
}

/* The hits of one group in a range of phi. If the range crosses phi = pi, it has a second part at
 * the start of the group. */
typedef struct {
    View main;
    View wrapped;
} Window;

/* The hits in the bins of a group from `first` to `last`, which may be some turns further on. */
FUNCTION Window window_of_bins(const u32 *bins, u32 bins_per_group, u32 group, u32 first,
                               u32 last) {
    u32 count = MIN(last + 1u - first, bins_per_group);
    first &= bins_per_group - 1u;

    u32 base = group * bins_per_group;
    u32 end = MIN(first + count, bins_per_group);
    Window window = {{bins[base + first], bins[base + end]}, {0u, 0u}};
    if (first + count > end) {
        window.wrapped.first = bins[base];
        window.wrapped.end = bins[base + first + count - end];
    }
    return window;
}

/* An angle as a number of bins. Two more turns keep it positive. */
#define BIN_POSITION(phi, bins_per_group)                                                          \
    (((phi) + 5.0f * F32_PI) * ((f32)(bins_per_group) * (1.0f / TWO_PI)))

/* The hits within `reach` of `phi`, and a few more. */
FUNCTION Window find_window(const u32 *bins, u32 bins_per_group, u32 group, f32 phi, f32 reach) {
    reach = MIN(reach, F32_PI);
    i32 first = (i32)BIN_POSITION(phi - reach, bins_per_group);
    i32 last = (i32)BIN_POSITION(phi + reach, bins_per_group);
    return window_of_bins(bins, bins_per_group, group, (u32)first, (u32)last);
}

FUNCTION View first_part(Window window) {
    return VIEW_LEN(window.wrapped) != 0u ? window.wrapped : window.main;
}

FUNCTION View second_part(Window window) {
    return VIEW_LEN(window.wrapped) != 0u ? window.main : window.wrapped;
}

/* Runs its body with `view` as each part of a window, in the order of the hits. */
#define FOR_EACH_PART(view, window)                                                                \
    for (View view = first_part(window), rest = second_part(window), none = {0u, 0u};              \
         VIEW_LEN(view) != 0u; view = rest, rest = none)

FUNCTION u32 window_len(Window window) { return VIEW_LEN(window.main) + VIEW_LEN(window.wrapped); }

/* The hit that has this number in a window. */
FUNCTION u32 window_hit(Window window, u32 number) {
    u32 in_main = VIEW_LEN(window.main);
    return number < in_main ? window.main.first + number : window.wrapped.first + number - in_main;
}

/* One of `slices` pieces that together have the window's hits. */
FUNCTION Window slice_window(Window window, u32 slice, u32 slices) {
    u32 first = window.main.first;
    u32 count = VIEW_LEN(window.main);
    window.main.first = first + count * slice / slices;
    window.main.end = first + count * (slice + 1u) / slices;
    if (slice + 1u != slices) window.wrapped.end = window.wrapped.first;
    return window;
}

FUNCTION u32 count_hits(const u32 *bins, u32 bins_per_group, u32 group) {
    return bins[(group + 1u) * bins_per_group] - bins[group * bins_per_group];
}
