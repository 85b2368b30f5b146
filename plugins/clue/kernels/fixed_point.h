/* Fixed-point terms, whose sums are exact and so do not depend on the order of the points.
 *
 * The unit is 2^-40 of a bound on the terms, so a term has 41 bits. It is kept as two halves, so
 * that an inner loop adds lanes no wider than the coordinates. */

#define FRACTION_BITS 40
#define HALF_BITS (FRACTION_BITS / 2)
/* This many halves add up inside 32 bits. */
#define MAX_HALVES_PER_SUM 1024u
/* A float of at least this many units, 2^23, is a whole number of them. */
#define MIN_WHOLE_UNITS 8388608.0f

typedef struct {
    vi32 high;
    vi32 low;
} Term;

/* The exponent of the unit, from the bits of the bound. No float has a bit below 2^MIN_EXPONENT, so
 * a smaller unit would change nothing. */
FUNCTION vi32 unit_exponent(vu32 bound) {
    vi32 exponent = (vi32)(bound >> MANTISSA_BITS) - (EXPONENT_BIAS - 1) - FRACTION_BITS;
    return SELECT(exponent < MIN_EXPONENT, MIN_EXPONENT, exponent);
}

#define POWER_OF_TWO(exponent) vf32_from_bits((vu32)((exponent) + EXPONENT_BIAS) << MANTISSA_BITS)

/* x * 2^exponent, in two steps because that power may not fit a float. */
FUNCTION vf32 scale_by(vf32 x, vi32 exponent) {
    vi32 first = exponent >> 1;
    return x * POWER_OF_TWO(first) * POWER_OF_TWO(exponent - first);
}

/* `value` in units of 2^`unit`, rounded to the nearest. */
FUNCTION Term to_term(vf32 value, vi32 unit) {
    /* Adding 1.5 * 2^23 leaves the nearest whole number, ties to even, in the low bits. */
    const f32 rounder = 12582912.0f;
    const f32 half_size = (f32)(1 << HALF_BITS);
    vf32 units = scale_by(value, -unit);
    Term term;
    term.high = CONVERT(vi32, units * (1.0f / half_size));
    term.low = (vi32)(vf32_to_bits(units - CONVERT(vf32, term.high) * half_size + rounder) -
                      f32_to_bits(rounder));
    return term;
}

/* Whether `to_term` may lose bits of `value`. */
FUNCTION vmask may_round(vf32 value, vi32 unit) {
    return (value != 0.0f) & (scale_by(abs_vf32(value), -unit) < MIN_WHOLE_UNITS);
}

/* Adds halves to a 64-bit sum. It is a macro because a function cannot return a vector that is
 * wider than the registers. */
#define ADD_HALVES(sum, high, low)                                                                 \
    sum += CONVERT(vi64, high) * (1 << HALF_BITS) + CONVERT(vi64, low)
