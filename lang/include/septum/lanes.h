/* Lanes: one item in each lane of a vector register on the CPU, and a single lane on a GPU.
 * Each lane does its own scalar arithmetic, so a result never depends on LANES.
 * Lanes that a mask leaves out touch no memory, and load as zero. */

#define FOR_EACH_LANES(i, count) SEPTUM_LOOP(u32, i, count, LANES)
/* The lanes of the group at `i` that are inside the loop's count, and how many they are. */
#define LIVE(i) (LANE_INDEX < LIVE_COUNT(i))
#define LIVE_COUNT(i) MIN(septum_end_##i - i, (u32)LANES)

/* Checked code has one lane, as on a GPU. */
#if defined(SEPTUM_CPU) && !defined(SEPTUM_CHECK)

#if defined(__AVX512F__) && defined(__AVX512DQ__)
#define LANES 16
#define LANE_INDEX ((vu32){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
#elif defined(__AVX2__)
#define LANES 8
#define LANE_INDEX ((vu32){0, 1, 2, 3, 4, 5, 6, 7})
#else
#define LANES 4
#define LANE_INDEX ((vu32){0, 1, 2, 3})
#endif

#define SEPTUM_VECTOR(type, name) typedef type name __attribute__((vector_size(sizeof(type) * LANES)))
SEPTUM_VECTOR(u8, vu8);
SEPTUM_VECTOR(i32, vi32);
SEPTUM_VECTOR(u32, vu32);
SEPTUM_VECTOR(i64, vi64);
SEPTUM_VECTOR(u64, vu64);
SEPTUM_VECTOR(f32, vf32);
typedef vi32 vmask;

/* The cast drops `const`. */
#define SEPTUM_VECTOR_OF(span, name) SEPTUM_VECTOR(__typeof__((__typeof__(*(span)))0), name)

FUNCTION u32 septum_mask_bits(vmask mask) {
#if LANES == 16
    return __builtin_ia32_cvtd2mask512(mask);
#elif LANES == 8
    return (u32)__builtin_ia32_movmskps256((vf32)mask);
#elif defined(__SSE2__)
    return (u32)__builtin_ia32_movmskps((vf32)mask);
#else
    return (u32)((mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8));
#endif
}

#define ANY(mask) (septum_mask_bits(mask) != 0u)
#define ALL(mask) (septum_mask_bits(mask) == (1u << LANES) - 1u)
#define COUNT(mask) ((u32)__builtin_popcount(septum_mask_bits(mask)))
#define NOT(mask) (~(mask))

#define LANE(lanes, lane) ((lanes)[lane])
#define FOR_EACH_LANE(lane, mask)                                                              \
    for (u32 septum_left_##lane = septum_mask_bits(mask), lane;                                \
         septum_left_##lane != 0u && (lane = (u32)__builtin_ctz(septum_left_##lane), 1);       \
         septum_left_##lane &= septum_left_##lane - 1u)

/* Subtracting zero keeps every value, the negative zero too. */
#define SPLAT(type, value) ((__typeof__(((type){0})[0]))(value) - (type){0})
#define CONVERT(type, lanes) __builtin_convertvector(lanes, type)

#define SELECT(mask, yes, no) ({                                                               \
    typedef __typeof__((yes) + (no)) septum_select_t;                                          \
    typedef __typeof__((septum_select_t){0} == (septum_select_t){0}) septum_select_bits;       \
    septum_select_bits septum_select_mask = CONVERT(septum_select_bits, (vmask)(mask));        \
    (septum_select_t)(((septum_select_bits)((yes) - (septum_select_t){0}) & septum_select_mask) | \
                      ((septum_select_bits)((no) - (septum_select_t){0}) & ~septum_select_mask)); })

/* Where the processor has an instruction for lanes of 32 bits, these say so and use it. They move bits, whatever the type. */
#if LANES == 16
#define SEPTUM_HAS_MASKED 1
#define SEPTUM_HAS_SCATTERED 1
#define SEPTUM_MASKED_LOAD(at, mask) __builtin_ia32_loadups512_mask((const f32 *)(at), (vf32){0}, (u16)septum_mask_bits(mask))
#define SEPTUM_MASKED_STORE(at, lanes, mask) __builtin_ia32_storeups512_mask((f32 *)(at), lanes, (u16)septum_mask_bits(mask))
#define SEPTUM_MASKED_GATHER(at, indices, mask) \
    __builtin_ia32_gathersiv16sf((vf32){0}, (const f32 *)(at), (vi32)(indices), (u16)septum_mask_bits(mask), 4)
#define SEPTUM_COMPRESS(lanes, mask) __builtin_ia32_compresssf512_mask(lanes, lanes, (u16)septum_mask_bits(mask))
#else
#define SEPTUM_HAS_SCATTERED 0
#define SEPTUM_MASKED_GATHER(at, indices, mask) ((vf32){0})
#define SEPTUM_COMPRESS(lanes, mask) (lanes)
#if LANES == 8
#define SEPTUM_HAS_MASKED 1
#define SEPTUM_MASKED_LOAD(at, mask) __builtin_ia32_maskloadps256((const vf32 *)(at), mask)
#define SEPTUM_MASKED_STORE(at, lanes, mask) __builtin_ia32_maskstoreps256((vf32 *)(at), mask, lanes)
#else
#define SEPTUM_HAS_MASKED 0
#define SEPTUM_MASKED_LOAD(at, mask) ((vf32){0})
#define SEPTUM_MASKED_STORE(at, lanes, mask) ((void)(lanes))
#endif
#endif

/* The size is right wherever this runs. It only has to compile for the other widths. */
#define SEPTUM_SAME_BITS(type, lanes) ({                                                       \
    __typeof__(lanes) septum_bits_from = (lanes);                                              \
    type septum_bits_to = {0};                                                                 \
    __builtin_memcpy(&septum_bits_to, &septum_bits_from, MIN(sizeof septum_bits_to, sizeof septum_bits_from)); \
    septum_bits_to; })

#define LOAD(span, first, mask) ({                                                             \
    SEPTUM_VECTOR_OF(span, septum_load_t);                                                     \
    typedef septum_load_t septum_load_loose __attribute__((aligned(1), may_alias));            \
    vmask septum_load_mask = (mask);                                                           \
    septum_load_t septum_load;                                                                 \
    if (SEPTUM_HAS_MASKED && sizeof *(span) == 4) {                                            \
        septum_load = SEPTUM_SAME_BITS(septum_load_t, SEPTUM_MASKED_LOAD((span) + (first), septum_load_mask)); \
    } else if (__builtin_expect(ALL(septum_load_mask), 1)) {                                   \
        septum_load = *(const septum_load_loose *)((span) + (first));                          \
    } else {                                                                                   \
        septum_load_t septum_load_part = {0};                                                  \
        FOR_EACH_LANE(septum_l, septum_load_mask) septum_load_part[septum_l] = (span)[(first) + septum_l]; \
        septum_load = septum_load_part;                                                        \
    }                                                                                          \
    septum_load; })

#define STORE(span, first, lanes, mask) ({                                                     \
    SEPTUM_VECTOR_OF(span, septum_store_t);                                                    \
    typedef septum_store_t septum_store_loose __attribute__((aligned(1), may_alias));          \
    vmask septum_store_mask = (mask);                                                          \
    septum_store_t septum_store = (lanes);                                                     \
    if (__builtin_expect(ALL(septum_store_mask), 1)) {                                         \
        *(septum_store_loose *)((span) + (first)) = septum_store;                              \
    } else if (SEPTUM_HAS_MASKED && sizeof *(span) == 4) {                                     \
        SEPTUM_MASKED_STORE((span) + (first), SEPTUM_SAME_BITS(vf32, septum_store), septum_store_mask); \
    } else {                                                                                   \
        septum_store_t septum_store_part = septum_store;                                       \
        FOR_EACH_LANE(septum_l, septum_store_mask) (span)[(first) + septum_l] = septum_store_part[septum_l]; \
    }                                                                                          \
    (void)0; })

#define GATHER(span, indices, mask) ({                                                         \
    SEPTUM_VECTOR_OF(span, septum_gather_t);                                                   \
    vu32 septum_gather_at = (vu32)(indices);                                                   \
    septum_gather_t septum_gather = {0};                                                       \
    if (SEPTUM_HAS_SCATTERED && sizeof *(span) == 4) {                                         \
        septum_gather = SEPTUM_SAME_BITS(septum_gather_t, SEPTUM_MASKED_GATHER(span, septum_gather_at, mask)); \
    } else {                                                                                   \
        FOR_EACH_LANE(septum_l, mask) septum_gather[septum_l] = (span)[septum_gather_at[septum_l]]; \
    }                                                                                          \
    septum_gather; })

/* Writes the chosen lanes side by side from `first` on, and gives their number. */
#define COMPRESS_STORE(span, first, lanes, mask) ({                                            \
    SEPTUM_VECTOR_OF(span, septum_compress_t);                                                 \
    septum_compress_t septum_compress = (lanes);                                               \
    vmask septum_compress_mask = (mask);                                                       \
    u32 septum_compress_at = (first), septum_compress_count = COUNT(septum_compress_mask);     \
    if (SEPTUM_HAS_SCATTERED && sizeof *(span) == 4) {                                         \
        vf32 septum_compress_bits = SEPTUM_SAME_BITS(vf32, septum_compress);                   \
        SEPTUM_MASKED_STORE((span) + septum_compress_at, SEPTUM_COMPRESS(septum_compress_bits, septum_compress_mask), \
                            LANE_INDEX < septum_compress_count);                               \
    } else {                                                                                   \
        FOR_EACH_LANE(septum_l, septum_compress_mask) (span)[septum_compress_at++] = septum_compress[septum_l]; \
    }                                                                                          \
    septum_compress_count; })

FUNCTION vu32 vf32_to_bits(vf32 x) { return (vu32)x; }
FUNCTION vf32 vf32_from_bits(vu32 bits) { return (vf32)bits; }
FUNCTION vf32 abs_vf32(vf32 x) { return (vf32)((vu32)x & 0x7fffffffu); }

FUNCTION vf32 sqrt_vf32(vf32 x) {
    vf32 root;
    for (u32 lane = 0u; lane < LANES; lane++) root[lane] = __builtin_sqrtf(x[lane]);
    return root;
}

FUNCTION vi32 vf32_to_vi32(vf32 x) {
    vi32 whole = CONVERT(vi32, SELECT(abs_vf32(x) < 2147483648.0f, x, 0.0f));
    return SELECT(x >= 2147483648.0f, I32_MAX, SELECT(x <= -2147483648.0f, I32_MIN, whole));
}

#else

#define LANES 1
#define LANE_INDEX 0u

typedef u8 vu8;
typedef i32 vi32;
typedef u32 vu32;
typedef i64 vi64;
typedef u64 vu64;
typedef f32 vf32;
typedef bool vmask;

#define ANY(mask) (mask)
#define ALL(mask) (mask)
#define COUNT(mask) ((mask) ? 1u : 0u)
#define NOT(mask) (!(mask))

#define LANE(lanes, lane) (lanes)
#define FOR_EACH_LANE(lane, mask) for (u32 lane = (mask) ? 0u : 1u; lane < 1u; lane++)

#define SPLAT(type, value) ((type)(value))
#define CONVERT(type, lanes) ((type)(lanes))
#define SELECT(mask, yes, no) ((mask) ? (yes) : (no))

#define LOAD(span, first, mask) ((mask) ? (span)[first] : 0)
#define STORE(span, first, lanes, mask) ((mask) ? (void)((span)[first] = (lanes)) : (void)0)
#define GATHER(span, indices, mask) LOAD(span, indices, mask)
#define COMPRESS_STORE(span, first, lanes, mask) ((mask) ? ((span)[first] = (lanes), 1u) : 0u)

#define vf32_to_bits f32_to_bits
#define vf32_from_bits f32_from_bits
#define abs_vf32 abs_f32
#define sqrt_vf32 sqrt_f32
#define vf32_to_vi32 f32_to_i32

#endif

FUNCTION vf32 min_vf32(vf32 a, vf32 b) { return SELECT(b < a, b, a); }
FUNCTION vf32 max_vf32(vf32 a, vf32 b) { return SELECT(a < b, b, a); }

/* Compilers find the instruction for a loop over the lanes, and not for a select. */
#define SEPTUM_BY_LANE(name, type, pick)                                                       \
    FUNCTION type name(type a, type b) {                                                       \
        type picked;                                                                           \
        for (u32 l = 0u; l < LANES; l++) LANE(picked, l) = pick(LANE(a, l), LANE(b, l));       \
        return picked;                                                                         \
    }
SEPTUM_BY_LANE(min_vu32, vu32, MIN)
SEPTUM_BY_LANE(max_vu32, vu32, MAX)
