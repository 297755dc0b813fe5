/* PAPI counts only the thread that started an event set, so every thread has its own. */
#include "preload.h"

#include "../../c/event_sets.h"
#include "descriptors.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Reading costs microseconds, so of many calls only a sample is counted. A prime stride does not
 * fall in step with the program's own cycles. */
enum { FIRST_CALLS = 16, STRIDE = 17 };
/* No CPU counts more hardware events at once, whatever the presets are derived from. */
enum { MOST_NATIVE_EVENTS = 12 };

static char *names[MAX_EVENTS];
static int width;
static pid_t started_in;
static atomic_bool failed;
static atomic_int setting_up;
static pthread_key_t at_thread_end;
/* Threads that add events at the same time fail at random. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int event_set = PAPI_NULL;
static _Thread_local long long before[MAX_EVENTS];

static bool worked(int code, const char *action)
{
    if (code != PAPI_OK) {
        note_error(action, PAPI_strerror(code));
        failed = true;
    }
    return code == PAPI_OK;
}

static unsigned long thread_id(void)
{
    return (unsigned long)pthread_self();
}

static void stop_set(void)
{
    pthread_mutex_lock(&mutex);
    if (event_set != PAPI_NULL)
        PAPI_stop(event_set, before);
    close_event_set(&event_set);
    pthread_mutex_unlock(&mutex);
}

/* libgomp ends its spare threads when a team is smaller than the last. */
static void release_thread(void *unused)
{
    (void)unused;
    stop_set();
    pthread_mutex_lock(&mutex);
    PAPI_unregister_thread();
    pthread_mutex_unlock(&mutex);
}

static void open_and_start(int team_size)
{
    static bool is_first = true;
    int each = width > MOST_NATIVE_EVENTS ? width : MOST_NATIVE_EVENTS, holder = PAPI_NULL;
    descriptors_make_room((long)each * team_size + 1);
    if (is_first)
        hold_pmu(&holder, names[0]);
    is_first = false;
    const char *refused;
    int code = descriptors_are_free(each) ? open_event_set(&event_set, names, width, &refused) : PAPI_ECOUNT;
    close_event_set(&holder);
    if (code == PAPI_ECOUNT) {
        note_lack_of_descriptors();
        failed = true;
    } else if (code == PAPI_ECNFLCT) {
        note_error(refused, "something else holds a counter that it needs. Stop other profilers, and check kernel.nmi_watchdog");
        failed = true;
    } else if (worked(code, refused) && worked(PAPI_start(event_set), "PAPI cannot start the group")) {
        pthread_setspecific(at_thread_end, &event_set);
    }
}

/* Making room is dear, so it is left for the threads that are waiting their turn. */
static void set_up_thread(int team_size)
{
    int program_errno = errno;
    setting_up++;
    pthread_mutex_lock(&mutex);
    if (!failed)
        open_and_start(team_size);
    if (!--setting_up)
        descriptors_restore();
    pthread_mutex_unlock(&mutex);
    errno = program_errno;
}

static void start_papi(void)
{
    started_in = getpid();
    const char *events = getenv("HWSWEEP_EVENTS");
    char *rest, *list = strdup(events ? events : "");
    for (char *name = strtok_r(list, ",", &rest); name && width < MAX_EVENTS;
         name = strtok_r(NULL, ",", &rest))
        names[width++] = name;
    if (!width)
        return;
    int version = PAPI_library_init(PAPI_VER_CURRENT);
    if (worked(version == PAPI_VER_CURRENT ? PAPI_OK : PAPI_EMISC, "PAPI cannot start"))
        worked(PAPI_thread_init(thread_id), "PAPI cannot set up threads");
    pthread_key_create(&at_thread_end, release_thread);
}

void counting_begin(struct counting *counting, uint64_t call)
{
    if (call >= FIRST_CALLS && call % STRIDE)
        return;
    if (!started_in)
        start_papi();
    /* The calls that were counted before a failure do not stand for the rest. */
    if (failed && started_in == getpid())
        counting->region->record->weight = __builtin_nan("");
    /* A forked child would read its parent's counters. */
    if (width && !failed && started_in == getpid())
        counting->weight = call < FIRST_CALLS ? 1 : STRIDE;
}

/* A thread that cancels its region would never come to a plain barrier. */
static void meet(const struct runtime *runtime)
{
    if (!runtime->cancellation())
        runtime->barrier();
}

static bool read_counters(long long *values)
{
    uint64_t began_ns = now_ns();
    bool is_read = worked(PAPI_read(event_set, values), "PAPI cannot read");
    reading_ns += now_ns() - began_ns;
    return is_read;
}

void counting_enter(struct counting *counting)
{
    const struct runtime *runtime = counting->runtime;
    if (event_set == PAPI_NULL) {
        counting->set_up = true;
        set_up_thread(runtime->team_size());
    }
    /* As in the harness: no thread counts its wait for a late one, and all count the last wait. */
    meet(runtime);
    if (counting->set_up) {
        /* Nothing more will be counted, so the program gets the descriptors back. */
        if (failed)
            stop_set();
        meet(runtime);
    }
    if (!failed)
        read_counters(before);
}

void counting_leave(struct counting *counting)
{
    long long after[MAX_EVENTS];
    meet(counting->runtime);
    if (failed || !read_counters(after))
        return;
    pthread_mutex_lock(&mutex);
    for (int i = 0; i < width; i++)
        counting->region->record->counts[i] += counting->weight * (double)(after[i] - before[i]);
    counting->one_read_zero |= after[0] <= before[0];
    if (after[0] - before[0] > counting->busiest)
        counting->busiest = after[0] - before[0];
    pthread_mutex_unlock(&mutex);
}

void counting_end(struct counting *counting)
{
    struct record *record = counting->region->record;
    /* The program may then have done other work than it does without the counters. */
    if (!failed && descriptors_ran_out()) {
        note_lack_of_descriptors();
        failed = true;
    }
    /* A call that only some threads counted spoils the region's sums. */
    record->weight = failed ? __builtin_nan("") : record->weight + counting->weight;
    record->busiest += counting->one_read_zero ? __builtin_nan("") : counting->weight * (double)counting->busiest;
}
