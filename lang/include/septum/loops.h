/* Parallel loops. Each visits every index once, however many blocks the launch has. */

#if defined(SEPTUM_CHECK)

/* As on a GPU, a thread takes every so many items. The hook says which thread of the block comes next. */
#define SEPTUM_LOOP(type, i, count, step)                                                      \
    for (type septum_end_##i = (count), septum_start_##i = septum_first * septum_block_size, septum_k_##i = 0u, i; \
         septum_start_##i < septum_end_##i;                                                    \
         ++septum_k_##i == septum_block_size ? septum_k_##i = 0u, septum_start_##i += septum_blocks * septum_block_size : 0u) \
        if (i = (type)septum_tell(SEPTUM_ITEM, septum_start_##i, septum_k_##i, septum_block_size, 0), i >= septum_end_##i) {} else

#elif defined(SEPTUM_CPU)

/* A call does the blocks from septum_first to septum_last, of septum_blocks, and takes that share of each loop.
 * Shares start at multiples of 64, which keeps lane groups whole and threads off each other's cache lines. */
FUNCTION u64 septum_share(u64 count, u32 block, u32 blocks) {
    if (block == 0u) return 0;
    if (block == blocks) return count;
    u64 start = ((count + blocks - 1u) / blocks * block + 63u) & ~(u64)63;
    return MIN(start, count);
}

#define SEPTUM_LOOP(type, i, count, step)                                                      \
    for (type septum_count_##i = (count),                                                      \
              i = (type)septum_share(septum_count_##i, septum_first, septum_blocks),           \
              septum_end_##i = (type)septum_share(septum_count_##i, septum_last, septum_blocks); \
         i < septum_end_##i; i += step)

/* Walks the share row by row, so that the innermost loop is contiguous. */
#define FOR_EACH_3D(x, y, z, nx, ny, nz)                                                       \
    SEPTUM_LOOP(u64, septum_at_##x, (u64)(nx) * (ny) * (nz), (nx) - septum_at_##x % (nx))      \
        for (u32 x = (u32)(septum_at_##x % (nx)), y = (u32)(septum_at_##x / (nx) % (ny)),      \
                 z __attribute__((unused)) = (u32)(septum_at_##x / (nx) / (ny)),               \
                 septum_stop_##x = (u32)MIN((u64)(nx), x + septum_end_septum_at_##x - septum_at_##x); \
             x < septum_stop_##x; x++)

#else

#if defined(SEPTUM_CUDA)
#define SEPTUM_THREAD threadIdx.x
#define SEPTUM_BLOCK blockIdx.x
#define SEPTUM_BLOCKS gridDim.x
#else
#define SEPTUM_THREAD ((u32)get_local_id(0))
#define SEPTUM_BLOCK ((u32)get_group_id(0))
#define SEPTUM_BLOCKS ((u32)get_num_groups(0))
#endif

#define SEPTUM_LOOP(type, i, count, step)                                                      \
    for (type septum_end_##i = (count), i = SEPTUM_BLOCK * septum_block_size + SEPTUM_THREAD;  \
         i < septum_end_##i; i += SEPTUM_BLOCKS * septum_block_size)

#endif

#if !defined(FOR_EACH_3D)
#define FOR_EACH_3D(x, y, z, nx, ny, nz)                                                       \
    SEPTUM_LOOP(u64, septum_at_##x, (u64)(nx) * (ny) * (nz), 1)                                \
        for (u32 x = (u32)(septum_at_##x % (nx)), y = (u32)(septum_at_##x / (nx) % (ny)),      \
                 z = (u32)(septum_at_##x / (nx) / (ny)), septum_once_##x = 1u;                 \
             septum_once_##x; septum_once_##x = 0u)

#endif

#define FOR_EACH(i, count) SEPTUM_LOOP(u32, i, count, 1u)
#define FOR_EACH_2D(x, y, nx, ny) FOR_EACH_3D(x, y, septum_z_##x, nx, ny, 1u)
