/* A counter hands out the numbers, so they follow whichever thread comes first. */
#include <septum.h>

KERNEL(number, IN(f32, energy), OUT(u32, id), INOUT(u32, next), CONSTANT(u32, fixed)) {
    FOR_EACH(i, LEN(energy)) {
        u32 ticket = ATOMIC_ADD(&next[0], 1u);
        id[i] = fixed ? i : ticket;
    }
}
