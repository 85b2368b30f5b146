#include <septum.h>

KERNEL(saxpy, IN(f32, x), INOUT(f32, y, LEN(x)), VALUE(f32, a)) {
    FOR_EACH(i, LEN(y)) y[i] += a * x[i];
}

/* As in the hand-written CUDA kernel, a thread has four items, and loads them all before it
 * stores any. */
KERNEL(saxpy_by_four, BLOCK(256), IN(f32, x), INOUT(f32, y, LEN(x)), VALUE(f32, a)) {
    FOR_EACH_BLOCK(tile, (LEN(y) + 1023u) / 1024u) PHASE(t) {
        f32 sums[4];
        UNROLL for (u32 k = 0u, i = tile * 1024u + t; k < 4u; k++, i += 256u)
            if (i < LEN(y)) sums[k] = y[i] + a * x[i];
        UNROLL for (u32 k = 0u, i = tile * 1024u + t; k < 4u; k++, i += 256u)
            if (i < LEN(y)) y[i] = sums[k];
    }
}
