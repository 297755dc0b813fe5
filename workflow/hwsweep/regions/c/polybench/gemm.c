/* General matrix product: C = alpha A B + beta C */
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
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j < n; j++)
            c[i * n + j] *= beta;
        for (size_t k = 0; k < n; k++) {
            double weight = alpha * a[i * n + k];
            for (size_t j = 0; j < n; j++)
                c[i * n + j] += weight * b[k * n + j];
        }
    }
}

bool region_check(hw_sample sample)
{
    return product_matches(c, alpha, a, b, beta, 3, n, sample);
}
