/* Serial products that checks compare with. Matrices are n x n and stored by rows. */
#ifndef PRODUCTS_H
#define PRODUCTS_H

#include "hwsweep.h"

static inline double dot(const double *left, const double *right, size_t n)
{
    double sum = 0;
    for (size_t k = 0; k < n; k++)
        sum += left[k] * right[k];
    return sum;
}

/* Column j of the matrix hw_array(n * n, seed), times a vector. Recomputing the elements is
 * cheaper than a cache miss for each. */
static inline double seeded_column_times(unsigned seed, size_t j, const double *vector, size_t n)
{
    double sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += hw_value(seed, i * n + j) * vector[i];
    return sum;
}

/* Is result = alpha left right + beta old, where old was hw_array(n * n, old_seed)? */
static inline bool product_matches(const double *result, double alpha, const double *left,
                                   const double *right, double beta, unsigned old_seed, size_t n,
                                   hw_sample sample)
{
    /* Samples go down the columns, so that each column of `right` is gathered only once. */
    double column[n];
    size_t gathered = SIZE_MAX;
    HW_FOR_SAMPLED(element, n * n, sample) {
        size_t i = element % n, j = element / n;
        if (j != gathered)
            for (size_t k = 0; k < n; k++)
                column[k] = right[k * n + j];
        gathered = j;
        double sum = dot(left + i * n, column, n);
        if (!hw_close(result[i * n + j], alpha * sum + beta * hw_value(old_seed, i * n + j)))
            return false;
    }
    return true;
}

#endif
