/* Triad with nothing of hwsweep in it. Usage: bare_triad ELEMENTS REPETITIONS; prints each time. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    size_t n = strtoull(argv[1], NULL, 10);
    double *a = malloc(n * sizeof *a), *b = malloc(n * sizeof *b), *c = malloc(n * sizeof *c);
    if (!a || !b || !c)
        return 1;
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
