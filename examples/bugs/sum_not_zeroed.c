/* The sum starts from whatever the memory held. */
#include <septum.h>

KERNEL(smooth, IN(f32, energy), OUT(f32, sum), CONSTANT(u32, fixed)) {
    FOR_EACH(i, LEN(energy)) {
        if (fixed) sum[i] = 0.0f;
        for (u32 j = i; j < MIN(i + 3u, LEN(energy)); j++) sum[i] += energy[j];
    }
}
