/* Heat spreading through a square plate, by Jacobi steps over tiles.
 *
 *     heat [--tile ROWS] POINTS STEPS
 *
 * HEAT_WIDTH gives a tile's width. The plate starts as a sine wave, whose decay is known exactly,
 * so the program can check its own result. */
#include <hwsweep_markers.h>

#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int least(int a, int b)
{
    return a < b ? a : b;
}

static void step(int n, int rows, int width, const double *restrict old, double *restrict new)
{
#pragma omp for collapse(2) schedule(static)
    for (int top = 1; top < n - 1; top += rows)
        for (int left = 1; left < n - 1; left += width)
            for (int i = top; i < least(top + rows, n - 1); i++)
                for (int at = i * n + left; at < i * n + least(left + width, n - 1); at++)
                    new[at] = 0.25 * (old[at - 1] + old[at + 1] + old[at - n] + old[at + n]);
}

int main(int argc, char **argv)
{
    int has_tile = argc == 5 && !strcmp(argv[1], "--tile");
    int rows = has_tile ? atoi(argv[2]) : 16;
    int width = getenv("HEAT_WIDTH") ? atoi(getenv("HEAT_WIDTH")) : 256;
    int n = argc == 3 || has_tile ? atoi(argv[argc - 2]) : 0, steps = atoi(argv[argc - 1]);
    if (n < 3 || n > 40000 || steps < 1 || rows < 1 || width < 1) {
        fputs("usage: heat [--tile ROWS] POINTS STEPS\n", stderr);
        return 2;
    }
    double *plates[2] = {calloc((size_t)n * n, sizeof(double)), calloc((size_t)n * n, sizeof(double))};
    if (!plates[0] || !plates[1]) {
        fputs("out of memory\n", stderr);
        return 1;
    }
    double angle = acos(-1) / (n - 1), error = 0, seconds = 0;

#pragma omp parallel
    {
#pragma omp for schedule(static)
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                plates[0][i * n + j] = sin(angle * i) * sin(angle * j);

        double began = omp_get_wtime();
        for (int done = 0; done < steps; done++) {
            hwsweep_begin("step");
            step(n, rows, width, plates[done % 2], plates[1 - done % 2]);
            hwsweep_end("step");
        }
#pragma omp master
        seconds = omp_get_wtime() - began;

        double left = pow(cos(angle), steps);
#pragma omp for schedule(static) reduction(max : error)
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                error = fmax(error, fabs(plates[steps % 2][i * n + j] - left * sin(angle * i) * sin(angle * j)));
    }

    printf("Rate: %.1f million points a second\n", 1e-6 * (n - 2) * (n - 2) * steps / seconds);
    printf("Largest error: %.2e\n%s\n", error, error < 1e-9 ? "PASSED" : "FAILED");
    return 0;
}
