/* The tile fits blocks of 16, but the kernel does not fix its block size. */
#include <septum.h>

KERNEL(largest, IN(f32, energy), OUT(f32, most), CONSTANT(u32, fixed)) {
    SHARED(f32, tile, 16);
    FOR_EACH_BLOCK(b, 1u) {
        PHASE(t) if (!fixed || t < 16u) tile[t] = t < LEN(energy) ? energy[t] : 0.0f;
        PHASE(t) if (t == 0u) {
            most[0] = tile[0];
            for (u32 k = 1u; k < 16u; k++) most[0] = MAX(most[0], tile[k]);
        }
    }
}
