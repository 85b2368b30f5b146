/* The parameters of the chosen roads. */

#define TRACK_VALUE_COLUMNS 6u

/* `ids` gets a column for each layer and then the frames, and the events unless `events` is empty.
 * `values` gets pt, phi, eta, z0, chi2 and the error of z0.
 * `hit_tracks` starts as -1, and is by row. */
KERNEL(fit_tracks, IN(u32, chosen), IN(u32, hits), IN(f32, chi2s), IN(f32, x), IN(f32, y, LEN(x)), IN(f32, z, LEN(x)),
       IN(f32, r, LEN(x)), IN(u32, frame, LEN(x)), IN(u32, rows, LEN(x)), IN(i64, hit_ids), IN(i64, frames),
       IN(i64, events), OUT(i64, ids), OUT(f32, values), OUT(i8, charges, LEN(chosen)),
       OUT(u32, track_frames, LEN(chosen)), INOUT(i32, hit_tracks, LEN(x)), CONSTANT(u32, layers),
       CONSTANT(f32, k_per_gev), CONSTANT(f32, scattering), CONSTANT(f32, z0_resolution)) {
    u32 road_stride = ROAD_STRIDE;
    u32 stride = LEN(values) / TRACK_VALUE_COLUMNS;
    FOR_EACH(track, LEN(chosen)) {
        u32 road = chosen[track], a = hits[road], b = hits[road_stride + road];
        /* Scattering outweighs the hits' errors. Each three points in a row, from the beam line on, give a curvature
         * that one layer's kick has blurred, the less the longer they span. */
        f32 weight = 0.0f, moment = 0.0f, last_x = 0.0f, last_y = 0.0f, step_x = 0.0f, step_y = 0.0f;
        for (u32 l = 0u; l < layers; l++) {
            u32 hit = hits[l * road_stride + road];
            ids[l * stride + track] = LEN(hit_ids) != 0u ? hit_ids[rows[hit]] : rows[hit];
            hit_tracks[rows[hit]] = (i32)track;
            f32 dx = x[hit] - last_x, dy = y[hit] - last_y;
            if (l != 0u) {
                f32 span_square = (step_x + dx) * (step_x + dx) + (step_y + dy) * (step_y + dy);
                f32 step_squares = (step_x * step_x + step_y * step_y) * (dx * dx + dy * dy);
                weight += span_square;
                moment += 2.0f * (step_x * dy - step_y * dx) * sqrt_f32(span_square / step_squares);
            }
            last_x = x[hit], last_y = y[hit], step_x = dx, step_y = dy;
        }
        ids[layers * stride + track] = frames[frame[a]];
        if (LEN(events) != 0u) ids[(layers + 1u) * stride + track] = events[frame[a]];
        track_frames[track] = frame[a];

        /* The first two hits have scattered least, so they alone point back to the beam line. */
        f32 k = moment / weight, pt = abs_f32(k_per_gev) / MAX(abs_f32(k), 1e-9f);
        f32 sine_a = MAX(MIN(0.5f * k * r[a], 1.0f), -1.0f), sine_b = 0.5f * k * r[b];
        f32 arc_a = r[a] * LANE(arc_per_chord(SPLAT(vf32, sine_a)), 0), arc_b = r[b] * LANE(arc_per_chord(SPLAT(vf32, sine_b)), 0);
        f32 slope = (z[b] - z[a]) / (arc_b - arc_a), secant = sqrt_f32(1.0f + slope * slope);
        f32 phi = atan2_f32(y[a], x[a]) - asin_f32(sine_a), eta = log_f32(abs_f32(slope) + secant);
        f32 blur = scattering * r[a] / pt * secant * sqrt_f32(secant);
        charges[track] = (k < 0.0f) == (k_per_gev > 0.0f) ? 1 : -1;
        values[track] = pt;
        values[stride + track] = phi > F32_PI ? phi - 2.0f * F32_PI : phi < -F32_PI ? phi + 2.0f * F32_PI : phi;
        values[2u * stride + track] = slope < 0.0f ? -eta : eta;
        values[3u * stride + track] = z[a] - slope * arc_a;
        values[4u * stride + track] = chi2s[road];
        values[5u * stride + track] = sqrt_f32(blur * blur + z0_resolution * z0_resolution);
    }
}
