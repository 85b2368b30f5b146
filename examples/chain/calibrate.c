#include <septum.h>

KERNEL(energies, IN(f32, adc), IN(f32, pedestal, LEN(adc)), IN(f32, gain, LEN(adc)),
       OUT(f32, energy, LEN(adc)), CONSTANT(f32, threshold)) {
    FOR_EACH(i, LEN(energy)) {
        f32 value = (adc[i] - pedestal[i]) * gain[i];
        energy[i] = value >= threshold ? value : 0.0f;
    }
}
