/* STREAM sum: a = b + c */
#include "stretches.h"

static size_t n;
static double *a, *b, *c;

void region_setup(size_t bytes)
{
    n = bytes / (3 * sizeof(double));
    hw_dimensions("n=%zu", n);
    a = hw_alloc(n, sizeof(double));
    b = hw_array(n, 1);
    c = hw_array(n, 2);
}

void region_reset(void)
{
    hw_poison(a, n);
}

void region_run(void)
{
#pragma omp parallel for schedule(runtime)
    for (size_t i = 0; i < n; i++)
        a[i] = b[i] + c[i];
}

bool region_check(hw_sample sample)
{
    FOR_SAMPLED_STRETCHES(i, n, sample)
        if (!hw_close(a[i], hw_value(1, i) + hw_value(2, i)))
            return false;
    return true;
}
