/* Tracklets: pairs of hits on neighbouring layers of one frame that could come from the beam line. */

/* The hits on the next layer within `reach` of a turn. The window may cross phi = pi, so it has two parts. */
FUNCTION View window_part(GLOBAL const u32 *bins, u32 len, u32 group, u32 shift, i32 turn, i32 reach, u32 part) {
    i32 count = TURN >> shift, first = (turn - reach) >> shift, end = ((turn + reach) >> shift) + 1;
    if (end - first >= count) first = 0, end = count;
    if (part == 1u) {
        i32 wrap = first < 0 ? count : -count;
        first += wrap, end += wrap;
    }
    return septum_view(bins, len, group * count + MAX(first, 0), group * count + MAX(MIN(end, count), 0));
}

/* With empty outputs it counts into `offsets`; otherwise it fills in from them. */
KERNEL(pair_hits, IN(f32, x), IN(f32, y, LEN(x)), IN(f32, z, LEN(x)), IN(f32, r, LEN(x)), IN(u32, layer, LEN(x)),
       IN(u32, frame, LEN(x)), IN(u32, turn, LEN(x)), IN(u32, bins), IN(f32, r_max), IN(f32, k_limits, LEN(r_max)),
       IN(i64, frames), INOUT(u32, offsets), INOUT(u64, total), OUT(u32, inner), OUT(u32, outer, LEN(inner)),
       OUT(f32, curvature, LEN(inner)), OUT(f32, slope, LEN(inner)), CONSTANT(u32, layers), CONSTANT(f32, z0_max)) {
    bool is_filling = LEN(inner) != 0u;
    u32 shift = BIN_SHIFT;
    u64 sum = 0u;
    FOR_EACH(a, LEN(x)) {
        if (layer[a] + 1u >= layers || IS_HOPELESS(total)) continue;
        f32 xa = x[a], ya = y[a], za = z[a], ra = r[a], k_max = k_limits[layer[a]];
        /* A track of `pt_min` may curl up before the next layer. The window is then that of one which just gets there. */
        f32 r_next = r_max[layer[a] + 1u];
        f32 k_widest = MIN(k_max, 2.0f / r_next);
        f32 reach = asin_f32(MIN(0.5f * k_widest * r_next, 1.0f)) - asin_f32(MIN(0.5f * k_widest * ra, 1.0f));
        i32 turns = f32_to_i32(MAX(reach, 0.0f) * TURNS_PER_RADIAN) + 16;
        u32 at = is_filling ? offsets[a] : 0u;
        for (u32 part = 0u; part < 2u; part++) {
            View near = window_part(bins, LEN(bins), frame[a] * layers + layer[a] + 1u, shift, (i32)turn[a], turns, part);
            FOR_EACH_LANES_IN(b, near) {
                vmask live = LIVE(b);
                vf32 xb = LOAD(x, b, live), yb = LOAD(y, b, live), dz = LOAD(z, b, live) - za, rb = LOAD(r, b, live);
                vf32 cross = xa * yb - ya * xb, radii = ra * rb, dr = rb - ra;
                vf32 chord_square = (xb - xa) * (xb - xa) + (yb - ya) * (yb - ya);
                /* The cuts on curvature and z0, multiplied out, so that counting needs no root and no quotient. */
                vmask is_pair = live & (cross * cross < 0.25f * k_max * k_max * chord_square * (radii * radii)) &
                                (abs_vf32(za * dr - ra * dz) < z0_max * dr);
                if (is_filling && ANY(is_pair)) {
                    vf32 sine = cross / radii, per_chord = 1.0f / sqrt_vf32(chord_square);
                    COMPRESS_STORE(inner, at, SPLAT(vu32, a), is_pair);
                    COMPRESS_STORE(outer, at, b + LANE_INDEX, is_pair);
                    COMPRESS_STORE(curvature, at, 2.0f * sine * per_chord, is_pair);
                    COMPRESS_STORE(slope, at, dz * per_chord / arc_per_chord(sine), is_pair);
                }
                at += COUNT(is_pair);
            }
        }
        if (is_filling) continue;
        offsets[a] = at;
        sum = tally(total, sum + at);
    }
    ADD_TO_TOTAL(total, sum);
}
