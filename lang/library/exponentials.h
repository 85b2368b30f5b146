/* Exponentials and hyperbolic functions. A template: see precision.h. */

/* Beyond this size of the exponent, every result here has overflowed or vanished. */
#define EXP_LIMIT PER_TYPE(120.0f, 800.0)
/* Beyond this, exp(-x) vanishes beside 1. */
#define EXP_NEGLIGIBLE PER_TYPE(20.0f, 40.0)

/* The number (1 + excess) * 2^twos. The 1 is kept apart, so that a small excess has all its
 * digits. */
typedef struct {
    Pair excess;
    i32 twos;
} OWN(Power);

/* exp(x), for any x but a NaN. */
static OWN(Power) OWN(exp)(Pair x) {
    if (!(ABS(x.hi) < EXP_LIMIT)) x = pair(x.hi < 0 ? -EXP_LIMIT : EXP_LIMIT, 0);
    REAL twos = PUBLIC(rint)(x.hi * LOG2_E_1);
    Pair r = exact_sum(x.hi - twos * LN2_PART_1, x.lo - twos * LN2_PART_2);
    REAL tail = r.hi * r.hi * EXP_TAIL(r.hi);

    OWN(Power) power;
    power.excess = ordered_sum(r.hi, tail + r.lo * (1 + r.hi));
    power.twos = septum_truncate(twos);
    return power;
}

static REAL OWN(rounded_exp)(Pair x) {
    OWN(Power) power = OWN(exp)(x);
    Pair factor = pair_add_real(power.excess, 1);
    return OWN(scale)(factor.hi, power.twos);
}

#if IS_F64
static REAL PUBLIC(exp)(REAL x) { return x != x ? x : OWN(rounded_exp)(pair(x, 0)); }
#endif

/* A size at which any base but 1 has overflowed or vanished, and whose products are finite. */
#define EXPONENT_LIMIT PER_TYPE(1.0e12f, 1.0e24)

/* base^x, from the natural logarithm of the base. */
static REAL OWN(raise)(Pair log_of_base, REAL x) {
    if (x != x) return x;
    REAL held = MIN(MAX(x, -EXPONENT_LIMIT), EXPONENT_LIMIT);
    return OWN(rounded_exp)(pair_multiply(log_of_base, pair(held, 0)));
}

static REAL PUBLIC(exp2)(REAL x) { return OWN(raise)(LN2, x); }
static REAL PUBLIC(exp10)(REAL x) { return OWN(raise)(LN10, x); }

/* (power + sign) / 2^twos, for a sign of 1 or -1. */
static Pair OWN(add_unit)(OWN(Power) power, REAL sign) {
    return pair_add(exact_sum(1, sign * OWN(power_of_two)(-power.twos)), power.excess);
}

static REAL PUBLIC(expm1)(REAL x) {
    if (x != x || x == 0) return x;
    OWN(Power) power = OWN(exp)(pair(MAX(x, -EXP_NEGLIGIBLE), 0));
    Pair factor = OWN(add_unit)(power, -1);
    return OWN(scale)(factor.hi, power.twos);
}

/* (exp(size) + sign * exp(-size)) / 2. The power of two comes last, since exp(size) overflows
 * before the result does. */
static REAL OWN(hyperbolic)(REAL size, REAL sign) {
    OWN(Power) power = OWN(exp)(pair(size, 0));
    Pair rising = pair_add_real(power.excess, 1);
    Pair falling = pair_divide(pair(sign, 0), rising);
    REAL weight = size < EXP_NEGLIGIBLE ? OWN(power_of_two)(-2 * power.twos) : 0;
    Pair sum = pair_add(rising, pair_scale(falling, weight));
    return OWN(scale)(sum.hi, power.twos - 1);
}

static REAL PUBLIC(sinh)(REAL x) {
    if (x != x || ABS(x) < TINY) return x;
    return COPYSIGN(OWN(hyperbolic)(ABS(x), -1), x);
}

static REAL PUBLIC(cosh)(REAL x) { return x != x ? x : OWN(hyperbolic)(ABS(x), 1); }

static REAL PUBLIC(tanh)(REAL x) {
    if (x != x || ABS(x) < TINY) return x;
    OWN(Power) power = OWN(exp)(pair(MIN(2 * ABS(x), EXP_NEGLIGIBLE), 0));
    Pair size = pair_divide(OWN(add_unit)(power, -1), OWN(add_unit)(power, 1));
    return COPYSIGN(size.hi, x);
}
