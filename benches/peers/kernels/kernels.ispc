// The twins of kernels.c. Each takes the same spans, every one followed by its length.

#define SPAN(type, name) uniform type name[], uniform int name##_len

export void escape(SPAN(float, re), SPAN(float, im), SPAN(int, steps)) {
    foreach (i = 0 ... re_len) {
        float x = 0.0f, y = 0.0f;
        int count = 0;
        while (count < 200 && x * x + y * y < 4.0f) {
            float next = x * x - y * y + re[i];
            y = 2.0f * x * y + im[i];
            x = next;
            count++;
        }
        steps[i] = count;
    }
}

export void search(SPAN(float, value), SPAN(float, edges), SPAN(int, bin)) {
    foreach (i = 0 ... value_len) {
        int low = 0, high = edges_len;
        while (low < high) {
            int middle = (low + high) >> 1;
            if (edges[middle] <= value[i]) low = middle + 1;
            else high = middle;
        }
        bin[i] = low;
    }
}

#define WIDTH 500
export void blur(SPAN(float, image), SPAN(float, blurred)) {
    uniform int height = image_len / WIDTH;
    for (uniform int y = 0; y < height; y++) {
        foreach (x = 0 ... WIDTH) {
            float sum = 0.0f;
            for (uniform int dy = -1; dy <= 1; dy++) {
                for (uniform int dx = -1; dx <= 1; dx++) {
                    uniform int row = clamp(y + dy, 0, height - 1);
                    int column = clamp(x + dx, 0, WIDTH - 1);
                    sum += image[row * WIDTH + column];
                }
            }
            blurred[y * WIDTH + x] = sum / 9.0f;
        }
    }
}

#define RANK 5
export void cholesky(SPAN(double, spread), SPAN(double, decay), SPAN(double, determinant)) {
    foreach (i = 0 ... spread_len) {
        double factor[RANK][RANK];
        double product = 1.0d;
        for (uniform int row = 0; row < RANK; row++) {
            for (uniform int column = 0; column <= row; column++) {
                double rest = spread[i] / (1.0d + decay[i] * (row - column));
                for (uniform int k = 0; k < column; k++) rest -= factor[row][k] * factor[column][k];
                if (row == column) factor[row][column] = sqrt(rest);
                else factor[row][column] = rest / factor[column][column];
            }
            product *= factor[row][row];
        }
        determinant[i] = product * product;
    }
}

export void short_lists(SPAN(int, first), SPAN(int, count), SPAN(float, values), SPAN(float, total)) {
    foreach (i = 0 ... first_len) {
        float sum = 0.0f;
        for (int j = first[i]; j < first[i] + count[i]; j++) sum += values[j] * values[j];
        total[i] = sum;
    }
}

export void normalise(SPAN(float, value), SPAN(float, share)) {
    for (uniform int first = 0; first < value_len; first += 256) {
        uniform int end = min(first + 256, value_len);
        float own = 0.0f;
        foreach (i = first ... end) own += value[i];
        uniform float sum = reduce_add(own);
        foreach (i = first ... end) share[i] = value[i] / sum;
    }
}

export void histogram(SPAN(float, value), SPAN(float, weight), SPAN(double, sums)) {
    foreach (i = 0 ... sums_len) sums[i] = 0;
    foreach (i = 0 ... value_len) {
        int bin = min((int)(value[i] * sums_len), sums_len - 1);
        float own = weight[i];
        foreach_active (lane) sums[extract(bin, lane)] += extract(own, lane);
    }
}
