#include <septum.h>

STRUCT(Cuts, FIELD(f32, low), FIELD(f32, high));

KERNEL(calibrate, IN(f32, adc), IN(f32, gain, LEN(adc)), OUT(f32, energy, LEN(adc)), CONSTANT(f32, scale),
       ERROR(negative, "the count is negative")) {
    FOR_EACH_LANES(i, LEN(adc)) {
        vmask live = LIVE(i);
        vf32 counts = LOAD(adc, i, live);
        STORE(energy, i, sqrt_vf32(counts * counts) * LOAD(gain, i, live) * scale, live);
        FOR_EACH_LANE(l, live & (counts < 0.0f)) FAIL(negative, i + l);
    }
}

KERNEL(count_inside, BLOCK(64), IN(f32, energy), UNIFORM(Cuts, cuts), INOUT(u32, inside)) {
    SHARED(u32, found, 1);
    FOR_EACH_BLOCK(b, (LEN(energy) + 63u) / 64u) {
        PHASE(t) if (t == 0u) found[0] = 0u;
        PHASE(t) {
            u32 i = b * BLOCK_SIZE + t;
            if (i < LEN(energy) && energy[i] > cuts->low && energy[i] < cuts->high) ATOMIC_ADD(&found[0], 1u);
        }
        PHASE(t) if (t == 0u) ATOMIC_ADD(&inside[0], found[0]);
    }
}
