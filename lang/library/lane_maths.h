/* The f32 functions that also take lanes. PER_SHAPE picks a number or lanes.
 *
 * Each reduces its argument to a short interval, where a minimax polynomial for the relative
 * error takes over. Their bits are promised, so no operation here may change or move. */

#define FLOATS PER_SHAPE(f32, vf32)
#define INTS PER_SHAPE(i32, vi32)
#define WORDS PER_SHAPE(u32, vu32)
#define MASK PER_SHAPE(bool, vmask)
#define SHAPED(name) PER_SHAPE(name##_f32, name##_vf32)
#define TO_WORDS PER_SHAPE(f32_to_bits, vf32_to_bits)
#define FROM_WORDS PER_SHAPE(f32_from_bits, vf32_from_bits)

/* pi / 2 as a float, and what that lacks. */
#define F32_HALF_PI 1.57079637f
#define F32_HALF_PI_REST -4.37113883e-08f
/* ln 2 in two parts, of which the first times any exponent is exact. */
#define F32_LN2 0.693145752f
#define F32_LN2_REST 1.42860677e-06f
#define F32_LOG2_E 1.44269502f
#define F32_TWO_OVER_PI 0.636619747f
#define F32_SQRT_HALF_BITS 0x3f3504f3u
#define F32_LEAST_NORMAL 1.17549435e-38f
#define F32_TWO_TO_THE_23 8388608.0f
#define F32_TWO_TO_THE_24 16777216.0f

static FLOATS SHAPED(septum_times_sign)(FLOATS value, FLOATS of) {
    return FROM_WORDS(TO_WORDS(value) ^ (TO_WORDS(of) & 0x80000000u));
}

static FLOATS SHAPED(septum_two_to_the)(INTS exponent) {
    return FROM_WORDS((WORDS)(exponent + 127) << 23);
}

static FLOATS SHAPED(floor)(FLOATS x) {
    MASK is_small = SHAPED(abs)(x) < F32_TWO_TO_THE_23;
    FLOATS whole = CONVERT(FLOATS, septum_truncate(SELECT(is_small, x, 0.0f)));
    return SELECT(is_small & (whole != x), SELECT(whole > x, whole - 1.0f, whole), x);
}

static FLOATS SHAPED(exp)(FLOATS x) {
    /* Beyond these limits the result is zero or infinite. */
    FLOATS held = SELECT(x > -104.0f, SELECT(x < 89.0f, x, 89.0f), -104.0f);
    /* The offset makes the number positive, so that truncation rounds it to the nearest. */
    INTS twos = septum_truncate(held * F32_LOG2_E + 200.5f) - 200;
    FLOATS r = held - CONVERT(FLOATS, twos) * F32_LN2 - CONVERT(FLOATS, twos) * F32_LN2_REST;
    FLOATS rest = 0.041668456f + r * (0.00836941041f + r * 0.00138131611f);
    rest = 0.49999994f + r * (0.166665152f + r * rest);
    FLOATS value = 1.0f + (r + r * r * rest);

    /* In two steps, since the whole power may be no float. */
    value = value * SHAPED(septum_two_to_the)(twos >> 1);
    value = value * SHAPED(septum_two_to_the)(twos - (twos >> 1));
    return SELECT(x == x, value, x);
}

static FLOATS SHAPED(log)(FLOATS x) {
    MASK is_tiny = x < F32_LEAST_NORMAL;
    /* Counting from the bits of sqrt(1/2) leaves a factor between that and sqrt(2). */
    WORDS bits = TO_WORDS(SELECT(is_tiny, x * F32_TWO_TO_THE_24, x)) - F32_SQRT_HALF_BITS;
    FLOATS twos = CONVERT(FLOATS, ((INTS)bits >> 23) - SELECT(is_tiny, SPLAT(INTS, 24), 0));
    FLOATS f = FROM_WORDS((bits & 0x007fffffu) + F32_SQRT_HALF_BITS) - 1.0f;

    /* log(1 + f) = 2 atanh(s) */
    FLOATS s = f / (2.0f + f);
    FLOATS z = s * s;
    FLOATS rest = z * (0.666667759f + z * (0.399772853f + z * 0.298791677f));
    FLOATS value = twos * F32_LN2 + (f - (s * (f - rest) - twos * F32_LN2_REST));

    FLOATS special = SELECT(x == 0.0f, -F32_INFINITY, SELECT(x < 0.0f, F32_NAN, x));
    return SELECT((x > 0.0f) & (x < F32_INFINITY), value, special);
}

/* sin(size + shift * pi / 2), for a size that is not negative. */
static FLOATS SHAPED(septum_shifted_sine)(FLOATS size, u32 shift) {
    MASK is_small = size < 400.0f;
    MASK is_finite = size < F32_INFINITY;
    INTS quarters = septum_truncate(SELECT(is_small, size, 0.0f) * F32_TWO_OVER_PI + 0.5f);

    /* The first three parts of pi / 2 have 16 bits each, so their products are exact. */
    FLOATS q = CONVERT(FLOATS, quarters);
    FLOATS r = size - q * 1.57080078125f + q * 4.45439946e-06f + q * 5.5644378e-11f;
    r = r - q * 6.12323426e-17f;
    FOR_EACH_LANE(l, NOT(is_small) & is_finite) {
        u64 turns = septum_quarter_turns(LANE(size, l));
        u64 nearest = septum_nearest_quarter(turns);
        LANE(quarters, l) = (i32)nearest;
        LANE(r, l) = (f32)(i64)(turns - (nearest << TURN_POINT)) * (F32_HALF_PI * TURN_UNIT);
    }

    FLOATS z = r * r;
    FLOATS sine = r + r * z * (-0.166666552f + z * (0.00833216682f + z * -0.000195156579f));
    FLOATS cosine_rest = 0.0416666456f + z * (-0.00138873525f + z * 2.44366111e-05f);
    FLOATS cosine = 1.0f - (0.5f * z - z * z * cosine_rest);

    WORDS quadrant = (WORDS)quarters + shift;
    WORDS sign = (quadrant & 2u) << 30;
    FLOATS value = FROM_WORDS(TO_WORDS(SELECT((quadrant & 1u) == 0u, sine, cosine)) ^ sign);
    return SELECT(is_finite, value, F32_NAN);
}

static FLOATS SHAPED(sin)(FLOATS x) {
    return SHAPED(septum_times_sign)(SHAPED(septum_shifted_sine)(SHAPED(abs)(x), 0u), x);
}

static FLOATS SHAPED(cos)(FLOATS x) { return SHAPED(septum_shifted_sine)(SHAPED(abs)(x), 1u); }

static FLOATS SHAPED(asin)(FLOATS x) {
    FLOATS size = SHAPED(abs)(x);
    MASK is_small = size <= 0.5f;

    /* asin(x) = pi / 2 - 2 asin(sqrt((1 - x) / 2)) */
    FLOATS z = SELECT(is_small, size * size, 0.5f - 0.5f * size);
    FLOATS s = SELECT(is_small, size, SHAPED(sqrt)(z));
    FLOATS rest = 0.0454770997f + z * (0.0241476018f + z * 0.0422185659f);
    rest = s * z * (0.166667536f + z * (0.0749524161f + z * rest));
    FLOATS large = F32_HALF_PI - 2.0f * s - (2.0f * rest - F32_HALF_PI_REST);
    return SHAPED(septum_times_sign)(SELECT(is_small, s + rest, large), x);
}

static FLOATS SHAPED(atan2)(FLOATS y, FLOATS x) {
    FLOATS up = SHAPED(abs)(y);
    FLOATS along = SHAPED(abs)(x);
    MASK is_steep = up > along;
    MASK is_left = (INTS)TO_WORDS(x) < 0;

    FLOATS t = SELECT(is_steep, along, up) / SELECT(is_steep, up, along);
    /* Two zeros or two infinities have no quotient. */
    t = SELECT(up == along, SELECT(up == 0.0f, up, 1.0f), t);
    FLOATS z = t * t;
    FLOATS rest = -0.0758057609f + z * (0.0435535163f + z * (-0.0165811684f + z * 0.00297458656f));
    rest = 0.199941367f + z * (-0.142142087f + z * (0.106789395f + z * rest));
    FLOATS angle = t + t * z * (-0.333331674f + z * rest);

    FLOATS quarters = SELECT(is_steep, 1.0f, SELECT(is_left, SPLAT(FLOATS, 2.0f), 0.0f));
    angle = SELECT(is_steep ^ is_left, -angle, angle);
    angle = quarters * F32_HALF_PI + (quarters * F32_HALF_PI_REST + angle);
    return SHAPED(septum_times_sign)(angle, y);
}
