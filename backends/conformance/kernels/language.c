/* One kernel for each part of the language. */
#include <septum.h>

STRUCT(Hit, FIELD(f32, at, 2), FIELD(u32, id), FIELD(i16, charge), FIELD(u8, flags, 2));

/* Touches a field of each width, to show that the struct has the host's layout. */
KERNEL(move_hits, INOUT(Hit, hits), UNIFORM(Hit, step)) {
    FOR_EACH(i, LEN(hits)) {
        hits[i].at[1] += step->at[1];
        hits[i].id += step->id;
        hits[i].charge = (i16)-hits[i].charge;
        hits[i].flags[1] |= step->flags[0];
    }
}

/* Takes values and constants of several widths. */
KERNEL(widths, VALUE(i8, a), VALUE(u16, b), VALUE(i64, c), VALUE(f64, d),
       CONSTANT(i32, e), CONSTANT(f32, f), OUT(i64, whole), OUT(f64, real)) {
    FOR_EACH(i, 1u) {
        whole[0] = a + b + c + e;
        whole[1] = f64_to_i64(d * 1e300);
        real[0] = sqrt_f64(abs_f64(-d)) / 3.0 + f;
    }
}

/* Adds each cell's coordinates to it, so that a second visit or a wrong index shows. */
KERNEL(visit_3d, INOUT(u32, cells), VALUE(u32, nx), VALUE(u32, ny), VALUE(u32, nz)) {
    FOR_EACH_3D(x, y, z, nx, ny, nz) {
        cells[(z * ny + y) * nx + x] += 1u + x + 100u * y + 10000u * z;
    }
}

KERNEL(visit_2d, INOUT(u32, cells), VALUE(u32, nx), VALUE(u32, ny)) {
    FOR_EACH_2D(x, y, nx, ny) cells[y * nx + x] += 1u + x + 100u * y;
}

/* Gathers values in `order`, takes the roots of the positive ones, and lists where those are. */
KERNEL(use_lanes, IN(f32, x), IN(u32, order, LEN(x)), OUT(f32, roots, LEN(x)),
       OUT(u32, kept, LEN(x)), INOUT(u32, count)) {
    FOR_EACH_LANES(i, LEN(x)) {
        vmask live = LIVE(i);
        vf32 value = GATHER(x, LOAD(order, i, live), live);
        vmask is_positive = live & (value > 0.0f);
        STORE(roots, i, SELECT(is_positive, sqrt_vf32(value), -1.0f), live);
        if (ANY(is_positive)) {
            u32 first = ATOMIC_ADD(&count[0], COUNT(is_positive));
            COMPRESS_STORE(kept, first, i + LANE_INDEX, is_positive);
        }
    }
}

/* Sorts each tile by swapping neighbours until no thread has anything to swap. `before`
 * gets the first value that each thread loaded, which it has kept through all the phases. */
KERNEL(sort_tiles, BLOCK(64), INOUT(u32, x), OUT(u32, before, LEN(x))) {
    SHARED(u32, tile, 128);
    PER_THREAD(u32, first);
    PER_THREAD(bool, has_swapped);
    FOR_EACH_BLOCK(b, LEN(x) / 128u) {
        PHASE(t) {
            OWN(first) = tile[t] = x[b * 128u + t];
            tile[t + 64u] = x[b * 128u + t + 64u];
        }

        do {
            PHASE(t) OWN(has_swapped) = false;
            for (u32 odd = 0u; odd < 2u; odd++) {
                PHASE(t) {
                    u32 at = 2u * t + odd;
                    if (at + 1u < 128u && tile[at] > tile[at + 1u]) {
                        u32 larger = tile[at];
                        tile[at] = tile[at + 1u];
                        tile[at + 1u] = larger;
                        OWN(has_swapped) = true;
                    }
                }
            }
        } while (BLOCK_ANY(has_swapped));

        PHASE(t) {
            x[b * 128u + t] = tile[t];
            x[b * 128u + t + 64u] = tile[t + 64u];
            before[b * 128u + t] = before[b * 128u + t + 64u] = OWN(first);
        }
    }
}

KERNEL(use_atomics, IN(i32, x), INOUT(i32, small), INOUT(u64, wide)) {
    FOR_EACH(i, LEN(x)) {
        ATOMIC_ADD(&small[0], x[i]);
        ATOMIC_MIN(&small[1], x[i]);
        ATOMIC_MAX(&small[2], x[i]);
        ATOMIC_OR(&small[3], x[i] & 0xff0);
        if (ATOMIC_CAS(&small[4], 0, 1) == 0) ATOMIC_ADD(&small[5], 1);
        ATOMIC_ADD(&wide[0], (u64)1 << 33);
        ATOMIC_MAX(&wide[1], (u64)i << 32);
    }
}

KERNEL(add_floats, INEXACT, IN(f32, x), INOUT(f32, sum)) {
    FOR_EACH(i, LEN(x)) ATOMIC_ADD_F32(&sum[0], x[i]);
}

/* Operations that must give the same bits as on the host. The first must not be fused. */
KERNEL(round_exactly, IN(f32, a), IN(f32, b, LEN(a)), IN(f32, c, LEN(a)),
       OUT(f32, out), OUT(i32, whole, LEN(a))) {
    FOR_EACH(i, LEN(a)) {
        out[5u * i] = a[i] * b[i] + c[i];
        out[5u * i + 1u] = a[i] / b[i];
        out[5u * i + 2u] = sqrt_f32(a[i]);
        out[5u * i + 3u] = MIN(a[i], b[i]);
        out[5u * i + 4u] = floor_f32(a[i]);
        whole[i] = f32_to_i32(a[i]);
    }
}

/* Three sums for each group: of its values, of those under the mask, and of it and the next. */
KERNEL(sum_views, IN(u32, values), IN(u32, offsets), IN(u8, mask), OUT(u32, sums)) {
    FOR_EACH(i, LEN(sums) / 3u) {
        /* From -1 on, and past the last group. */
        u32 group = i - 1u;

        u32 one = 0u;
        FOR_EACH_IN(j, VIEW(offsets, group)) one += values[j];

        u32 masked = 0u;
        FOR_EACH_IN(j, VIEW_MASKED(offsets, group, mask)) masked += values[j];

        u32 two = 0u;
        FOR_EACH_LANES_IN(j, VIEW_RANGE(offsets, group, group + 2u)) {
            vu32 some = LOAD(values, j, LIVE(j));
            FOR_EACH_LANE(l, LIVE(j)) two += LANE(some, l);
        }

        sums[3u * i] = one;
        sums[3u * i + 1u] = masked;
        sums[3u * i + 2u] = two;
    }
}

/* Evaluates function number `which`, in both its vector form and its scalar form. */
KERNEL(evaluate, VALUE(u32, which), IN(f32, x), IN(f32, y, LEN(x)),
       OUT(f32, in_lanes, LEN(x)), OUT(f32, alone, LEN(x))) {
#define EVALUATE(type, x, y)        \
    (which == 0u   ? exp_##type(x)  \
     : which == 1u ? log_##type(x)  \
     : which == 2u ? sin_##type(x)  \
     : which == 3u ? cos_##type(x)  \
     : which == 4u ? asin_##type(x) \
                   : atan2_##type(y, x))

    FOR_EACH_LANES(i, LEN(x)) {
        vmask live = LIVE(i);
        vf32 xs = LOAD(x, i, live);
        vf32 ys = LOAD(y, i, live);
        STORE(in_lanes, i, EVALUATE(vf32, xs, ys), live);
    }
    FOR_EACH(i, LEN(x)) alone[i] = EVALUATE(f32, x[i], y[i]);
}

/* What a vendor's compiler is known to simplify wrongly. `zero` has -0 and 0, and `least` -32768. */
KERNEL(tempt_the_optimiser, IN(f32, zero), IN(i16, least), OUT(u32, out)) {
    FOR_EACH(i, 1u) {
        f32 negative = zero[0], positive = zero[1];
        out[0] = f32_to_bits(negative < 0.0f ? negative : 0.0f);
        out[1] = f32_to_bits(MIN(0.0f, negative));
        out[2] = f32_to_bits(positive <= -0.0f ? positive : -0.0f);
        f32 smallest = 0.0f;
        if (negative < smallest) smallest = negative;
        out[3] = f32_to_bits(smallest);
        out[4] = (u32)(i16)-least[0];
        out[5] = (i16)(least[0] * -1) < 5;
        out[6] = f32_to_bits((f32)(negative <= positive)) == 1u;
    }
}

KERNEL(divide_one, IN(u32, x), OUT(u32, out, LEN(x))) {
    FOR_EACH(i, LEN(x)) out[i] = 1u / (x[i] | 1u);
}

/* Each of these is +0, and gcc is known to make -0 of it. `x` has zeros. */
KERNEL(make_zeros, IN(i32, x), OUT(u64, out, LEN(x))) {
    FOR_EACH(i, LEN(x)) {
        i32 zero = x[i];
        u32 bits = f32_to_bits(0.0f - (f32)zero);
        bits |= f32_to_bits(-(f32)zero + 0.0f);
        bits |= f32_to_bits(0.0f - abs_f32((f32)zero));
        bits |= f32_to_bits(0.0f - (zero != 0 ? 1.0f : 0.0f));
        u64 wide_bits = f64_to_bits(0.0 - (f64)zero);
        wide_bits |= f64_to_bits((f64)(0 / ((zero & 7) - 9)));
        wide_bits |= f64_to_bits((f64)((zero - 1) / ((zero & 7) + 2)));
        out[i] = wide_bits | bits;
    }
}

KERNEL(set_if_asked, OUT(u32, out), VALUE(u32, is_asked)) {
    FOR_EACH(i, LEN(out)) {
        u32 value;
        if (is_asked) value = i;
        out[i] = value;
    }
}
