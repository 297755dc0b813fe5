/* Solves a block-tridiagonal system, with 5 x 5 blocks, along every row of a 3D grid */
#include "flow.h"
#include "shape.h"

static box grid;
static double *state, *rhs, *solution;

void region_setup(size_t bytes)
{
    grid = choose_box(bytes, 3 * COMPONENTS);
    state = hw_array(grid.cells * COMPONENTS, 1);
    rhs = hw_array(grid.cells * COMPONENTS, 2);
    solution = hw_alloc(grid.cells * COMPONENTS, sizeof(double));
}

void region_reset(void)
{
    hw_poison(solution, grid.cells * COMPONENTS);
}

static void subtract_product(block *from, const block *left, const block *right)
{
    for (int m = 0; m < COMPONENTS; m++)
        for (int k = 0; k < COMPONENTS; k++)
            for (int n = 0; n < COMPONENTS; n++)
                from->at[m][n] -= left->at[m][k] * right->at[k][n];
}

/* The block Thomas algorithm: forward elimination, then back substitution. */
static void solve_line(size_t first_cell)
{
    size_t last = grid.columns - 1;
    block upper[last]; /* About 100 KiB of stack at a working set of 16 GiB. */
    for (size_t i = 0; i <= last; i++) {
        size_t at = (first_cell + i) * COMPONENTS;
        block diagonal = diagonal_block(state + at, 1);
        for (int m = 0; m < COMPONENTS; m++)
            solution[at + m] = rhs[at + m];
        if (i > 0) {
            block lower = neighbour_block(state + at - COMPONENTS, 0, -1);
            subtract_product(&diagonal, &lower, &upper[i - 1]);
            add_product(solution + at, -1, &lower, solution + at - COMPONENTS);
        }
        if (i < last)
            upper[i] = neighbour_block(state + at + COMPONENTS, 0, +1);
        divide_by(diagonal, solution + at, i < last ? &upper[i] : NULL);
    }
    for (size_t i = last; i-- > 0;) {
        double *x = solution + (first_cell + i) * COMPONENTS;
        add_product(x, -1, &upper[i], x + COMPONENTS);
    }
}

void region_run(void)
{
#pragma omp parallel for schedule(runtime)
    for (size_t k = 0; k < grid.planes; k++)
        for (size_t j = 0; j < grid.rows; j++)
            solve_line((k * grid.rows + j) * grid.columns);
}

/* The matrix times the solution must give the right-hand side back. */
bool region_check(hw_sample sample)
{
    HW_FOR_SAMPLED(cell, grid.cells, sample) {
        size_t i = axis_position(grid, 0, cell), at = cell * COMPONENTS;
        double product[COMPONENTS] = {0};
        block diagonal = diagonal_block(state + at, 1);
        add_product(product, 1, &diagonal, solution + at);
        if (i > 0) {
            block lower = neighbour_block(state + at - COMPONENTS, 0, -1);
            add_product(product, 1, &lower, solution + at - COMPONENTS);
        }
        if (i + 1 < grid.columns) {
            block upper = neighbour_block(state + at + COMPONENTS, 0, +1);
            add_product(product, 1, &upper, solution + at + COMPONENTS);
        }
        if (!components_close(product, rhs + at))
            return false;
    }
    return true;
}
