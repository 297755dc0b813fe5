/* PAPI counts only the thread that started an event set, so every thread has its own.
 * Sets keep running through a block of executions: two reads cost less than a start and a stop. */
#include "harness.h"

#include <papi.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>

static int width, current;

static _Thread_local int event_sets[MAX_GROUPS];
static _Thread_local bool created[MAX_GROUPS], read_before;
static _Thread_local long long before[MAX_EVENTS];

static void require(int code, const char *action, const char *subject)
{
    if (code != PAPI_OK)
        harness_fail("PAPI cannot %s %s: %s", action, subject, PAPI_strerror(code));
}

static unsigned long thread_id(void)
{
    return (unsigned long)pthread_self();
}

void counters_init(void)
{
    /* Each event of each group holds a file descriptor on each thread. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        harness_fail("PAPI cannot start: its header and library differ, or the system forbids it");
    require(PAPI_thread_init(thread_id), "set up", "threads");
}

static void create_set(char **names)
{
    int *set = &event_sets[current];
    *set = PAPI_NULL;
    require(PAPI_create_eventset(set), "create", "an event set");
    for (int i = 0; i < width; i++)
        require(PAPI_add_named_event(*set, names[i]), "add", names[i]);
    created[current] = true;
}

int counters_start(int group, char *events)
{
    char *names[MAX_EVENTS], *rest;
    width = 0;
    current = group;
    for (char *name = strtok_r(events, ",", &rest); name; name = strtok_r(NULL, ",", &rest)) {
        if (width == MAX_EVENTS || group >= MAX_GROUPS)
            harness_fail("at most %d groups of %d events can be counted", MAX_GROUPS, MAX_EVENTS);
        names[width++] = name;
    }
    if (!width)
        return 0;
#pragma omp parallel
    {
        if (!created[current]) {
            /* Threads that add events at the same time fail at random. */
#pragma omp critical
            create_set(names);
        }
        /* Nor should one start while another is still adding. */
#pragma omp barrier
#pragma omp critical
        require(PAPI_start(event_sets[current]), "start the group of", names[0]);
    }
    return width;
}

void counters_before(void)
{
    if (!width)
        return;
#pragma omp parallel
    {
        /* Read together, so that no thread counts its wait for a late one. */
#pragma omp barrier
        read_before = PAPI_read(event_sets[current], before) == PAPI_OK;
    }
}

bool counters_after(long long *values)
{
    if (!width)
        return true;
    bool all_read = true;
#pragma omp parallel
    {
        long long after[MAX_EVENTS];
        bool read = PAPI_read(event_sets[current], after) == PAPI_OK && read_before;
#pragma omp critical
        {
            all_read = all_read && read;
            for (int i = 0; read && i < width; i++)
                values[i] += after[i] - before[i];
            if (read && after[0] - before[0] > values[width])
                values[width] = after[0] - before[0];
        }
    }
    return all_read;
}

void counters_stop(void)
{
    if (!width)
        return;
#pragma omp parallel
    {
        long long unused[MAX_EVENTS];
#pragma omp critical
        require(PAPI_stop(event_sets[current], unused), "stop", "a group");
    }
}
