/* Callgrind counts all threads and writes one file per execution, which the caller reads.
 * Outside Valgrind its requests do nothing, so the same program gives the native times. */
#include "harness.h"

#include <valgrind/callgrind.h>

void counters_init(void) {}

int counters_start(int group, char *events)
{
    (void)group;
    (void)events;
    /* Not before now: set-up runs several times faster without the simulator. */
    CALLGRIND_START_INSTRUMENTATION;
    return 0;
}

void counters_before(void)
{
    CALLGRIND_ZERO_STATS;
}

bool counters_after(long long *values)
{
    (void)values;
    CALLGRIND_DUMP_STATS;
    return true;
}

void counters_stop(void) {}
