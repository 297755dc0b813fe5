/* The sum of two matrix-vector products: y = alpha A x + beta B x */
#include "products.h"
#include "shape.h"

static const double alpha = 1.5, beta = 1.2;
static size_t n;
static double *a, *b, *x, *y;

void region_setup(size_t bytes)
{
    n = choose_side(bytes, 2, 2);
    a = hw_array(n * n, 1);
    b = hw_array(n * n, 2);
    x = hw_array(n, 3);
    y = hw_alloc(n, sizeof(double));
}

void region_reset(void)
{
    hw_poison(y, n);
}

void region_run(void)
{
#pragma omp parallel for schedule(runtime)
    for (size_t i = 0; i < n; i++) {
        double ax = 0, bx = 0;
        for (size_t j = 0; j < n; j++) {
            ax += a[i * n + j] * x[j];
            bx += b[i * n + j] * x[j];
        }
        y[i] = alpha * ax + beta * bx;
    }
}

bool region_check(hw_sample sample)
{
    HW_FOR_SAMPLED(i, n, sample)
        if (!hw_close(y[i], alpha * dot(a + i * n, x, n) + beta * dot(b + i * n, x, n)))
            return false;
    return true;
}
