/* Ordering hits by frame, layer and phi. A key is (frame * layers + layer), and then phi as a fraction of a turn. */

#define TURN_BITS 24
#define TURN (1 << TURN_BITS)
#define TURNS_PER_RADIAN ((f32)TURN / (2.0f * F32_PI))

KERNEL(mark_firsts, IN(u32, first_rows), OUT(u8, is_first, LEN(first_rows))) {
    FOR_EACH(row, LEN(first_rows)) is_first[row] = first_rows[row] == row;
}

/* `starts` has the first row of each frame, in the order of their numbers. Each of those rows gets
 * its frame's number. */
KERNEL(number_frames, IN(u32, starts), OUT(u32, numbers)) {
    FOR_EACH(frame, LEN(starts)) numbers[starts[frame]] = frame;
}

/* A radius is counted in shells, as src/radii.rs explains. */
#define SHELLS_PER_MM 4.0f
#define EXTENT_WORDS 3u

/* `first_rows` has the first row of each row's frame, and `frame_numbers` the frame's number at that
 * row. Both are empty for one frame.
 *
 * `extents` starts as all ones, and has three words for each layer: the bits of its least radius, the inverted bits
 * of its largest, and a cleared bit for each shell, modulo 32, that has a hit. One more word gets the first row whose
 * layer is out of range. */
KERNEL(key_hits, IN(f32, x), IN(f32, y, LEN(x)), IN(i32, layer, LEN(x)), IN(u32, first_rows),
       IN(u32, frame_numbers), OUT(u64, keys, LEN(x)),
       OUT(f32, radii, LEN(x)), INOUT(u32, extents), CONSTANT(u32, layers)) {
    FOR_EACH_LANES(i, LEN(x)) {
        vmask live = LIVE(i);
        vf32 xs = LOAD(x, i, live), ys = LOAD(y, i, live), r = sqrt_vf32(xs * xs + ys * ys);
        vi32 turn = vf32_to_vi32((atan2_vf32(ys, xs) + F32_PI) * TURNS_PER_RADIAN) & (TURN - 1);
        vi32 shell = vf32_to_vi32(r * SHELLS_PER_MM);
        STORE(radii, i, r, live);
        FOR_EACH_LANE(l, live) {
            u32 row = i + l, own = (u32)layer[row], bits = f32_to_bits(LANE(r, l));
            u32 frame = LEN(first_rows) != 0u ? frame_numbers[first_rows[row]] : 0u;
            keys[row] = (u64)(frame * layers + own) << TURN_BITS | (u32)LANE(turn, l);
            if (own >= layers) {
                ATOMIC_MIN(&extents[EXTENT_WORDS * layers], row);
                continue;
            }
            GLOBAL u32 *extent = &extents[EXTENT_WORDS * own];
            u32 shell_bit = 1u << (LANE(shell, l) & 31);
            if (bits < ATOMIC_LOAD(&extent[0])) ATOMIC_MIN(&extent[0], bits);
            if (~bits < ATOMIC_LOAD(&extent[1])) ATOMIC_MIN(&extent[1], ~bits);
            if (shell_bit & ATOMIC_LOAD(&extent[2])) ATOMIC_AND(&extent[2], ~shell_bit);
        }
    }
}

/* The index table has the same power of two of bins for each layer of each frame, and then its end.
 * `frames` has an element for each frame, or none for one frame. */
#define HITS_PER_BIN 4u
#define MAX_BINS_PER_GROUP 65536u
#define GROUP_COUNT (MAX(LEN(frames), 1u) * layers)

FUNCTION u32 floor_log2(u32 x) {
    u32 bits = 0u;
    while (x >> bits > 1u) bits++;
    return bits;
}

/* A bin is a key less this many of its last bits. */
#define BIN_SHIFT (TURN_BITS - floor_log2(LEN(bins) / GROUP_COUNT))

/* The length of the index table. */
KERNEL(size_bins, IN(u64, keys), IN(u32, frames), OUT(u32, length), CONSTANT(u32, layers)) {
    FOR_EACH(i, 1u) {
        u32 bins_per_group = MIN(LEN(keys) / GROUP_COUNT / HITS_PER_BIN, MAX_BINS_PER_GROUP);
        length[0] = (GROUP_COUNT << floor_log2(bins_per_group)) + 1u;
    }
}

#define PLACE_COLUMNS 4u
#define NUMBER_COLUMNS 3u

/* `places` gets x, y, z and r, and `numbers` the layer, the frame and the turn: one whole column after another.
 * `bins` is the index table: where each bin's hits start. */
KERNEL(order_hits, IN(u64, keys), IN(u32, rows, LEN(keys)), IN(f32, x, LEN(keys)), IN(f32, y, LEN(keys)),
       IN(f32, z, LEN(keys)), IN(f32, radii, LEN(keys)), IN(u32, frames), OUT(f32, places), OUT(u32, numbers),
       OUT(u32, bins), CONSTANT(u32, layers)) {
    u32 shift = BIN_SHIFT;
    u32 stride = LEN(places) / PLACE_COLUMNS;
    FOR_EACH(bin, LEN(bins)) bins[bin] = search_u64(keys, LEN(keys), (u64)bin << shift);
    FOR_EACH(i, LEN(keys)) {
        u32 row = rows[i], group = (u32)(keys[i] >> TURN_BITS);
        places[i] = x[row];
        places[stride + i] = y[row];
        places[2u * stride + i] = z[row];
        places[3u * stride + i] = radii[row];
        numbers[i] = group % layers;
        numbers[stride + i] = group / layers;
        numbers[2u * stride + i] = (u32)keys[i] & (TURN - 1);
    }
}
