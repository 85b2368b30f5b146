/* Finds the beam as the peak of its image. */

/* A peak beyond this distance may be the slope of one outside the image. */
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

/* Where a parabola through the counts of a peak and its two neighbours has its top, in mm. */
FUNCTION f32 top_of_parabola(const u32 *image, u32 peak, u32 pitch) {
    f32 before = count_lines(image, peak - pitch);
    f32 after = count_lines(image, peak + pitch);
    f32 bend = 2.0f * count_lines(image, peak) - before - after;
    return bend > 0.0f ? clamp(0.5f * (after - before) / bend, -1.0f, 1.0f) * PIXEL_MM : 0.0f;
}

/* With this many hits and no peak, the beam may be beyond the image. */
#define MIN_LOPSIDED_HITS 1000u
#define LOPSIDED_SAMPLE 32768u
#define MIN_LOPSIDED_SIGMAS 5.0f

/* A rough position of the beam, from the side on which hits are denser. It is the axis unless that
 * is plain to see. */
FUNCTION Point denser_side(const f32 *x, const f32 *y, u32 hits) {
    /* A shift of the beam moves the mean direction of the hits at a radius r by shift / 2 r. */
    Point directions = ORIGIN;
    f32 response = 0.0f;
    f32 variance = 0.0f;
    for (u32 hit = 0u; hit < hits; hit += hits / LOPSIDED_SAMPLE + 1u) {
        f32 r = sqrtf(square(x[hit]) + square(y[hit]));
        if (!(r > IMAGE_REACH_MM && isfinite(r))) continue;
        directions.x += x[hit] / r;
        directions.y += y[hit] / r;
        response += 0.5f / r;
        variance += 0.5f;
    }
    f32 chi2 = (square(directions.x) + square(directions.y)) / variance;
    if (!(chi2 > square(MIN_LOPSIDED_SIGMAS))) return ORIGIN;
    return (Point){directions.x / response, directions.y / response, 0.0f};
}

/* A peak needs this many lines more than the background, and this many of its fluctuations. */
#define MIN_PEAK_LINES 2.5f
#define MIN_PEAK_SIGMAS 5.0f
/* One that is too far ends the run, so a few displaced tracks must not make it. */
#define MIN_FAR_PEAK_LINES 20.0f
/* A peak that is not next to the axis must also have this many times as many lines. */
#define MIN_GAIN_OVER_AXIS 2.0f
#define NEAR_AXIS_MM 0.3f
/* How far a true track's line passes from the beam, roughly. */
#define LINE_ERROR_MM 0.15f
/* The beam is on the axis unless it is this many of its errors away. */
#define MIN_OFFSET_SIGMAS 2.5f

FUNCTION f32 distance_from_axis(Point point) { return sqrtf(square(point.x) + square(point.y)); }

FUNCTION Point pixel_position(u32 pixel) {
    Point position = {
        .x = ((f32)(pixel % IMAGE_SIDE) - AXIS_PIXEL) * PIXEL_MM,
        .y = ((f32)(pixel / IMAGE_SIDE) - AXIS_PIXEL) * PIXEL_MM,
    };
    return position;
}

typedef struct {
    /* Whether the image shows a beam, on the axis or off it. */
    bool is_found;
    Point offset;
} Sighting;

/* What to make of the pixel with the most lines, if chance gives a pixel `background` of them. */
FUNCTION Sighting judge_peak(const u32 *image, u32 peak, f32 background) {
    Point position = pixel_position(peak);
    position.x += top_of_parabola(image, peak, 1u);
    position.y += top_of_parabola(image, peak, IMAGE_SIDE);
    f32 distance = distance_from_axis(position);

    f32 lines = count_lines(image, peak);
    f32 signal = lines - background;
    f32 signal_on_axis = count_lines(image, AXIS_PIXEL * (IMAGE_SIDE + 1u)) - background;
    f32 min_signal = MIN_PEAK_LINES + MIN_PEAK_SIGMAS * sqrtf(background);
    bool is_peak = signal > min_signal;
    if (distance > MAX_BEAM_OFFSET_MM) is_peak = signal > min_signal + MIN_FAR_PEAK_LINES;

    bool beats_axis = distance < NEAR_AXIS_MM || signal > MIN_GAIN_OVER_AXIS * signal_on_axis;
    bool is_off_axis = distance * signal > MIN_OFFSET_SIGMAS * LINE_ERROR_MM * sqrtf(lines);
    if (is_peak && beats_axis && is_off_axis) return (Sighting){true, position};
    return (Sighting){signal_on_axis > min_signal, ORIGIN};
}

/* The pixels at the image's edge that lack the neighbours of a peak. */
#define IMAGE_MARGIN 2u
/* Chance lines grow sparser towards the edge, so the background is taken from a square in the middle. */
#define BACKGROUND_SIDE 28u
#define BACKGROUND_FIRST (AXIS_PIXEL - BACKGROUND_SIDE / 2u)
#define BACKGROUND_END (BACKGROUND_FIRST + BACKGROUND_SIDE)

/* The elements of an image's summary. The best pixel is in the lower half of its word, and its
 * count of lines in the upper. */
enum { BEST_PIXEL, BACKGROUND_VOTES };
#define SUMMARY_WORDS 2u

/* `summary` starts as zeros. */
KERNEL(summarise_image, EXACT, IN(u32, image), INOUT(u64, summary)) {
    FOR_EACH(pixel, IMAGE_PIXELS) {
        u32 column = pixel % IMAGE_SIDE;
        u32 row = pixel / IMAGE_SIDE;
        if (MIN(column, row) < IMAGE_MARGIN || MAX(column, row) >= IMAGE_SIDE - IMAGE_MARGIN) continue;

        u64 rank = (u64)f32_to_bits(count_lines(image, pixel)) << 32 | pixel;
        if (rank > ATOMIC_LOAD(&summary[BEST_PIXEL])) ATOMIC_MAX(&summary[BEST_PIXEL], rank);
        if (MIN(column, row) >= BACKGROUND_FIRST && MAX(column, row) < BACKGROUND_END) {
            ATOMIC_ADD(&summary[BACKGROUND_VOTES], (u64)image[pixel]);
        }
    }
}

/* `centre` gets `old_centre`, moved to the image's peak in the coordinates that are sought. */
KERNEL(find_beam, EXACT, IN(u32, image), IN(u64, summary), IN(f32, x), IN(f32, y, LEN(x)),
       IN(f32, old_centre), VALUE(u32, is_x_sought), VALUE(u32, is_y_sought), OUT(f32, centre),
       OUT(u32, is_too_far)) {
    FOR_EACH(i, 1u) {
        /* The smoothing counts the lines of a band that is two pixels wide. */
        f32 background = 2.0f * (f32)summary[BACKGROUND_VOTES] / square(BACKGROUND_SIDE);
        Sighting beam = judge_peak(image, (u32)summary[BEST_PIXEL], background);
        if (!beam.is_found && LEN(x) >= MIN_LOPSIDED_HITS) {
            Point side = denser_side(x, y, LEN(x));
            if (distance_from_axis(side) > MAX_BEAM_OFFSET_MM) beam.offset = side;
        }

        centre[0] = old_centre[0] + (is_x_sought ? beam.offset.x : 0.0f);
        centre[1] = old_centre[1] + (is_y_sought ? beam.offset.y : 0.0f);
        is_too_far[0] = distance_from_axis(beam.offset) > MAX_BEAM_OFFSET_MM;
    }
}

/* The centre that the parameters give. */
KERNEL(set_centre, VALUE(f32, x), VALUE(f32, y), OUT(f32, centre)) {
    FOR_EACH(i, 1u) {
        centre[0] = x;
        centre[1] = y;
    }
}
