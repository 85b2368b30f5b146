/* Two threads add to one bin at once, and one count is lost. One thread alone never shows it. */
#include <septum.h>

KERNEL(count, IN(u32, channel), INOUT(u32, counts), CONSTANT(u32, fixed)) {
    FOR_EACH(i, LEN(channel)) {
        if (fixed) ATOMIC_ADD(&counts[channel[i] % LEN(counts)], 1u);
        else counts[channel[i] % LEN(counts)] += 1u;
    }
}
