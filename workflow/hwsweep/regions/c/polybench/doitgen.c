/* Multiresolution transform, in place: A[r][q][p] = the sum over s of A[r][q][s] C[s][p] */
#include "shape.h"

static size_t nr, nq, np;
static double *a, *c;

void region_setup(size_t bytes)
{
    /* C is as large as one more plane of A. */
    box whole = choose_box(bytes, 1);
    np = whole.columns;
    nq = whole.rows;
    nr = nearest_count(whole.planes - (double)np / nq, 1);
    hw_dimensions("nr=%zu nq=%zu np=%zu", nr, nq, np);
    a = hw_array(nr * nq * np, 1);
    c = hw_array(np * np, 2);
    /* Rows of C that sum to 1 preserve the sum of each row of A, however often the run repeats. */
#pragma omp parallel for schedule(static)
    for (size_t s = 0; s < np; s++) {
        double total = 0;
        for (size_t p = 0; p < np; p++)
            total += c[s * np + p];
        for (size_t p = 0; p < np; p++)
            c[s * np + p] /= total;
    }
}

void region_reset(void)
{
    hw_fill(a, nr * nq * np, 1);
}

void region_run(void)
{
#pragma omp parallel for schedule(runtime)
    for (size_t r = 0; r < nr; r++) {
        double transformed[np];
        for (size_t q = 0; q < nq; q++) {
            double *row = a + (r * nq + q) * np;
            for (size_t p = 0; p < np; p++) {
                double sum = 0;
                for (size_t s = 0; s < np; s++)
                    sum += row[s] * c[s * np + p];
                transformed[p] = sum;
            }
            for (size_t p = 0; p < np; p++)
                row[p] = transformed[p];
        }
    }
}

bool region_check(hw_sample sample)
{
    HW_FOR_SAMPLED(at, nr * nq * np, sample) {
        size_t p = at % np;
        double expected = 0;
        for (size_t s = 0; s < np; s++)
            expected += hw_value(1, at - p + s) * c[s * np + p];
        if (!hw_close(a[at], expected))
            return false;
    }
    return true;
}
