/* Elementary functions with the same bits everywhere. They use only operations that every target rounds correctly.
 * Each reduces its argument to a short interval, where a minimax polynomial for the relative error takes over. */

#define F32_PI 3.14159274f
#define F32_NAN f32_from_bits(0x7fc00000u)
/* pi / 2 as a float, and what that lacks. */
#define SEPTUM_HALF_PI 1.57079637f
#define SEPTUM_HALF_PI_REST -4.37113883e-08f
/* ln 2 in two parts, of which the first times any exponent is exact. */
#define SEPTUM_LN2 0.693145752f
#define SEPTUM_LN2_REST 1.42860677e-06f

FUNCTION vf32 septum_with_sign(vf32 size, vf32 of) {
    return vf32_from_bits(vf32_to_bits(size) ^ (vf32_to_bits(of) & 0x80000000u));
}

FUNCTION vf32 septum_power_of_two(vi32 exponent) { return vf32_from_bits((vu32)(exponent + 127) << 23); }

FUNCTION vf32 floor_vf32(vf32 x) {
    vmask is_small = abs_vf32(x) < 8388608.0f;
    vf32 whole = CONVERT(vf32, CONVERT(vi32, SELECT(is_small, x, 0.0f)));
    return SELECT(is_small & (whole != x), SELECT(whole > x, whole - 1.0f, whole), x);
}

FUNCTION vf32 exp_vf32(vf32 x) {
    vf32 held = SELECT(x > -104.0f, SELECT(x < 89.0f, x, 89.0f), -104.0f);
    vi32 twos = CONVERT(vi32, held * 1.44269502f + 200.5f) - 200;
    vf32 r = held - CONVERT(vf32, twos) * SEPTUM_LN2 - CONVERT(vf32, twos) * SEPTUM_LN2_REST;
    vf32 rest = 0.49999994f + r * (0.166665152f + r * (0.041668456f + r * (0.00836941041f + r * 0.00138131611f)));
    /* In two steps, since the whole power may be no float. */
    vf32 value = (1.0f + (r + r * r * rest)) * septum_power_of_two(twos >> 1) * septum_power_of_two(twos - (twos >> 1));
    return SELECT(x == x, value, x);
}

FUNCTION vf32 log_vf32(vf32 x) {
    vmask is_tiny = x < 1.17549435e-38f;
    /* Counting from the bits of sqrt(1/2) leaves a factor between that and sqrt(2). */
    vu32 bits = vf32_to_bits(SELECT(is_tiny, x * 16777216.0f, x)) - 0x3f3504f3u;
    vf32 twos = CONVERT(vf32, ((vi32)bits >> 23) - SELECT(is_tiny, SPLAT(vi32, 24), 0));
    vf32 f = vf32_from_bits((bits & 0x007fffffu) + 0x3f3504f3u) - 1.0f;
    /* log(1 + f) = 2 atanh(s) */
    vf32 s = f / (2.0f + f), z = s * s;
    vf32 rest = z * (0.666667759f + z * (0.399772853f + z * 0.298791677f));
    vf32 value = twos * SEPTUM_LN2 + (f - (s * (f - rest) - twos * SEPTUM_LN2_REST));
    vf32 special = SELECT(x == 0.0f, -F32_INFINITY, SELECT(x < 0.0f, F32_NAN, x));
    return SELECT((x > 0.0f) & (x < F32_INFINITY), value, special);
}

/* 32 bits of 2 / pi, from bit `at` on. Bit 32 is the first after the point. */
FUNCTION u64 septum_two_over_pi(u32 at) {
    const u32 words[8] = {0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu};
    return (((u64)words[at / 32u] << 32 | words[at / 32u + 1u]) << at % 32u) >> 32;
}

/* A large finite x in quarter turns, modulo 4, with 62 bits after the point. */
FUNCTION u64 septum_quarter_turns(f32 x) {
    u64 digits = (f32_to_bits(x) & 0x007fffffu) | 0x00800000u;
    u32 at = (f32_to_bits(x) >> 23) - 120u;
    return (digits * septum_two_over_pi(at) << 32) + digits * septum_two_over_pi(at + 32u) +
           (digits * septum_two_over_pi(at + 64u) >> 32);
}

/* sin(size + shift * pi / 2), for a size that is not negative. */
FUNCTION vf32 septum_sine(vf32 size, u32 shift) {
    vmask is_small = size < 400.0f, is_finite = size < F32_INFINITY;
    vi32 quarters = CONVERT(vi32, SELECT(is_small, size, 0.0f) * 0.636619747f + 0.5f);
    /* The first three parts of pi / 2 have 16 bits each, so their products are exact. */
    vf32 q = CONVERT(vf32, quarters);
    vf32 r = size - q * 1.57080078125f + q * 4.45439946e-06f + q * 5.5644378e-11f - q * 6.12323426e-17f;
    FOR_EACH_LANE(l, NOT(is_small) & is_finite) {
        u64 turns = septum_quarter_turns(LANE(size, l)), nearest = (turns + ((u64)1 << 61)) >> 62;
        LANE(quarters, l) = (i32)nearest;
        LANE(r, l) = (f32)(i64)(turns - (nearest << 62)) * (SEPTUM_HALF_PI * 2.16840434e-19f);
    }
    vu32 quadrant = (vu32)quarters + shift;
    vf32 z = r * r;
    vf32 sine = r + r * z * (-0.166666552f + z * (0.00833216682f + z * -0.000195156579f));
    vf32 cosine = 1.0f - (0.5f * z - z * z * (0.0416666456f + z * (-0.00138873525f + z * 2.44366111e-05f)));
    vf32 value = vf32_from_bits(vf32_to_bits(SELECT((quadrant & 1u) == 0u, sine, cosine)) ^ (quadrant & 2u) << 30);
    return SELECT(is_finite, value, F32_NAN);
}

FUNCTION vf32 sin_vf32(vf32 x) { return septum_with_sign(septum_sine(abs_vf32(x), 0u), x); }
FUNCTION vf32 cos_vf32(vf32 x) { return septum_sine(abs_vf32(x), 1u); }

FUNCTION vf32 asin_vf32(vf32 x) {
    vf32 size = abs_vf32(x);
    vmask is_small = size <= 0.5f;
    /* asin(x) = pi / 2 - 2 asin(sqrt((1 - x) / 2)) */
    vf32 z = SELECT(is_small, size * size, 0.5f - 0.5f * size), s = SELECT(is_small, size, sqrt_vf32(z));
    vf32 rest = s * z * (0.166667536f + z * (0.0749524161f + z * (0.0454770997f + z * (0.0241476018f + z * 0.0422185659f))));
    vf32 large = SEPTUM_HALF_PI - 2.0f * s - (2.0f * rest - SEPTUM_HALF_PI_REST);
    return septum_with_sign(SELECT(is_small, s + rest, large), x);
}

FUNCTION vf32 atan2_vf32(vf32 y, vf32 x) {
    vf32 up = abs_vf32(y), along = abs_vf32(x);
    vmask is_steep = up > along, is_left = (vi32)vf32_to_bits(x) < 0;
    vf32 t = SELECT(is_steep, along, up) / SELECT(is_steep, up, along);
    /* Two zeros or two infinities have no quotient. */
    t = SELECT(up == along, SELECT(up == 0.0f, up, 1.0f), t);
    vf32 z = t * t;
    vf32 rest = -0.0758057609f + z * (0.0435535163f + z * (-0.0165811684f + z * 0.00297458656f));
    vf32 angle = t + t * z * (-0.333331674f + z * (0.199941367f + z * (-0.142142087f + z * (0.106789395f + z * rest))));
    vf32 quarters = SELECT(is_steep, 1.0f, SELECT(is_left, SPLAT(vf32, 2.0f), 0.0f));
    angle = quarters * SEPTUM_HALF_PI + (quarters * SEPTUM_HALF_PI_REST + SELECT(is_steep ^ is_left, -angle, angle));
    return septum_with_sign(angle, y);
}

#define SEPTUM_ONE_LANE(name) FUNCTION f32 name##_f32(f32 x) { return LANE(name##_vf32(SPLAT(vf32, x)), 0); }
SEPTUM_ONE_LANE(floor)
SEPTUM_ONE_LANE(exp)
SEPTUM_ONE_LANE(log)
SEPTUM_ONE_LANE(sin)
SEPTUM_ONE_LANE(cos)
SEPTUM_ONE_LANE(asin)
FUNCTION f32 atan2_f32(f32 y, f32 x) { return LANE(atan2_vf32(SPLAT(vf32, y), SPLAT(vf32, x)), 0); }
