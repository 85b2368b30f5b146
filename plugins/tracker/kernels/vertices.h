/* Primary vertices: the peaks of each frame's z0. All peaks are found at once, and each track then goes to the densest
 * one that it fits, so the tails of a large vertex make no small ones. Tracks are in the order of their keys here. */

/* A key is the frame, and then z in steps of 2^-12 mm. */
#define Z_BITS 24
/* How far from its vertex a track may be, in mm and in its own errors. */
#define REACH 3.0f
#define NEAR_ERRORS 3.0f
#define FAR_ERRORS 4.0f
#define NO_PEAK U32_MAX

FUNCTION u64 key_of(u32 frame, f32 z) {
    return (u64)frame << Z_BITS | MIN(f32_to_u32((z + 2048.0f) * 4096.0f), (1u << Z_BITS) - 1u);
}

/* The tracks of the frame of track `i` that are within `reach` of `z`. */
FUNCTION View around(GLOBAL const u64 *keys, u32 len, u32 i, f32 z, f32 reach) {
    u32 frame = (u32)(keys[i] >> Z_BITS);
    View view = {search_u64(keys, len, key_of(frame, z - reach)), search_u64(keys, len, key_of(frame, z + reach) + 1u)};
    return view;
}
#define AROUND(i, z, reach) around(keys, LEN(keys), i, z, reach)

KERNEL(key_tracks, IN(u32, frame), IN(f32, z0, LEN(frame)), OUT(u64, keys, LEN(frame))) {
    FOR_EACH(i, LEN(keys)) keys[i] = key_of(frame[i], z0[i]);
}

KERNEL(order_tracks, IN(u32, order), IN(f32, z0, LEN(order)), IN(f32, errors, LEN(order)), OUT(f32, sorted_z0, LEN(order)),
       OUT(f32, sorted_errors, LEN(order))) {
    FOR_EACH(i, LEN(order)) sorted_z0[i] = z0[order[i]], sorted_errors[i] = errors[order[i]];
}

/* A smooth count of the tracks that fit each track's z0, in which precise ones count for more. */
KERNEL(sum_fits, IN(u64, keys), IN(f32, z0, LEN(keys)), IN(f32, errors, LEN(keys)), OUT(f32, densities, LEN(keys))) {
    FOR_EACH(i, LEN(keys)) {
        f32 density = 0.0f;
        View near = AROUND(i, z0[i], 0.5f);
        FOR_EACH_IN(j, near) {
            f32 precision = 1.0f / errors[j], pull = (z0[j] - z0[i]) * precision, fit = 1.0f - pull * pull * (1.0f / 6.0f);
            density += fit > 0.0f ? fit * fit * precision : 0.0f;
        }
        densities[i] = density;
    }
}

/* A peak is a track with no denser one within the gap, which is wider where the tracks are few or blurred.
 * It gets the mean of the tracks that fit it, and any other track gets NaN. */
KERNEL(find_peaks, IN(u64, keys), IN(f32, z0, LEN(keys)), IN(f32, errors, LEN(keys)), IN(f32, densities, LEN(keys)),
       OUT(f32, peaks, LEN(keys)), CONSTANT(f32, vertex_gap)) {
    FOR_EACH(i, LEN(keys)) {
        bool is_peak = true;
        View near = AROUND(i, z0[i], vertex_gap + MIN(FAR_ERRORS / densities[i], 0.5f));
        FOR_EACH_IN(j, near) is_peak &= densities[j] < densities[i] || (densities[j] == densities[i] && j >= i);
        f32 weight = 0.0f, moment = 0.0f;
        if (is_peak) near = AROUND(i, z0[i], 0.5f);
        if (is_peak) FOR_EACH_IN(j, near) {
            f32 apart = z0[j] - z0[i], own = abs_f32(apart) < NEAR_ERRORS * errors[j] ? 1.0f / (errors[j] * errors[j]) : 0.0f;
            weight += own;
            moment += own * apart;
        }
        peaks[i] = is_peak ? z0[i] + moment / weight : F32_NAN;
    }
}

KERNEL(claim_tracks, IN(u64, keys), IN(f32, z0, LEN(keys)), IN(f32, errors, LEN(keys)), IN(f32, densities, LEN(keys)),
       IN(f32, peaks, LEN(keys)), OUT(u32, owners, LEN(keys))) {
    FOR_EACH(i, LEN(keys)) {
        f32 reach = FAR_ERRORS * errors[i], best = 0.0f;
        u32 owner = NO_PEAK;
        View near = AROUND(i, z0[i], MIN(reach + 0.1f, REACH));
        FOR_EACH_IN(j, near) {
            f32 pull = (peaks[j] - z0[i]) / errors[i];
            if (!(abs_f32(pull) < FAR_ERRORS)) continue;
            f32 likelihood = densities[j] / (1.0f + pull * pull * pull * pull * 0.25f);
            if (likelihood > best) best = likelihood, owner = j;
        }
        owners[i] = owner;
    }
}

/* Moves each peak to the mean of its own tracks, and keeps it if they are enough. `is_kept` starts as zeros. */
KERNEL(settle_peaks, IN(u64, keys), IN(f32, z0, LEN(keys)), IN(f32, errors, LEN(keys)), IN(u32, owners, LEN(keys)),
       INOUT(f32, peaks, LEN(keys)), OUT(u32, sizes, LEN(keys)), INOUT(u32, is_kept), CONSTANT(u32, vertex_tracks)) {
    FOR_EACH(i, LEN(keys)) {
        f32 weight = 0.0f, moment = 0.0f, peak = peaks[i];
        u32 size = 0u, close = 0u;
        View near = {0u, 0u};
        if (peak == peak) near = AROUND(i, z0[i], REACH + 0.01f);
        FOR_EACH_IN(j, near) {
            if (owners[j] != i) continue;
            size++;
            if (!(abs_f32(z0[j] - peak) < NEAR_ERRORS * errors[j])) continue;
            close++;
            weight += 1.0f / (errors[j] * errors[j]);
            moment += (z0[j] - peak) / (errors[j] * errors[j]);
        }
        if (close != 0u) peaks[i] = peak + moment / weight;
        sizes[i] = size;
        is_kept[i] = close >= vertex_tracks;
    }
}

/* `numbers` is the scan of the kept peaks, and `order` has each key's track. `events` may be empty. */
KERNEL(list_vertices, IN(u64, keys), IN(u32, order, LEN(keys)), IN(u32, owners, LEN(keys)), IN(f32, peaks, LEN(keys)),
       IN(u32, sizes, LEN(keys)), IN(u32, numbers), IN(i64, frames), IN(i64, events),
       OUT(i32, track_vertices, LEN(keys)), OUT(i64, vertex_frames), OUT(i64, vertex_events),
       OUT(f32, zs, LEN(vertex_frames)), OUT(f32, radii, LEN(vertex_frames)),
       OUT(u32, counts, LEN(vertex_frames))) {
    FOR_EACH(i, LEN(keys)) {
        View own = VIEW(numbers, i), owner = VIEW(numbers, owners[i]);
        track_vertices[order[i]] = VIEW_LEN(owner) != 0u ? (i32)owner.first : -1;
        FOR_EACH_IN(vertex, own) {
            vertex_frames[vertex] = frames[keys[i] >> Z_BITS];
            if (LEN(events) != 0u) vertex_events[vertex] = events[keys[i] >> Z_BITS];
            zs[vertex] = peaks[i];
            radii[vertex] = 0.0f;
            counts[vertex] = sizes[i];
        }
    }
}
