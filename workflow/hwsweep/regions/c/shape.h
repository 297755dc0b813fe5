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

#endif
