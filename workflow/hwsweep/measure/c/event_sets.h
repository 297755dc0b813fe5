/* Making and ending PAPI event sets, for the trial, the harness and the preloaded library. */
#ifndef EVENT_SETS_H
#define EVENT_SETS_H

#include <papi.h>

/* Through pointers, since a direct call adds an entry to the harness's linkage table. That moves
 * the region's loops within their cache lines, and so changes its times: see build.py. */
static int (*const volatile cleanup_set)(int) = PAPI_cleanup_eventset;
static int (*const volatile destroy_set)(int *) = PAPI_destroy_eventset;

/* The set must be stopped. */
static inline void close_event_set(int *set)
{
    if (*set != PAPI_NULL) {
        cleanup_set(*set);
        destroy_set(set);
        *set = PAPI_NULL;
    }
}

/* Returns PAPI's code. After a failure nothing is left open, and `refused` is the event at fault. */
static inline int open_event_set(int *set, char *const *names, int width, const char **refused)
{
    *set = PAPI_NULL;
    *refused = names[0];
    int code = PAPI_create_eventset(set);
    for (int i = 0; code == PAPI_OK && i < width; i++)
        code = PAPI_add_named_event(*set, *refused = names[i]);
    if (code != PAPI_OK)
        close_event_set(set);
    return code;
}

/* Linux allocates a PEBS buffer for every CPU when a machine's first event is opened, and frees
 * them with its last. PAPI closes and reopens a whole set for each event that is added. A set that
 * is never started keeps the buffers meanwhile, and takes no counter. */
static inline void hold_pmu(int *holder, char *event)
{
    const char *refused;
    if (*holder == PAPI_NULL)
        open_event_set(holder, &event, 1, &refused);
}

#endif
