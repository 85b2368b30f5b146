/* Channel 0 exists. */
#include <septum.h>

KERNEL(share, IN(u32, channel), OUT(u32, part), CONSTANT(u32, fixed)) {
    FOR_EACH(i, LEN(channel)) part[i] = 4096u / (channel[i] + (fixed ? 1u : 0u));
}
