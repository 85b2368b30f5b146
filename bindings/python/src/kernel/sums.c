/* Rounds exact sums into the caller's array, or adds them to it. */
#include <septum.h>

#define ROUND(name, Sum)                                                               \
    KERNEL(name, IN(Sum, sums), INOUT(f64, rounded, LEN(sums)), VALUE(u32, is_added)) { \
        FOR_EACH(i, LEN(sums)) {                                                       \
            f64 sum = EXACT_F64(&sums[i]);                                             \
            rounded[i] = is_added ? rounded[i] + sum : sum;                            \
        }                                                                              \
    }

ROUND(round_ExactSum, ExactSum)
ROUND(round_ExactSum64, ExactSum64)
