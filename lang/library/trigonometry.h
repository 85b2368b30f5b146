/* Trigonometric functions and their inverses. A template: see precision.h. */

/* Below this, the number of quarter turns times a short part of pi / 2 is exact. */
#define SMALL_ANGLE_LIMIT PER_TYPE(400.0f, 1.6e6)
#define TWO_OVER_PI LITERAL(0.6366197723675814)
#define TAN_EIGHTH_PI LITERAL(0.41421356237309503)

/* The angle quarters * pi / 2 + rest, where the rest is within about pi / 4 of zero. */
typedef struct {
    Pair rest;
    u32 quarters;
} OWN(Angle);

static OWN(Angle) OWN(reduce_small_angle)(REAL size) {
    REAL quarters = PUBLIC(rint)(size * TWO_OVER_PI);
    Pair rest = exact_sum(size - quarters * HALF_PI_PART_1, -quarters * HALF_PI_PART_2);
    rest = pair_add_real(rest, -quarters * HALF_PI_PART_3);

    OWN(Angle) angle;
    angle.rest = ordered_sum(rest.hi, rest.lo - quarters * HALF_PI_PART_4);
    angle.quarters = (u32)septum_truncate(quarters);
    return angle;
}

static OWN(Angle) OWN(reduce_large_angle)(REAL size) {
    OWN(Parts) parts = OWN(parts)(size);
    u64 digits = (TO_BITS(size) & FRACTION_MASK) + FRACTION_MASK + 1u;
    septum_LongTurns turns = septum_long_quarter_turns(digits, parts.twos - FRACTION_BITS);
    u64 nearest = septum_nearest_quarter(turns.high);

    /* What the first float cannot hold of the high word goes to the second, with the low word. */
    i64 high = (i64)(turns.high - (nearest << TURN_POINT));
    REAL hi = (REAL)high;
    REAL lo = (REAL)(high - (i64)hi) + (REAL)turns.low * OWN(power_of_two)(-64);

    OWN(Angle) angle;
    angle.rest = pair_multiply(pair_scale(exact_sum(hi, lo), (REAL)TURN_UNIT), HALF_PI);
    angle.quarters = (u32)nearest;
    return angle;
}

/* For a finite size. */
static OWN(Angle) OWN(reduce_angle)(REAL size) {
    if (size < SMALL_ANGLE_LIMIT) return OWN(reduce_small_angle)(size);
    return OWN(reduce_large_angle)(size);
}

static Pair OWN(sin_near_zero)(Pair r) {
    REAL z = r.hi * r.hi;
    return ordered_sum(r.hi, r.hi * z * SIN_TAIL(z) + r.lo * (1 - HALF * z));
}

static Pair OWN(cos_near_zero)(Pair r) {
    Pair square = exact_product(r.hi, r.hi);
    REAL z = square.hi;
    Pair head = ordered_sum(1, -HALF * z);
    REAL tail = z * z * COS_TAIL(z) - (HALF * square.lo + r.hi * r.lo);
    return ordered_sum(head.hi, head.lo + tail);
}

#if IS_F64
/* sin(size + shift * pi / 2), for a size that is not negative. */
static REAL OWN(shifted_sine)(REAL size, u32 shift) {
    if (!PUBLIC(isfinite)(size)) return NOT_A_NUMBER;
    OWN(Angle) angle = OWN(reduce_angle)(size);
    u32 quadrant = angle.quarters + shift;
    bool is_even = (quadrant & 1u) == 0u;
    Pair value = is_even ? OWN(sin_near_zero)(angle.rest) : OWN(cos_near_zero)(angle.rest);
    return (quadrant & 2u) == 0u ? value.hi : -value.hi;
}

static REAL PUBLIC(sin)(REAL x) {
    REAL value = OWN(shifted_sine)(ABS(x), 0u);
    return PUBLIC(signbit)(x) ? -value : value;
}

static REAL PUBLIC(cos)(REAL x) { return OWN(shifted_sine)(ABS(x), 1u); }
#endif

static void PUBLIC(sincos)(REAL x, REAL *sine, REAL *cosine) {
    *sine = PUBLIC(sin)(x);
    *cosine = PUBLIC(cos)(x);
}

static REAL PUBLIC(tan)(REAL x) {
    if (ABS(x) < TINY) return x;
    if (!PUBLIC(isfinite)(x)) return NOT_A_NUMBER;
    OWN(Angle) angle = OWN(reduce_angle)(ABS(x));
    Pair sine = OWN(sin_near_zero)(angle.rest);
    Pair cosine = OWN(cos_near_zero)(angle.rest);

    /* A quarter turn makes the tangent -cos / sin. */
    bool is_odd = (angle.quarters & 1u) != 0u;
    Pair value = pair_divide(is_odd ? cosine : sine, is_odd ? sine : cosine);
    return is_odd != (x < 0) ? -value.hi : value.hi;
}

/* The angle of a point above the x axis, from 0 to pi. Neither distance may be negative, and the
 * longer must be far from overflow and underflow. */
static REAL OWN(angle_of)(Pair up, Pair along, bool is_left) {
    bool is_steep = up.hi > along.hi;
    Pair shorter = is_steep ? along : up;
    Pair longer = is_steep ? up : along;

    /* Measure from the nearest axis or diagonal, which keeps the tangent small. */
    bool is_diagonal = shorter.hi > TAN_EIGHTH_PI * longer.hi;
    Pair rise = is_diagonal ? pair_add(shorter, pair_scale(longer, -1)) : shorter;
    Pair run = is_diagonal ? pair_add(shorter, longer) : longer;
    Pair t = pair_divide(rise, run);
    REAL z = t.hi * t.hi;
    Pair angle = ordered_sum(t.hi, t.hi * z * ATAN_TAIL(z) + t.lo * (1 - z));
    if (is_diagonal) angle = pair_add(angle, pair_scale(HALF_PI, HALF));

    REAL quarters = (REAL)(is_steep ? 1 : is_left ? 2 : 0);
    REAL direction = (REAL)(is_steep == is_left ? 1 : -1);
    angle = pair_add(pair_scale(HALF_PI, quarters), pair_scale(angle, direction));
    return angle.hi;
}

static REAL PUBLIC(atan)(REAL x) {
    if (x != x || ABS(x) < TINY) return x;
    REAL size = MIN(ABS(x), LARGE * LARGE);
    return COPYSIGN(OWN(angle_of)(pair(size, 0), pair(1, 0), false), x);
}

/* sqrt(1 - x^2) */
static Pair OWN(other_leg)(REAL x) {
    return pair_sqrt(pair_multiply(ordered_sum(1, x), ordered_sum(1, -x)));
}

static REAL PUBLIC(acos)(REAL x) {
    if (!(ABS(x) <= 1)) return NOT_A_NUMBER;
    return OWN(angle_of)(OWN(other_leg)(x), pair(ABS(x), 0), x < 0);
}

#if IS_F64
static REAL PUBLIC(asin)(REAL x) {
    if (ABS(x) < TINY) return x;
    if (!(ABS(x) <= 1)) return NOT_A_NUMBER;
    return COPYSIGN(OWN(angle_of)(pair(ABS(x), 0), OWN(other_leg)(x), false), x);
}

static REAL PUBLIC(atan2)(REAL y, REAL x) {
    if (x != x || y != y) return NOT_A_NUMBER;
    REAL up = ABS(y);
    REAL along = ABS(x);
    /* Such an angle is its own tangent, and may be too small for a pair. */
    if (x > 0 && up / along < TINY) return y / x;

    REAL longer = MAX(up, along);
    if (longer == 0) {
        along = 1;
    } else if (longer == INFINITE) {
        up = (REAL)(up == INFINITE ? 1 : 0);
        along = (REAL)(along == INFINITE ? 1 : 0);
    } else {
        OWN(Parts) parts = OWN(parts)(longer);
        up = OWN(scale)(up, -parts.twos);
        along = OWN(scale)(along, -parts.twos);
    }
    return COPYSIGN(OWN(angle_of)(pair(up, 0), pair(along, 0), PUBLIC(signbit)(x) != 0), y);
}
#endif
