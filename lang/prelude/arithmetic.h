/* The operations that C leaves open, as the language defines them. */

/* By compare and select, since fmin and fmax differ between targets on NaN and signed zeros. */
#define SEPTUM_EXTREMES(type)                                                                  \
    SEPTUM_INLINE type septum_min_##type(type a, type b) { return b < a ? b : a; }             \
    SEPTUM_INLINE type septum_max_##type(type a, type b) { return a < b ? b : a; }

/* gcc 12 turns `1 / b` into a comparison, and its vectoriser then gives -1 for true. So it must not
 * learn the dividend. */
#if defined(SEPTUM_CPU) && !defined(__clang__)
#define SEPTUM_DIVIDEND(a, b) ({ if (!__builtin_constant_p(b)) __asm__("" : "+r"(a)); a; })
#else
#define SEPTUM_DIVIDEND(a, b) a
#endif

#define SEPTUM_UNSIGNED(type)                                                                  \
    SEPTUM_EXTREMES(type)                                                                      \
    SEPTUM_INLINE type septum_divide_##type(type a, type b) {                                  \
        return b == 0u ? 0u : SEPTUM_DIVIDEND(a, b) / b;                                       \
    }                                                                                          \
    SEPTUM_INLINE type septum_remainder_##type(type a, type b) {                               \
        return b == 0u ? 0u : SEPTUM_DIVIDEND(a, b) % b;                                       \
    }

#define SEPTUM_SIGNED(type, bits)                                                              \
    SEPTUM_EXTREMES(type)                                                                      \
    SEPTUM_INLINE type septum_divide_##type(type a, type b) {                                  \
        return b == 0 ? 0 : b == -1 ? (type)(0u - (bits)a) : SEPTUM_DIVIDEND(a, b) / b;        \
    }                                                                                          \
    SEPTUM_INLINE type septum_remainder_##type(type a, type b) {                               \
        return b == 0 || b == -1 ? 0 : SEPTUM_DIVIDEND(a, b) % b;                              \
    }

SEPTUM_INLINE u32 septum_multiply_high_u32(u32 a, u32 b) { return (u32)((u64)a * b >> 32); }

SEPTUM_UNSIGNED(u32)
SEPTUM_UNSIGNED(u64)
SEPTUM_SIGNED(i32, u32)
SEPTUM_SIGNED(i64, u64)

/* LLVM makes a saturating subtraction of `a - MIN(a, b)`, which Oclgrind lacks. It does not see into
 * OpenCL's own minimum there. */
#if defined(SEPTUM_OPENCL)
SEPTUM_INLINE u32 septum_opencl_min_u32(u32 a, u32 b) { return min(a, b); }
#define septum_min_u32 septum_opencl_min_u32
#endif

/* `end` is the power of two above the greatest value. What lies between -1 and 1 is never cast: gcc
 * would make one rounding of that cast and a cast back, which gives -0. */
#define SEPTUM_SATURATE(from, to, least, end)                                                  \
    SEPTUM_INLINE to septum_##from##_to_##to(from x) {                                         \
        from held = septum_abs_##from(x) >= 1 ? x : 0;                                         \
        return held >= (from)end ? (to)~(to)(least) : held <= (from)(least) ? (to)(least) : (to)held; \
    }

#define SEPTUM_FLOAT(type)                                                                     \
    SEPTUM_EXTREMES(type)                                                                      \
    SEPTUM_SATURATE(type, i8, -128, 128.0f)                                                    \
    SEPTUM_SATURATE(type, u8, 0, 256.0f)                                                       \
    SEPTUM_SATURATE(type, i16, -32768, 32768.0f)                                               \
    SEPTUM_SATURATE(type, u16, 0, 65536.0f)                                                    \
    SEPTUM_SATURATE(type, i64, -9223372036854775807l - 1, 9223372036854775808.0f)              \
    SEPTUM_SATURATE(type, u64, 0, 18446744073709551616.0f)

SEPTUM_FLOAT(f32)
#if defined(SEPTUM_CUDA)
/* These instructions saturate, and take NaN to 0. */
#define septum_f32_to_i32 __float2int_rz
#define septum_f32_to_u32 __float2uint_rz
#else
SEPTUM_SATURATE(f32, i32, -2147483647 - 1, 2147483648.0f)
SEPTUM_SATURATE(f32, u32, 0, 4294967296.0f)
#endif

#if defined(SEPTUM_HAS_F64)
SEPTUM_FLOAT(f64)
SEPTUM_SATURATE(f64, i32, -2147483647 - 1, 2147483648.0f)
SEPTUM_SATURATE(f64, u32, 0, 4294967296.0f)
#endif

/* The sum depends on the order in which threads arrive. */
#if defined(SEPTUM_CUDA) || defined(SEPTUM_HIP)
#define septum_atomic_add_f32 atomicAdd
#define septum_atomic_add_shared_f32 atomicAdd
#else
#define SEPTUM_ADD_FLOAT(name, space)                                                          \
    SEPTUM_INLINE f32 name(space f32 *at, f32 value) {                                         \
        space u32 *bits = (space u32 *)at;                                                     \
        for (u32 expected = septum_atomic_load(bits);;) {                                      \
            u32 sum = septum_f32_as_u32(septum_u32_as_f32(expected) + value);                  \
            u32 seen = septum_atomic_cas(bits, expected, sum);                                 \
            if (seen == expected) return septum_u32_as_f32(seen);                              \
            expected = seen;                                                                   \
        }                                                                                      \
    }
SEPTUM_ADD_FLOAT(septum_atomic_add_f32, SEPTUM_GLOBAL)
SEPTUM_ADD_FLOAT(septum_atomic_add_shared_f32, SEPTUM_IN_SHARED)
#endif

#if !defined(SEPTUM_GRID_LOOP)
/* A plane needs no division by `ny`, which a GPU is slow at. */
#define SEPTUM_GRID_LOOP(x, y, z, nx, ny, nz)                                                  \
    SEPTUM_LOOP(u64, septum_at_##x, (u64)(nx) * (ny) * (nz), 1)                                \
        for (u32 x = (u32)(septum_at_##x % (nx)),                                              \
                 z = (nz) == 1 ? 0u : (u32)(septum_at_##x / (nx) / (ny)),                      \
                 y = (u32)(septum_at_##x / (nx)) - z * (u32)(ny), septum_once_##x = 1u;        \
             septum_once_##x; septum_once_##x = 0u)
#endif
