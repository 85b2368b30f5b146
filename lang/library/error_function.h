/* The error function and its complement. Near zero erf is computed, and further out erfc. The other
 * is then taken from 1. A template: see precision.h. */

#define ERFC_START LITERAL(0.75)

/* For a size below ERFC_START. */
static Pair OWN(erf_near_zero)(REAL x) {
    REAL z = x * x;
    return ordered_sum(x, x * ERF_TAIL(z));
}

/* For a size from ERFC_START on. */
static REAL OWN(erfc_far_out)(REAL size) {
    REAL x = MIN(size, ERFC_END);
    REAL t = (x - ERFC_CENTRE) / (x + ERFC_CENTRE);
    Pair ratio = pair_divide(RSQRT_PI, ordered_sum(x, ERFC_OFFSET(t)));

    OWN(Power) gaussian = OWN(exp)(exact_product(x, -x));
    Pair factor = pair_multiply(pair_add_real(gaussian.excess, 1), ratio);
    return OWN(scale)(factor.hi, gaussian.twos);
}

static REAL PUBLIC(erf)(REAL x) {
    if (x != x) return x;
    if (ABS(x) >= ERFC_START) return COPYSIGN(1 - OWN(erfc_far_out)(ABS(x)), x);
    Pair value = OWN(erf_near_zero)(x);
    return value.hi;
}

static REAL PUBLIC(erfc)(REAL x) {
    if (x != x) return x;
    if (ABS(x) < ERFC_START) {
        Pair value = pair_add_real(OWN(erf_near_zero)(-x), 1);
        return value.hi;
    }
    REAL beyond = OWN(erfc_far_out)(ABS(x));
    return x < 0 ? 2 - beyond : beyond;
}
