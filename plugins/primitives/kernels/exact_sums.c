/* Rounds exact sums. The engine launches these for a kernel step that has accumulators. */
#include <septum.h>

KERNEL(round_sums, IN(ExactSum, sums), OUT(f64, rounded, LEN(sums))) {
    FOR_EACH(i, LEN(sums)) rounded[i] = EXACT_F64(&sums[i]);
}

KERNEL(round_wide_sums, IN(ExactSum64, sums), OUT(f64, rounded, LEN(sums))) {
    FOR_EACH(i, LEN(sums)) rounded[i] = EXACT_F64(&sums[i]);
}
