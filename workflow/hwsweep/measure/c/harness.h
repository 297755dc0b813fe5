/* What the parts of the harness share. Regions see only hwsweep.h. */
#ifndef HARNESS_H
#define HARNESS_H

#include <stdbool.h>
#include <stddef.h>

#define MAX_EVENTS 64
#define MAX_GROUPS 256

/* Report a fault of the machine or the harness, not of the region, and exit. */
_Noreturn void harness_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* support.c: what region_setup declared. */
extern size_t declared_bytes;
extern char declared_dimensions[256];
extern bool declared_reset_every_run;

/* counters_*.c: one is linked in. A group is a comma-separated list of event names. */
void counters_init(void);
/* Returns how many events counters_after will report. */
int counters_start(int group, char *events);
void counters_before(void);
/* Writes each event's sum over the threads, then the first event's largest value on one thread,
 * or 0 if a thread counted none of it. Returns false if a thread could not read its counters. */
bool counters_after(long long *values);
void counters_stop(void);

#endif
