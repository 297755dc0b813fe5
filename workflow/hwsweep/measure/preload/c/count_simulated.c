/* Callgrind counts all threads, and writes a file for each counted call.
 *
 * With markers, calls overlap and threads are told apart. Each call then has a dump at both ends,
 * with a file for each thread, and dumps.py adds up what lies between them. */
#include "preload.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <valgrind/callgrind.h>

/* Simulating is slow, and switching it on empties the simulated caches. So it stays on from a
 * counted call until a few others have passed, and most of a long run goes without it. */
enum { IDLE_CALLS = 20, IDLE_NS = 200000000 };
static unsigned simulation, idle_calls, open_calls;
static atomic_bool is_on;
static bool is_warm, has_markers;
static uint64_t counted_ns;
static pthread_mutex_t switching = PTHREAD_MUTEX_INITIALIZER;
/* Where a marker's labels say that a call begins, and that the caches were warm. */
enum { EDGE = sizeof "dump hwsweep " - 1, WARM = EDGE + 1, WITHOUT_COMMAND = sizeof "dump " - 1 };

/* The first three, and then two in a row at each power of 16. */
static bool is_wanted(uint64_t call)
{
    uint64_t even = call & ~UINT64_C(1);
    return call < 3 || (!(even & (even - 1)) && __builtin_ctzll(even) % 4 == 0);
}

static void unlock_in_child(void)
{
    switching = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    open_calls = 0;
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, unlock_in_child);
}

/* Whether this call is counted. If so, the simulation stays on until `close_call`. */
static bool open_call(uint64_t call)
{
    if (!RUNNING_ON_VALGRIND || !(is_on || is_wanted(call)))
        return false;
    pthread_mutex_lock(&switching);
    if (is_wanted(call)) {
        open_calls++;
        if (!atomic_exchange(&is_on, true)) {
            CALLGRIND_START_INSTRUMENTATION;
            simulation++;
        }
    } else if (!open_calls && (++idle_calls > IDLE_CALLS || now_ns() - counted_ns > IDLE_NS)) {
        CALLGRIND_STOP_INSTRUMENTATION;
        is_on = false;
    }
    pthread_mutex_unlock(&switching);
    return is_wanted(call);
}

static void close_call(void)
{
    pthread_mutex_lock(&switching);
    open_calls--;
    idle_calls = 0;
    counted_ns = now_ns();
    pthread_mutex_unlock(&switching);
}

void counting_begin(struct counting *counting, uint64_t call)
{
    if (!open_call(call))
        return;
    is_warm = counting->region->simulation == simulation;
    counting->region->simulation = simulation;
    counting->weight = 1;
    counting->is_simulated = true;
    /* The client requests reach only this thread's counts, where threads are told apart. */
    if ((has_markers = is_recorded(MARKERS)))
        (void)VALGRIND_MONITOR_COMMAND("dump hwsweep region");
    else
        CALLGRIND_ZERO_STATS;
}

void counting_for_markers(struct counting *counting, unsigned team_size, bool has_grown)
{
    (void)counting;
    (void)team_size;
    (void)has_grown;
}

void counting_enter(struct counting *counting) { (void)counting; }
void counting_leave(struct counting *counting) { (void)counting; }

/* The label is short and made by hand, since making it is counted too. */
void counting_end(struct counting *counting)
{
    char command[] = "dump hwsweep 0000000000000000 0000000000000000 0", *label = command + WITHOUT_COMMAND;
    uint64_t numbers[] = {counting->region->record->offset, counting->region->record->module_bytes};
    for (int field = 0; field < 2; field++)
        for (char *digit = label + 23 + 17 * field; numbers[field]; numbers[field] /= 16)
            *digit-- = "0123456789abcdef"[numbers[field] % 16];
    command[sizeof command - 2] += is_warm;
    if (has_markers)
        (void)VALGRIND_MONITOR_COMMAND(command);
    else
        CALLGRIND_DUMP_STATS_AT(label);
    close_call();
}

bool marker_counting_begin(struct visit *visit)
{
    struct lane *lane = visit->lane;
    if (!open_call(lane->calls))
        return false;
    /* Valgrind runs one thread at a time, so those of a team might never meet in the marker. */
    if (!(visit->is_serial = !is_in_team()))
        await_second_thread(visit);
    if (!lane->calls) {
        const char *format = "dump hwsweep (0 %s %" PRIu64 " %" PRIu64;
        uint64_t process = headers[MARKERS]->started_ns;
        snprintf(visit->thread_label, sizeof visit->thread_label, format, "thread", process, lane->number);
        snprintf(visit->process_label, sizeof visit->process_label, format, "process", process, lane->number);
    }
    visit->thread_label[WARM] = visit->process_label[WARM] = '0' + (visit->simulation == simulation);
    visit->thread_label[EDGE] = visit->process_label[EDGE] = '(';
    visit->simulation = simulation;
    if (visit->is_serial)
        (void)VALGRIND_MONITOR_COMMAND(visit->process_label);
    CALLGRIND_DUMP_STATS_AT(visit->thread_label + WITHOUT_COMMAND);
    return true;
}

void marker_counting_end(struct visit *visit)
{
    visit->thread_label[EDGE] = visit->process_label[EDGE] = ')';
    CALLGRIND_DUMP_STATS_AT(visit->thread_label + WITHOUT_COMMAND);
    if (visit->is_serial)
        (void)VALGRIND_MONITOR_COMMAND(visit->process_label);
    visit->lane->serial_calls += visit->is_serial;
    close_call();
}
