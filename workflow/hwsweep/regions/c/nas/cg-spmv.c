/* A sparse matrix in compressed rows times a vector: y = A x */
#include "shape.h"

enum { MEAN_LENGTH = 16, LONGEST_ROW = 2 * MEAN_LENGTH - 1 };
enum { VALUES = 1, X, STARTS, SHIFTS, COLUMNS }; /* Seeds. */

static size_t n;
static size_t *starts;
static uint32_t *columns; /* Wide enough up to a working set of 800 GiB. */
static double *values, *x, *y;

static size_t random_below(size_t limit, unsigned seed, size_t i)
{
    return (size_t)((hw_value(seed, i) - 0.5) * limit);
}

/* Moving evenly spaced starts at random gives rows of 1 to 31 entries and a known total. */
static size_t row_start(size_t row)
{
    return row * MEAN_LENGTH + (row == 0 || row == n ? 0 : random_below(MEAN_LENGTH, STARTS, row));
}

void region_setup(size_t bytes)
{
    size_t entry_bytes = sizeof *values + sizeof *columns;
    size_t row_bytes = MEAN_LENGTH * entry_bytes + sizeof *starts + sizeof *x + sizeof *y;
    n = nearest_count((double)bytes / row_bytes, LONGEST_ROW);
    size_t entries = row_start(n);
    hw_dimensions("n=%zu nonzeros=%zu", n, entries);
    starts = hw_alloc(n + 1, sizeof *starts);
    columns = hw_alloc(entries, sizeof *columns);
    values = hw_array(entries, VALUES);
    x = hw_array(n, X);
    y = hw_alloc(n, sizeof *y);

    starts[n] = entries;
#pragma omp parallel for schedule(static)
    for (size_t i = 0; i < n; i++) {
        size_t start = starts[i] = row_start(i), length = row_start(i + 1) - start;
        /* One column from each equal band of the row keeps them scattered, sorted and distinct. */
        size_t band = n / length, shift = random_below(n % length + 1, SHIFTS, i);
        for (size_t k = 0; k < length; k++)
            columns[start + k] = shift + k * band + random_below(band, COLUMNS, start + k);
    }
}

void region_reset(void)
{
    hw_poison(y, n);
}

void region_run(void)
{
#pragma omp parallel for schedule(runtime)
    for (size_t i = 0; i < n; i++) {
        double sum = 0;
        for (size_t entry = starts[i]; entry < starts[i + 1]; entry++)
            sum += values[entry] * x[columns[entry]];
        y[i] = sum;
    }
}

bool region_check(hw_sample sample)
{
    HW_FOR_SAMPLED(i, n, sample) {
        double expected = 0;
        for (size_t entry = row_start(i), end = row_start(i + 1); entry < end; entry++)
            expected += hw_value(VALUES, entry) * hw_value(X, columns[entry]);
        if (!hw_close(y[i], expected))
            return false;
    }
    return true;
}
