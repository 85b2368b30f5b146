/* The last hit has no next one. */
#include <septum.h>

KERNEL(gaps, IN(f32, time), OUT(f32, gap), CONSTANT(u32, fixed)) {
    FOR_EACH(i, LEN(time)) gap[i] = !fixed || i + 1u < LEN(time) ? time[i + 1u] - time[i] : 0.0f;
}
