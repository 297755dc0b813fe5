/* Collatz: the number of steps from each start value in 1..n down to 1 */
#include "hwsweep.h"

static size_t n;
static double *steps;

void region_setup(size_t bytes)
{
    n = bytes < 64 ? 1 : bytes / 64;
    hw_dimensions("n=%zu", n);
    steps = hw_alloc(n, sizeof(double));
}

void region_reset(void)
{
    hw_poison(steps, n);
}

void region_run(void)
{
#pragma omp parallel for schedule(runtime)
    for (size_t i = 0; i < n; i++) {
        /* Every trajectory that starts below 10^10 fits in 64 bits. */
        unsigned count = 0;
        for (uint64_t value = i + 1; value != 1; count++)
            value = value % 2 ? 3 * value + 1 : value / 2;
        steps[i] = count;
    }
}

/* Jumps from one odd value to the next, so that it shares no arithmetic slip with the run. */
static unsigned steps_from(uint64_t value)
{
    for (unsigned count = 0;; count++) {
        int halvings = __builtin_ctzll(value);
        value >>= halvings;
        count += halvings;
        if (value == 1)
            return count;
        value += 2 * value + 1;
    }
}

bool region_check(hw_sample sample)
{
    HW_FOR_SAMPLED(i, n, sample)
        if (steps[i] != steps_from(i + 1))
            return false;
    return true;
}
