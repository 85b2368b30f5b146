/* Whole numbers and remainders, all of them exact. A template: see precision.h. */

static REAL PUBLIC(rint)(REAL x) {
    /* The sum has no bits left for a fraction, so the addition rounds it off. */
    REAL size = ABS(x) + ALL_WHOLE - ALL_WHOLE;
    return ABS(x) < ALL_WHOLE ? COPYSIGN(size, x) : x;
}

static REAL PUBLIC(nearbyint)(REAL x) { return PUBLIC(rint)(x); }

#if IS_F64
static REAL PUBLIC(floor)(REAL x) {
    REAL nearest = PUBLIC(rint)(x);
    return nearest > x ? nearest - 1 : nearest;
}
#endif

static REAL PUBLIC(ceil)(REAL x) { return -PUBLIC(floor)(-x); }
static REAL PUBLIC(trunc)(REAL x) { return COPYSIGN(PUBLIC(floor)(ABS(x)), x); }

static REAL PUBLIC(round)(REAL x) {
    REAL below = PUBLIC(floor)(ABS(x));
    return COPYSIGN(ABS(x) - below >= HALF ? below + 1 : below, x);
}

/* Like a cast, these saturate and turn a NaN into 0. */
static i64 PUBLIC(lround)(REAL x) { return (i64)PUBLIC(round)(x); }
static i64 PUBLIC(llround)(REAL x) { return (i64)PUBLIC(round)(x); }
static i64 PUBLIC(lrint)(REAL x) { return (i64)PUBLIC(rint)(x); }
static i64 PUBLIC(llrint)(REAL x) { return (i64)PUBLIC(rint)(x); }

static REAL PUBLIC(modf)(REAL x, REAL *whole) {
    REAL truncated = PUBLIC(trunc)(x);
    *whole = truncated;
    return COPYSIGN(ABS(x) == INFINITE ? 0 : x - truncated, x);
}

/* What a division of sizes leaves, and the last bit of its quotient. */
typedef struct {
    REAL rest;
    bool is_odd;
} OWN(Division);

/* Long division, with a step for each bit of the quotient. */
static OWN(Division) OWN(divide_sizes)(REAL x, REAL y) {
    bool is_defined = ABS(x) < INFINITE && ABS(y) > 0;
    OWN(Division) division = {is_defined ? ABS(x) : NOT_A_NUMBER, false};
    if (!is_defined || ABS(x) < ABS(y)) return division;

    OWN(Parts) dividend = OWN(parts)(x);
    OWN(Parts) divisor = OWN(parts)(y);
    u32 steps = MIN((u32)(dividend.twos - divisor.twos + 1), (u32)EXPONENT_RANGE);
    REAL rest = dividend.factor;
    for (u32 i = 0u; i < steps; i++) {
        /* The rest is less than twice the divisor, so the difference is exact. */
        division.is_odd = rest >= divisor.factor;
        rest = 2 * (division.is_odd ? rest - divisor.factor : rest);
    }
    division.rest = OWN(scale)(rest, divisor.twos - 1);
    return division;
}

static REAL PUBLIC(fmod)(REAL x, REAL y) {
    OWN(Division) division = OWN(divide_sizes)(x, y);
    return COPYSIGN(division.rest, x);
}

static REAL PUBLIC(remainder)(REAL x, REAL y) {
    OWN(Division) division = OWN(divide_sizes)(x, y);
    REAL lack = ABS(y) - division.rest;
    bool rounds_up = lack < division.rest || (lack == division.rest && division.is_odd);
    REAL rest = rounds_up ? -lack : division.rest;
    return PUBLIC(signbit)(x) ? -rest : rest;
}
