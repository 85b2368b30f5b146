/* A tile is read in the phase that fills it. */
#include <septum.h>

KERNEL(reverse, BLOCK(4), IN(f32, energy), OUT(f32, reversed), CONSTANT(u32, fixed)) {
    SHARED(f32, tile, 4);
    FOR_EACH_BLOCK(b, LEN(energy) / 4u) {
        PHASE(t) tile[t] = 0.0f;
        PHASE(t) {
            tile[t] = energy[4u * b + t];
            if (!fixed) reversed[4u * b + t] = tile[3u - t];
        }
        PHASE(t) if (fixed) reversed[4u * b + t] = tile[3u - t];
    }
}
