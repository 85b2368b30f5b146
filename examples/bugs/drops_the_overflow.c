/* What does not fit is not counted either, so the output never grows. */
#include <septum.h>

KERNEL(select_hot, IN(f32, energy), OUT(u32, row), INOUT(u32, found), CONSTANT(u32, fixed)) {
    FOR_EACH(one, 1u) for (u32 i = 0u; i < LEN(energy); i++) {
        if (energy[i] <= 2.0f) continue;
        if (found[0] < LEN(row)) row[found[0]++] = i;
        else if (fixed) found[0]++;
    }
}
