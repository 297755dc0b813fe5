/* Counts in a child process, and in all the threads and processes that it starts. */
#define _GNU_SOURCE
#include "whole_run.h"

#ifdef WITH_PAPI
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <papi.h>
#include <stdarg.h>
#include <sys/syscall.h>

static int set = PAPI_NULL, width;
static bool is_attaching;

/* PAPI tests its right to attach by opening a hardware event, and so fails on a machine that has
 * only software events. A software event tests the same right. */
long syscall(long number, ...)
{
    long words[6];
    va_list rest;
    va_start(rest, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(rest, long);
    va_end(rest);
    if (is_attaching && number == SYS_perf_event_open) {
        struct perf_event_attr *event = (struct perf_event_attr *)words[0];
        event->type = PERF_TYPE_SOFTWARE;
        event->config = PERF_COUNT_SW_TASK_CLOCK;
    }
    long (*next)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static bool worked(int code, const char *action)
{
    if (code != PAPI_OK)
        fprintf(record, "uncounted %s: %s\n", action, PAPI_strerror(code));
    return code == PAPI_OK;
}

static int follow(pid_t child)
{
    int code = PAPI_create_eventset(&set);
    if (code == PAPI_OK)
        code = PAPI_assign_eventset_component(set, PAPI_get_component_index("perf_event"));
    PAPI_option_t option = {.inherit = {set, PAPI_INHERIT_ALL}};
    is_attaching = true;
    if (code == PAPI_OK)
        code = PAPI_set_opt(PAPI_INHERIT, &option);
    if (code == PAPI_OK)
        code = PAPI_attach(set, (unsigned long)child);
    is_attaching = false;
    return code;
}

void counting_start(pid_t child, struct list events)
{
    if (!events.count)
        return;
    int version = PAPI_library_init(PAPI_VER_CURRENT);
    if (!worked(version == PAPI_VER_CURRENT ? PAPI_OK : PAPI_EMISC, "PAPI cannot start") ||
        !worked(follow(child), "PAPI cannot attach to the program"))
        return;
    for (int i = 0; i < events.count; i++)
        if (!worked(PAPI_add_named_event(set, events.items[i]), events.items[i]))
            return;
    if (worked(PAPI_start(set), "PAPI cannot start the group"))
        width = events.count;
}

void counting_report(void)
{
    if (!width)
        return;
    long long counts[width];
    if (!worked(PAPI_read(set, counts), "PAPI cannot read"))
        return;
    fputs("counts", record);
    for (int i = 0; i < width; i++)
        fprintf(record, " %lld", counts[i]);
    fputc('\n', record);
}

#else

void counting_start(pid_t child, struct list events)
{
    (void)child;
    if (events.count)
        fputs("uncounted this platform does not count with PAPI\n", record);
}

void counting_report(void) {}

#endif
