/* Labels the connected components of lit pixels. Two pixels are connected if they share a side.
 *
 * A lit pixel starts with its own index as its label, and then takes the lowest label among its
 * neighbours, over and over. In the end each has the index of its component's first pixel. */
#include <septum.h>

/* A block works on a square tile, with one thread for each pixel. stage.c has the same number. */
#define TILE_SIDE 16u
/* In shared memory a tile has a halo of one pixel on each side. */
#define PITCH (TILE_SIDE + 2u)
/* Where the pixel of thread `t` is in shared memory. */
#define TILE_INDEX(t) (((t) / TILE_SIDE + 1u) * PITCH + (t) % TILE_SIDE + 1u)
/* The label of a pixel that is not lit. It is never the lowest, so it never spreads. */
#define DARK U32_MAX

KERNEL(start_labels, IN(f32, values), VALUE(f32, threshold), OUT(u32, labels, LEN(values))) {
    FOR_EACH(i, LEN(labels)) labels[i] = values[i] > threshold ? i : DARK;
}

/* Spreads the labels inside each tile until they settle. The halo keeps its labels from `before`,
 * so a label crosses one border between tiles in each launch. */
KERNEL(spread_labels, BLOCK(256), IN(u32, before), OUT(u32, after, LEN(before)),
       INOUT(u32, has_changed), CONSTANT(u32, width)) {
    SHARED(u32, tile, PITCH * PITCH);
    PER_THREAD(u32, lowest_neighbour);
    PER_THREAD(bool, takes_label);

    u32 height = LEN(before) / width;
    u32 tiles_across = (width + TILE_SIDE - 1u) / TILE_SIDE;
    u32 tiles_down = (height + TILE_SIDE - 1u) / TILE_SIDE;

    FOR_EACH_BLOCK(block, tiles_across * tiles_down) {
        u32 left = block % tiles_across * TILE_SIDE;
        u32 top = block / tiles_across * TILE_SIDE;

        /* Load the tile and its halo. */
        PHASE(t) {
            for (u32 i = t; i < PITCH * PITCH; i += BLOCK_SIZE) {
                /* Left of the image and above it, these wrap round to large numbers. */
                u32 x = left + i % PITCH - 1u;
                u32 y = top + i / PITCH - 1u;
                tile[i] = x < width && y < height ? before[y * width + x] : DARK;
            }
        }

        /* All threads read in one phase and write in the next, so that they do not race. */
        do {
            PHASE(t) {
                u32 i = TILE_INDEX(t);
                u32 in_row = MIN(tile[i - 1u], tile[i + 1u]);
                u32 in_column = MIN(tile[i - PITCH], tile[i + PITCH]);
                OWN(lowest_neighbour) = MIN(in_row, in_column);
                OWN(takes_label) = tile[i] != DARK && OWN(lowest_neighbour) < tile[i];
            }
            PHASE(t) {
                if (OWN(takes_label)) tile[TILE_INDEX(t)] = OWN(lowest_neighbour);
            }
        } while (BLOCK_ANY(takes_label));

        /* Store the tile, and tell the host whether it must launch again. */
        PHASE(t) {
            u32 x = left + t % TILE_SIDE;
            u32 y = top + t / TILE_SIDE;
            if (x < width && y < height) {
                u32 pixel = y * width + x;
                u32 label = tile[TILE_INDEX(t)];
                after[pixel] = label;
                if (label != before[pixel]) ATOMIC_STORE(&has_changed[0], 1u);
            }
        }
    }
}
