/* In a native source, a cast that is out of range gives what the device likes. `--against` shows
 * it. */
#pragma septum native
#include <septum.h>

#if defined(SEPTUM_OPENCL)
#define TO_TICKS(time) convert_int_sat(time)
#else
#define TO_TICKS(time) (i32)(time)
#endif

KERNEL(ticks, IN(f32, time), OUT(i32, tick), CONSTANT(u32, fixed)) {
    FOR_EACH(i, LEN(time)) tick[i] = fixed ? f32_to_i32(time[i] * 1e9f) : TO_TICKS(time[i] * 1e9f);
}
