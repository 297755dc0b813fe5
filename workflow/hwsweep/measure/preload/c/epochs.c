/* A run's calls in stretches, called epochs, with each region's time in each.
 *
 * A first run cuts them by the clock. Later runs cut them at the same calls, so that an epoch holds
 * the same work in all, and give each epoch an arm: the number of the settings that it runs under.
 * Only one thread is in here at a time, as only one call is the foremost. */
#include "preload.h"

#include <pthread.h>
#include <stdlib.h>

static uint64_t length_ns, first_calls[MAX_EPOCHS], calls, began_ns;
static unsigned arms[MAX_EPOCHS], given, current;

/* A forked child counts its own calls. */
static void start_anew(void)
{
    calls = began_ns = current = 0;
}

/* HWSWEEP_EPOCHS is their length, or 0 and then each one's first call and arm. */
static void read_plan(void)
{
    char *at = getenv("HWSWEEP_EPOCHS");
    length_ns = strtoull(at, &at, 10);
    for (; *at && given < MAX_EPOCHS; given++) {
        first_calls[given] = strtoull(at, &at, 10);
        arms[given] = (unsigned)strtoul(at, &at, 10);
    }
    pthread_atfork(NULL, NULL, start_anew);
}

struct timeline *new_timeline(const struct record *place)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct timeline *timeline = next_record(EPOCHS);
    if (timeline) {
        pthread_once(&once, read_plan);
        timeline->offset = place->offset;
        timeline->module_bytes = place->module_bytes;
        headers[EPOCHS]->records++;
    }
    return timeline;
}

unsigned epoch_begin_call(void)
{
    if (current + 1 < given && calls >= first_calls[current + 1])
        current++;
    calls++;
    return arms[current];
}

void epoch_end_call(struct timeline *timeline, uint64_t ns, uint64_t ended_ns)
{
    timeline->epochs[current].first_call = first_calls[current];
    timeline->epochs[current].calls++;
    timeline->epochs[current].ns += ns;
    if (!began_ns)
        began_ns = ended_ns - ns;
    if (length_ns && ended_ns - began_ns >= length_ns && current + 1 < MAX_EPOCHS) {
        first_calls[++current] = calls;
        began_ns = 0;
    }
}
