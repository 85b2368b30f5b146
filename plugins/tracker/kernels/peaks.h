/* The peaks of each frame's z0, which become its vertices.
 *
 * All peaks are found at once, and each track then goes to the densest one that it fits, so the
 * tails of a large vertex make no small ones. Tracks are in the order of their keys here. */

/* A key is the frame, and then z in steps of 2^-12 mm. */
#define Z_BITS 24
#define Z_STEPS_PER_MM 4096.0f
#define LOWEST_Z_MM -2048.0f
/* How far from its vertex a track may be, in mm and in its own errors. */
#define REACH_MM 3.0f
#define NEAR_ERRORS 3.0f
#define FAR_ERRORS 4.0f
/* Tracks within this distance add to one another's density. */
#define PEAK_WIDTH_MM 0.5f
#define NO_PEAK U32_MAX

FUNCTION u64 key_of(u32 frame, f32 z) {
    u32 step = MIN(f32_to_u32((z - LOWEST_Z_MM) * Z_STEPS_PER_MM), (1u << Z_BITS) - 1u);
    return (u64)frame << Z_BITS | step;
}

/* The first position in a sorted span whose value is not below `value`. */
FUNCTION u32 lower_bound(const u64 *sorted, u32 len, u64 value) {
    u32 first = 0u;
    while (len != 0u) {
        u32 part = len / 2u;
        bool is_below = sorted[first + part] < value;
        first += is_below ? part + 1u : 0u;
        len = is_below ? len - part - 1u : part;
    }
    return first;
}

/* The tracks of the frame of track `i` that are within `reach` of `z`. */
FUNCTION View around(const u64 *keys, u32 len, u32 i, f32 z, f32 reach) {
    u32 frame = (u32)(keys[i] >> Z_BITS);
    View view = {
        .first = lower_bound(keys, len, key_of(frame, z - reach)),
        .end = lower_bound(keys, len, key_of(frame, z + reach) + 1u),
    };
    return view;
}
#define AROUND(i, reach) around(keys, LEN(keys), i, z0[i], reach)

KERNEL(key_tracks, IN(u32, frame), IN(f32, z0, LEN(frame)), OUT(u64, keys, LEN(frame))) {
    FOR_EACH(i, LEN(keys)) keys[i] = key_of(frame[i], z0[i]);
}

/* The errors are widened, so that the tails of real errors make no peaks. */
KERNEL(order_tracks, IN(u32, order), IN(f32, z0, LEN(order)), IN(f32, errors, LEN(order)),
       OUT(f32, sorted_z0, LEN(order)), OUT(f32, sorted_errors, LEN(order)),
       CONSTANT(f32, z0_resolution)) {
    FOR_EACH(i, LEN(order)) {
        sorted_z0[i] = z0[order[i]];
        sorted_errors[i] = sqrtf(square(errors[order[i]]) + square(z0_resolution));
    }
}

/* A smooth count of the tracks that fit each track's z0, in which precise ones count for more. */
KERNEL(sum_fits, IN(u64, keys), IN(f32, z0, LEN(keys)), IN(f32, errors, LEN(keys)),
       OUT(f32, densities, LEN(keys))) {
    FOR_EACH(i, LEN(keys)) {
        f32 density = 0.0f;
        View near = AROUND(i, PEAK_WIDTH_MM);
        FOR_EACH_IN(j, near) {
            f32 precision = 1.0f / errors[j];
            f32 fit = 1.0f - square((z0[j] - z0[i]) * precision) * (1.0f / 6.0f);
            density += fit > 0.0f ? fit * fit * precision : 0.0f;
        }
        densities[i] = density;
    }
}

/* A peak is a track with no denser one within the gap, which is wider where the tracks are few or
 * blurred. It gets the mean of the tracks that fit it, and any other track gets NaN. */
KERNEL(find_peaks, IN(u64, keys), IN(f32, z0, LEN(keys)), IN(f32, errors, LEN(keys)),
       IN(f32, densities, LEN(keys)), OUT(f32, peaks, LEN(keys)), CONSTANT(f32, vertex_gap)) {
    FOR_EACH(i, LEN(keys)) {
        bool is_peak = true;
        View near = AROUND(i, vertex_gap + MIN(FAR_ERRORS / densities[i], PEAK_WIDTH_MM));
        FOR_EACH_IN(j, near) {
            is_peak &= densities[j] < densities[i] || (densities[j] == densities[i] && j >= i);
        }
        if (!is_peak) {
            peaks[i] = F32_NAN;
            continue;
        }

        f32 weight = 0.0f;
        f32 moment = 0.0f;
        near = AROUND(i, PEAK_WIDTH_MM);
        FOR_EACH_IN(j, near) {
            f32 apart = z0[j] - z0[i];
            if (!(fabsf(apart) < NEAR_ERRORS * errors[j])) continue;
            weight += 1.0f / square(errors[j]);
            moment += apart / square(errors[j]);
        }
        peaks[i] = z0[i] + moment / weight;
    }
}

/* How far a peak's mean may be from its own track. */
#define PEAK_SHIFT_MM 0.1f

KERNEL(claim_tracks, IN(u64, keys), IN(f32, z0, LEN(keys)), IN(f32, errors, LEN(keys)),
       IN(f32, densities, LEN(keys)), IN(f32, peaks, LEN(keys)), OUT(u32, owners, LEN(keys))) {
    FOR_EACH(i, LEN(keys)) {
        f32 best = 0.0f;
        u32 owner = NO_PEAK;
        View near = AROUND(i, MIN(FAR_ERRORS * errors[i] + PEAK_SHIFT_MM, REACH_MM));
        FOR_EACH_IN(j, near) {
            if (isnan(peaks[j])) continue;
            f32 pull = (peaks[j] - z0[i]) / errors[i];
            if (!(fabsf(pull) < FAR_ERRORS)) continue;
            f32 likelihood = densities[j] / (1.0f + 0.25f * square(square(pull)));
            if (likelihood > best) {
                best = likelihood;
                owner = j;
            }
        }
        owners[i] = owner;
    }
}

/* The tracks that the peak `i` may own. */
#define CANDIDATES_OF(i) AROUND(i, REACH_MM + 0.01f)

/* Keeps each peak that enough of its own tracks are near to. `is_kept` starts as zeros. */
KERNEL(keep_peaks, IN(u64, keys), IN(f32, z0, LEN(keys)), IN(f32, errors, LEN(keys)),
       IN(u32, owners, LEN(keys)), IN(f32, peaks, LEN(keys)), INOUT(u32, is_kept),
       CONSTANT(u32, vertex_tracks)) {
    FOR_EACH(i, LEN(keys)) {
        if (isnan(peaks[i])) continue;
        u32 close = 0u;
        View near = CANDIDATES_OF(i);
        FOR_EACH_IN(j, near) {
            close += owners[j] == i && fabsf(z0[j] - peaks[i]) < NEAR_ERRORS * errors[j];
        }
        is_kept[i] = close >= vertex_tracks;
    }
}
