/* Two matrix products: D = alpha A B C + beta D */
#include "products.h"
#include "shape.h"

/* With beta below 1, D converges when the run is repeated. */
static const double alpha = 1.5, beta = 0.75;
static size_t n;
static double *a, *b, *ab, *c, *d;

void region_setup(size_t bytes)
{
    n = choose_side(bytes, 5, 0);
    a = hw_array(n * n, 1);
    b = hw_array(n * n, 2);
    ab = hw_alloc(n * n, sizeof(double));
    c = hw_array(n * n, 3);
    d = hw_array(n * n, 4);
}

void region_reset(void)
{
    hw_poison(ab, n * n);
    hw_fill(d, n * n, 4);
}

static double row_times_column(const double *row, const double *column)
{
    double sum = 0;
    for (size_t k = 0; k < n; k++)
        sum += row[k] * column[k * n];
    return sum;
}

void region_run(void)
{
#pragma omp parallel
    {
#pragma omp for schedule(runtime)
        for (size_t i = 0; i < n; i++)
            for (size_t j = 0; j < n; j++)
                ab[i * n + j] = alpha * row_times_column(a + i * n, b + j);
#pragma omp for schedule(runtime) nowait
        for (size_t i = 0; i < n; i++)
            for (size_t j = 0; j < n; j++)
                d[i * n + j] = row_times_column(ab + i * n, c + j) + beta * d[i * n + j];
    }
}

bool region_check(hw_sample sample)
{
    return product_matches(ab, alpha, a, b, 0, 0, n, sample)
           && product_matches(d, 1, ab, c, beta, 4, n, sample);
}
