/* Stars that pull on those before them in the list, while a short filter smooths a light curve.
 * No one thread count suits both: the pulls are a large and uneven schedule(runtime) loop, and each
 * of the filter's many passes is shorter than starting a team.
 * Usage: stars [STEPS] */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { STARS = 1500, SAMPLES = 64, PASSES = 2000 };
static double x[STARS], y[STARS], potential[STARS], curve[2][SAMPLES + 2];

static void pull(void)
{
#pragma omp parallel for schedule(runtime)
    for (int i = 0; i < STARS; i++) {
        double sum = 0;
        for (int j = 0; j < i; j++) {
            double dx = x[j] - x[i], dy = y[j] - y[i];
            sum += 1 / sqrt(dx * dx + dy * dy + 0.01);
        }
        potential[i] = sum;
    }
}

static void smooth(const double *from, double *to)
{
#pragma omp parallel for
    for (int i = 1; i <= SAMPLES; i++)
        to[i] = (from[i - 1] + 2 * from[i] + from[i + 1]) / 4;
}

int main(int argc, char **argv)
{
    const int steps = argc > 1 ? atoi(argv[1]) : 100;
    for (int i = 0; i < STARS; i++) {
        x[i] = cos(i) * sqrt((double)i / STARS);
        y[i] = sin(i) * sqrt((double)i / STARS);
    }
    double energy = 0;
    for (int step = 0; step < steps; step++) {
        pull();
        energy = 0;
        for (int i = 0; i < STARS; i++) {
            x[i] -= 1e-7 * x[i] * potential[i];
            y[i] -= 1e-7 * y[i] * potential[i];
            energy += potential[i] / STARS;
        }
        curve[0][0] = curve[1][0] = energy;
        for (int pass = 0; pass < PASSES; pass++)
            smooth(curve[pass % 2], curve[1 - pass % 2]);
    }
    printf("binding energy %.9g, the curve's middle %.9g\n", energy, curve[0][SAMPLES / 2]);
    return 0;
}
