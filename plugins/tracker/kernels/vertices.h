/* Fits a vertex to the tracks of each peak that was kept. Near the beam line they are straight. */

/* A symmetric 3 x 3 system for x, y and z, with its right-hand side. */
STRUCT(Equations, FIELD(f32, xx), FIELD(f32, xy), FIELD(f32, xz), FIELD(f32, yy), FIELD(f32, yz),
       FIELD(f32, zz), FIELD(f32, x), FIELD(f32, y), FIELD(f32, z));

/* The equations of the measurement that the vertex's product with `gradient` is `value`. */
FUNCTION Equations measurement(Point gradient, f32 value, f32 error) {
    f32 weight = 1.0f / square(MAX(error, MIN_HIT_ERROR_MM));
    Equations equations = {
        .xx = weight * gradient.x * gradient.x,
        .xy = weight * gradient.x * gradient.y,
        .xz = weight * gradient.x * gradient.z,
        .yy = weight * gradient.y * gradient.y,
        .yz = weight * gradient.y * gradient.z,
        .zz = weight * gradient.z * gradient.z,
        .x = weight * gradient.x * value,
        .y = weight * gradient.y * value,
        .z = weight * gradient.z * value,
    };
    return equations;
}

FUNCTION Equations combine(Equations a, Equations b) {
    Equations sum = {
        a.xx + b.xx, a.xy + b.xy, a.xz + b.xz, a.yy + b.yy, a.yz + b.yz, a.zz + b.zz,
        a.x + b.x,   a.y + b.y,   a.z + b.z,
    };
    return sum;
}

/* What each track says of its vertex's distance from the peak on the beam line. One in the tails
 * says nothing. `order` has each key's track, and the spans from `d0` on are by track. */
KERNEL(weigh_tracks, IN(u32, order), IN(f32, z0, LEN(order)), IN(f32, errors, LEN(order)),
       IN(u32, owners, LEN(order)), IN(f32, peaks, LEN(order)), IN(f32, d0), IN(f32, cos_phi),
       IN(f32, sin_phi), IN(f32, slope), IN(f32, d0_error), IN(f32, z0_error),
       OUT(Equations, equations, LEN(order))) {
    FOR_EACH(i, LEN(order)) {
        f32 apart = owners[i] != NO_PEAK ? z0[i] - peaks[owners[i]] : INFINITY;
        Equations own = {0.0f};
        if (fabsf(apart) < NEAR_ERRORS * errors[i]) {
            u32 track = order[i];
            Point across = {-sin_phi[track], cos_phi[track], 0.0f};
            Point along_z = {-slope[track] * cos_phi[track], -slope[track] * sin_phi[track], 1.0f};
            own = combine(measurement(across, d0[track], d0_error[track]),
                          measurement(along_z, apart, z0_error[track]));
        }
        equations[i] = own;
    }
}

typedef struct {
    Point position;
    Point variance;
} Solution;

FUNCTION Solution solve(Equations e) {
    /* The inverse of the matrix, from its cofactors. */
    f32 xx = e.yy * e.zz - e.yz * e.yz;
    f32 xy = e.xz * e.yz - e.xy * e.zz;
    f32 xz = e.xy * e.yz - e.xz * e.yy;
    f32 yy = e.xx * e.zz - e.xz * e.xz;
    f32 yz = e.xy * e.xz - e.xx * e.yz;
    f32 zz = e.xx * e.yy - e.xy * e.xy;
    f32 scale = 1.0f / (e.xx * xx + e.xy * xy + e.xz * xz);

    Solution solution = {
        .position = {(xx * e.x + xy * e.y + xz * e.z) * scale,
                     (xy * e.x + yy * e.y + yz * e.z) * scale,
                     (xz * e.x + yz * e.y + zz * e.z) * scale},
        .variance = {xx * scale, yy * scale, zz * scale},
    };
    return solution;
}

/* The columns of floats that `fit_vertices` writes. The radius is 0, for plots. */
enum { VERTEX_X, VERTEX_Y, VERTEX_Z, VERTEX_X_ERROR, VERTEX_Y_ERROR, VERTEX_Z_ERROR, VERTEX_R };
#define VERTEX_COLUMNS 7u

/* `numbers` is the scan of the kept peaks. `events` may be empty. */
KERNEL(fit_vertices, IN(u64, keys), IN(u32, order, LEN(keys)), IN(f32, z0, LEN(keys)),
       IN(u32, owners, LEN(keys)), IN(f32, peaks, LEN(keys)), IN(Equations, equations, LEN(keys)),
       IN(u32, numbers), IN(f32, beam), IN(i64, frames), IN(i64, events),
       OUT(i32, track_vertices, LEN(keys)), OUT(i64, vertex_frames), OUT(i64, vertex_events),
       OUT(u32, track_counts, LEN(vertex_frames)), OUT(f32, table), CONSTANT(f32, beam_width)) {
    u32 stride = LEN(table) / VERTEX_COLUMNS;
    FOR_EACH(i, LEN(keys)) {
        View owner = VIEW(numbers, owners[i]);
        track_vertices[order[i]] = VIEW_LEN(owner) != 0u ? (i32)owner.first : -1;
        if (numbers[i] == numbers[i + 1u]) continue;

        Equations sum = combine(measurement((Point){1.0f, 0.0f, 0.0f}, 0.0f, beam_width),
                                measurement((Point){0.0f, 1.0f, 0.0f}, 0.0f, beam_width));
        u32 track_count = 0u;
        View near = CANDIDATES_OF(i);
        FOR_EACH_IN(j, near) {
            if (owners[j] != i) continue;
            track_count++;
            sum = combine(sum, equations[j]);
        }
        Solution solution = solve(sum);

        u32 vertex = numbers[i];
        u32 frame = (u32)(keys[i] >> Z_BITS);
        vertex_frames[vertex] = frames[frame];
        if (LEN(events) != 0u) vertex_events[vertex] = events[frame];
        track_counts[vertex] = track_count;
        table[VERTEX_X * stride + vertex] = beam[BEAM_X] + solution.position.x;
        table[VERTEX_Y * stride + vertex] = beam[BEAM_Y] + solution.position.y;
        table[VERTEX_Z * stride + vertex] = peaks[i] + solution.position.z;
        table[VERTEX_X_ERROR * stride + vertex] = sqrtf(solution.variance.x);
        table[VERTEX_Y_ERROR * stride + vertex] = sqrtf(solution.variance.y);
        table[VERTEX_Z_ERROR * stride + vertex] = sqrtf(solution.variance.z);
        table[VERTEX_R * stride + vertex] = 0.0f;
    }
}
