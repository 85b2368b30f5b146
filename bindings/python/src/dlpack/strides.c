/* Makes a contiguous column of a strided one, for each size of element. */
#include <septum.h>

#define GATHER(name, T)                                                                  \
    KERNEL(name, IN(T, values), VALUE(i64, first), VALUE(i64, stride), OUT(T, column)) { \
        FOR_EACH(i, LEN(column)) column[i] = values[first + stride * i];                 \
    }

GATHER(gather_u8, u8)
GATHER(gather_u16, u16)
GATHER(gather_u32, u32)
GATHER(gather_u64, u64)
