/* Connected components of lit pixels, whose sides touch. A pixel's label falls to the first pixel of its component. */
#include <septum.h>

#define SIDE 16u
/* A tile with a rim of one pixel. */
#define PITCH (SIDE + 2u)
#define DARK U32_MAX

KERNEL(start_labels, IN(f32, values), VALUE(f32, threshold), OUT(u32, labels, LEN(values))) {
    FOR_EACH(i, LEN(labels)) labels[i] = values[i] > threshold ? i : DARK;
}

/* Settles each tile in shared memory, against the rim that `before` gives it. */
KERNEL(spread_labels, BLOCK(256), IN(u32, before), OUT(u32, after, LEN(before)), INOUT(u32, has_changed),
       CONSTANT(u32, width)) {
    SHARED(u32, tile, PITCH * PITCH);
    PER_THREAD(u32, least);
    PER_THREAD(bool, has_fallen);
    u32 height = LEN(before) / width, across = (width + SIDE - 1u) / SIDE;
    FOR_EACH_BLOCK(b, across * ((height + SIDE - 1u) / SIDE)) {
        u32 left = b % across * SIDE, top = b / across * SIDE;
        PHASE(t) for (u32 at = t; at < PITCH * PITCH; at += BLOCK_SIZE) {
            /* Left of the image and above it, these wrap round to large numbers. */
            u32 x = left + at % PITCH - 1u, y = top + at / PITCH - 1u;
            tile[at] = x < width && y < height ? before[y * width + x] : DARK;
        }
#define OWN_PLACE ((t / SIDE + 1u) * PITCH + t % SIDE + 1u)
        do {
            PHASE(t) {
                u32 at = OWN_PLACE;
                OWN(least) = MIN(MIN(tile[at - 1u], tile[at + 1u]), MIN(tile[at - PITCH], tile[at + PITCH]));
                OWN(has_fallen) = tile[at] != DARK && OWN(least) < tile[at];
            }
            PHASE(t) if (OWN(has_fallen)) tile[OWN_PLACE] = OWN(least);
        } while (BLOCK_ANY(has_fallen));
        PHASE(t) {
            u32 x = left + t % SIDE, y = top + t / SIDE;
            if (x < width && y < height) {
                after[y * width + x] = tile[OWN_PLACE];
                if (tile[OWN_PLACE] != before[y * width + x]) ATOMIC_STORE(&has_changed[0], 1u);
            }
        }
    }
}
