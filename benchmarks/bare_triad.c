/* Triad with nothing of hwsweep in it. Usage: bare_triad ELEMENTS REPETITIONS; prints each time. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

/* As in hw_alloc, the arrays start nine cache lines apart within a page. */
#define STAGGER 72

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    size_t n = strtoull(argv[1], NULL, 10);
    size_t bytes = (n + 2 * STAGGER) * sizeof(double);
    double *a = malloc(bytes), *b = malloc(bytes), *c = malloc(bytes);
    if (!a || !b || !c)
        return 1;
    b += STAGGER;
    c += 2 * STAGGER;
#pragma omp parallel for schedule(static)
    for (size_t i = 0; i < n; i++)
        a[i] = 0, b[i] = 1, c[i] = 2;
    for (int repetition = -3; repetition < atoi(argv[2]); repetition++) {
        double start = omp_get_wtime();
#pragma omp parallel for schedule(static)
        for (size_t i = 0; i < n; i++)
            a[i] = b[i] + 3.0 * c[i];
        double elapsed = omp_get_wtime() - start;
        if (repetition >= 0)
            printf("%.9f\n", elapsed);
    }
    return a[n / 2] != 7;
}
