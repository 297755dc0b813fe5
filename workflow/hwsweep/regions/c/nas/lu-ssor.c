/* One SSOR iteration on a 3D grid of five-component cells: a lower and an upper wavefront sweep */
#include "flow.h"
#include "shape.h"

/* With D, L and U the diagonal, lower and upper blocks of a seven-point matrix, the sweeps solve
 *     (D + omega L) halfway = omega (2 - omega) rhs
 *     (D + omega U) solution = D halfway */
static const double omega = 1.2;
static box grid;
static double *state, *rhs, *halfway, *solution;

void region_setup(size_t bytes)
{
    grid = choose_box(bytes, 4 * COMPONENTS);
    state = hw_array(grid.cells * COMPONENTS, 1);
    rhs = hw_array(grid.cells * COMPONENTS, 2);
    halfway = hw_alloc(grid.cells * COMPONENTS, sizeof(double));
    solution = hw_alloc(grid.cells * COMPONENTS, sizeof(double));
}

void region_reset(void)
{
    hw_poison(halfway, grid.cells * COMPONENTS);
    hw_poison(solution, grid.cells * COMPONENTS);
}

/* sum += weight L x for side -1, or weight U x for side +1, at one cell. */
static void add_neighbours(double *sum, double weight, const double *x, size_t cell,
                           const size_t position[3], int side)
{
    for (int axis = 0; axis < 3; axis++) {
        if (position[axis] == (side < 0 ? 0 : axis_length(grid, axis) - 1))
            continue;
        size_t at = (cell + side * axis_stride(grid, axis)) * COMPONENTS;
        block coupling = neighbour_block(state + at, axis, side);
        add_product(sum, weight, &coupling, x + at);
    }
}

static void relax_lower(size_t cell, const size_t position[3])
{
    size_t at = cell * COMPONENTS;
    for (int m = 0; m < COMPONENTS; m++)
        halfway[at + m] = omega * (2 - omega) * rhs[at + m];
    add_neighbours(halfway + at, -omega, halfway, cell, position, -1);
    divide_by(diagonal_block(state + at, 3), halfway + at, NULL);
}

static void relax_upper(size_t cell, const size_t position[3])
{
    size_t at = cell * COMPONENTS;
    double change[COMPONENTS] = {0};
    add_neighbours(change, -omega, solution, cell, position, +1);
    divide_by(diagonal_block(state + at, 3), change, NULL);
    for (int m = 0; m < COMPONENTS; m++)
        solution[at + m] = halfway[at + m] + change[m];
}

static size_t at_most(size_t value, size_t limit)
{
    return value < limit ? value : limit;
}

/* The cells with i + j + k = front depend only on the front before, so they can go in parallel. */
static void relax_front(size_t front, void relax(size_t cell, const size_t position[3]))
{
    size_t last_i = grid.columns - 1, last_j = grid.rows - 1;
    size_t first_k = front - at_most(front, last_i + last_j);
    size_t last_k = at_most(front, grid.planes - 1);
#pragma omp for schedule(runtime)
    for (size_t k = first_k; k <= last_k; k++) {
        size_t rest = front - k;
        for (size_t j = rest - at_most(rest, last_i); j <= at_most(rest, last_j); j++) {
            size_t i = rest - j;
            relax((k * grid.rows + j) * grid.columns + i, (size_t[]){i, j, k});
        }
    }
}

void region_run(void)
{
#pragma omp parallel
    {
        size_t fronts = grid.planes + grid.rows + grid.columns - 2;
        for (size_t front = 0; front < fronts; front++)
            relax_front(front, relax_lower);
        for (size_t front = fronts; front-- > 0;)
            relax_front(front, relax_upper);
    }
}

/* Puts the results back into the two equations. */
bool region_check(hw_sample sample)
{
    HW_FOR_SAMPLED(cell, grid.cells, sample) {
        size_t at = cell * COMPONENTS, position[3];
        for (int axis = 0; axis < 3; axis++)
            position[axis] = axis_position(grid, axis, cell);
        block diagonal = diagonal_block(state + at, 3);

        double lower[COMPONENTS] = {0}, upper[COMPONENTS] = {0}, scaled_rhs[COMPONENTS];
        add_product(lower, 1, &diagonal, halfway + at);
        add_product(upper, 1, &diagonal, solution + at);
        add_neighbours(upper, omega, solution, cell, position, +1);
        if (!components_close(upper, lower))
            return false;

        add_neighbours(lower, omega, halfway, cell, position, -1);
        for (int m = 0; m < COMPONENTS; m++)
            scaled_rhs[m] = omega * (2 - omega) * hw_value(2, at + m);
        if (!components_close(lower, scaled_rhs))
            return false;
    }
    return true;
}
