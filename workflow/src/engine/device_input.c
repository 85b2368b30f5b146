/* Converts a column from the type FROM to the type TO, and fails unless the host would give the same.
 * device_input.rs defines the macros. */
#include <math.h>
#include <septum.h>

/* From here on, an f64 no longer holds every integer. */
#define EXACT_INTEGER_LIMIT 0x1p53

static bool is_certain(FROM value, TO converted) {
#if ARE_FLOATS
    return isfinite(converted) || !(MUST_BE_FINITE || isfinite(value));
#else
    return (f64)converted == (f64)value && fabs((f64)value) < EXACT_INTEGER_LIMIT;
#endif
}

#if IS_COPIED
KERNEL(convert_column, EXACT, IN(FROM, values), OUT(TO, converted, LEN(values)),
       ERROR(doubt, "the value may not convert")) {
    FOR_EACH(i, LEN(values)) {
        TO value = (TO)values[i];
        converted[i] = value;
        if (!is_certain(values[i], value)) FAIL(doubt, i);
    }
}
#else
KERNEL(check_column, EXACT, IN(FROM, values), ERROR(doubt, "the value is not finite")) {
    FOR_EACH(i, LEN(values)) {
        if (!is_certain(values[i], values[i])) FAIL(doubt, i);
    }
}
#endif
