/* Turns a working set in bytes into a region's dimensions. */
#ifndef SHAPE_H
#define SHAPE_H

#include "hwsweep.h"

static inline size_t nearest_count(double ideal, size_t least)
{
    return ideal > least ? (size_t)(ideal + 0.5) : least;
}

/* Chooses and records the n at which so many n x n matrices and n-vectors fill `bytes`.
 * It is at least 3, so that a stencil has an interior. */
static inline size_t choose_side(size_t bytes, int matrices, int vectors)
{
    double doubles = (double)bytes / sizeof(double);
    double root = (sqrt(vectors * vectors + 4 * matrices * doubles) - vectors) / (2 * matrices);
    size_t n = nearest_count(root, 3);
    hw_dimensions("n=%zu", n);
    return n;
}

/* A 3D grid. Planes are the slowest index and columns the fastest. */
typedef struct {
    size_t planes, rows, columns, cells;
} box;

/* The box with so many planes, and about as many rows, that comes nearest to `cells`. */
static inline box nearest_box(double cells, size_t planes)
{
    box best = {0};
    for (size_t rows = planes > 3 ? planes - 1 : 3; rows <= planes + 1; rows++) {
        size_t columns = nearest_count(cells / (planes * rows), 3);
        box candidate = {planes, rows, columns, planes * rows * columns};
        if (!best.cells || fabs(candidate.cells - cells) < fabs(best.cells - cells))
            best = candidate;
    }
    return best;
}

/* Chooses and records a box whose cells fill `bytes`. Small cubes differ too much in volume to
 * hit a size, so the sides may differ a little. Each is at least 3. */
static inline box choose_box(size_t bytes, int doubles_per_cell)
{
    double cells = (double)bytes / (doubles_per_cell * sizeof(double));
    box best = nearest_box(cells, nearest_count(cbrt(cells), 3));
    if (best.planes > 3 && fabs(best.cells - cells) > 0.08 * cells)
        best = nearest_box(cells, best.planes - 1);
    hw_dimensions("planes=%zu rows=%zu columns=%zu", best.planes, best.rows, best.columns);
    return best;
}

/* Axis 0 runs along a row, axis 1 from row to row and axis 2 from plane to plane. */
static inline size_t axis_length(box grid, int axis)
{
    return axis == 0 ? grid.columns : axis == 1 ? grid.rows : grid.planes;
}

static inline size_t axis_stride(box grid, int axis)
{
    return axis == 0 ? 1 : axis == 1 ? grid.columns : grid.rows * grid.columns;
}

static inline size_t axis_position(box grid, int axis, size_t cell)
{
    return cell / axis_stride(grid, axis) % axis_length(grid, axis);
}

#endif
