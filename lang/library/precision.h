/* The words in which one template serves both f32 and f64. PER_TYPE picks the precision. */

#define REAL PER_TYPE(f32, f64)
#define BITS PER_TYPE(u32, u64)
#define LITERAL(number) PER_TYPE(number##f, number)

/* A function that users call, and one that they do not see. */
#define PUBLIC(name) PER_TYPE(name##_f32, name##_f64)
#define OWN(name) PER_TYPE(septum_##name##_f32, septum_##name##_f64)

/* lane_maths.h has the f32 forms of floor, exp, log, sin, cos, asin and atan2. */
#define IS_F64 PER_TYPE(0, 1)

#define TO_BITS PER_TYPE(f32_to_bits, f64_to_bits)
#define FROM_BITS PER_TYPE(f32_from_bits, f64_from_bits)
#define ABS PUBLIC(abs)
#define SQRT PUBLIC(sqrt)
#define COPYSIGN PUBLIC(copysign)

#define FRACTION_BITS PER_TYPE(23, 52)
#define EXPONENT_BIAS PER_TYPE(127, 1023)
#define FRACTION_MASK (((BITS)1 << FRACTION_BITS) - 1u)
#define SIGN_MASK ((BITS)1 << PER_TYPE(31, 63))

#define INFINITE ((REAL)F32_INFINITY)
#define NOT_A_NUMBER ((REAL)F32_NAN)
#define HALF LITERAL(0.5)
#define LEAST_NORMAL FROM_BITS((BITS)1 << FRACTION_BITS)
/* From here on, every float is a whole number. */
#define ALL_WHOLE ((REAL)((BITS)1 << FRACTION_BITS))
/* The square of a smaller number vanishes beside 1, and 1 beside the square of a larger one. */
#define TINY PER_TYPE(1.0e-4f, 5.0e-9)
#define LARGE PER_TYPE(1.0e4f, 2.0e8)

/* The arithmetic of pairs.h, under names that keep formulas readable. */
#define Pair OWN(Pair)
#define pair OWN(pair)
#define exact_sum OWN(exact_sum)
#define ordered_sum OWN(ordered_sum)
#define exact_product OWN(exact_product)
#define pair_scale OWN(pair_scale)
#define pair_add OWN(pair_add)
#define pair_add_real OWN(pair_add_real)
#define pair_multiply OWN(pair_multiply)
#define pair_divide OWN(pair_divide)
#define pair_sqrt OWN(pair_sqrt)
