/* The root mean square of each of a residual's five components over a 3D grid */
#include "flow.h"
#include "shape.h"

static box grid;
static double *residual;
static double norms[COMPONENTS];

void region_setup(size_t bytes)
{
    grid = choose_box(bytes, COMPONENTS);
    residual = hw_array(grid.cells * COMPONENTS, 1);
}

void region_reset(void)
{
    for (int m = 0; m < COMPONENTS; m++)
        norms[m] = NAN;
}

void region_run(void)
{
    double squares[COMPONENTS] = {0};
#pragma omp parallel for schedule(runtime) reduction(+ : squares)
    for (size_t k = 0; k < grid.planes; k++)
        for (size_t j = 0; j < grid.rows; j++)
            for (size_t i = 0; i < grid.columns; i++) {
                size_t at = ((k * grid.rows + j) * grid.columns + i) * COMPONENTS;
                /* Unrolled, the five sums stay in registers. */
#pragma GCC unroll 5
                for (int m = 0; m < COMPONENTS; m++)
                    squares[m] += residual[at + m] * residual[at + m];
            }
    for (int m = 0; m < COMPONENTS; m++)
        norms[m] = sqrt(squares[m] / grid.cells);
}

static double serial_norm(int component)
{
    long double sum = 0;
    for (size_t cell = 0; cell < grid.cells; cell++) {
        double value = hw_value(1, cell * COMPONENTS + component);
        sum += value * value;
    }
    return sqrt(sum / grid.cells);
}

/* A sum over everything has no slices, so its serial value is computed once and kept. */
bool region_check(hw_sample sample)
{
    (void)sample;
    static double expected[COMPONENTS];
    if (expected[0] == 0)
        for (int m = 0; m < COMPONENTS; m++)
            expected[m] = serial_norm(m);
    return components_close(norms, expected);
}
