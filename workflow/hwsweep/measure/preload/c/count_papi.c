/* PAPI counts only the thread that started an event set, so every thread has its own. */
#include "preload.h"

#include "../../c/event_sets.h"
#include "descriptors.h"
#include "other_threads.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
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
/* At the start of a region: for its own counts, and for those of the markers round it. */
static _Thread_local long long before[MAX_EVENTS], entered[MAX_EVENTS];
/* What a thread adds to its own counters to get those of the teams that it has started. */
static _Thread_local struct teams {
    long long counts[MAX_EVENTS], busiest;
    bool one_read_zero, has_new_threads;
    unsigned largest_size;
} teams;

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
    retire_worker();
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

/* A forked child would read its parent's counters. */
static bool can_count(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_bool is_started;
    if (!is_started) {
        uint64_t began_ns = now_ns();
        pthread_once(&once, start_papi);
        is_started = true;
        overhead_ns += now_ns() - began_ns;
    }
    return width && !failed && started_in == getpid();
}

/* How many calls this one stands for, or 0. */
static double weight_of(uint64_t call)
{
    return call < FIRST_CALLS ? 1 : call % STRIDE ? 0 : STRIDE;
}

void counting_begin(struct counting *counting, uint64_t call)
{
    if (!weight_of(call))
        return;
    if (can_count())
        counting->weight = weight_of(call);
    /* The calls that were counted before a failure do not stand for the rest. */
    else if (failed && started_in == getpid())
        counting->region->record->weight = __builtin_nan("");
}

/* New threads are set up at once. Inside a marker, each would keep the others waiting. */
void counting_for_markers(struct counting *counting, unsigned team_size, bool has_grown)
{
    if (!is_recorded(MARKERS))
        return;
    teams.has_new_threads |= has_grown;
    if ((counted_markers || team_size > teams.largest_size) && can_count()) {
        counting->is_for_markers = true;
        counting->starter = &teams;
        counting->is_in_marker = counted_markers;
        counting->may_set_up = teams.has_new_threads;
        teams.has_new_threads = false;
    }
    if (team_size > teams.largest_size)
        teams.largest_size = team_size;
}

/* A thread that cancels its region would never come to a plain barrier. */
static void meet(const struct runtime *runtime)
{
    if (!runtime->cancellation())
        runtime->barrier();
}

/* Not the runtime's barrier, in which a late thread would run the others' tasks uncounted. */
static void gather(struct counting *counting, int time)
{
    int all = time * (int)counting->runtime->team_size();
    for (counting->arrivals++; counting->arrivals < all;)
        sched_yield();
}

static bool read_counters(long long *values)
{
    return worked(PAPI_read(event_set, values), "PAPI cannot read");
}

static bool read_in_region(long long *values)
{
    uint64_t began_ns = now_ns();
    bool is_read = read_counters(values);
    uint64_t ns = now_ns() - began_ns;
    reading_ns += ns;
    overhead_ns += ns;
    return is_read;
}

/* The open markers must not count the wait while threads set up. */
static void enter_again(const struct counting *counting)
{
    long long first[MAX_EVENTS];
    memcpy(first, entered, sizeof first);
    if (failed || !read_counters(entered) || counting->starter != &teams)
        return;
    for (int i = 0; i < width; i++)
        teams.counts[i] -= entered[i] - first[i];
    teams.busiest -= entered[0] - first[0];
}

void counting_enter(struct counting *counting)
{
    const struct runtime *runtime = counting->runtime;
    if (event_set == PAPI_NULL) {
        counting->set_up = true;
        uint64_t began_ns = now_ns();
        set_up_thread(runtime->team_size());
        overhead_ns += now_ns() - began_ns;
    }
    if (counting->starter && counting->starter != &teams && !is_worker) {
        pthread_mutex_lock(&mutex);
        enlist_worker();
        pthread_mutex_unlock(&mutex);
    }
    if (counting->is_in_marker && !failed)
        read_in_region(entered);
    if (!counting->weight && !counting->may_set_up)
        return;
    uint64_t began_ns = counting->may_set_up ? now_ns() : 0;
    /* As in the harness: no thread counts its wait for a late one, and all count the last wait. */
    gather(counting, 1);
    if (counting->set_up) {
        /* Nothing more will be counted, so the program gets the descriptors back. */
        if (failed)
            stop_set();
        if (counting->is_in_marker)
            enter_again(counting);
        gather(counting, 2);
        overhead_ns += began_ns ? now_ns() - began_ns : 0;
    }
    if (counting->weight && !failed)
        read_in_region(before);
}

static void add_to_region(struct counting *counting, const long long *after)
{
    for (int i = 0; i < width; i++)
        counting->region->record->counts[i] += counting->weight * (double)(after[i] - before[i]);
    counting->one_read_zero |= after[0] <= before[0];
    if (after[0] - before[0] > counting->busiest)
        counting->busiest = after[0] - before[0];
}

/* In a region, the busiest thread's cycles stand in for those of the thread that started it. */
static void add_to_starter(struct counting *counting, const long long *after)
{
    struct teams *starter = counting->starter;
    long long cycles = after[0] - entered[0];
    if (cycles > counting->busiest_in_marker) {
        starter->busiest += cycles - counting->busiest_in_marker;
        counting->busiest_in_marker = cycles;
    }
    starter->one_read_zero |= cycles <= 0;
    if (starter == &teams)
        starter->busiest -= cycles;
    else
        for (int i = 0; i < width; i++)
            starter->counts[i] += after[i] - entered[i];
}

void counting_leave(struct counting *counting)
{
    long long after[MAX_EVENTS];
    if (!counting->weight && !counting->is_in_marker)
        return;
    meet(counting->runtime);
    if (failed || !read_in_region(after))
        return;
    pthread_mutex_lock(&mutex);
    if (counting->weight)
        add_to_region(counting, after);
    if (counting->is_in_marker)
        add_to_starter(counting, after);
    pthread_mutex_unlock(&mutex);
}

/* The program may then have done other work than it does without the counters. */
static void fail_if_descriptors_ran_out(void)
{
    if (!failed && descriptors_ran_out()) {
        note_lack_of_descriptors();
        failed = true;
    }
}

void counting_end(struct counting *counting)
{
    struct record *record = counting->region->record;
    fail_if_descriptors_ran_out();
    /* A call that only some threads counted spoils the region's sums. */
    record->weight = failed ? __builtin_nan("") : record->weight + counting->weight;
    record->busiest += counting->one_read_zero ? __builtin_nan("") : counting->weight * (double)counting->busiest;
}

static struct other_threads other_threads_now(void)
{
    pthread_mutex_lock(&mutex);
    struct other_threads others = other_threads();
    pthread_mutex_unlock(&mutex);
    return others;
}

bool marker_counting_begin(struct visit *visit)
{
    if (!weight_of(visit->lane->calls))
        return false;
    if (!can_count()) {
        if (failed)
            visit->lane->weight = __builtin_nan("");
        return false;
    }
    uint64_t began_ns = now_ns();
    if (event_set == PAPI_NULL) {
        /* A team that was not seen to start may have a thread on each CPU. */
        set_up_thread((int)sysconf(_SC_NPROCESSORS_ONLN));
        /* Its other threads would set up in this call's time. */
        while (setting_up)
            usleep(50);
    }
    if ((visit->is_serial = !is_worker && !is_in_team()))
        visit->others = other_threads_now();
    if (!failed && read_counters(visit->before)) {
        visit->busiest = visit->before[0] + teams.busiest;
        for (int i = 0; i < width; i++)
            visit->before[i] += teams.counts[i];
    }
    overhead_ns += now_ns() - began_ns;
    return true;
}

void marker_counting_end(struct visit *visit)
{
    uint64_t began_ns = now_ns();
    struct lane *lane = visit->lane;
    double weight = weight_of(lane->calls - 1);
    long long after[MAX_EVENTS];
    if (!failed && read_counters(after)) {
        for (int i = 0; i < width; i++)
            lane->counts[i] += weight * (double)(after[i] + teams.counts[i] - visit->before[i]);
        long long busiest = after[0] + teams.busiest - visit->busiest;
        lane->busiest += busiest <= 0 || teams.one_read_zero ? __builtin_nan("") : weight * (double)busiest;
    }
    if (visit->is_serial) {
        lane->serial_calls++;
        lane->others_ns += weight * others_ns_between(visit->others, other_threads_now());
    }
    fail_if_descriptors_ran_out();
    lane->weight = failed ? __builtin_nan("") : lane->weight + weight;
    overhead_ns += now_ns() - began_ns;
}
