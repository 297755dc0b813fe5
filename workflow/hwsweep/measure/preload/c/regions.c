/* The table of a process's parallel regions. */
#include "preload.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { SLOTS = 2 * MAX_REGIONS };

static struct region table[SLOTS];
static unsigned filled;
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

/* A forked child keeps its own records. */
static void start_anew(void)
{
    if (filled)
        memset(table, 0, sizeof table);
    adding = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    filled = 0;
}

__attribute__((constructor)) static void start(void)
{
    pthread_atfork(NULL, NULL, start_anew);
}

static void locate(void *body, const struct mapping *mapping, struct record *place)
{
    struct stat file;
    if (!mapping)
        return;
    place->offset = (uintptr_t)body - mapping->base;
    char *real = realpath(mapping->name[0] ? mapping->name : "/proc/self/exe", NULL);
    if (real && !stat(real, &file)) {
        snprintf(place->module, sizeof place->module, "%s", real);
        place->module_bytes = (uint64_t)file.st_size;
    }
    free(real);
}

static bool is_same_place(const struct record *one, const struct record *other)
{
    return one->offset == other->offset && one->module_bytes == other->module_bytes
           && !strcmp(one->module, other->module);
}

/* A module that was closed and opened again keeps its records. */
static struct record *record_for(const struct record *place)
{
    struct header *header = headers[REGIONS];
    for (size_t index = 0; header && index < header->records; index++) {
        struct record *record = (struct record *)(header + 1) + index;
        if (is_same_place(record, place))
            return record;
    }
    /* Without a folder for records, the advice still applies. */
    struct record *in_file = next_record(REGIONS), *record = in_file ? in_file : malloc(sizeof *record);
    if (record)
        *record = *place;
    if (in_file)
        headers[REGIONS]->records++;
    return record;
}

/* The slot is free, or holds a region whose module was closed. */
static void fill(struct region *region, void *body, const struct mapping *mapping)
{
    struct header *header = headers[REGIONS];
    if ((!region->body && filled == MAX_REGIONS) || (header && header->records == MAX_REGIONS)) {
        if (is_recorded(REGIONS))
            note_error("Some regions were not recorded", "the limit is 4,096 in a process");
        return;
    }
    struct record place = {0};
    const char *advice = getenv("HWSWEEP_ADVICE");
    if (is_recorded(REGIONS) || (advice && *advice))
        locate(body, mapping, &place);
    struct record *record = record_for(&place);
    if (!record)
        return;
    filled += !region->body;
    region->record = record;
    region->is_timed = is_recorded(REGIONS);
    region->simulation = region->asked = 0;
    region->timeline = new_timeline(record);
    take_settings(region);
    region->mapping = mapping;
    atomic_store_explicit(&region->body, body, memory_order_release);
}

static struct region *slot_for(void *body)
{
    for (size_t slot = (uintptr_t)body / 16 % SLOTS;; slot = (slot + 1) % SLOTS) {
        void *held = atomic_load_explicit(&table[slot].body, memory_order_acquire);
        if (held == body || !held)
            return &table[slot];
    }
}

struct region *known_region(void *body, const struct mapping *mapping)
{
    struct region *region = slot_for(body);
    return region->body == body && region->mapping == mapping ? region : NULL;
}

struct region *add_region(void *body, const struct mapping *mapping)
{
    int program_errno = errno;
    pthread_mutex_lock(&adding);
    if (!known_region(body, mapping))
        fill(slot_for(body), body, mapping);
    pthread_mutex_unlock(&adding);
    errno = program_errno;
    return known_region(body, mapping);
}
