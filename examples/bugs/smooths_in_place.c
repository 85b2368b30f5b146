/* A thread reads its neighbour while that one is overwritten. */
#include <septum.h>

KERNEL(smooth, IN(f32, energy), OUT(f32, smoothed), CONSTANT(u32, fixed)) {
    FOR_EACH(i, LEN(energy)) {
        u32 before = i == 0u ? 0u : i - 1u;
        smoothed[i] = energy[i];
        smoothed[i] += fixed ? energy[before] : smoothed[before];
    }
}
