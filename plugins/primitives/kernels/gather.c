/* Copies elements as wide as TYPE from the given indices. */
#include <septum.h>

KERNEL(gather_TYPE, IN(TYPE, values), IN(u32, indices), OUT(TYPE, picked, LEN(indices)),
       ERROR(range, "the index there is past the end of the values")) {
    FOR_EACH(i, LEN(indices)) {
        u32 index = indices[i];
        if (index < LEN(values)) {
            picked[i] = values[index];
        } else {
            FAIL(range, i);
        }
    }
}
