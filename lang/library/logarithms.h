/* Logarithms, and what is made of them: pow and the inverse hyperbolic functions.
 * A template: see precision.h. */

#define SQRT_TWO LITERAL(1.4142135623730951)

/* A logarithm as twos * ln 2 + 2 atanh(s), where the size of s is at most 0.172. */
typedef struct {
    Pair s;
    REAL twos;
} OWN(ReducedLog);

/* For a positive finite x. */
static OWN(ReducedLog) OWN(reduce_log)(Pair x) {
    OWN(Parts) parts = OWN(parts)(x.hi);
    bool is_halved = parts.factor > SQRT_TWO;
    i32 twos = is_halved ? parts.twos + 1 : parts.twos;
    REAL hi = is_halved ? HALF * parts.factor : parts.factor;
    REAL lo = x.lo * OWN(power_of_two)(-twos);

    Pair above = exact_sum(hi, 1);
    OWN(ReducedLog) reduced;
    reduced.s = pair_divide(ordered_sum(hi - 1, lo), pair(above.hi, above.lo + lo));
    reduced.twos = (REAL)twos;
    return reduced;
}

/* The logarithm, given the tail 2 atanh(s) - 2 s. */
static Pair OWN(join_log)(OWN(ReducedLog) reduced, Pair tail) {
    Pair of_twos = ordered_sum(reduced.twos * LN2_PART_1, reduced.twos * LN2_PART_2);
    return pair_add(of_twos, pair_add(pair_scale(reduced.s, 2), tail));
}

/* Good to about five bits more than a float has. */
static Pair OWN(log)(Pair x) {
    OWN(ReducedLog) reduced = OWN(reduce_log)(x);
    REAL z = reduced.s.hi * reduced.s.hi;
    REAL tail = reduced.s.hi * z * (TWO_THIRDS_1 + z * LOG_TAIL(z));
    return OWN(join_log)(reduced, pair(tail, 0));
}

/* Good to about ten bits more, which pow needs: it multiplies the error by up to EXP_LIMIT. */
static Pair OWN(precise_log)(REAL x) {
    OWN(ReducedLog) reduced = OWN(reduce_log)(pair(x, 0));
    Pair z = pair_multiply(reduced.s, reduced.s);
    Pair series = pair_add_real(TWO_THIRDS, z.hi * LOG_TAIL(z.hi));
    return OWN(join_log)(reduced, pair_multiply(pair_multiply(reduced.s, z), series));
}

static bool OWN(has_finite_log)(REAL x) { return x > 0 && x < INFINITE; }

/* The logarithm of any other number, to any base. */
static REAL OWN(special_log)(REAL x) { return x == 0 ? -INFINITE : x < 0 ? NOT_A_NUMBER : x; }

#if IS_F64
static REAL PUBLIC(log)(REAL x) {
    if (!OWN(has_finite_log)(x)) return OWN(special_log)(x);
    Pair value = OWN(log)(pair(x, 0));
    return value.hi;
}
#endif

static REAL OWN(log_to_base)(REAL x, Pair log_of_e) {
    if (!OWN(has_finite_log)(x)) return OWN(special_log)(x);
    Pair value = pair_multiply(OWN(log)(pair(x, 0)), log_of_e);
    return value.hi;
}

static REAL PUBLIC(log2)(REAL x) { return OWN(log_to_base)(x, LOG2_E); }
static REAL PUBLIC(log10)(REAL x) { return OWN(log_to_base)(x, LOG10_E); }

static REAL PUBLIC(log1p)(REAL x) {
    if (ABS(x) < TINY * TINY) return x;
    if (!OWN(has_finite_log)(1 + x)) return OWN(special_log)(1 + x);
    Pair value = OWN(log)(ordered_sum(MAX(x, (REAL)1), MIN(x, (REAL)1)));
    return value.hi;
}

static REAL PUBLIC(pow)(REAL x, REAL y) {
    if (x == 1 || y == 0) return 1;
    if (x != x || y != y) return NOT_A_NUMBER;
    bool is_whole = PUBLIC(rint)(y) == y;
    bool is_odd = is_whole && PUBLIC(rint)(HALF * y) != HALF * y;

    REAL size;
    if (!OWN(has_parts)(x)) {
        size = (x == 0) == (y < 0) ? INFINITE : 0;
    } else if (x < 0 && !is_whole) {
        size = NOT_A_NUMBER;
    } else {
        size = OWN(raise)(OWN(precise_log)(ABS(x)), y);
    }
    return is_odd ? COPYSIGN(size, x) : size;
}

/* log(size + sqrt(size^2 + sign)), for a finite size and a sign of 1 or -1. */
static REAL OWN(inverse_hyperbolic)(REAL size, REAL sign) {
    /* A large square could overflow. The sum is then twice the size. */
    bool is_large = size > LARGE;
    Pair sum = pair(size, 0);
    if (!is_large) {
        Pair root = pair_sqrt(pair_add_real(exact_product(size, size), sign));
        sum = pair_add_real(root, size);
    }
    Pair value = pair_add(OWN(log)(sum), is_large ? LN2 : pair(0, 0));
    return value.hi;
}

static REAL PUBLIC(asinh)(REAL x) {
    if (!PUBLIC(isfinite)(x) || ABS(x) < TINY) return x;
    return COPYSIGN(OWN(inverse_hyperbolic)(ABS(x), 1), x);
}

static REAL PUBLIC(acosh)(REAL x) {
    if (x < 1) return NOT_A_NUMBER;
    return x < INFINITE ? OWN(inverse_hyperbolic)(x, -1) : x;
}

static REAL PUBLIC(atanh)(REAL x) {
    REAL size = ABS(x);
    if (size < TINY) return x;
    if (!(size < 1)) return size == 1 ? COPYSIGN(INFINITE, x) : NOT_A_NUMBER;
    Pair twice = OWN(log)(pair_divide(ordered_sum(1, size), ordered_sum(1, -size)));
    return COPYSIGN(HALF * twice.hi, x);
}
