/* The largest energy falls on the upper edge, one past the last bin. */
#include <septum.h>

KERNEL(fill, IN(f32, energy), INOUT(u32, bins), CONSTANT(u32, fixed)) {
    FOR_EACH(i, LEN(energy)) {
        u32 bin = f32_to_u32(energy[i] / 8.0f * (f32)LEN(bins));
        ATOMIC_ADD(&bins[fixed ? MIN(bin, LEN(bins) - 1u) : bin], 1u);
    }
}
