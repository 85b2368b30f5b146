/* A branch for one target makes a whole source native there, so this kernel has its own. */
#include <septum.h>

/* A native CUDA variant beside the portable one. */
KERNEL(sum_pairs, BLOCK(32), IN(u32, x), OUT(u32, sums, LEN(x))) {
#if defined(SEPTUM_CUDA)
    u32 i = blockIdx.x * blockDim.x + threadIdx.x;
    u32 own = i < LEN(x) ? x[i] : 0u;
    u32 sum = own + __shfl_xor_sync(0xffffffffu, own, 1);
    if (i < LEN(x)) sums[i] = sum;
#else
    FOR_EACH(i, LEN(x)) sums[i] = x[i] + ((i ^ 1u) < LEN(x) ? x[i ^ 1u] : 0u);
#endif
}
