/* Tracking from the beam line outwards. Lengths are in mm. A curvature is positive if phi grows along the track, and a
 * slope is dz over the arc length in xy. */
#include <septum.h>

/* A list of unknown length is made in two passes: one counts for each item, and one fills in from the scanned counts.
 * The 64-bit total tells the host what 32-bit offsets could not, and ends the counting once it is hopeless. */
#define IS_HOPELESS(total) (ATOMIC_LOAD(&(total)[0]) > (u64)I32_MAX)
#define ADD_TO_TOTAL(total, count) if ((count) != 0u) ATOMIC_ADD(&(total)[0], (u64)(count))

/* A thread keeps its own sum, and hands it in when it is large, and at its end. */
FUNCTION u64 tally(GLOBAL u64 *total, u64 sum) {
    if (sum < 1000000u) return sum;
    ADD_TO_TOTAL(total, sum);
    return 0u;
}

/* An arc's length over its chord's, from the sine of half its angle. */
FUNCTION vf32 arc_per_chord(vf32 sine) {
    vf32 square = sine * sine;
    return 1.0f + square * (1.0f / 6.0f + square * (3.0f / 40.0f + square * (15.0f / 336.0f)));
}

/* The first position in a sorted span whose value is not below `value`. */
FUNCTION u32 search_u64(GLOBAL const u64 *sorted, u32 len, u64 value) {
    u32 first = 0u;
    while (len != 0u) {
        u32 part = len / 2u;
        bool is_below = sorted[first + part] < value;
        first += is_below ? part + 1u : 0u;
        len = is_below ? len - part - 1u : part;
    }
    return first;
}

#include "index.h"
#include "layers.h"
#include "tracklets.h"
#include "cells.h"
#include "roads.h"
#include "tracks.h"
#include "vertices.h"
