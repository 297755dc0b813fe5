/* One time step of the five-point Jacobi stencil: from A into B, then from B back into A */
#include "shape.h"

static size_t n;
static double *a, *b;

void region_setup(size_t bytes)
{
    n = choose_side(bytes, 2, 0);
    /* Both get the same fixed, positive boundary, which keeps repeated runs from decaying. */
    a = hw_array(n * n, 1);
    b = hw_array(n * n, 1);
}

void region_reset(void)
{
    hw_fill(a, n * n, 1);
#pragma omp parallel for schedule(static)
    for (size_t i = 1; i < n - 1; i++)
        for (size_t j = 1; j < n - 1; j++)
            b[i * n + j] = NAN;
}

static void half_step(double *to, const double *from)
{
#pragma omp for schedule(runtime)
    for (size_t i = 1; i < n - 1; i++)
        for (size_t at = i * n + 1; at < (i + 1) * n - 1; at++)
            to[at] = 0.2 * (from[at] + from[at - 1] + from[at + 1] + from[at - n] + from[at + n]);
}

void region_run(void)
{
#pragma omp parallel
    {
        half_step(b, a);
        half_step(a, b);
    }
}

static bool point_matches(size_t at)
{
    double around_old = hw_value(1, at - n) + hw_value(1, at - 1) + hw_value(1, at)
                        + hw_value(1, at + 1) + hw_value(1, at + n);
    double around_b = b[at - n] + b[at - 1] + b[at] + b[at + 1] + b[at + n];
    return hw_close(5 * b[at], around_old) && hw_close(5 * a[at], around_b);
}

/* Samples whole rows, since single points would each cost several cache misses. */
bool region_check(hw_sample sample)
{
    HW_FOR_SAMPLED(inner_row, n - 2, sample)
        for (size_t j = 1; j < n - 1; j++)
            if (!point_matches((inner_row + 1) * n + j))
                return false;
    return true;
}
