/* A histogram of ADC values. histogram.toml and histogram.rs launch it. */
#include <septum.h>

#define BINS 8u
#define BIN_WIDTH 512u

KERNEL(histogram, IN(u32, adc), INOUT(u32, counts)) {
    SHARED(u32, block_counts, BINS);

    FOR_EACH(i, LEN(adc)) {
        ATOMIC_ADD(&block_counts[adc[i] / BIN_WIDTH], 1u);
    }
    BARRIER();

    for (u32 bin = THREAD; bin < BINS; bin += BLOCK_SIZE) {
        ATOMIC_ADD(&counts[bin], block_counts[bin]);
    }
}
