/* Blocks of threads that work together. A phase is a scope over the block's threads and ends in a barrier.
 * Code between phases must do the same in every thread, and must not write memory. */

#define BLOCK_SIZE septum_block_size

#if defined(SEPTUM_CHECK)

#define FOR_EACH_BLOCK(b, count)                                                               \
    for (u32 septum_end_##b = (count), b = septum_first; b < septum_end_##b && (septum_tell(SEPTUM_NEW_BLOCK, b, 0u, 0u, 0), 1); \
         b += septum_blocks)

#define PHASE(t)                                                                               \
    for (u32 septum_k = 0u, septum_thread, t;                                                  \
         (t = septum_thread = (u32)septum_tell(SEPTUM_PHASE, septum_k, septum_block_size, 0u, 0)) < septum_block_size; septum_k++)

/* With room on both sides, in which any access is out of bounds. */
#define SHARED(type, name, count)                                                              \
    type septum_room_##name[3 * (count)];                                                      \
    type *const name = (type *)septum_tell(SEPTUM_SHARED, (u64)(septum_room_##name + (count)), count, sizeof(type), #name)

#elif defined(SEPTUM_CPU)

#define FOR_EACH_BLOCK(b, count)                                                               \
    for (u32 septum_count_##b = (count), b = (u32)((u64)septum_count_##b * septum_first / septum_blocks), \
             septum_end_##b = (u32)((u64)septum_count_##b * septum_last / septum_blocks);      \
         b < septum_end_##b; b++)

/* One thread of the machine runs each phase whole, so the barrier is the end of a loop. */
#define PHASE(t)                                                                               \
    for (u32 t = 0u, septum_thread = 0u; septum_thread < septum_block_size; t = ++septum_thread)

#define SHARED(type, name, count) type name[count] __attribute__((aligned(64)))
#endif

#if defined(SEPTUM_CPU)

#define PER_THREAD(type, name) type septum_own_##name[SEPTUM_MAX_BLOCK_SIZE]
#define OWN(name) septum_own_##name[septum_thread]

#define BLOCK_ANY(name) ({                                                                     \
    bool septum_any = false;                                                                   \
    for (u32 septum_t = 0u; septum_t < septum_block_size; septum_t++) septum_any |= septum_own_##name[septum_t] != 0; \
    septum_any; })

#else

#if defined(SEPTUM_CUDA)
#define SEPTUM_BARRIER() __syncthreads()
#define SHARED(type, name, count) __shared__ type name[count]
#define BLOCK_ANY(name) (__syncthreads_or(septum_own_##name != 0) != 0)
#else
#define SEPTUM_BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define SHARED(type, name, count) __local type name[count]
#define BLOCK_ANY(name) septum_block_any(&septum_vote, septum_own_##name != 0)

FUNCTION bool septum_block_any(volatile __local u32 *vote, bool mine) {
    if (SEPTUM_THREAD == 0u) *vote = 0u;
    SEPTUM_BARRIER();
    if (mine) *vote = 1u;
    SEPTUM_BARRIER();
    bool any = *vote != 0u;
    SEPTUM_BARRIER();
    return any;
}
#endif

#define FOR_EACH_BLOCK(b, count)                                                               \
    for (u32 septum_end_##b = (count), b = SEPTUM_BLOCK; b < septum_end_##b; b += SEPTUM_BLOCKS)

#define PHASE(t)                                                                               \
    for (u32 t = SEPTUM_THREAD, septum_once = 1u; septum_once; septum_once = 0u, SEPTUM_BARRIER())

#define PER_THREAD(type, name) type septum_own_##name
#define OWN(name) septum_own_##name

#endif
