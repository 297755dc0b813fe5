/* The settings that a region is given. They are one set, or one for each arm of an experiment. */
#include "preload.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct setting *read_settings(const char *at, unsigned arms)
{
    struct setting *settings = calloc(arms, sizeof *settings);
    for (struct setting *each = settings; settings && each < settings + arms; each++) {
        int used = 0;
        sscanf(at, "%u %u %d %d%n", &each->threads, &each->bind, &each->schedule, &each->chunk, &used);
        at += used;
    }
    return settings;
}

/* Each entry is "offset bytes arms name/", and then "threads bind schedule chunk" for each arm and
 * another slash. No file's name has one. */
void take_settings(struct region *region)
{
    const struct record *place = region->record;
    const char *name = strrchr(place->module, '/'), *at = getenv("HWSWEEP_ADVICE"), *middle, *end;
    region->arms = 0;
    for (; name && at && (middle = strchr(at, '/')) && (end = strchr(middle + 1, '/')); at = end + 1) {
        uint64_t offset, bytes;
        unsigned arms;
        int used;
        if (sscanf(at, "%" SCNu64 " %" SCNu64 " %u%n", &offset, &bytes, &arms, &used) != 3)
            return;
        const char *own = at + used + 1;
        size_t length = strlen(name + 1);
        if (offset == place->offset && bytes == place->module_bytes && own + length == middle
            && !strncmp(own, name + 1, length) && (region->settings = read_settings(middle + 1, arms)))
            region->arms = arms;
    }
}
