/* A float's class, sign, exponent and neighbours. A template: see precision.h. */

/* The values of FP_NAN and its kin in <math.h>. */
#define CLASS_NAN 0
#define CLASS_INFINITE 1
#define CLASS_ZERO 2
#define CLASS_SUBNORMAL 3
#define CLASS_NORMAL 4

static i32 PUBLIC(isnan)(REAL x) { return x != x; }
static i32 PUBLIC(isinf)(REAL x) { return ABS(x) == INFINITE; }
static i32 PUBLIC(isfinite)(REAL x) { return ABS(x) < INFINITE; }
static i32 PUBLIC(isnormal)(REAL x) { return ABS(x) >= LEAST_NORMAL && ABS(x) < INFINITE; }

static i32 PUBLIC(fpclassify)(REAL x) {
    if (x != x) return CLASS_NAN;
    if (x == 0) return CLASS_ZERO;
    if (ABS(x) == INFINITE) return CLASS_INFINITE;
    return ABS(x) < LEAST_NORMAL ? CLASS_SUBNORMAL : CLASS_NORMAL;
}

/* Targets give their NaNs different signs, so every NaN counts as positive. */
static i32 PUBLIC(signbit)(REAL x) { return x == x && (TO_BITS(x) & SIGN_MASK) != 0u; }

static REAL PUBLIC(copysign)(REAL size, REAL sign) {
    return PUBLIC(signbit)(sign) ? -ABS(size) : ABS(size);
}

static REAL PUBLIC(fabs)(REAL x) { return ABS(x); }

/* These two ignore one NaN, and put -0 below +0. */
static REAL PUBLIC(fmin)(REAL x, REAL y) {
    if (x == y) return FROM_BITS(TO_BITS(x) | TO_BITS(y));
    return x < y || y != y ? x : y;
}

static REAL PUBLIC(fmax)(REAL x, REAL y) {
    if (x == y) return FROM_BITS(TO_BITS(x) & TO_BITS(y));
    return x > y || y != y ? x : y;
}

static REAL PUBLIC(fdim)(REAL x, REAL y) { return x <= y ? 0 : x - y; }

static REAL PUBLIC(nextafter)(REAL x, REAL towards) {
    if (x != x || towards != towards) return NOT_A_NUMBER;
    if (x == towards) return towards;
    if (x == 0) return COPYSIGN(FROM_BITS(1u), towards);
    bool is_growing = (x < towards) == (x > 0);
    return FROM_BITS(is_growing ? TO_BITS(x) + 1u : TO_BITS(x) - 1u);
}

/* 2^twos, or the nearest power of two that is a normal float. */
static REAL OWN(power_of_two)(i32 twos) {
    i32 held = MIN(MAX(twos, 1 - EXPONENT_BIAS), EXPONENT_BIAS);
    return FROM_BITS((BITS)(held + EXPONENT_BIAS) << FRACTION_BITS);
}

/* x * 2^twos. The whole power may be no float, so it takes two steps, of which only the second
 * can round if x is near 1. */
static REAL OWN(scale)(REAL x, i32 twos) {
    i32 first = twos >> 1;
    return x * OWN(power_of_two)(first) * OWN(power_of_two)(twos - first);
}

/* The size of a number as factor * 2^twos, with a factor from 1 up to 2. */
typedef struct {
    REAL factor;
    i32 twos;
} OWN(Parts);

/* Zeros, infinities and NaNs have no parts. */
static bool OWN(has_parts)(REAL x) { return x != 0 && ABS(x) < INFINITE; }

static OWN(Parts) OWN(parts)(REAL x) {
    bool is_subnormal = ABS(x) < LEAST_NORMAL;
    BITS bits = TO_BITS(ABS(x) * (is_subnormal ? ALL_WHOLE : 1));

    OWN(Parts) parts;
    parts.factor = FROM_BITS((bits & FRACTION_MASK) | (BITS)EXPONENT_BIAS << FRACTION_BITS);
    parts.twos = (i32)(bits >> FRACTION_BITS) - EXPONENT_BIAS - (is_subnormal ? FRACTION_BITS : 0);
    return parts;
}

/* More than the distance between any two exponents. */
#define EXPONENT_RANGE (2 * EXPONENT_BIAS + FRACTION_BITS + 2)

static REAL PUBLIC(ldexp)(REAL x, i32 twos) {
    if (!OWN(has_parts)(x)) return x;
    OWN(Parts) parts = OWN(parts)(x);
    /* Held, so that the sum cannot wrap. */
    i32 held = MIN(MAX(twos, -EXPONENT_RANGE), EXPONENT_RANGE);
    return COPYSIGN(OWN(scale)(parts.factor, parts.twos + held), x);
}

static REAL PUBLIC(scalbn)(REAL x, i32 twos) { return PUBLIC(ldexp)(x, twos); }

static REAL PUBLIC(frexp)(REAL x, i32 *twos) {
    OWN(Parts) parts = OWN(parts)(x);
    *twos = OWN(has_parts)(x) ? parts.twos + 1 : 0;
    return OWN(has_parts)(x) ? COPYSIGN(HALF * parts.factor, x) : x;
}

static i32 PUBLIC(ilogb)(REAL x) {
    if (!OWN(has_parts)(x)) return ABS(x) == INFINITE ? I32_MAX : I32_MIN;
    OWN(Parts) parts = OWN(parts)(x);
    return parts.twos;
}

static REAL PUBLIC(logb)(REAL x) {
    if (!OWN(has_parts)(x)) return x == 0 ? -INFINITE : ABS(x);
    return (REAL)PUBLIC(ilogb)(x);
}
