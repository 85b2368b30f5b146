/* Ordering hits by frame, layer and phi. A key is (frame * layers + layer), and then phi as a fraction of a turn. */

#define TURN_BITS 24
#define TURN (1 << TURN_BITS)
#define TURNS_PER_RADIAN ((f32)TURN / (2.0f * F32_PI))

KERNEL(mark_firsts, IN(u32, first_rows), OUT(u8, is_first, LEN(first_rows))) {
    FOR_EACH(row, LEN(first_rows)) is_first[row] = first_rows[row] == row;
}

/* `frames` has the distinct values of `frame`, sorted. `extents` starts as all ones. It gets the bits of each layer's
 * least radius and the inverted bits of its largest, and last the first row whose layer is out of range. */
KERNEL(key_hits, IN(f32, x), IN(f32, y, LEN(x)), IN(i32, layer, LEN(x)), IN(i64, frame), IN(i64, frames),
       OUT(u64, keys, LEN(x)), OUT(f32, radii, LEN(x)), INOUT(u32, extents), CONSTANT(u32, layers)) {
    FOR_EACH_LANES(i, LEN(x)) {
        vmask live = LIVE(i);
        vf32 xs = LOAD(x, i, live), ys = LOAD(y, i, live), r = sqrt_vf32(xs * xs + ys * ys);
        vi32 turn = vf32_to_vi32((atan2_vf32(ys, xs) + F32_PI) * TURNS_PER_RADIAN) & (TURN - 1);
        STORE(radii, i, r, live);
        FOR_EACH_LANE(l, live) {
            u32 row = i + l, own = (u32)layer[row], bits = f32_to_bits(LANE(r, l));
            u32 group = LEN(frame) != 0u ? search_i64(frames, LEN(frames), frame[row]) * layers + own : own;
            keys[row] = (u64)group << TURN_BITS | (u32)LANE(turn, l);
            if (own >= layers) {
                ATOMIC_MIN(&extents[2u * layers], row);
                continue;
            }
            if (bits < ATOMIC_LOAD(&extents[2u * own])) ATOMIC_MIN(&extents[2u * own], bits);
            if (~bits < ATOMIC_LOAD(&extents[2u * own + 1u])) ATOMIC_MIN(&extents[2u * own + 1u], ~bits);
        }
    }
}

/* `places` gets x, y, z and r, and `numbers` the layer, the frame and the turn: one whole column after another.
 * `bins` is the index table: where each bin's hits start. A bin is a key less its last `shift` bits. */
KERNEL(order_hits, IN(u64, keys), IN(u32, rows, LEN(keys)), IN(f32, x, LEN(keys)), IN(f32, y, LEN(keys)),
       IN(f32, z, LEN(keys)), IN(f32, radii, LEN(keys)), OUT(f32, places), OUT(u32, numbers), VALUE(u32, shift),
       OUT(u32, bins), CONSTANT(u32, layers)) {
    FOR_EACH(bin, LEN(bins)) bins[bin] = search_u64(keys, LEN(keys), (u64)bin << shift);
    FOR_EACH(i, LEN(keys)) {
        u32 row = rows[i], count = LEN(keys), group = (u32)(keys[i] >> TURN_BITS);
        places[i] = x[row];
        places[count + i] = y[row];
        places[2u * count + i] = z[row];
        places[3u * count + i] = radii[row];
        numbers[i] = group % layers;
        numbers[count + i] = group / layers;
        numbers[2u * count + i] = (u32)keys[i] & (TURN - 1);
    }
}
