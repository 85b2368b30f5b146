/* The two ends of the chain, which a workflow runs as steps of their own. */
#include <math.h>
#include <septum.h>

/* The most that a pixel can hold. */
#define SATURATION_ELECTRONS 1e6f

/* Each digi's charge in whole electrons, so that the sums of clusters are exact. */
KERNEL(calibrate, IN(f32, adc), IN(f32, pedestal, LEN(adc)), IN(f32, gain, LEN(adc)),
       OUT(u32, charge, LEN(adc)), ERROR(not_finite, "the digi there has no finite charge")) {
    FOR_EACH(digi, LEN(adc)) {
        f32 electrons = (adc[digi] - pedestal[digi]) * gain[digi];
        if (!isfinite(electrons)) FAIL(not_finite, digi);
        charge[digi] = (u32)rintf(MIN(electrons, SATURATION_ELECTRONS));
    }
}

/* Each cluster's place in space. Its module has the centre of the pixel (0, 0) at `origin`, and the
 * steps `row_` and `column_` from one pixel to the next. */
KERNEL(positions, IN(f32, row), IN(f32, column, LEN(row)),
       IN(f32, origin_x, LEN(row)), IN(f32, origin_y, LEN(row)), IN(f32, origin_z, LEN(row)),
       IN(f32, row_x, LEN(row)), IN(f32, row_y, LEN(row)), IN(f32, row_z, LEN(row)),
       IN(f32, column_x, LEN(row)), IN(f32, column_y, LEN(row)), IN(f32, column_z, LEN(row)),
       OUT(f32, x, LEN(row)), OUT(f32, y, LEN(row)), OUT(f32, z, LEN(row))) {
    FOR_EACH(i, LEN(row)) {
        x[i] = origin_x[i] + (row[i] * row_x[i] + column[i] * column_x[i]);
        y[i] = origin_y[i] + (row[i] * row_y[i] + column[i] * column_y[i]);
        z[i] = origin_z[i] + (row[i] * row_z[i] + column[i] * column_z[i]);
    }
}
