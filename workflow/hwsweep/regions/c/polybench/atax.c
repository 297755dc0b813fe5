/* A matrix and its transpose times a vector: y = A^T (A x) */
#include "products.h"
#include "shape.h"

static size_t n;
static double *a, *x, *ax, *y;

void region_setup(size_t bytes)
{
    n = choose_side(bytes, 1, 3);
    a = hw_array(n * n, 1);
    x = hw_array(n, 2);
    ax = hw_alloc(n, sizeof(double));
    y = hw_alloc(n, sizeof(double));
}

void region_reset(void)
{
    hw_poison(ax, n);
    hw_poison(y, n);
}

void region_run(void)
{
    for (size_t j = 0; j < n; j++)
        y[j] = 0;
    /* One pass over A serves both products. Each thread sums into a copy of y on its stack. */
#pragma omp parallel for schedule(runtime) reduction(+ : y[:n])
    for (size_t i = 0; i < n; i++) {
        double sum = 0;
        for (size_t j = 0; j < n; j++)
            sum += a[i * n + j] * x[j];
        ax[i] = sum;
        for (size_t j = 0; j < n; j++)
            y[j] += a[i * n + j] * sum;
    }
}

bool region_check(hw_sample sample)
{
    HW_FOR_SAMPLED(i, n, sample)
        if (!hw_close(ax[i], dot(a + i * n, x, n))
            || !hw_close(y[i], seeded_column_times(1, i, ax, n)))
            return false;
    return true;
}
