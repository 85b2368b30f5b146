/* A helper clamps in place, through a cast that hides the `const`. */
#include <septum.h>

FUNCTION f32 clamp_in_place(GLOBAL f32 *value) { return *value = MIN(*value, 5.0f); }

KERNEL(clamp, IN(f32, energy), OUT(f32, clamped), CONSTANT(u32, fixed)) {
    FOR_EACH(i, LEN(energy)) {
        clamped[i] = fixed ? MIN(energy[i], 5.0f) : clamp_in_place((GLOBAL f32 *)&energy[i]);
    }
}
