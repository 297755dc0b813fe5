/* A conjugate-gradient step: alpha = rho / (p . q), z += alpha p, r -= alpha q, then r . r */
#include "stretches.h"

enum { P = 1, Q, Z, R }; /* Seeds. */
static size_t n;
static double *p, *q, *z, *r;
/* The new r . r does not feed back into rho, so repeated runs move z and r only linearly. */
static double rho, next_rho;

void region_setup(size_t bytes)
{
    n = bytes / (4 * sizeof(double));
    hw_dimensions("n=%zu", n);
    rho = 0.25 * n;
    p = hw_array(n, P);
    q = hw_array(n, Q);
    z = hw_array(n, Z);
    r = hw_array(n, R);
}

void region_reset(void)
{
    hw_fill(z, n, Z);
    hw_fill(r, n, R);
    next_rho = NAN;
}

void region_run(void)
{
    double pq = 0, rr = 0;
#pragma omp parallel
    {
#pragma omp for schedule(runtime) reduction(+ : pq)
        for (size_t i = 0; i < n; i++)
            pq += p[i] * q[i];
        double alpha = rho / pq;
#pragma omp for schedule(runtime) reduction(+ : rr) nowait
        for (size_t i = 0; i < n; i++) {
            z[i] += alpha * p[i];
            r[i] -= alpha * q[i];
            rr += r[i] * r[i];
        }
    }
    next_rho = rr;
}

static double expected_alpha, expected_next_rho;

static void compute_serial_sums(void)
{
    long double pq = 0, rr = 0;
    for (size_t i = 0; i < n; i++)
        pq += hw_value(P, i) * hw_value(Q, i);
    expected_alpha = rho / pq;
    for (size_t i = 0; i < n; i++) {
        double residual = hw_value(R, i) - expected_alpha * hw_value(Q, i);
        rr += residual * residual;
    }
    expected_next_rho = rr;
}

bool region_check(hw_sample sample)
{
    /* A sum over everything has no slices, so its serial value is computed once and kept. */
    if (expected_alpha == 0)
        compute_serial_sums();
    FOR_SAMPLED_STRETCHES(i, n, sample)
        if (!hw_close(z[i], hw_value(Z, i) + expected_alpha * hw_value(P, i))
            || !hw_close(r[i], hw_value(R, i) - expected_alpha * hw_value(Q, i)))
            return false;
    return hw_close(next_rho, expected_next_rho);
}
