/* Histograms of exact sums, and their values in both precisions. */
#include <septum.h>

KERNEL(add_f32, IN(u32, bin), IN(f32, weight, LEN(bin)), INOUT(ExactSum, sums)) {
    FOR_EACH(i, LEN(bin)) EXACT_ADD(&sums[bin[i]], weight[i]);
}

KERNEL(add_f64, IN(u32, bin), IN(f64, weight, LEN(bin)), INOUT(ExactSum64, sums)) {
    FOR_EACH(i, LEN(bin)) EXACT_ADD(&sums[bin[i]], weight[i]);
}

#define ROUND(name, accumulator)                                                                   \
    KERNEL(name, IN(accumulator, sums), OUT(f32, narrow, LEN(sums)), OUT(f64, wide, LEN(sums))) {  \
        FOR_EACH(i, LEN(sums)) {                                                                   \
            narrow[i] = EXACT_F32(&sums[i]);                                                       \
            wide[i] = EXACT_F64(&sums[i]);                                                         \
        }                                                                                          \
    }
ROUND(round_f32, ExactSum)
ROUND(round_f64, ExactSum64)
