/* Compressible flow on a grid. A cell's state is its density, three momenta and energy. */
#ifndef FLOW_H
#define FLOW_H

#include "hwsweep.h"

enum { DENSITY, MOMENTUM, ENERGY = MOMENTUM + 3, COMPONENTS };

typedef struct {
    double at[COMPONENTS][COMPONENTS];
} block;

/* Small enough that the implicit systems are diagonally dominant for any state from hw_value,
 * so elimination needs no pivoting. */
static const double convection = 0.001, viscosity = 0.005;
static const double gamma_minus_one = 0.4;

static inline double pressure_of(const double *state)
{
    const double *momentum = state + MOMENTUM;
    double squared = momentum[0] * momentum[0] + momentum[1] * momentum[1]
                     + momentum[2] * momentum[2];
    return gamma_minus_one * (state[ENERGY] - 0.5 * squared / state[DENSITY]);
}

/* Viscosity diffuses density, velocity and energy per mass. This is `weight` times their
 * derivative by the state. */
static inline block viscous_jacobian(const double *state, double weight)
{
    double volume = 1 / state[DENSITY];
    block jacobian = {.at[DENSITY][DENSITY] = weight};
    for (int m = MOMENTUM; m < COMPONENTS; m++) {
        jacobian.at[m][DENSITY] = -weight * state[m] * volume * volume;
        jacobian.at[m][m] = weight * volume;
    }
    return jacobian;
}

/* How an implicit step over so many axes couples a cell to itself. */
static inline block diagonal_block(const double *state, int axes)
{
    block diagonal = viscous_jacobian(state, 2 * axes * viscosity);
    for (int m = 0; m < COMPONENTS; m++)
        diagonal.at[m][m] += 1;
    return diagonal;
}

/* How it couples a cell to the neighbour with this state, on side -1 or +1 along an axis:
 * viscosity, plus the derivative of the Euler flux by the state. */
static inline block neighbour_block(const double *state, int axis, int side)
{
    double volume = 1 / state[DENSITY], speed = state[MOMENTUM + axis] * volume;
    double pressure = pressure_of(state), weight = side * convection;
    double d_speed[COMPONENTS] = {[DENSITY] = -speed * volume};
    double d_pressure[COMPONENTS] = {[ENERGY] = gamma_minus_one};
    d_speed[MOMENTUM + axis] = volume;
    for (int m = MOMENTUM; m < ENERGY; m++) {
        double velocity = state[m] * volume;
        d_pressure[m] = -gamma_minus_one * velocity;
        d_pressure[DENSITY] += 0.5 * gamma_minus_one * velocity * velocity;
    }

    block coupling = viscous_jacobian(state, -viscosity);
    for (int m = 0; m < COMPONENTS; m++)
        for (int n = 0; n < COMPONENTS; n++)
            coupling.at[m][n] += weight * state[m] * d_speed[n];
    for (int n = 0; n < COMPONENTS; n++) {
        coupling.at[n][n] += weight * speed;
        coupling.at[MOMENTUM + axis][n] += weight * d_pressure[n];
        coupling.at[ENERGY][n] += weight * (pressure * d_speed[n] + speed * d_pressure[n]);
    }
    return coupling;
}

/* sum += weight matrix vector */
static inline void add_product(double *sum, double weight, const block *matrix,
                               const double *vector)
{
    for (int m = 0; m < COMPONENTS; m++) {
        double product = 0;
        for (int n = 0; n < COMPONENTS; n++)
            product += matrix->at[m][n] * vector[n];
        sum[m] += weight * product;
    }
}

/* Gauss-Jordan elimination: multiplies `vector`, and `also` unless it is null, by the inverse. */
static inline void divide_by(block matrix, double *vector, block *also)
{
    for (int pivot = 0; pivot < COMPONENTS; pivot++) {
        double reciprocal = 1 / matrix.at[pivot][pivot];
        vector[pivot] *= reciprocal;
        for (int n = pivot + 1; n < COMPONENTS; n++)
            matrix.at[pivot][n] *= reciprocal;
        for (int n = 0; also && n < COMPONENTS; n++)
            also->at[pivot][n] *= reciprocal;
        for (int m = 0; m < COMPONENTS; m++) {
            if (m == pivot)
                continue;
            double factor = matrix.at[m][pivot];
            vector[m] -= factor * vector[pivot];
            for (int n = pivot + 1; n < COMPONENTS; n++)
                matrix.at[m][n] -= factor * matrix.at[pivot][n];
            for (int n = 0; also && n < COMPONENTS; n++)
                also->at[m][n] -= factor * also->at[pivot][n];
        }
    }
}

static inline bool components_close(const double *got, const double *expected)
{
    for (int m = 0; m < COMPONENTS; m++)
        if (!hw_close(got[m], expected[m]))
            return false;
    return true;
}

#endif
