/* Symmetric rank-2k update of the lower triangle: C = alpha (A B^T + B A^T) + beta C */
#include "products.h"
#include "shape.h"

/* With beta below 1, C converges when the run is repeated. */
static const double alpha = 1.5, beta = 0.75;
static size_t n;
static double *a, *b, *c;

void region_setup(size_t bytes)
{
    n = choose_side(bytes, 3, 0);
    a = hw_array(n * n, 1);
    b = hw_array(n * n, 2);
    c = hw_array(n * n, 3);
}

void region_reset(void)
{
    hw_fill(c, n * n, 3);
}

void region_run(void)
{
#pragma omp parallel for schedule(runtime)
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j <= i; j++) {
            double sum = 0;
            for (size_t k = 0; k < n; k++)
                sum += a[i * n + k] * b[j * n + k] + b[i * n + k] * a[j * n + k];
            c[i * n + j] = alpha * sum + beta * c[i * n + j];
        }
}

static double symmetric_product(size_t i, size_t j)
{
    return dot(a + i * n, b + j * n, n) + dot(b + i * n, a + j * n, n);
}

bool region_check(hw_sample sample)
{
    HW_FOR_SAMPLED(at, n * n, sample) {
        size_t i = at / n, j = at % n;
        double old = hw_value(3, at);
        if (!hw_close(c[at], j > i ? old : alpha * symmetric_product(i, j) + beta * old))
            return false;
    }
    return true;
}
