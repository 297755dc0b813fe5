/* Products with a matrix and with its transpose: u += A x and v += A^T y */
#include "products.h"
#include "shape.h"

static size_t n;
static double *a, *x, *y, *u, *v;

void region_setup(size_t bytes)
{
    n = choose_side(bytes, 1, 4);
    a = hw_array(n * n, 1);
    x = hw_array(n, 2);
    y = hw_array(n, 3);
    u = hw_array(n, 4);
    v = hw_array(n, 5);
}

void region_reset(void)
{
    hw_fill(u, n, 4);
    hw_fill(v, n, 5);
}

void region_run(void)
{
#pragma omp parallel
    {
#pragma omp for schedule(runtime) nowait
        for (size_t i = 0; i < n; i++) {
            double sum = 0;
            for (size_t j = 0; j < n; j++)
                sum += a[i * n + j] * x[j];
            u[i] += sum;
        }
#pragma omp for schedule(runtime) nowait
        for (size_t j = 0; j < n; j++) {
            double sum = 0;
            for (size_t i = 0; i < n; i++)
                sum += a[i * n + j] * y[i];
            v[j] += sum;
        }
    }
}

bool region_check(hw_sample sample)
{
    HW_FOR_SAMPLED(i, n, sample)
        if (!hw_close(u[i], hw_value(4, i) + dot(a + i * n, x, n))
            || !hw_close(v[i], hw_value(5, i) + seeded_column_times(1, i, y, n)))
            return false;
    return true;
}
