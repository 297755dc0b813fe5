/* The solution update on a 3D grid of five-component cells: u += correction */
#include "flow.h"
#include "shape.h"
#include "stretches.h"

static box grid;
static double *state, *correction;

void region_setup(size_t bytes)
{
    grid = choose_box(bytes, 2 * COMPONENTS);
    state = hw_array(grid.cells * COMPONENTS, 1);
    correction = hw_array(grid.cells * COMPONENTS, 2);
}

void region_reset(void)
{
    hw_fill(state, grid.cells * COMPONENTS, 1);
}

void region_run(void)
{
#pragma omp parallel for schedule(runtime)
    for (size_t k = 0; k < grid.planes; k++)
        for (size_t j = 0; j < grid.rows; j++)
            for (size_t i = 0; i < grid.columns; i++) {
                size_t at = ((k * grid.rows + j) * grid.columns + i) * COMPONENTS;
                for (int m = 0; m < COMPONENTS; m++)
                    state[at + m] += correction[at + m];
            }
}

bool region_check(hw_sample sample)
{
    FOR_SAMPLED_STRETCHES(at, grid.cells * COMPONENTS, sample)
        if (!hw_close(state[at], hw_value(1, at) + hw_value(2, at)))
            return false;
    return true;
}
