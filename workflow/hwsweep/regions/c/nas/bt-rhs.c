/* The right-hand side of compressible flow on a periodic 3D grid: forcing, fluxes and viscosity */
#include "flow.h"
#include "shape.h"

/* A cell's primitives are its pressure, then its three velocities and its energy per mass. */
enum { PRESSURE = DENSITY };

static box grid;
static double *state, *forcing, *primitives, *rhs;

void region_setup(size_t bytes)
{
    grid = choose_box(bytes, 4 * COMPONENTS);
    state = hw_array(grid.cells * COMPONENTS, 1);
    forcing = hw_array(grid.cells * COMPONENTS, 2);
    primitives = hw_alloc(grid.cells * COMPONENTS, sizeof(double));
    rhs = hw_alloc(grid.cells * COMPONENTS, sizeof(double));
}

void region_reset(void)
{
    hw_poison(primitives, grid.cells * COMPONENTS);
    hw_poison(rhs, grid.cells * COMPONENTS);
}

static inline void store_primitives(size_t cell)
{
    const double *u = state + cell * COMPONENTS;
    double *w = primitives + cell * COMPONENTS, volume = 1 / u[DENSITY];
    w[PRESSURE] = pressure_of(u);
    for (int m = MOMENTUM; m < COMPONENTS; m++)
        w[m] = u[m] * volume;
}

/* Adds the central differences along one axis, on which the cell lies at `position`. */
static inline void add_differences(double *sum, size_t cell, int axis, size_t position)
{
    size_t stride = axis_stride(grid, axis), last = axis_length(grid, axis) - 1;
    size_t own = cell * COMPONENTS;
    size_t before = (position > 0 ? cell - stride : cell + last * stride) * COMPONENTS;
    size_t after = (position < last ? cell + stride : cell - last * stride) * COMPONENTS;
    const double *u = state, *w = primitives;
    double speed_before = w[before + MOMENTUM + axis], speed_after = w[after + MOMENTUM + axis];
    double pressure_before = w[before + PRESSURE], pressure_after = w[after + PRESSURE];

    for (int m = 0; m < COMPONENTS; m++)
        sum[m] -= convection * (speed_after * u[after + m] - speed_before * u[before + m]);
    sum[MOMENTUM + axis] -= convection * (pressure_after - pressure_before);
    sum[ENERGY] -= convection * (speed_after * pressure_after - speed_before * pressure_before);

    sum[DENSITY] += viscosity * (u[after + DENSITY] - 2 * u[own + DENSITY] + u[before + DENSITY]);
    for (int m = MOMENTUM; m < COMPONENTS; m++)
        sum[m] += viscosity * (w[after + m] - 2 * w[own + m] + w[before + m]);
}

void region_run(void)
{
#pragma omp parallel
    {
        size_t plane = axis_stride(grid, 2);
#pragma omp for schedule(runtime)
        for (size_t k = 0; k < grid.planes; k++)
            for (size_t cell = k * plane; cell < (k + 1) * plane; cell++)
                store_primitives(cell);
#pragma omp for schedule(runtime) nowait
        for (size_t k = 0; k < grid.planes; k++)
            for (size_t j = 0; j < grid.rows; j++)
                for (size_t i = 0; i < grid.columns; i++) {
                    size_t cell = k * plane + j * grid.columns + i;
                    double *sum = rhs + cell * COMPONENTS;
                    for (int m = 0; m < COMPONENTS; m++)
                        sum[m] = forcing[cell * COMPONENTS + m];
                    add_differences(sum, cell, 0, i);
                    add_differences(sum, cell, 1, j);
                    add_differences(sum, cell, 2, k);
                }
    }
}

static double diffused(const double *u, int m)
{
    return m == DENSITY ? u[m] : u[m] / u[DENSITY];
}

/* Adds what enters a cell from one neighbour. It uses the states alone, not the primitives. */
static void add_inflow(double *sum, const double *own, const double *other, int axis, int side)
{
    double speed = other[MOMENTUM + axis] / other[DENSITY], pressure = pressure_of(other);
    for (int m = 0; m < COMPONENTS; m++) {
        double flux = speed * (m == ENERGY ? other[m] + pressure : other[m])
                      + (m == MOMENTUM + axis ? pressure : 0);
        sum[m] += viscosity * (diffused(other, m) - diffused(own, m)) - side * convection * flux;
    }
}

static bool cell_matches(size_t cell, const size_t position[3])
{
    double expected[COMPONENTS];
    for (int m = 0; m < COMPONENTS; m++)
        expected[m] = hw_value(2, cell * COMPONENTS + m);
    for (int axis = 0; axis < 3; axis++) {
        size_t stride = axis_stride(grid, axis), length = axis_length(grid, axis);
        const double *own = state + cell * COMPONENTS;
        const double *line = own - position[axis] * stride * COMPONENTS;
        size_t before = (position[axis] ? position[axis] : length) - 1;
        size_t after = position[axis] + 1 == length ? 0 : position[axis] + 1;
        add_inflow(expected, own, line + before * stride * COMPONENTS, axis, -1);
        add_inflow(expected, own, line + after * stride * COMPONENTS, axis, +1);
    }
    return components_close(rhs + cell * COMPONENTS, expected);
}

/* Samples whole rows, since single cells would each cost several cache misses. */
bool region_check(hw_sample sample)
{
    HW_FOR_SAMPLED(line, grid.planes * grid.rows, sample) {
        size_t k = line / grid.rows, j = line % grid.rows;
        for (size_t i = 0; i < grid.columns; i++)
            if (!cell_matches(line * grid.columns + i, (size_t[]){i, j, k}))
                return false;
    }
    return true;
}
