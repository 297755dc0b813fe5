/* Three matrix products: G = (A B) (C D) */
#include "products.h"
#include "shape.h"

static size_t n;
static double *a, *b, *c, *d, *ab, *cd, *g;

void region_setup(size_t bytes)
{
    n = choose_side(bytes, 7, 0);
    a = hw_array(n * n, 1);
    b = hw_array(n * n, 2);
    c = hw_array(n * n, 3);
    d = hw_array(n * n, 4);
    ab = hw_alloc(n * n, sizeof(double));
    cd = hw_alloc(n * n, sizeof(double));
    g = hw_alloc(n * n, sizeof(double));
}

void region_reset(void)
{
    hw_poison(ab, n * n);
    hw_poison(cd, n * n);
    hw_poison(g, n * n);
}

static void multiply(double *product, const double *left, const double *right)
{
#pragma omp for schedule(runtime)
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < n; j++) {
            double sum = 0;
            for (size_t k = 0; k < n; k++)
                sum += left[i * n + k] * right[k * n + j];
            product[i * n + j] = sum;
        }
}

void region_run(void)
{
#pragma omp parallel
    {
        multiply(ab, a, b);
        multiply(cd, c, d);
        multiply(g, ab, cd);
    }
}

bool region_check(hw_sample sample)
{
    return product_matches(ab, 1, a, b, 0, 0, n, sample)
           && product_matches(cd, 1, c, d, 0, 0, n, sample)
           && product_matches(g, 1, ab, cd, 0, 0, n, sample);
}
