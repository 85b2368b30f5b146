/* Kernels as users first write them, each of a kind that lanes find hard. kernels.ispc and kernels.cu
 * have their twins. */
#include <math.h>
#include <septum.h>

/* Loops of differing length: the steps until a point leaves the Mandelbrot set. */
KERNEL(escape, IN(f32, re), IN(f32, im, LEN(re)), OUT(u32, steps, LEN(re))) {
    FOR_EACH(i, LEN(re)) {
        f32 x = 0.0f, y = 0.0f;
        u32 count = 0u;
        while (count < 200u && x * x + y * y < 4.0f) {
            f32 next = x * x - y * y + re[i];
            y = 2.0f * x * y + im[i];
            x = next;
            count++;
        }
        steps[i] = count;
    }
}

/* A search in a table: the number of edges that are no greater than each value. */
KERNEL(search, IN(f32, value), IN(f32, edges), OUT(u32, bin, LEN(value))) {
    FOR_EACH(i, LEN(value)) {
        u32 low = 0u, high = LEN(edges);
        while (low < high) {
            u32 middle = (low + high) / 2u;
            if (edges[middle] <= value[i]) low = middle + 1u;
            else high = middle;
        }
        bin[i] = low;
    }
}

/* A stencil: the mean of 3 x 3 pixels, with the image's edges repeated. */
#define WIDTH 500
KERNEL(blur, IN(f32, image), OUT(f32, blurred, LEN(image))) {
    int height = LEN(image) / WIDTH;
    FOR_EACH_2D(x, y, WIDTH, height) {
        f32 sum = 0.0f;
        for (int dy = -1; dy <= 1; dy++) {
            for (int dx = -1; dx <= 1; dx++) {
                int row = MIN(MAX((int)y + dy, 0), height - 1);
                int column = MIN(MAX((int)x + dx, 0), WIDTH - 1);
                sum += image[row * WIDTH + column];
            }
        }
        blurred[y * WIDTH + x] = sum / 9.0f;
    }
}

/* Matrices of f64: the determinant of a 5 x 5 covariance, by its Cholesky factor. */
#define RANK 5
KERNEL(cholesky, IN(f64, spread), IN(f64, decay, LEN(spread)), OUT(f64, determinant, LEN(spread))) {
    FOR_EACH(i, LEN(spread)) {
        f64 factor[RANK][RANK];
        f64 product = 1.0;
        for (int row = 0; row < RANK; row++) {
            for (int column = 0; column <= row; column++) {
                f64 rest = spread[i] / (1.0 + decay[i] * (row - column));
                for (int k = 0; k < column; k++) rest -= factor[row][k] * factor[column][k];
                factor[row][column] = row == column ? sqrt(rest) : rest / factor[column][column];
            }
            product *= factor[row][row];
        }
        determinant[i] = product * product;
    }
}

/* Short lists: the sum of the squares of about three values. */
KERNEL(short_lists, IN(u32, first), IN(u32, count, LEN(first)), IN(f32, values), OUT(f32, total, LEN(first))) {
    FOR_EACH(i, LEN(first)) {
        f32 sum = 0.0f;
        for (u32 j = first[i]; j < first[i] + count[i]; j++) sum += values[j] * values[j];
        total[i] = sum;
    }
}

/* A collective: each value as a share of its block's sum. */
KERNEL(normalise, BLOCK(256), IN(f32, value), OUT(f32, share, LEN(value))) {
    FOR_EACH_BLOCK(b, (LEN(value) + BLOCK_SIZE - 1u) / BLOCK_SIZE) {
        u32 i = b * BLOCK_SIZE + THREAD;
        f32 own = i < LEN(value) ? value[i] : 0.0f;
        f32 sum = BLOCK_SUM(own);
        if (i < LEN(value)) share[i] = own / sum;
    }
}

/* A weighted histogram that is exact. The twins add floats, and are not. */
KERNEL(histogram, IN(f32, value), IN(f32, weight, LEN(value)), INOUT(ExactSum, sums)) {
    FOR_EACH(i, LEN(value)) {
        u32 bin = MIN((u32)(value[i] * (f32)LEN(sums)), LEN(sums) - 1u);
        EXACT_ADD(&sums[bin], weight[i]);
    }
}
