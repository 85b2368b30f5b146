/* The search for the highest bit never ends for 0. */
#include <septum.h>

KERNEL(highest_bit, IN(u32, channel), OUT(u32, bit), CONSTANT(u32, fixed)) {
    FOR_EACH(i, LEN(channel)) {
        volatile u32 rest = channel[i];
        for (bit[i] = 0u; fixed ? rest > 1u : rest != 1u; rest = rest >> 1) bit[i]++;
    }
}
