/* This runs on the CPU device, CUDA, HIP and OpenCL. In a workflow, each span is the column of its
 * name, and each value or constant is the parameter of its name. */
#include <septum.h>

KERNEL(calibrate, IN(f32, adc), OUT(f32, energy, LEN(adc)), CONSTANT(f32, gain)) {
    FOR_EACH(i, LEN(energy)) energy[i] = gain * adc[i];
}
