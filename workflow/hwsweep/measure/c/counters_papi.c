/* PAPI counts only the thread that started an event set, so every thread has its own.
 * Sets keep running through a block of executions: two reads cost less than a start and a stop. */
#include "event_sets.h"
#include "harness.h"

#include <omp.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>

/* Left to the region, which may open files of its own. */
enum { SPARE_DESCRIPTORS = 64 };

static int width, current, threads, holder = PAPI_NULL;
/* Volatile, so that clearing it calls no memset: build.py says why that matters. */
static volatile bool created[MAX_GROUPS];
static struct rlimit files;

static _Thread_local int event_sets[MAX_GROUPS];
static _Thread_local bool read_before;
static _Thread_local long long before[MAX_EVENTS];

static void require(int code, const char *action, const char *subject)
{
    if (code == PAPI_ECNFLCT)
        harness_fail("PAPI cannot %s %s, since something else holds a counter. Stop other profilers, and "
                     "give kernel.nmi_watchdog the value that it had on the node that was probed", action, subject);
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
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        harness_fail("cannot read the limit on open files");
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        harness_fail("PAPI cannot start: its header and library differ, or the system forbids it");
    require(PAPI_thread_init(thread_id), "set up", "threads");
}

/* On every thread, or on none. */
static int open_group(char **names, const char **refused)
{
    int code = PAPI_OK;
    rlim_t spare = files.rlim_max / 4 < SPARE_DESCRIPTORS ? files.rlim_max / 4 : SPARE_DESCRIPTORS;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max - spare, files.rlim_max});
#pragma omp parallel
    {
        event_sets[current] = PAPI_NULL;
        /* Threads that add events at the same time fail at random. */
#pragma omp critical
        if (code == PAPI_OK)
            code = open_event_set(&event_sets[current], names, width, refused);
#pragma omp master
        threads = omp_get_num_threads();
#pragma omp barrier
        if (code != PAPI_OK) {
#pragma omp critical
            close_event_set(&event_sets[current]);
        }
    }
    setrlimit(RLIMIT_NOFILE, &files);
    created[current] = code == PAPI_OK;
    return code;
}

static void close_groups(void)
{
#pragma omp parallel
#pragma omp critical
    for (int group = 0; group < MAX_GROUPS; group++)
        if (created[group])
            close_event_set(&event_sets[group]);
    for (int group = 0; group < MAX_GROUPS; group++)
        created[group] = false;
}

/* Groups stay open for their next turn, until the descriptors run out. PAPI calls that ECOUNT. */
static void create_group(char **names)
{
    const char *refused;
    hold_pmu(&holder, names[0]);
    int code = open_group(names, &refused);
    if (code == PAPI_ECOUNT) {
        close_groups();
        code = open_group(names, &refused);
    }
    if (code == PAPI_ECOUNT)
        harness_fail("counting on %d threads needs a file descriptor for each event on each, and the limit on "
                     "open files is %llu. Raise the hard limit (`ulimit -Hn`), or use fewer threads",
                     threads, (unsigned long long)files.rlim_max);
    require(code, "add", refused);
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
    if (!created[current])
        create_group(names);
#pragma omp parallel
#pragma omp critical
    require(PAPI_start(event_sets[current]), "start the group of", names[0]);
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
    bool all_read = true, all_counted = true;
#pragma omp parallel
    {
        long long after[MAX_EVENTS];
        bool read = PAPI_read(event_sets[current], after) == PAPI_OK && read_before;
#pragma omp critical
        {
            all_read = all_read && read;
            for (int i = 0; read && i < width; i++)
                values[i] += after[i] - before[i];
            all_counted = all_counted && read && after[0] > before[0];
            if (read && after[0] - before[0] > values[width])
                values[width] = after[0] - before[0];
        }
    }
    if (!all_counted)
        values[width] = 0;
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
