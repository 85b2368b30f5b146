/* Arithmetic on single numbers, defined so that every target gives the same bits. */

/* By compare and select: the library's fmin and fmax differ between targets on NaN and signed zero.
 * The arguments are evaluated twice. */
#define MIN(a, b) ((b) < (a) ? (b) : (a))
#define MAX(a, b) ((a) < (b) ? (b) : (a))

#define U32_MAX 0xffffffffu
#define I32_MAX 0x7fffffff
#define I32_MIN (-I32_MAX - 1)
#define U64_MAX (~(u64)0)
#define I64_MAX ((i64)(U64_MAX >> 1))
#define I64_MIN (-I64_MAX - 1)
#define F32_INFINITY f32_from_bits(0x7f800000u)

#if defined(SEPTUM_CUDA)
FUNCTION u32 f32_to_bits(f32 x) { return __float_as_uint(x); }
FUNCTION f32 f32_from_bits(u32 bits) { return __uint_as_float(bits); }
FUNCTION f64 f64_from_bits(u64 bits) { return __longlong_as_double((i64)bits); }
FUNCTION u64 f64_to_bits(f64 x) { return (u64)__double_as_longlong(x); }
FUNCTION f64 sqrt_f64(f64 x) { return sqrt(x); }
FUNCTION f32 sqrt_f32(f32 x) { return sqrtf(x); }
FUNCTION f32 abs_f32(f32 x) { return fabsf(x); }
#elif defined(SEPTUM_OPENCL)
FUNCTION u32 f32_to_bits(f32 x) { return as_uint(x); }
FUNCTION f32 f32_from_bits(u32 bits) { return as_float(bits); }
#ifdef cl_khr_fp64
FUNCTION f64 f64_from_bits(u64 bits) { return as_double(bits); }
FUNCTION u64 f64_to_bits(f64 x) { return as_ulong(x); }
FUNCTION f64 sqrt_f64(f64 x) { return sqrt(x); }
#endif
FUNCTION f32 sqrt_f32(f32 x) { return sqrt(x); }
FUNCTION f32 abs_f32(f32 x) { return fabs(x); }
#else
FUNCTION u32 f32_to_bits(f32 x) { u32 bits; __builtin_memcpy(&bits, &x, 4); return bits; }
FUNCTION f32 f32_from_bits(u32 bits) { f32 x; __builtin_memcpy(&x, &bits, 4); return x; }
FUNCTION f64 f64_from_bits(u64 bits) { f64 x; __builtin_memcpy(&x, &bits, 8); return x; }
FUNCTION u64 f64_to_bits(f64 x) { u64 bits; __builtin_memcpy(&bits, &x, 8); return bits; }
FUNCTION f64 sqrt_f64(f64 x) { return __builtin_sqrt(x); }
FUNCTION f32 sqrt_f32(f32 x) { return __builtin_sqrtf(x); }
FUNCTION f32 abs_f32(f32 x) { return __builtin_fabsf(x); }
#endif

/* Towards zero, saturating, with NaN to 0. A plain cast that is out of range differs between targets. */
FUNCTION i32 f32_to_i32(f32 x) {
    return x >= 2147483648.0f ? I32_MAX : x >= -2147483648.0f ? (i32)x : x < 0.0f ? I32_MIN : 0;
}

FUNCTION u32 f32_to_u32(f32 x) { return x >= 4294967296.0f ? U32_MAX : x > 0.0f ? (u32)x : 0u; }

#define SEPTUM_TO_I64(x, limit) ((x) >= (limit) ? I64_MAX : (x) >= -(limit) ? (i64)(x) : (x) < 0 ? I64_MIN : 0)
FUNCTION i64 f32_to_i64(f32 x) { return SEPTUM_TO_I64(x, 9223372036854775808.0f); }

#if !defined(SEPTUM_OPENCL) || defined(cl_khr_fp64)
FUNCTION i64 f64_to_i64(f64 x) { return SEPTUM_TO_I64(x, 9223372036854775808.0); }
FUNCTION f64 abs_f64(f64 x) { return f64_from_bits(f64_to_bits(x) & (U64_MAX >> 1)); }
#endif
