/* Tries PAPI events for real. PAPI lists events that it cannot add, and adds some that it cannot
 * start, so only a count proves anything.
 *
 *   at the start          -> version X.Y.Z, then "disabled REASON" or "presets NAME..."
 *   fit EVENT,EVENT...    -> ok COUNT... | no REASON      over a few microseconds of work
 *   count EVENT,EVENT...  -> ok COUNT... | no REASON      over work that should move every counter */
#define _GNU_SOURCE
#include "event_sets.h"
#include "harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef float floats __attribute__((vector_size(16)));
typedef double doubles __attribute__((vector_size(16)));

static void compute(int steps)
{
    volatile float single = 1;
    volatile double twice = 1;
    volatile floats singles = {1, 2, 3, 4};
    volatile doubles twices = {1, 2};
    unsigned state = 1;
    for (int i = 0; i < steps; i++) {
        state = state * 1664525u + 1013904223u;
        if (state >> 31)
            single = single * 0.5f + 1;
        else
            twice = sqrt(twice + 2) / (twice + 1);
        singles = singles * 0.5f + 1;
        twices = fma(twice, 0.5, 1) + twices * 0.5;
    }
}

static void miss_caches(void)
{
    size_t bytes = (size_t)16 << 20;
    volatile char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return;
    for (size_t i = 0; i < bytes / 64; i++)
        memory[i * 4160 % bytes] = memory[i * 8256 % bytes] + 1;
    munmap((void *)memory, bytes);
}

static void try_events(char *events, bool thorough)
{
    static int holder = PAPI_NULL;
    long long values[MAX_EVENTS];
    char *names[MAX_EVENTS], *rest, *name = strtok_r(events, ",\n", &rest);
    const char *refused = "";
    int set = PAPI_NULL, width = 0;
    for (; name && width < MAX_EVENTS; name = strtok_r(NULL, ",\n", &rest))
        names[width++] = name;
    int code = name || !width ? PAPI_ECOUNT : open_event_set(&set, names, width, &refused);
    /* For a name that it does not know, PAPI passes on whatever its last component said. */
    if (code != PAPI_OK && code != PAPI_ECOUNT && PAPI_event_name_to_code(refused, &(int){0}) != PAPI_OK)
        code = PAPI_ENOEVNT;
    /* Cycles are tried first, so this holds a hardware event where there are any. */
    if (code == PAPI_OK)
        hold_pmu(&holder, names[0]);
    if (code == PAPI_OK)
        code = PAPI_start(set);
    if (code == PAPI_OK) {
        compute(thorough ? 100000 : 1000);
        if (thorough)
            miss_caches();
        code = PAPI_stop(set, values);
    }
    if (code == PAPI_OK) {
        fputs("ok", stdout);
        for (int i = 0; i < width; i++)
            printf(" %lld", values[i]);
        putchar('\n');
    } else {
        printf("no %s\n", PAPI_strerror(code));
    }
    close_event_set(&set);
}

static void list_presets(void)
{
    const PAPI_component_info_t *cpu = PAPI_get_component_info(0);
    if (!cpu || cpu->disabled) {
        printf("disabled %s\n", cpu ? cpu->disabled_reason : "PAPI has no CPU component");
        return;
    }
    fputs("presets", stdout);
    int event = PAPI_PRESET_MASK;
    char name[PAPI_MAX_STR_LEN];
    for (int code = PAPI_enum_event(&event, PAPI_ENUM_FIRST); code == PAPI_OK;
         code = PAPI_enum_event(&event, PAPI_PRESET_ENUM_AVAIL))
        if (PAPI_query_event(event) == PAPI_OK && PAPI_event_code_to_name(event, name) == PAPI_OK)
            printf(" %s", name);
    putchar('\n');
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("version %d.%d.%d\n", PAPI_VERSION_MAJOR(PAPI_VERSION), PAPI_VERSION_MINOR(PAPI_VERSION),
           PAPI_VERSION_REVISION(PAPI_VERSION));
    int code = PAPI_library_init(PAPI_VER_CURRENT);
    if (code != PAPI_VER_CURRENT) {
        printf("disabled %s\n", code > 0 ? "its header and library differ" : PAPI_strerror(code));
        return 0;
    }
    list_presets();

    char *request = NULL;
    size_t capacity = 0;
    while (getline(&request, &capacity, stdin) > 0) {
        char *events = strchr(request, ' ');
        if (events)
            try_events(events + 1, !strncmp(request, "count", 5));
    }
    free(request);
    return 0;
}
