/* The beam's position from the fitted tracks: the point in xy that they pass closest to. */

/* About this many tracks are sampled, which gives the position to a micrometre or two. */
#define SAMPLE_TRACKS 4096u
#define BEAM_THREADS 256u
/* How well the position is known before. It settles the fit if the tracks are parallel or few. */
#define CENTRE_ERROR_MM 0.2f
/* The beam is on the axis unless its distance from there has this chi2. */
#define MIN_OFFSET_CHI2 16.0f

/* The search has missed the beam if the tracks show it to be further from the centre than this,
 * than this many of a typical track's errors, and than this chi2. Many tracks were then lost. */
#define MAX_SHIFT_MM 0.1f
#define MAX_SHIFT_ERRORS 1.5f
#define MAX_SHIFT_CHI2 30.0f

/* The rows of `beam`. */
enum { BEAM_X, BEAM_Y, BEAM_X_ERROR, BEAM_Y_ERROR };
#define BEAM_COLUMNS 4u

/* A coordinate that is not sought is that of `centre`, with no error. */
KERNEL(fit_beam, BLOCK(256), IN(FittedTrack, fitted), IN(f32, centre), VALUE(u32, is_x_sought),
       VALUE(u32, is_y_sought), OUT(f32, beam), OUT(u32, is_missed), CONSTANT(f32, beam_width)) {
    FOR_EACH_BLOCK(block, 1u) {
        /* The normal equations of the shift from the centre. */
        f32 own_xx = 0.0f;
        f32 own_xy = 0.0f;
        f32 own_yy = 0.0f;
        f32 own_x = 0.0f;
        f32 own_y = 0.0f;
        f32 own_weight = 0.0f;
        u32 stride = LEN(fitted) / SAMPLE_TRACKS + 1u;
        for (u32 i = THREAD * stride; i < LEN(fitted); i += BEAM_THREADS * stride) {
            Track track = unpack_track(fitted[i]);
            f32 weight = 1.0f / (COV(&track, OFFSET, OFFSET) + square(beam_width));
            f32 d0 = -distance_left(track.helix, ORIGIN);
            f32 per_x = is_x_sought ? -track.helix.sin_phi : 0.0f;
            f32 per_y = is_y_sought ? track.helix.cos_phi : 0.0f;
            own_weight += weight;
            own_xx += weight * per_x * per_x;
            own_xy += weight * per_x * per_y;
            own_yy += weight * per_y * per_y;
            own_x += weight * per_x * d0;
            own_y += weight * per_y * d0;
        }
        f32 xx = BLOCK_SUM(own_xx) + 1.0f / square(CENTRE_ERROR_MM);
        f32 xy = BLOCK_SUM(own_xy);
        f32 yy = BLOCK_SUM(own_yy) + 1.0f / square(CENTRE_ERROR_MM);
        f32 pull_x = BLOCK_SUM(own_x);
        f32 pull_y = BLOCK_SUM(own_y);
        f32 total_weight = BLOCK_SUM(own_weight);
        if (THREAD != 0u) continue;

        f32 determinant = xx * yy - xy * xy;
        f32 shift_x = (yy * pull_x - xy * pull_y) / determinant;
        f32 shift_y = (xx * pull_y - xy * pull_x) / determinant;
        f32 shift_square = square(shift_x) + square(shift_y);
        f32 sampled = (f32)((LEN(fitted) + stride - 1u) / stride);
        is_missed[0] = shift_square > square(MAX_SHIFT_MM) &&
                       shift_square * total_weight > square(MAX_SHIFT_ERRORS) * sampled &&
                       shift_x * pull_x + shift_y * pull_y > MAX_SHIFT_CHI2;

        f32 x = is_x_sought ? centre[0] + shift_x : 0.0f;
        f32 y = is_y_sought ? centre[1] + shift_y : 0.0f;
        bool is_off_axis = xx * x * x + 2.0f * xy * x * y + yy * y * y > MIN_OFFSET_CHI2;

        beam[BEAM_X] = !is_x_sought ? centre[0] : is_off_axis ? x : 0.0f;
        beam[BEAM_Y] = !is_y_sought ? centre[1] : is_off_axis ? y : 0.0f;
        beam[BEAM_X_ERROR] = is_x_sought ? sqrtf(yy / determinant) : 0.0f;
        beam[BEAM_Y_ERROR] = is_y_sought ? sqrtf(xx / determinant) : 0.0f;
    }
}
