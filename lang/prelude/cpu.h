/* gcc and clang. A call does the blocks from septum_first to septum_last, of septum_blocks. */

#define SEPTUM_BITCAST(name, to, from) \
    SEPTUM_INLINE to name(from x) { to y; __builtin_memcpy(&y, &x, sizeof y); return y; }
SEPTUM_BITCAST(septum_f32_as_u32, u32, f32)
SEPTUM_BITCAST(septum_u32_as_f32, f32, u32)
SEPTUM_BITCAST(septum_f64_as_u64, u64, f64)
SEPTUM_BITCAST(septum_u64_as_f64, f64, u64)

#define septum_sqrt_f32 __builtin_sqrtf
#define septum_sqrt_f64 __builtin_sqrt
#define septum_abs_f32 __builtin_fabsf
#define septum_abs_f64 __builtin_fabs

/* gcc's parser turns `0.0f - x` and `-x + 0.0f` into `-x` where x is a cast integer, a magnitude or a
 * choice of constants. That gives -0 for 0. It does not look through a function's parameters. */
SEPTUM_INLINE f32 septum_add_f32(f32 a, f32 b) { return a + b; }
SEPTUM_INLINE f64 septum_add_f64(f64 a, f64 b) { return a + b; }
SEPTUM_INLINE f32 septum_subtract_f32(f32 a, f32 b) { return a - b; }
SEPTUM_INLINE f64 septum_subtract_f64(f64 a, f64 b) { return a - b; }
#define septum_fma_f32 __builtin_fmaf
#define septum_fma_f64 __builtin_fma

#define SEPTUM_PREFETCH(array, index) \
    __builtin_prefetch((const void *)((u64)(array) + (u64)(index) * sizeof *(array)))

#if defined(__cplusplus)
#define SEPTUM_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define SEPTUM_EXPORT __attribute__((visibility("default")))
#endif

#define SEPTUM_BARRIER_WITH_FAULTS SEPTUM_BARRIER
#define SEPTUM_BLOCK_ANY(value) ({                                                       \
    bool septum_any = false;                                                             \
    for (u32 septum_thread = 0u; septum_thread < septum_block_size; septum_thread++)     \
        septum_any |= (value);                                                           \
    septum_any; })

#if !defined(SEPTUM_CHECK)

/* Where a block's share of a loop starts. Multiples of 64 keep groups of lanes whole, and threads
 * off each other's cache lines. */
SEPTUM_INLINE u64 septum_share(u64 count, u32 block, u32 blocks) {
    if (block == 0u) return 0;
    if (block == blocks) return count;
    u64 start = ((count + blocks - 1u) / blocks * block + 63u) & ~(u64)63;
    return start < count ? start : count;
}

#define SEPTUM_LOOP(type, i, count, step)                                                \
    for (type septum_count_##i = (count),                                                \
              i = (type)septum_share(septum_count_##i, septum_first, septum_blocks),     \
              septum_end_##i = (type)septum_share(septum_count_##i, septum_last, septum_blocks); \
         i < septum_end_##i; i += step)

/* Walks the share row by row, so that the innermost loop is contiguous. */
#define SEPTUM_GRID_LOOP(x, y, z, nx, ny, nz)                                            \
    SEPTUM_LOOP(u64, septum_at_##x, (u64)(nx) * (ny) * (nz), (nx) - septum_at_##x % (nx)) \
        for (u32 x = (u32)(septum_at_##x % (nx)), y = (u32)(septum_at_##x / (nx) % (ny)), \
                 z __attribute__((unused)) = (u32)(septum_at_##x / (nx) / (ny)),         \
                 septum_stop_##x = (u32)septum_min_u64(nx, x + septum_end_septum_at_##x - septum_at_##x); \
             x < septum_stop_##x; x++)

#define SEPTUM_BLOCK_LOOP(b, count)                                                      \
    for (u32 septum_count_##b = (count),                                                 \
             b = (u32)((u64)septum_count_##b * septum_first / septum_blocks),            \
             septum_end_##b = (u32)((u64)septum_count_##b * septum_last / septum_blocks); \
         b < septum_end_##b; b++)

/* One thread of the machine runs each phase whole, so the barrier is the end of a loop. */
#define SEPTUM_BARRIER()
#define SEPTUM_THREADS for (u32 septum_thread = 0u; septum_thread < septum_block_size; septum_thread++)

#define SEPTUM_SHARED(type, name, count, label) type name[count] __attribute__((aligned(64)))
#define SEPTUM_CLEAR_SHARED(name, bytes) __builtin_memset(name, 0, bytes)

#define septum_atomic_add(at, value) __atomic_fetch_add(at, value, __ATOMIC_RELAXED)
#define septum_atomic_and(at, value) __atomic_fetch_and(at, value, __ATOMIC_RELAXED)
#define septum_atomic_or(at, value) __atomic_fetch_or(at, value, __ATOMIC_RELAXED)
#define septum_atomic_exchange(at, value) __atomic_exchange_n(at, value, __ATOMIC_RELAXED)
#define septum_atomic_load(at) __atomic_load_n(at, __ATOMIC_RELAXED)
#define septum_atomic_store(at, value) __atomic_store_n(at, value, __ATOMIC_RELAXED)

#define septum_atomic_cas(at, expected, value) ({                                        \
    __typeof__(*(at)) septum_seen = (expected);                                          \
    __atomic_compare_exchange_n(at, &septum_seen, value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED); \
    septum_seen; })

#define SEPTUM_ATOMIC_BOUND(at, value, beats) ({                                         \
    __typeof__(&*(at)) septum_at = (at);                                                 \
    __typeof__(*(at)) septum_new = (value), septum_old = septum_atomic_load(septum_at);  \
    while (septum_new beats septum_old &&                                                \
           !__atomic_compare_exchange_n(septum_at, &septum_old, septum_new, 1,           \
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}          \
    septum_old; })
#define septum_atomic_min(at, value) SEPTUM_ATOMIC_BOUND(at, value, <)
#define septum_atomic_max(at, value) SEPTUM_ATOMIC_BOUND(at, value, >)

/* The same, on memory that no other thread of the machine sees. */
#define SEPTUM_PLAIN(at, value, change) ({                                               \
    __typeof__(&*(at)) septum_place = (at);                                              \
    __typeof__(*(at)) septum_new = (value), septum_old = *septum_place;                  \
    *septum_place = (change);                                                            \
    septum_old; })
#define septum_plain_add(at, value) SEPTUM_PLAIN(at, value, septum_old + septum_new)
#define septum_plain_add_shared_f32 septum_plain_add
#define septum_plain_and(at, value) SEPTUM_PLAIN(at, value, septum_old & septum_new)
#define septum_plain_or(at, value) SEPTUM_PLAIN(at, value, septum_old | septum_new)
#define septum_plain_min(at, value) SEPTUM_PLAIN(at, value, septum_new < septum_old ? septum_new : septum_old)
#define septum_plain_max(at, value) SEPTUM_PLAIN(at, value, septum_old < septum_new ? septum_new : septum_old)
#define septum_plain_exchange(at, value) SEPTUM_PLAIN(at, value, septum_new)
#define septum_plain_cas(at, expected, value) SEPTUM_PLAIN(at, value, septum_old == (expected) ? septum_new : septum_old)
#define septum_plain_load(at) (*(at))
#define septum_plain_store(at, value) ((void)(*(at) = (value)))

#endif
