/* How evenly a team's threads work in a call. One call is measured at a time.
 *
 * A thread works in the region's body, and then in the tasks that it runs in a barrier.
 * The runtimes write into a task's data, so nothing can be added there to tell a timer which function
 * to call. Each function gets a timer of its own instead. */
#include "preload.h"

enum { TIMERS = 64 };
/* libgomp passes one word and LLVM's runtime two. Neither reads a result. */
typedef void (*Task)(intptr_t, intptr_t);

static struct {
    /* All threads together, and the busiest. */
    _Atomic uint64_t busy_ns, longest_ns;
    atomic_bool has_untimed_tasks;
} balance;
static _Atomic(Task) task_bodies[TIMERS];
THREAD_LOCAL enum phase phase;
static THREAD_LOCAL uint64_t own_busy_ns, resumed_ns;

void balance_begin(void)
{
    balance.busy_ns = balance.longest_ns = 0;
    balance.has_untimed_tasks = false;
}

void balance_end(struct record *record, uint64_t team_size)
{
    if (balance.longest_ns && !balance.has_untimed_tasks) {
        record->watched_calls++;
        record->idle += 1000 - 1000 * balance.busy_ns / (balance.longest_ns * team_size);
    }
}

void resume_work(void)
{
    phase = WORKING;
    resumed_ns = now_ns();
}

void pause_work(void)
{
    uint64_t ns = now_ns() - resumed_ns, longest_ns = balance.longest_ns;
    phase = WAITING;
    balance.busy_ns += ns;
    own_busy_ns += ns;
    while (own_busy_ns > longest_ns && !atomic_compare_exchange_weak(&balance.longest_ns, &longest_ns, own_busy_ns))
        continue;
}

void balance_enter(void)
{
    own_busy_ns = 0;
    resume_work();
}

static __attribute__((noinline)) void run_task(intptr_t first, intptr_t second, int timer)
{
    bool was_waiting = phase == WAITING;
    if (was_waiting)
        resume_work();
    task_bodies[timer](first, second);
    if (was_waiting)
        pause_work();
}

/* In octal, from 000 to 077. */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define EACH_TIMER(X) EIGHT(X, 00) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05) EIGHT(X, 06) EIGHT(X, 07)
#define DEFINE_TIMER(n) static void timer_##n(intptr_t first, intptr_t second) { run_task(first, second, n); }
#define TIMER(n) timer_##n,
EACH_TIMER(DEFINE_TIMER)
static const Task timers[TIMERS] = {EACH_TIMER(TIMER)};

void *timed_task(void *function)
{
    Task body = function;
    if (phase != WORKING)
        return body;
    for (int timer = 0; timer < TIMERS; timer++) {
        Task held = task_bodies[timer];
        if (held == body || (!held && (atomic_compare_exchange_strong(&task_bodies[timer], &held, body) || held == body)))
            return timers[timer];
    }
    balance.has_untimed_tasks = true;
    return body;
}
