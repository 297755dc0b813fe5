/* Times alone. */
#include "harness.h"

void counters_init(void) {}

int counters_start(int group, char *events)
{
    (void)group;
    (void)events;
    return 0;
}

void counters_before(void) {}

bool counters_after(long long *values)
{
    (void)values;
    return true;
}

void counters_stop(void) {}
