/* Roots other than the plain square root. A template: see precision.h. */

static REAL PUBLIC(rsqrt)(REAL x) { return 1 / SQRT(x); }

/* Each of Halley's steps triples the correct digits. They need only reach half of them. */
#define CBRT_STEPS PER_TYPE(2u, 3u)

static REAL PUBLIC(cbrt)(REAL x) {
    if (!OWN(has_parts)(x)) return x;
    OWN(Parts) parts = OWN(parts)(x);
    /* The offset makes the division round down, which leaves a cube from 1 up to 8. */
    i32 twos = (parts.twos + 3 * EXPONENT_BIAS) / 3 - EXPONENT_BIAS;
    REAL cube = parts.factor * OWN(power_of_two)(parts.twos - 3 * twos);

    /* Start on the line through (1, 1) and (8, 2). */
    REAL root = (cube + 6) / 7;
    for (u32 i = 0u; i < CBRT_STEPS; i++) {
        REAL reached = root * root * root;
        root *= (reached + 2 * cube) / (2 * reached + cube);
    }

    /* Newton's step, with an excess that has no rounding error, gives the last bits. */
    Pair square = exact_product(root, root);
    Pair excess = pair_add_real(pair_multiply(square, pair(root, 0)), -cube);
    root -= excess.hi / (3 * square.hi);
    return COPYSIGN(root * OWN(power_of_two)(twos), x);
}

static REAL PUBLIC(hypot)(REAL x, REAL y) {
    if (ABS(x) == INFINITE || ABS(y) == INFINITE) return INFINITE;
    if (x != x || y != y) return NOT_A_NUMBER;

    /* With the longer side near 1, no square that matters overflows or underflows. */
    OWN(Parts) longer = OWN(parts)(MAX(ABS(x), ABS(y)));
    REAL a = OWN(scale)(x, -longer.twos);
    REAL b = OWN(scale)(y, -longer.twos);
    Pair length = pair_sqrt(pair_add(exact_product(a, a), exact_product(b, b)));
    return OWN(scale)(length.hi, longer.twos);
}
