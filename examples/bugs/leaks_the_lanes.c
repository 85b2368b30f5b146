/* `ANY` should only skip work. Here it decides the result for all lanes. */
#include <septum.h>

KERNEL(flag, IN(f32, energy), OUT(u32, is_hot), CONSTANT(u32, fixed)) {
    FOR_EACH_LANES(i, LEN(energy)) {
        vmask is_above = LOAD(energy, i, LIVE(i)) > 7.0f;
        vu32 for_each_lane = SELECT(is_above, SPLAT(vu32, 1u), 0u);
        STORE(is_hot, i, fixed ? for_each_lane : SPLAT(vu32, ANY(is_above)), LIVE(i));
    }
}
