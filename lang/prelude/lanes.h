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

#if SEPTUM_LANES == 16
#define SEPTUM_LANE_INDEX ((vu32){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
#elif SEPTUM_LANES == 8
#define SEPTUM_LANE_INDEX ((vu32){0, 1, 2, 3, 4, 5, 6, 7})
#else
#define SEPTUM_LANE_INDEX ((vu32){0, 1, 2, 3})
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
#define SEPTUM_EACH_LANE(lane, mask)                                                           \
    for (u32 septum_left_##lane = septum_mask_bits(mask), lane;                                \
         septum_left_##lane != 0u && (lane = (u32)__builtin_ctz(septum_left_##lane), 1);       \
         septum_left_##lane &= septum_left_##lane - 1u)

/* Subtracting zero keeps every value, the negative zero too. */
#define SEPTUM_SPLAT(type, value) ((value) - (type){0})
#define SEPTUM_CONVERT(type, lanes) __builtin_convertvector(lanes, type)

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

SEPTUM_INLINE vf32 septum_abs_vf32(vf32 x) { return (vf32)((vu32)x & 0x7fffffffu); }
SEPTUM_INLINE vf32 septum_min_vf32(vf32 a, vf32 b) { return SEPTUM_SELECT(vf32, vi32, b < a, b, a); }
SEPTUM_INLINE vf32 septum_max_vf32(vf32 a, vf32 b) { return SEPTUM_SELECT(vf32, vi32, a < b, b, a); }

SEPTUM_INLINE vi32 septum_vf32_to_vi32(vf32 x) {
    vi32 whole = SEPTUM_CONVERT(vi32, (vf32)((vi32)x & (septum_abs_vf32(x) < 2147483648.0f)));
    return whole | ((x >= 2147483648.0f) & 0x7fffffff) | ((x <= -2147483648.0f) & (-0x7fffffff - 1));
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
#define SEPTUM_PACK(lanes, mask) (lanes)
#if SEPTUM_LANES == 8
#define SEPTUM_HAS_MASKED 1
#define SEPTUM_MASKED_LOAD(at, mask) __builtin_ia32_maskloadps256((const vf32 *)(at), mask)
#define SEPTUM_MASKED_STORE(at, lanes, mask) __builtin_ia32_maskstoreps256((vf32 *)(at), mask, lanes)
#else
#define SEPTUM_HAS_MASKED 0
#define SEPTUM_MASKED_LOAD(at, mask) ((vf32){0})
#define SEPTUM_MASKED_STORE(at, lanes, mask) ((void)(lanes))
#endif
#endif

/* The sizes are equal wherever this runs. It only has to compile for the other widths. */
#define SEPTUM_COPY_BITS(to, from) \
    __builtin_memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from)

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
        } else {                                                                               \
            SEPTUM_EACH_LANE(l, mask) lanes[l] = ((const septum_any_##type *)at)[indices[l]];  \
        }                                                                                      \
        return lanes;                                                                          \
    }                                                                                          \
    SEPTUM_INLINE void septum_compress_##type(type *at, v##type lanes, vmask mask) {           \
        if (SEPTUM_HAS_SCATTERED && sizeof(type) == 4) {                                       \
            vf32 bits = {0};                                                                   \
            SEPTUM_COPY_BITS(bits, lanes);                                                     \
            SEPTUM_MASKED_STORE(at, SEPTUM_PACK(bits, mask), SEPTUM_LANE_INDEX < SEPTUM_COUNT(mask)); \
        } else {                                                                               \
            SEPTUM_EACH_LANE(l, mask) *(septum_any_##type *)at++ = lanes[l];                   \
        }                                                                                      \
    }
