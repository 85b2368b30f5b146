/* Finds the beam as the peak of its image. */

/* A peak beyond this distance may be the slope of one outside the image. */
#define MAX_OFFSET_PIXELS 24.0f
/* What that is at least. */
#define MAX_BEAM_OFFSET_MM 3.0f

/* The number of lines that pass through a pixel, smoothed over its neighbours. */
FUNCTION f32 count_lines(const u32 *image, u32 pixel) {
    u32 sum = 0u;
    UNROLL for (u32 row = 0u; row < 3u; row++) {
        u32 middle = pixel + row * IMAGE_SIDE - IMAGE_SIDE;
        u32 in_row = image[middle - 1u] + 2u * image[middle] + image[middle + 1u];
        sum += row == 1u ? 2u * in_row : in_row;
    }
    /* That is what one line through the middle adds. */
    return (f32)sum / 8.0f;
}

/* Where a parabola through the counts of a peak and its two neighbours has its top, in pixels. */
FUNCTION f32 top_of_parabola(const u32 *image, u32 peak, u32 pitch) {
    f32 before = count_lines(image, peak - pitch);
    f32 after = count_lines(image, peak + pitch);
    f32 bend = 2.0f * count_lines(image, peak) - before - after;
    return bend > 0.0f ? clamp(0.5f * (after - before) / bend, -1.0f, 1.0f) : 0.0f;
}

/* If the image has no peak, the beam may be beyond it. The hits are then denser on one side. */
#define LOPSIDED_SAMPLE 65536u
#define MIN_LOPSIDED_HITS 200.0f
#define MIN_LOPSIDED_SIGMAS 5.0f
/* A longer mean direction than this is that of hits in a part of the barrel. */
#define MAX_MEAN_DIRECTION 0.25f

/* A rough position of the beam, from the directions of the hits on one layer. Those of other layers
 * are of the same particles, and would add little. It is the axis unless a shift is plain to
 * see. */
FUNCTION Point denser_side(const f32 *x, const f32 *y, const u32 *layer, u32 hits, u32 own_layer) {
    Point directions = ORIGIN;
    f32 inverse_radii = 0.0f;
    f32 count = 0.0f;
    for (u32 hit = 0u; hit < hits; hit += hits / LOPSIDED_SAMPLE + 1u) {
        f32 r = sqrtf(square(x[hit]) + square(y[hit]));
        if (layer[hit] != own_layer || !(r > MAX_BEAM_OFFSET_MM && isfinite(r))) continue;
        directions.x += x[hit] / r;
        directions.y += y[hit] / r;
        inverse_radii += 1.0f / r;
        count += 1.0f;
    }

    f32 length = sqrtf(square(directions.x) + square(directions.y));
    f32 chance_length = sqrtf(0.5f * count);
    bool is_plain = count >= MIN_LOPSIDED_HITS && length > MIN_LOPSIDED_SIGMAS * chance_length;
    if (!is_plain || length > MAX_MEAN_DIRECTION * count) return ORIGIN;
    /* A shift of the beam moves the mean direction of the hits at a radius r by shift / 2 r. */
    return (Point){2.0f * directions.x / inverse_radii, 2.0f * directions.y / inverse_radii, 0.0f};
}

/* A peak needs this many lines more than the background, and this many of its fluctuations. */
#define MIN_PEAK_LINES 2.5f
#define MIN_PEAK_SIGMAS 5.0f
/* One that is too far ends the run, so a few displaced tracks must not make it. */
#define MIN_FAR_PEAK_LINES 20.0f
/* A peak that is not next to the axis must also have this many times as many lines. */
#define MIN_GAIN_OVER_AXIS 2.0f
#define NEAR_AXIS_PIXELS 2.0f
/* A peak's error is this many times what its lines' errors and their number suggest. */
#define PEAK_ERROR_FACTOR 2.0f
/* The beam is on the axis unless it is this many of its errors away. */
#define MIN_OFFSET_SIGMAS 2.5f

FUNCTION f32 distance_from_axis(Point point) { return sqrtf(square(point.x) + square(point.y)); }

FUNCTION Point pixel_position(u32 pixel) {
    Point position = {
        .x = (f32)(pixel % IMAGE_SIDE) - AXIS_PIXEL,
        .y = (f32)(pixel / IMAGE_SIDE) - AXIS_PIXEL,
    };
    return position;
}

typedef struct {
    /* Whether the image shows a beam, on the axis or off it. */
    bool is_found;
    /* In pixels. */
    Point offset;
} Sighting;

/* Chance lines grow sparser towards the edge, so the background is taken from a square in the
 * middle. A line has about as many votes there as the square has pixels to a side. */
#define BACKGROUND_SIDE 28u
#define BACKGROUND_FIRST (AXIS_PIXEL - BACKGROUND_SIDE / 2u)
#define BACKGROUND_END (BACKGROUND_FIRST + BACKGROUND_SIDE)

/* Scattering moves the line of a soft track by up to this many pixels. */
#define BLUR_PIXELS 3u
/* What a line adds to `count_lines` at the beam, given that blur. */
#define COUNT_OF_A_LINE 0.7f
#define MIN_SHARE_OF_LINES 0.55f

/* A few tracks make too few lines for a peak to stand out, but next to no chance lines. Their peak
 * counts if two or more lines pass through it, and most of all lines. Lines from the axis cross
 * here and there too, so it must also have a line more than pass near the axis. */
FUNCTION bool is_peak_of_few_tracks(const u32 *image, f32 count_at_peak, f32 background) {
    const u32 SIDE = 2u * BLUR_PIXELS + 1u;
    const u32 CORNER = (AXIS_PIXEL - BLUR_PIXELS) * (IMAGE_SIDE + 1u);
    u32 votes_near_axis = 0u;
    for (u32 pixel = 0u; pixel < SIDE * SIDE; pixel++) {
        votes_near_axis += image[CORNER + pixel / SIDE * IMAGE_SIDE + pixel % SIDE];
    }

    f32 near_axis = (f32)votes_near_axis / SIDE;
    f32 in_all = 0.5f * background * BACKGROUND_SIDE;
    f32 at_peak = count_at_peak / COUNT_OF_A_LINE;
    bool has_most_lines = at_peak > MAX(1.75f, MIN_SHARE_OF_LINES * in_all);
    return has_most_lines && MIN(at_peak, in_all) > near_axis + 0.6f;
}

/* What to make of the pixel with the most lines, if chance gives a pixel `background` of them.
 * `line_error` is in pixels. */
FUNCTION Sighting judge_peak(const u32 *image, u32 peak, f32 background, f32 line_error) {
    Point position = pixel_position(peak);
    position.x += top_of_parabola(image, peak, 1u);
    position.y += top_of_parabola(image, peak, IMAGE_SIDE);
    f32 distance = distance_from_axis(position);

    f32 lines = count_lines(image, peak);
    f32 signal = lines - background;
    f32 signal_on_axis = count_lines(image, AXIS_PIXEL * (IMAGE_SIDE + 1u)) - background;
    f32 min_signal = MIN_PEAK_LINES + MIN_PEAK_SIGMAS * sqrtf(background);
    bool is_peak = signal > min_signal || is_peak_of_few_tracks(image, lines, background);
    if (distance > MAX_OFFSET_PIXELS) is_peak = signal > min_signal + MIN_FAR_PEAK_LINES;

    bool beats_axis = distance < NEAR_AXIS_PIXELS || signal > MIN_GAIN_OVER_AXIS * signal_on_axis;
    f32 error = PEAK_ERROR_FACTOR * MAX(line_error, 0.5f) * sqrtf(lines) / signal;
    bool is_off_axis = distance > MIN_OFFSET_SIGMAS * error;
    if (is_peak && beats_axis && is_off_axis) return (Sighting){true, position};
    return (Sighting){signal_on_axis > min_signal, ORIGIN};
}

/* The pixels at the image's edge that lack the neighbours of a peak. */
#define IMAGE_MARGIN 2u

/* The elements of an image's summary. The best pixel is in the lower half of its word, and its
 * count of lines in the upper. */
enum { BEST_PIXEL, BACKGROUND_VOTES };
#define SUMMARY_WORDS 2u

/* `summary` starts as zeros. */
KERNEL(summarise_image, EXACT, IN(u32, image), INOUT(u64, summary)) {
    FOR_EACH(pixel, IMAGE_PIXELS) {
        u32 column = pixel % IMAGE_SIDE;
        u32 row = pixel / IMAGE_SIDE;
        if (MIN(column, row) < IMAGE_MARGIN) continue;
        if (MAX(column, row) >= IMAGE_SIDE - IMAGE_MARGIN) continue;

        u64 rank = (u64)f32_to_bits(count_lines(image, pixel)) << 32 | pixel;
        if (rank > ATOMIC_LOAD(&summary[BEST_PIXEL])) ATOMIC_MAX(&summary[BEST_PIXEL], rank);
        if (MIN(column, row) >= BACKGROUND_FIRST && MAX(column, row) < BACKGROUND_END) {
            ATOMIC_ADD(&summary[BACKGROUND_VOTES], (u64)image[pixel]);
        }
    }
}

/* `centre` gets `old_centre`, moved to the image's peak in the coordinates that are sought. */
KERNEL(find_beam, EXACT, IN(u32, image), IN(u64, summary), IN(f32, x), IN(f32, y, LEN(x)),
       IN(u32, layer, LEN(x)), IN(u32, bins), IN(u32, frames), IN(f32, seeds), IN(f32, old_centre),
       VALUE(u32, is_x_sought), VALUE(u32, is_y_sought), OUT(f32, centre), OUT(u32, is_too_far),
       CONSTANT(u32, layers)) {
    FOR_EACH(i, 1u) {
        /* The smoothing counts the lines of a band that is two pixels wide. */
        f32 background = 2.0f * (f32)summary[BACKGROUND_VOTES] / square(BACKGROUND_SIDE);
        f32 pixel_mm = choose_drawing(BINS_PER_GROUP).pixel_mm;
        u32 kind = sharpest_kind(seeds);
        f32 line_error = read_seed(seeds, kind).d0_error / pixel_mm;
        Sighting beam = judge_peak(image, (u32)summary[BEST_PIXEL], background, line_error);
        Point offset = {beam.offset.x * pixel_mm, beam.offset.y * pixel_mm, 0.0f};
        is_too_far[0] = distance_from_axis(beam.offset) > MAX_OFFSET_PIXELS;

        if (!beam.is_found) {
            u32 inner_layer = SEED_LAYERS[kind].inner;
            Point side = denser_side(x, y, layer, LEN(x), inner_layer);
            is_too_far[0] = distance_from_axis(side) > MAX_BEAM_OFFSET_MM;
            if (is_too_far[0]) offset = side;
        }

        centre[0] = old_centre[0] + (is_x_sought ? offset.x : 0.0f);
        centre[1] = old_centre[1] + (is_y_sought ? offset.y : 0.0f);
    }
}

/* The centre that the parameters give. */
KERNEL(set_centre, VALUE(f32, x), VALUE(f32, y), OUT(f32, centre)) {
    FOR_EACH(i, 1u) {
        centre[0] = x;
        centre[1] = y;
    }
}
