/* How evenly a team's threads work in a call. One call is measured at a time.
 *
 * A thread works in the region's body, and then in the tasks that it runs in the closing barrier.
 * libgomp writes into a task's data, so nothing can be added there to tell a timer which function
 * to call. Each function gets a timer of its own instead. */

enum { TIMERS = 64 };

static struct {
    /* All threads together, and the busiest. */
    _Atomic uint64_t busy_ns, longest_ns;
    atomic_bool has_untimed_tasks;
} balance;
static _Atomic(Body) task_bodies[TIMERS];
static THREAD_LOCAL enum phase { UNMEASURED, WORKING, IN_CLOSING_BARRIER } phase;
static THREAD_LOCAL uint64_t own_busy_ns;

static void balance_begin(void)
{
    balance.busy_ns = balance.longest_ns = 0;
    balance.has_untimed_tasks = false;
}

static void balance_end(struct record *record, uint64_t team_size)
{
    if (balance.longest_ns && !balance.has_untimed_tasks) {
        record->watched_calls++;
        record->idle += 1000 - 1000 * balance.busy_ns / (balance.longest_ns * team_size);
    }
}

static void time_work(Body body, void *data)
{
    phase = WORKING;
    uint64_t began_ns = now_ns();
    body(data);
    uint64_t ns = now_ns() - began_ns, longest_ns = balance.longest_ns;
    phase = IN_CLOSING_BARRIER;
    balance.busy_ns += ns;
    own_busy_ns += ns;
    while (own_busy_ns > longest_ns && !atomic_compare_exchange_weak(&balance.longest_ns, &longest_ns, own_busy_ns))
        continue;
}

static void time_region_body(Body body, void *data)
{
    own_busy_ns = 0;
    time_work(body, data);
}

static void run_task(int timer, void *data)
{
    if (phase == IN_CLOSING_BARRIER)
        time_work(task_bodies[timer], data);
    else
        task_bodies[timer](data);
}

/* In octal, from 000 to 077. */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define EACH_TIMER(X) EIGHT(X, 00) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05) EIGHT(X, 06) EIGHT(X, 07)
#define DEFINE_TIMER(n) static void timer_##n(void *data) { run_task(n, data); }
#define TIMER(n) timer_##n,
EACH_TIMER(DEFINE_TIMER)
static const Body timers[TIMERS] = {EACH_TIMER(TIMER)};

/* What to hand to libgomp in place of a task's function. */
static Body timed_task(Body body)
{
    if (phase != WORKING)
        return body;
    for (int timer = 0; timer < TIMERS; timer++) {
        Body held = task_bodies[timer];
        if (held == body || (!held && (atomic_compare_exchange_strong(&task_bodies[timer], &held, body) || held == body)))
            return timers[timer];
    }
    balance.has_untimed_tasks = true;
    return body;
}
