/* The helpers that hwsweep.h promises to regions. */
#define _GNU_SOURCE
#include "harness.h"
#include "hwsweep.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE 4096
#define CACHE_LINE 64

size_t declared_bytes;
char declared_dimensions[256];
bool declared_reset_every_run;

void *hw_alloc(size_t count, size_t element_size)
{
    /* Arrays that start at the same offset in a page would compete for the same cache sets. */
    static size_t arrays;
    size_t offset = arrays++ * 9 * CACHE_LINE % PAGE;
    size_t bytes;
    if (__builtin_mul_overflow(count, element_size, &bytes) || bytes > SIZE_MAX / 2)
        harness_fail("cannot allocate %zu elements of %zu bytes", count, element_size);

    /* Fresh pages, unlike malloc's, have not been touched by another thread already. */
    size_t pages = (bytes + offset) / PAGE + 1;
    char *memory = mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        harness_fail("cannot allocate %zu bytes; choose a smaller size", bytes);
#pragma omp parallel for schedule(static)
    for (size_t page = 0; page < pages; page++)
        memory[page * PAGE] = 0;
    declared_bytes += bytes;
    return memory + offset;
}

double *hw_array(size_t count, unsigned seed)
{
    double *array = hw_alloc(count, sizeof(double));
    hw_fill(array, count, seed);
    return array;
}

void hw_fill(double *array, size_t count, unsigned seed)
{
#pragma omp parallel for simd schedule(static)
    for (size_t i = 0; i < count; i++)
        array[i] = hw_value(seed, i);
}

void hw_poison(double *array, size_t count)
{
#pragma omp parallel for simd schedule(static)
    for (size_t i = 0; i < count; i++)
        array[i] = NAN;
}

void hw_dimensions(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(declared_dimensions, sizeof declared_dimensions, format, arguments);
    va_end(arguments);
    declared_dimensions[strcspn(declared_dimensions, "\t\r\n")] = '\0';
}

void hw_reset_before_every_run(void)
{
    declared_reset_every_run = true;
}
