/* Symmetric rank-k update of the lower triangle: C = alpha A A^T + beta C */
#include "products.h"
#include "shape.h"

/* With beta below 1, C converges when the run is repeated. */
static const double alpha = 1.5, beta = 0.75;
static size_t n;
static double *a, *c;

void region_setup(size_t bytes)
{
    n = choose_side(bytes, 2, 0);
    a = hw_array(n * n, 1);
    c = hw_array(n * n, 2);
}

void region_reset(void)
{
    hw_fill(c, n * n, 2);
}

void region_run(void)
{
#pragma omp parallel for schedule(runtime)
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j <= i; j++) {
            double sum = 0;
            for (size_t k = 0; k < n; k++)
                sum += a[i * n + k] * a[j * n + k];
            c[i * n + j] = alpha * sum + beta * c[i * n + j];
        }
}

bool region_check(hw_sample sample)
{
    HW_FOR_SAMPLED(at, n * n, sample) {
        size_t i = at / n, j = at % n;
        double old = hw_value(2, at);
        if (!hw_close(c[at], j > i ? old : alpha * dot(a + i * n, a + j * n, n) + beta * old))
            return false;
    }
    return true;
}
