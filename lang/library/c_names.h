/* C's spellings: `sinf` for `sin_f32`, and `sin` for `sin_f64`. A template: see precision.h. */

#define C_NAME(name) PER_TYPE(name##f, name)

#define UNARY(Result, name) \
    static Result C_NAME(name)(REAL x) { return PUBLIC(name)(x); }
#define BINARY(name, Second) \
    static REAL C_NAME(name)(REAL x, Second y) { return PUBLIC(name)(x, y); }

UNARY(REAL, sqrt)
UNARY(REAL, cbrt)
UNARY(REAL, rsqrt)

UNARY(REAL, exp)
UNARY(REAL, exp2)
UNARY(REAL, exp10)
UNARY(REAL, expm1)
UNARY(REAL, log)
UNARY(REAL, log2)
UNARY(REAL, log10)
UNARY(REAL, log1p)

UNARY(REAL, sin)
UNARY(REAL, cos)
UNARY(REAL, tan)
UNARY(REAL, asin)
UNARY(REAL, acos)
UNARY(REAL, atan)

UNARY(REAL, sinh)
UNARY(REAL, cosh)
UNARY(REAL, tanh)
UNARY(REAL, asinh)
UNARY(REAL, acosh)
UNARY(REAL, atanh)
UNARY(REAL, erf)
UNARY(REAL, erfc)

UNARY(REAL, floor)
UNARY(REAL, ceil)
UNARY(REAL, trunc)
UNARY(REAL, round)
UNARY(REAL, rint)
UNARY(REAL, nearbyint)
UNARY(REAL, fabs)
UNARY(REAL, logb)

UNARY(i64, lround)
UNARY(i64, llround)
UNARY(i64, lrint)
UNARY(i64, llrint)
UNARY(i32, ilogb)

BINARY(pow, REAL)
BINARY(hypot, REAL)
BINARY(atan2, REAL)
BINARY(fmod, REAL)
BINARY(remainder, REAL)
BINARY(fmin, REAL)
BINARY(fmax, REAL)
BINARY(fdim, REAL)
BINARY(copysign, REAL)
BINARY(nextafter, REAL)
BINARY(ldexp, i32)
BINARY(scalbn, i32)
BINARY(frexp, i32 *)
BINARY(modf, REAL *)

static REAL C_NAME(fma)(REAL x, REAL y, REAL z) { return PUBLIC(fma)(x, y, z); }
static void C_NAME(sincos)(REAL x, REAL *sine, REAL *cosine) { PUBLIC(sincos)(x, sine, cosine); }
