/* The calls of include/hwsweep_markers.h. Each thread times its own, in a lane for each marker, so
 * threads share nothing that they write. marked.py puts the lanes together. */
#include "preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As in the header and the module. */
enum { BEGIN = 0x68770001, END = 0x68770002 };
enum { MAX_MARKERS = 1024, SLOTS = 2 * MAX_MARKERS };

struct marker {
    /* How many threads are in it. They are counted only until two have met there. */
    atomic_int inside;
    atomic_bool is_shared, was_awaited;
    size_t number, length;
    char name[NAME_BYTES];
};

/* A thread that ends leaves this to the next new one, so the times of successive threads add up. */
struct thread {
    struct thread *next_free;
    struct visit *visits[MAX_MARKERS];
};

THREAD_LOCAL uint64_t overhead_ns;
THREAD_LOCAL unsigned counted_markers;
THREAD_LOCAL atomic_uint missed_teams;
static THREAD_LOCAL struct thread *own;
static _Atomic(struct marker *) table[SLOTS];
static size_t markers;
static struct thread *free_threads;
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t at_thread_end;
static int (*in_parallel)(void);

static _Atomic(struct marker *) *slot_for(const char *name, size_t length)
{
    size_t kept = length < NAME_BYTES ? length : NAME_BYTES, hash = length;
    for (size_t i = 0; i < kept; i++)
        hash = hash * 33 + (unsigned char)name[i];
    for (size_t slot = hash % SLOTS;; slot = (slot + 1) % SLOTS) {
        const struct marker *held = table[slot];
        if (!held || (held->length == length && !memcmp(held->name, name, kept)))
            return &table[slot];
    }
}

static void release_thread(void *argument)
{
    struct thread *thread = argument;
    own = NULL;
    /* The next thread must not end what this one began. */
    for (size_t number = 0; number < MAX_MARKERS; number++)
        if (thread->visits[number] && thread->visits[number]->depth)
            return;
    pthread_mutex_lock(&adding);
    thread->next_free = free_threads;
    free_threads = thread;
    pthread_mutex_unlock(&adding);
}

/* The parent times the calls that were open at the fork, so the child may end them or not. */
static void start_anew(void)
{
    adding = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    free_threads = NULL;
    counted_markers = 0;
    for (size_t slot = 0; slot < SLOTS; slot++) {
        struct marker *marker = table[slot];
        if (marker) {
            marker->inside = 0;
            marker->is_shared = marker->was_awaited = false;
        }
        struct visit *visit = marker && own ? own->visits[marker->number] : NULL;
        if (visit)
            *visit = (struct visit){.inherited_depth = visit->inherited_depth + visit->depth};
    }
}

/* Here, since a team's threads must leave the loader alone. */
__attribute__((constructor)) static void find_runtime(void)
{
    if (is_recorded(MARKERS) && !(in_parallel = dlsym(RTLD_DEFAULT, "omp_in_parallel")))
        dlerror();
}

static struct marker *add_marker(const char *name, size_t length)
{
    _Atomic(struct marker *) *slot = slot_for(name, length);
    if (*slot)
        return *slot;
    struct marker *marker = markers < MAX_MARKERS ? calloc(1, sizeof *marker) : NULL;
    if (!marker)
        return NULL;
    if (!markers) {
        pthread_key_create(&at_thread_end, release_thread);
        pthread_atfork(NULL, NULL, start_anew);
    }
    marker->number = markers++;
    marker->length = length;
    memcpy(marker->name, name, length < NAME_BYTES ? length : NAME_BYTES);
    return *slot = marker;
}

static struct visit *add_visit(struct marker *marker)
{
    if (!own && (own = free_threads))
        free_threads = own->next_free;
    if (!own && !(own = calloc(1, sizeof *own)))
        return NULL;
    pthread_setspecific(at_thread_end, own);
    struct visit **held = &own->visits[marker->number];
    if (!*held && !(*held = calloc(1, sizeof **held)))
        return NULL;
    struct visit *visit = *held;
    if (!visit->lane) {
        bool is_full = headers[MARKERS] && headers[MARKERS]->records == MAX_LANES;
        if (is_full || !(visit->lane = next_record(MARKERS)))
            return NULL;
        visit->marker = marker;
        visit->lane->name_bytes = marker->length;
        memcpy(visit->lane->name, marker->name, NAME_BYTES);
        visit->lane->number = headers[MARKERS]->records++;
    }
    return visit;
}

/* NULL if it cannot be recorded. */
static struct visit *visit_to(const char *name, size_t length)
{
    struct marker *marker = *slot_for(name, length);
    struct visit *visit = marker && own ? own->visits[marker->number] : NULL;
    if (visit && visit->lane)
        return visit;
    uint64_t began_ns = now_ns();
    pthread_mutex_lock(&adding);
    marker = add_marker(name, length);
    if (!(visit = marker ? add_visit(marker) : NULL))
        note_error("Some markers were not recorded",
                   "a process may have 1,024 names, and 65,536 pairs of a name and a thread");
    pthread_mutex_unlock(&adding);
    overhead_ns += now_ns() - began_ns;
    return visit;
}

bool is_in_team(void)
{
    return is_in_region() || (in_parallel && in_parallel());
}

void await_second_thread(struct visit *visit)
{
    if (!atomic_exchange(&visit->marker->was_awaited, true))
        for (int ms = 0; ms < 1000 && !visit->marker->is_shared; ms += 10)
            usleep(10000);
}

static void begin(struct visit *visit)
{
    struct lane *lane = visit->lane;
    /* A recursive call is part of the outermost. */
    if ((lane->depth = ++visit->depth) > 1)
        return;
    struct marker *marker = visit->marker;
    if ((visit->is_announced = !marker->is_shared) && marker->inside++)
        lane->is_shared = marker->is_shared = true;
    visit->missed_teams = missed_teams;
    counted_markers += visit->is_counted = marker_counting_begin(visit);
    visit->began_ns = now_ns() - overhead_ns;
}

static void end(struct visit *visit, uint64_t ended_ns)
{
    struct lane *lane = visit->lane;
    if (!visit->depth) {
        if (visit->inherited_depth)
            visit->inherited_depth--;
        else
            lane->stray_ends++;
        return;
    }
    if (visit->depth == 1) {
        lane->ns += ended_ns - overhead_ns - visit->began_ns;
        lane->ended_ns = ended_ns;
        lane->calls++;
        if (visit->is_counted) {
            marker_counting_end(visit);
            counted_markers--;
            lane->missed_teams += missed_teams - visit->missed_teams;
        }
        if (visit->is_announced)
            visit->marker->inside--;
    }
    lane->depth = --visit->depth;
}

/* The C library declares `name` to be written, and sanitizers heed that only if this returns more
 * than 0. */
EXPORTED size_t confstr(int request, char *name, size_t length)
{
    if (request != BEGIN && request != END)
        return ((__typeof__(&confstr))dlsym(RTLD_NEXT, "confstr"))(request, name, length);
    struct visit *visit = is_recorded(MARKERS) ? visit_to(length ? name : "", length) : NULL;
    if (visit && request == BEGIN)
        begin(visit);
    else if (visit)
        end(visit, now_ns());
    return 0;
}
