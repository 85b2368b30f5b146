/* The functions are built in, and so are `isnan` and the other tests of a float's class. */
#pragma once

typedef float float_t;
typedef double double_t;

#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

#define INFINITY F32_INFINITY
#define NAN F32_NAN
#define HUGE_VALF F32_INFINITY
#define HUGE_VAL ((double)F32_INFINITY)

#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4

#define FP_ILOGB0 (-2147483647 - 1)
#define FP_ILOGBNAN (-2147483647 - 1)

/* A kernel has neither `errno` nor floating-point exceptions. */
#define MATH_ERRNO 1
#define MATH_ERREXCEPT 2
#define math_errhandling 0

/* With no exceptions to avoid, these are the plain comparisons. */
#define isless(x, y) ((x) < (y))
#define islessequal(x, y) ((x) <= (y))
#define isgreater(x, y) ((x) > (y))
#define isgreaterequal(x, y) ((x) >= (y))

/* Each argument is evaluated once, and a float is never made a double. */
#define isunordered(x, y) (isnan(x) | isnan(y))
/* Denormals are kept, so only equal numbers differ by zero. Equal infinities give a NaN. */
#define islessgreater(x, y) \
    ((1 << FP_INFINITE | 1 << FP_SUBNORMAL | 1 << FP_NORMAL) >> fpclassify((x) - (y)) & 1)
