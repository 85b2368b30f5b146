/* Rows below the threshold get no value at all. */
#include <septum.h>

KERNEL(cut, IN(f32, energy), OUT(f32, kept), CONSTANT(u32, fixed)) {
    FOR_EACH(i, LEN(energy)) {
        if (energy[i] > 1.0f) kept[i] = energy[i];
        else if (fixed) kept[i] = 0.0f;
    }
}
