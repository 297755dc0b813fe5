/* STREAM copy: a = b */
#include "stretches.h"

static size_t n;
static double *a, *b;

void region_setup(size_t bytes)
{
    n = bytes / (2 * sizeof(double));
    hw_dimensions("n=%zu", n);
    a = hw_alloc(n, sizeof(double));
    b = hw_array(n, 1);
}

void region_reset(void)
{
    hw_poison(a, n);
}

void region_run(void)
{
#pragma omp parallel for schedule(runtime)
    for (size_t i = 0; i < n; i++)
        a[i] = b[i];
}

bool region_check(hw_sample sample)
{
    FOR_SAMPLED_STRETCHES(i, n, sample)
        if (a[i] != hw_value(1, i))
            return false;
    return true;
}
