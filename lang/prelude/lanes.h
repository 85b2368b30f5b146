/* Lanes as vectors of gcc and clang. A lane of a mask is 0, or all ones. */

#define SEPTUM_VECTOR(type) typedef type v##type __attribute__((vector_size(sizeof(type) * SEPTUM_LANES)))
SEPTUM_VECTOR(i8);
SEPTUM_VECTOR(u8);
SEPTUM_VECTOR(i16);
SEPTUM_VECTOR(u16);
SEPTUM_VECTOR(i32);
SEPTUM_VECTOR(u32);
SEPTUM_VECTOR(i64);
SEPTUM_VECTOR(u64);
SEPTUM_VECTOR(f32);
SEPTUM_VECTOR(f64);
typedef vi32 vmask;

/* A vector of what an expression is for each value of septum_lane. */
#define SEPTUM_IN_LANE(lane, ...) ({ enum { septum_lane = lane }; __VA_ARGS__; })
#define SEPTUM_FOUR(first, ...)                                                                \
    SEPTUM_IN_LANE(first, __VA_ARGS__), SEPTUM_IN_LANE(first + 1, __VA_ARGS__),                \
    SEPTUM_IN_LANE(first + 2, __VA_ARGS__), SEPTUM_IN_LANE(first + 3, __VA_ARGS__)

#if SEPTUM_LANES == 16
#define SEPTUM_LANE_INDEX ((vu32){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
#define SEPTUM_EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
#define SEPTUM_FROM_LANES(type, ...)                                                           \
    ((type){SEPTUM_FOUR(0, __VA_ARGS__), SEPTUM_FOUR(4, __VA_ARGS__),                          \
            SEPTUM_FOUR(8, __VA_ARGS__), SEPTUM_FOUR(12, __VA_ARGS__)})
#elif SEPTUM_LANES == 8
#define SEPTUM_LANE_INDEX ((vu32){0, 1, 2, 3, 4, 5, 6, 7})
#define SEPTUM_EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14
#define SEPTUM_FROM_LANES(type, ...) ((type){SEPTUM_FOUR(0, __VA_ARGS__), SEPTUM_FOUR(4, __VA_ARGS__)})
#else
#define SEPTUM_LANE_INDEX ((vu32){0, 1, 2, 3})
#define SEPTUM_EVEN_LANES 0, 2, 4, 6
#define SEPTUM_FROM_LANES(type, ...) ((type){SEPTUM_FOUR(0, __VA_ARGS__)})
#endif

SEPTUM_INLINE u32 septum_mask_bits(vmask mask) {
#if SEPTUM_LANES == 16
    return __builtin_ia32_cvtd2mask512(mask);
#elif SEPTUM_LANES == 8
    return (u32)__builtin_ia32_movmskps256((vf32)mask);
#elif defined(__SSE2__)
    return (u32)__builtin_ia32_movmskps((vf32)mask);
#else
    return (u32)((mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8));
#endif
}

#define SEPTUM_ALL(mask) (septum_mask_bits(mask) == (1u << SEPTUM_LANES) - 1u)
#define SEPTUM_COUNT(mask) ((u32)__builtin_popcount(septum_mask_bits(mask)))
#define SEPTUM_ALL_LANES(lane) for (u32 lane = 0u; lane < SEPTUM_LANES; lane++)
#define SEPTUM_EACH_LANE(lane, mask)                                                           \
    for (u32 septum_left_##lane = septum_mask_bits(mask), lane;                                \
         septum_left_##lane != 0u && (lane = (u32)__builtin_ctz(septum_left_##lane), 1);       \
         septum_left_##lane &= septum_left_##lane - 1u)

/* Subtracting zero keeps every value, the negative zero too. */
#define SEPTUM_SPLAT(type, value) ((value) - (type){0})
#define SEPTUM_CONVERT(type, lanes) __builtin_convertvector(lanes, type)

/* Narrow lanes are promoted before anything else is done with them, and by steps, which is all that
 * gcc has instructions for. clang 14 on Arm would compare the narrow ones, and lose the mask's sign. */
#if defined(__clang__) && defined(__aarch64__)
#define SEPTUM_HIDE(lanes) __asm__("" : "+w"(lanes))
#else
#define SEPTUM_HIDE(lanes)
#endif
#define SEPTUM_PROMOTION(type, step)                                                           \
    SEPTUM_INLINE vi32 septum_promote_##type(type narrow) {                                    \
        vi32 wide = SEPTUM_CONVERT(vi32, SEPTUM_CONVERT(step, narrow));                        \
        SEPTUM_HIDE(wide);                                                                     \
        return wide;                                                                           \
    }
SEPTUM_PROMOTION(vi8, vi16)
SEPTUM_PROMOTION(vu8, vu16)
SEPTUM_PROMOTION(vi16, vi16)
SEPTUM_PROMOTION(vu16, vu16)

/* `bits` is the signed integer that is as wide as `type`. */
#define SEPTUM_SELECT(type, bits, mask, yes, no) ({                                            \
    bits septum_chosen = SEPTUM_CONVERT(bits, mask);                                           \
    (type)(((bits)(yes) & septum_chosen) | ((bits)(no) & ~septum_chosen)); })

/* Compilers find the instruction for a loop over the lanes, where there is one. */
#define SEPTUM_MAP(type, function, a) ({                                                       \
    __auto_type septum_only = (a);                                                             \
    type septum_result;                                                                        \
    for (u32 septum_l = 0u; septum_l < SEPTUM_LANES; septum_l++)                               \
        septum_result[septum_l] = function(septum_only[septum_l]);                             \
    septum_result; })
#define SEPTUM_ZIP(type, function, a, b) ({                                                    \
    type septum_a = (a), septum_b = (b), septum_result;                                        \
    for (u32 septum_l = 0u; septum_l < SEPTUM_LANES; septum_l++)                               \
        septum_result[septum_l] = function(septum_a[septum_l], septum_b[septum_l]);            \
    septum_result; })

/* Lanes of 64 bits fill two registers. gcc keeps such a vector in memory, and compares it one lane
 * at a time. So a variable has them as a septum_kept_T, and they are whole only inside an expression. */
#if defined(__clang__)
#define SEPTUM_KEPT(type)                                                                      \
    typedef v##type septum_kept_##type;                                                        \
    SEPTUM_INLINE v##type septum_join_##type(v##type kept) { return kept; }                    \
    SEPTUM_INLINE v##type septum_split_##type(v##type whole) { return whole; }
#define SEPTUM_KEPT_LANE(kept, lane) (kept)[lane]
#define SEPTUM_COMPARE_HALVES(type, a, op, b) SEPTUM_CONVERT(vmask, (a) op (b))
#else
#define SEPTUM_KEPT(type)                                                                      \
    typedef type septum_half_##type __attribute__((vector_size(sizeof(vu32))));                \
    typedef struct __attribute__((aligned(sizeof(v##type)), may_alias)) {                      \
        septum_half_##type halves[2];                                                          \
    } septum_kept_##type;                                                                      \
    typedef union { septum_half_##type halves[2]; v##type whole; } septum_either_##type;       \
    SEPTUM_INLINE v##type septum_join_##type(septum_kept_##type kept) {                        \
        return (septum_either_##type){{kept.halves[0], kept.halves[1]}}.whole;                 \
    }                                                                                          \
    SEPTUM_INLINE septum_kept_##type septum_split_##type(v##type whole) {                      \
        septum_either_##type either = {.whole = whole};                                        \
        return (septum_kept_##type){{either.halves[0], either.halves[1]}};                     \
    }
#define SEPTUM_KEPT_LANE(kept, lane) (kept).halves[(lane) / (SEPTUM_LANES / 2u)][(lane) % (SEPTUM_LANES / 2u)]
#define SEPTUM_COMPARE_HALVES(type, a, op, b) ({                                               \
    septum_kept_##type septum_x = septum_split_##type(a), septum_y = septum_split_##type(b);   \
    __builtin_shuffle((vmask)(septum_x.halves[0] op septum_y.halves[0]),                       \
                      (vmask)(septum_x.halves[1] op septum_y.halves[1]), (vmask){SEPTUM_EVEN_LANES}); })
#endif
SEPTUM_KEPT(i64)
SEPTUM_KEPT(u64)
SEPTUM_KEPT(f64)

SEPTUM_INLINE vf32 septum_abs_vf32(vf32 x) { return (vf32)((vu32)x & 0x7fffffffu); }
SEPTUM_INLINE vf64 septum_abs_vf64(vf64 x) { return (vf64)((vu64)x & 0x7ffffffffffffffful); }
SEPTUM_INLINE vf32 septum_sqrt_vf32(vf32 x) { return SEPTUM_MAP(vf32, septum_sqrt_f32, x); }
SEPTUM_INLINE vf64 septum_sqrt_vf64(vf64 x) { return SEPTUM_MAP(vf64, septum_sqrt_f64, x); }

SEPTUM_INLINE vf32 septum_min_vf32(vf32 a, vf32 b) { return SEPTUM_SELECT(vf32, vi32, b < a, b, a); }
SEPTUM_INLINE vf32 septum_max_vf32(vf32 a, vf32 b) { return SEPTUM_SELECT(vf32, vi32, a < b, b, a); }
SEPTUM_INLINE vf64 septum_min_vf64(vf64 a, vf64 b) {
    return SEPTUM_SELECT(vf64, vi64, SEPTUM_COMPARE_HALVES(f64, b, <, a), b, a);
}
SEPTUM_INLINE vf64 septum_max_vf64(vf64 a, vf64 b) {
    return SEPTUM_SELECT(vf64, vi64, SEPTUM_COMPARE_HALVES(f64, a, <, b), b, a);
}

/* No processor divides lanes of integers. A quotient of f64 is near enough to have the same whole
 * part. Dividing by 1 in place of 0 and -1 keeps it in range. */
SEPTUM_INLINE vi32 septum_divide_vi32(vi32 a, vi32 b) {
    vi32 safe = SEPTUM_SELECT(vi32, vi32, (b == 0) | (b == -1), SEPTUM_SPLAT(vi32, 1), b);
    vi32 quotient = SEPTUM_CONVERT(vi32, SEPTUM_CONVERT(vf64, a) / SEPTUM_CONVERT(vf64, safe));
#if !defined(__clang__)
    /* gcc would make one rounding of that cast and a caller's cast back, which gives -0 for -1 / 2. */
    __asm__("" : "+m"(quotient));
#endif
    return SEPTUM_SELECT(vi32, vi32, b == -1, (vi32)-(vu32)a, quotient) & (b != 0);
}
SEPTUM_INLINE vu32 septum_divide_vu32(vu32 a, vu32 b) {
    if (SEPTUM_LIKELY(septum_mask_bits((vi32)(a | b) < 0) == 0u)) return (vu32)septum_divide_vi32((vi32)a, (vi32)b);
    return SEPTUM_ZIP(vu32, septum_divide_u32, a, b);
}
SEPTUM_INLINE vi32 septum_remainder_vi32(vi32 a, vi32 b) {
    return (vi32)((vu32)a - (vu32)septum_divide_vi32(a, b) * (vu32)b) & (b != 0);
}
SEPTUM_INLINE vu32 septum_remainder_vu32(vu32 a, vu32 b) { return (a - septum_divide_vu32(a, b) * b) & (vu32)(b != 0u); }

/* The 64-bit products of the even lanes. gcc does not find this instruction. */
#if defined(__x86_64__) && !defined(__clang__)
SEPTUM_INLINE septum_half_u64 septum_even_products(vi32 a, vi32 b) {
#if SEPTUM_LANES == 16
    return (septum_half_u64)__builtin_ia32_pmuludq512_mask(a, b, (septum_half_i64){0}, 0xff);
#elif SEPTUM_LANES == 8
    return (septum_half_u64)__builtin_ia32_pmuludq256(a, b);
#else
    return (septum_half_u64)__builtin_ia32_pmuludq128(a, b);
#endif
}
SEPTUM_INLINE vu32 septum_multiply_high_vu32(vu32 a, vu32 b) {
    septum_half_u64 even = septum_even_products((vi32)a, (vi32)b);
    septum_half_u64 odd = septum_even_products((vi32)((septum_half_u64)a >> 32), (vi32)((septum_half_u64)b >> 32));
    return (vu32)(even >> 32 | (odd & 0xffffffff00000000ul));
}
#else
SEPTUM_INLINE vu32 septum_multiply_high_vu32(vu32 a, vu32 b) {
    return SEPTUM_CONVERT(vu32, SEPTUM_CONVERT(vu64, a) * SEPTUM_CONVERT(vu64, b) >> 32);
}
#endif

SEPTUM_INLINE vi32 septum_vf32_to_vi32(vf32 x) {
    vi32 whole = SEPTUM_CONVERT(vi32, (vf32)((vi32)x & (septum_abs_vf32(x) < 2147483648.0f)));
    return whole | ((x >= 2147483648.0f) & 0x7fffffff) | ((x <= -2147483648.0f) & (-0x7fffffff - 1));
}

SEPTUM_INLINE vu32 septum_vf32_to_vu32(vf32 x) {
    /* The upper half of the range is moved down, which is exact. */
    vmask is_high = x >= 2147483648.0f;
    vi32 low = septum_vf32_to_vi32(SEPTUM_SELECT(vf32, vi32, is_high, x - 2147483648.0f, x));
    return (vu32)(low & (low > 0)) | (vu32)is_high << 31;
}

SEPTUM_INLINE vi64 septum_vf32_to_vi64(vf32 x) {
    vf32 size = septum_abs_vf32(x);
    if (!SEPTUM_LIKELY(SEPTUM_ALL(size < 9223372036854775808.0f))) return SEPTUM_MAP(vi64, septum_f32_to_i64, x);
    return SEPTUM_CONVERT(vi64, (vf32)((vi32)x & (size >= 1.0f)));
}

SEPTUM_INLINE vi32 septum_vf64_to_vi32(vf64 x) {
    vf64 held = septum_min_vf64(septum_max_vf64(x, SEPTUM_SPLAT(vf64, -2147483648.0)), SEPTUM_SPLAT(vf64, 2147483647.0));
    vmask is_whole = SEPTUM_COMPARE_HALVES(f64, septum_abs_vf64(x), >=, SEPTUM_SPLAT(vf64, 1.0));
    return SEPTUM_CONVERT(vi32, SEPTUM_SELECT(vf64, vi64, is_whole, held, (vf64){0}));
}

/* The instructions for lanes of 32 bits, where the processor has them. They move bits of any type. */
#if SEPTUM_LANES == 16
#define SEPTUM_HAS_MASKED 1
#define SEPTUM_HAS_SCATTERED 1
#define SEPTUM_MASKED_LOAD(at, mask) \
    __builtin_ia32_loadups512_mask((const f32 *)(at), (vf32){0}, (u16)septum_mask_bits(mask))
#define SEPTUM_MASKED_STORE(at, lanes, mask) \
    __builtin_ia32_storeups512_mask((f32 *)(at), lanes, (u16)septum_mask_bits(mask))
#define SEPTUM_MASKED_GATHER(at, indices, mask) \
    __builtin_ia32_gathersiv16sf((vf32){0}, (const f32 *)(at), (vi32)(indices), (u16)septum_mask_bits(mask), 4)
#define SEPTUM_PACK(lanes, mask) __builtin_ia32_compresssf512_mask(lanes, lanes, (u16)septum_mask_bits(mask))
#else
#define SEPTUM_HAS_SCATTERED 0
#define SEPTUM_MASKED_GATHER(at, indices, mask) ((vf32){0})
#if SEPTUM_LANES == 8
#define SEPTUM_HAS_MASKED 1
#define SEPTUM_PACK(lanes, mask) __builtin_ia32_permvarsf256(lanes, septum_chosen_lanes(mask))
#define SEPTUM_MASKED_LOAD(at, mask) __builtin_ia32_maskloadps256((const vf32 *)(at), mask)
#define SEPTUM_MASKED_STORE(at, lanes, mask) __builtin_ia32_maskstoreps256((vf32 *)(at), mask, lanes)

/* The numbers of the lanes that a mask chooses, side by side, in the low bits of the first lanes. */
SEPTUM_INLINE vi32 septum_chosen_lanes(vmask mask) {
    /* For each mask of four lanes, a hexadecimal digit for each lane that it chooses. */
    static const u16 digits[16] = {0x0, 0x0,  0x1,  0x10,  0x2,  0x20,  0x21,  0x210,
                                   0x3, 0x30, 0x31, 0x310, 0x32, 0x320, 0x321, 0x3210};
    u32 lower = septum_mask_bits(mask) & 15u;
    u32 upper = septum_mask_bits(mask) >> 4;
    u32 all = digits[lower] | (digits[upper] + 0x4444u) << 4 * __builtin_popcount(lower);
    return (vi32)(SEPTUM_SPLAT(vu32, all) >> (vu32){0, 4, 8, 12, 16, 20, 24, 28});
}
#else
#define SEPTUM_HAS_MASKED 0
#define SEPTUM_PACK(lanes, mask) (lanes)
#define SEPTUM_MASKED_LOAD(at, mask) ((vf32){0})
#define SEPTUM_MASKED_STORE(at, lanes, mask) ((void)(lanes))
#endif
#endif

/* A lane of 64 bits is two of 32. */
SEPTUM_INLINE vi64 septum_masked_load_i64(const void *at, vmask mask) {
    union { vmask halves[2]; vi64 whole; } wide = {.whole = SEPTUM_CONVERT(vi64, mask)};
    vmask first = (vmask)SEPTUM_MASKED_LOAD(at, wide.halves[0]);
    vmask second = (vmask)SEPTUM_MASKED_LOAD((const f32 *)at + SEPTUM_LANES, wide.halves[1]);
    return (__typeof__(wide)){{first, second}}.whole;
}

/* A lane that the mask leaves out reads what the first chosen one does, which saves a branch. */
SEPTUM_INLINE vi32 septum_gather_words(const void *at, vu32 indices, vmask mask) {
    typedef i32 any_word __attribute__((may_alias));
    vi32 words = {0};
    if (septum_mask_bits(mask) == 0u) return words;
    vu32 first = SEPTUM_SPLAT(vu32, indices[__builtin_ctz(septum_mask_bits(mask))]);
    vu32 safe = SEPTUM_SELECT(vu32, vi32, mask, indices, first);
#pragma GCC unroll 16
    for (u32 lane = 0u; lane < SEPTUM_LANES; lane++) words[lane] = ((const any_word *)at)[safe[lane]];
    return words & mask;
}

/* The sizes are equal wherever this runs. It only has to compile for the other widths. */
#define SEPTUM_COPY_BITS(to, from) \
    __builtin_memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from)

#define SEPTUM_LOAD_ALL(type, at) (*(const septum_loose_##type *)(at))

/* Lanes that a mask leaves out touch no memory, and load as zero. */
#define SEPTUM_LANE_MEMORY(type)                                                               \
    typedef type septum_any_##type __attribute__((may_alias));                                 \
    typedef v##type septum_loose_##type __attribute__((aligned(1), may_alias));                \
    SEPTUM_INLINE v##type septum_load_##type(const type *at, vmask mask) {                     \
        v##type lanes = {0};                                                                   \
        if (SEPTUM_HAS_MASKED && sizeof(type) == 4) {                                          \
            vf32 bits = SEPTUM_MASKED_LOAD(at, mask);                                          \
            SEPTUM_COPY_BITS(lanes, bits);                                                     \
            return lanes;                                                                      \
        }                                                                                      \
        if (SEPTUM_HAS_MASKED && sizeof(type) == 8) {                                          \
            vi64 bits = septum_masked_load_i64(at, mask);                                      \
            SEPTUM_COPY_BITS(lanes, bits);                                                     \
            return lanes;                                                                      \
        }                                                                                      \
        if (SEPTUM_LIKELY(SEPTUM_ALL(mask))) return *(const septum_loose_##type *)at;          \
        SEPTUM_EACH_LANE(l, mask) lanes[l] = ((const septum_any_##type *)at)[l];               \
        return lanes;                                                                          \
    }                                                                                          \
    SEPTUM_INLINE void septum_store_##type(type *at, v##type lanes, vmask mask) {              \
        if (SEPTUM_LIKELY(SEPTUM_ALL(mask))) {                                                 \
            *(septum_loose_##type *)at = lanes;                                                \
        } else if (SEPTUM_HAS_MASKED && sizeof(type) == 4) {                                   \
            vf32 bits = {0};                                                                   \
            SEPTUM_COPY_BITS(bits, lanes);                                                     \
            SEPTUM_MASKED_STORE(at, bits, mask);                                               \
        } else {                                                                               \
            v##type part = lanes;                                                              \
            SEPTUM_EACH_LANE(l, mask) ((septum_any_##type *)at)[l] = part[l];                  \
        }                                                                                      \
    }                                                                                          \
    SEPTUM_INLINE v##type septum_gather_##type(const type *at, vu32 indices, vmask mask) {     \
        v##type lanes = {0};                                                                   \
        if (SEPTUM_HAS_SCATTERED && sizeof(type) == 4) {                                       \
            vf32 bits = SEPTUM_MASKED_GATHER(at, indices, mask);                               \
            SEPTUM_COPY_BITS(lanes, bits);                                                     \
        } else if (sizeof(type) == 4) {                                                        \
            vi32 bits = septum_gather_words(at, indices, mask);                                \
            SEPTUM_COPY_BITS(lanes, bits);                                                     \
        } else {                                                                               \
            SEPTUM_EACH_LANE(l, mask) lanes[l] = ((const septum_any_##type *)at)[indices[l]];  \
        }                                                                                      \
        return lanes;                                                                          \
    }                                                                                          \
    SEPTUM_INLINE void septum_compress_##type(type *at, v##type lanes, vmask mask) {           \
        if (SEPTUM_HAS_MASKED && sizeof(type) == 4) {                                          \
            vf32 bits = {0};                                                                   \
            SEPTUM_COPY_BITS(bits, lanes);                                                     \
            SEPTUM_MASKED_STORE(at, SEPTUM_PACK(bits, mask), SEPTUM_LANE_INDEX < SEPTUM_COUNT(mask)); \
        } else {                                                                               \
            SEPTUM_EACH_LANE(l, mask) *(septum_any_##type *)at++ = lanes[l];                   \
        }                                                                                      \
    }
