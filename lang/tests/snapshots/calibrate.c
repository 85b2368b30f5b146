#define PEDESTAL 12

static f32 gain_of(const f32 *gains, u32 channel) {
    return gains[channel];
}

KERNEL(calibrate, IN(i32, adc), IN(f32, gains), OUT(f32, energy, LEN(adc))) {
    FOR_EACH(i, LEN(adc)) {
        energy[i] = (adc[i] - PEDESTAL) * gain_of(gains, i % 64);
    }
}
