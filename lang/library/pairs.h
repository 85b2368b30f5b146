/* Numbers of nearly twice the precision, in which the other functions do the steps that would
 * lose bits. Nothing here guards against overflow or underflow. A template: see precision.h. */

/* The number hi + lo. In every result below, `hi` is that number rounded to a float. */
typedef struct {
    REAL hi, lo;
} Pair;

static Pair pair(REAL hi, REAL lo) {
    Pair made = {hi, lo};
    return made;
}

static Pair exact_sum(REAL a, REAL b) {
    REAL sum = a + b;
    REAL from_b = sum - a;
    REAL from_a = sum - from_b;
    return pair(sum, (a - from_a) + (b - from_b));
}

/* The same in fewer steps, where the order of the sizes is known. */
static Pair ordered_sum(REAL larger, REAL smaller) {
    REAL sum = larger + smaller;
    return pair(sum, smaller - (sum - larger));
}

static REAL OWN(upper_half)(REAL x) {
    const i32 dropped = FRACTION_BITS / 2 + 1;
    return FROM_BITS(TO_BITS(x) >> dropped << dropped);
}

/* Products of halves fit in a float, so this needs no fma, which some processors lack. An f64 has
 * an odd number of digits, so the last bits of its `lo` may be rounded. */
static Pair exact_product(REAL a, REAL b) {
    REAL a_upper = OWN(upper_half)(a);
    REAL b_upper = OWN(upper_half)(b);
    REAL a_lower = a - a_upper;
    REAL b_lower = b - b_upper;
    REAL product = a * b;
    REAL error = a_upper * b_upper - product + a_upper * b_lower + a_lower * b_upper;
    return pair(product, error + a_lower * b_lower);
}

/* The factor must be zero or a power of two, of either sign. */
static Pair pair_scale(Pair a, REAL factor) { return pair(a.hi * factor, a.lo * factor); }

static Pair pair_add_real(Pair a, REAL b) {
    Pair sum = exact_sum(a.hi, b);
    return ordered_sum(sum.hi, sum.lo + a.lo);
}

static Pair pair_add(Pair a, Pair b) {
    Pair sum = exact_sum(a.hi, b.hi);
    return ordered_sum(sum.hi, sum.lo + (a.lo + b.lo));
}

static Pair pair_multiply(Pair a, Pair b) {
    Pair product = exact_product(a.hi, b.hi);
    return ordered_sum(product.hi, product.lo + (a.hi * b.lo + a.lo * b.hi));
}

static Pair pair_divide(Pair a, Pair b) {
    REAL inverse = 1 / b.hi;
    REAL quotient = a.hi * inverse;
    Pair back = exact_product(quotient, b.hi);
    REAL rest = (a.hi - back.hi - back.lo) + (a.lo - quotient * b.lo);
    return ordered_sum(quotient, rest * inverse);
}

static Pair pair_sqrt(Pair a) {
    REAL root = SQRT(a.hi);
    Pair back = exact_product(root, root);
    REAL rest = a.hi - back.hi - back.lo + a.lo;
    return ordered_sum(root, root == 0 ? 0 : rest / (2 * root));
}
