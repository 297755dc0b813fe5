/* An example region: counts values into bins. List it in the config as user/histogram. */
#include "hwsweep.h"

#define BINS 64

static size_t n;
static double *values;
static long counts[BINS], expected[BINS];

static int bin_of(double value)
{
    return (int)((value - 0.5) * BINS);
}

/* Turn the working set's bytes into dimensions, and make the inputs. */
void region_setup(size_t bytes)
{
    n = bytes / sizeof(double);
    hw_dimensions("n=%zu", n);
    values = hw_array(n, 1);
    for (size_t i = 0; i < n; i++)
        expected[bin_of(values[i])]++;
}

/* Undo what region_run wrote. */
void region_reset(void)
{
    for (int bin = 0; bin < BINS; bin++)
        counts[bin] = 0;
}

/* The measured code. schedule(runtime) lets the sweep choose the schedule. */
void region_run(void)
{
#pragma omp parallel for schedule(runtime) reduction(+ : counts)
    for (size_t i = 0; i < n; i++)
        counts[bin_of(values[i])]++;
}

/* Compare with the serial result, after one reset and one run. */
bool region_check(hw_sample sample)
{
    HW_FOR_SAMPLED(bin, BINS, sample)
        if (counts[bin] != expected[bin])
            return false;
    return true;
}
