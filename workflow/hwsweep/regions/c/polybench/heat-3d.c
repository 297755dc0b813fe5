/* One time step of the 3D heat equation, seven-point: from A into B, then from B back into A */
#include "shape.h"

/* The scheme is stable up to 1/6. */
static const double diffusion = 0.125;
static box grid;
static size_t row, plane; /* Strides. */
static double *a, *b;

void region_setup(size_t bytes)
{
    grid = choose_box(bytes, 2);
    row = axis_stride(grid, 1);
    plane = axis_stride(grid, 2);
    /* Both get the same fixed, positive boundary, which keeps repeated runs from decaying. */
    a = hw_array(grid.cells, 1);
    b = hw_array(grid.cells, 1);
}

void region_reset(void)
{
    hw_fill(a, grid.cells, 1);
#pragma omp parallel for schedule(static)
    for (size_t k = 1; k < grid.planes - 1; k++)
        for (size_t j = 1; j < grid.rows - 1; j++)
            for (size_t i = 1; i < grid.columns - 1; i++)
                b[k * plane + j * row + i] = NAN;
}

static void half_step(double *to, const double *from)
{
#pragma omp for schedule(runtime)
    for (size_t k = 1; k < grid.planes - 1; k++)
        for (size_t j = 1; j < grid.rows - 1; j++)
            for (size_t i = 1; i < grid.columns - 1; i++) {
                size_t at = k * plane + j * row + i;
                double along_x = from[at + 1] - 2 * from[at] + from[at - 1];
                double along_y = from[at + row] - 2 * from[at] + from[at - row];
                double along_z = from[at + plane] - 2 * from[at] + from[at - plane];
                to[at] = from[at] + diffusion * (along_x + along_y + along_z);
            }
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
    double kept = 1 - 6 * diffusion;
    double around_old = hw_value(1, at - plane) + hw_value(1, at - row) + hw_value(1, at - 1)
                        + hw_value(1, at + 1) + hw_value(1, at + row) + hw_value(1, at + plane);
    double around_b = b[at - plane] + b[at - row] + b[at - 1]
                      + b[at + 1] + b[at + row] + b[at + plane];
    return hw_close(b[at], kept * hw_value(1, at) + diffusion * around_old)
           && hw_close(a[at], kept * b[at] + diffusion * around_b);
}

/* Samples whole rows, since single points would each cost several cache misses. */
bool region_check(hw_sample sample)
{
    size_t inner_rows = grid.rows - 2;
    HW_FOR_SAMPLED(line, (grid.planes - 2) * inner_rows, sample) {
        size_t k = line / inner_rows + 1, j = line % inner_rows + 1;
        for (size_t i = 1; i < grid.columns - 1; i++)
            if (!point_matches(k * plane + j * row + i))
                return false;
    }
    return true;
}
