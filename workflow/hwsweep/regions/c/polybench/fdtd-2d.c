/* One time step of 2D finite-difference electromagnetics: Ex and Ey from Hz, then Hz from them */
#include "shape.h"

/* The scheme is stable while the product of the two steps is below 1/2. */
static const double electric_step = 0.5, magnetic_step = 0.7, source = 2.0;
enum { EX = 1, EY, HZ }; /* Seeds. */
static size_t n;
static double *ex, *ey, *hz;

void region_setup(size_t bytes)
{
    n = choose_side(bytes, 3, 0);
    ex = hw_array(n * n, EX);
    ey = hw_array(n * n, EY);
    hz = hw_array(n * n, HZ);
}

void region_reset(void)
{
    hw_fill(ex, n * n, EX);
    hw_fill(ey, n * n, EY);
    hw_fill(hz, n * n, HZ);
}

void region_run(void)
{
#pragma omp parallel
    {
        /* The electric loops write different elements and read only Hz, so they need not wait. */
#pragma omp for schedule(runtime) nowait
        for (size_t j = 0; j < n; j++)
            ey[j] = source;
#pragma omp for schedule(runtime) nowait
        for (size_t i = 1; i < n; i++)
            for (size_t at = i * n; at < (i + 1) * n; at++)
                ey[at] -= electric_step * (hz[at] - hz[at - n]);
#pragma omp for schedule(runtime)
        for (size_t i = 0; i < n; i++)
            for (size_t at = i * n + 1; at < (i + 1) * n; at++)
                ex[at] -= electric_step * (hz[at] - hz[at - 1]);
#pragma omp for schedule(runtime) nowait
        for (size_t i = 0; i < n - 1; i++)
            for (size_t at = i * n; at < (i + 1) * n - 1; at++)
                hz[at] -= magnetic_step * (ex[at + 1] - ex[at] + ey[at + n] - ey[at]);
    }
}

static double expected_electric(unsigned field, size_t at, size_t stride)
{
    return hw_value(field, at) + electric_step * (hw_value(HZ, at - stride) - hw_value(HZ, at));
}

static bool point_matches(size_t i, size_t j)
{
    size_t at = i * n + j;
    double curl = i + 1 < n && j + 1 < n ? ex[at + 1] + ey[at + n] - ex[at] - ey[at] : 0;
    return hw_close(ex[at], j ? expected_electric(EX, at, 1) : hw_value(EX, at))
           && hw_close(ey[at], i ? expected_electric(EY, at, n) : source)
           && hw_close(hz[at], hw_value(HZ, at) - magnetic_step * curl);
}

/* Samples whole rows, since single points would each cost several cache misses. */
bool region_check(hw_sample sample)
{
    HW_FOR_SAMPLED(i, n, sample)
        for (size_t j = 0; j < n; j++)
            if (!point_matches(i, j))
                return false;
    return true;
}
