/* libgomp's entry points, as GCC 4.9 and later call them. */
#include "preload.h"

#include "balance.h"
#include "bindings.h"

enum { BIND_BITS = 7 };
/* As libgomp numbers them. It takes GFS_AUTO for nonmonotonic:runtime. */
enum { GFS_RUNTIME, GFS_STATIC, GFS_DYNAMIC, GFS_GUIDED, GFS_AUTO, GFS_KIND_BITS = 7 };
typedef unsigned long long ull;

/* Of the thread that started it: the region whose loops are now met. */
static THREAD_LOCAL struct region *current;
static THREAD_LOCAL bool is_first_thread;
THREAD_LOCAL uint64_t reading_ns;
static atomic_bool region_is_running;

struct call {
    /* GOMP_parallel_reductions reads the first word of a region's data, so this comes first. */
    void *reductions;
    Body body, started_body;
    void *data, *started_data, *real;
    struct region *region, *outer;
    const struct runtime *runtime;
    struct counting counting;
    /* Of regions that the program's own threads run side by side, only one is counted. */
    bool is_nested, is_foremost, changed_schedule, was_first_thread;
    enum phase outer_phase;
    int schedule, chunk;
    uint64_t began_ns, team_size;
    /* Of the thread that starts it, if it is nested in a counted marker. */
    atomic_uint *missed_teams;
};

bool is_in_libgomp_region(void)
{
    return current;
}

static void note_clauses(struct region *region, uint64_t clauses)
{
    if ((region->record->clauses & clauses) != clauses)
        region->record->clauses |= clauses;
}

/* The bounds wrap around as an unsigned loop's do. */
static void note_loop(long schedule, uint64_t from, uint64_t to, uint64_t step, uint64_t chunk)
{
    long kind = schedule & GFS_KIND_BITS;
    if (!current || kind == GFS_STATIC)
        return;
    struct record *record = current->record;
    if (kind == GFS_DYNAMIC || kind == GFS_GUIDED) {
        note_clauses(current, kind == GFS_DYNAMIC ? DYNAMIC : GUIDED);
        if (!record->least_chunk || chunk < record->least_chunk)
            record->least_chunk = chunk;
        if (chunk > record->most_chunk)
            record->most_chunk = chunk;
        return;
    }
    note_clauses(current, RUNTIME);
    int64_t count = step ? (int64_t)((double)(int64_t)(to - from) / (double)(int64_t)step) : 0;
    if (count > 0)
        record->iterations += (uint64_t)count;
}

/* Stands in for the body, on every thread of the team. */
static void watched(void *argument)
{
    struct call *call = argument;
    bool is_first = is_first_thread;
    if (is_first)
        call->team_size = (uint64_t)call->runtime->team_size();
    if (is_first && call->team_size > call->region->record->threads)
        call->region->record->threads = call->team_size;
    bool is_counted = call->counting.weight || call->counting.is_for_markers;
    if (is_counted)
        counting_enter(&call->counting);
    if (is_first && call->counting.set_up) {
        call->began_ns = now_ns();
        reading_ns = 0;
    }
    if (call->is_foremost)
        time_region_body(call->body, call->data);
    else
        call->body(call->data);
    if (is_counted)
        counting_leave(&call->counting);
    if (is_first)
        call->began_ns += reading_ns;
    reading_ns = 0;
}

/* Stands in for a body that is not timed itself. */
static void watched_for_markers(void *argument)
{
    struct call *call = argument;
    if (call->missed_teams && call->runtime->team_size() > 1)
        ++*call->missed_teams;
    if (call->counting.is_for_markers)
        counting_enter(&call->counting);
    call->body(call->data);
    if (call->counting.is_for_markers) {
        counting_leave(&call->counting);
        reading_ns = 0;
    }
}

static void prepare_markers(struct call *call, unsigned asked)
{
    /* libgomp keeps the threads of the last team that had several. */
    static THREAD_LOCAL unsigned kept;
    if (asked > 1 && (asked != kept || counted_markers)) {
        counting_for_markers(&call->counting, asked, asked > kept);
        kept = asked;
    }
}

static void begin_untimed(struct call *call, unsigned threads)
{
    if (!call->runtime->level())
        prepare_markers(call, threads ? threads : (unsigned)call->runtime->most_threads());
    else if (counted_markers)
        call->missed_teams = &missed_teams;
    if (call->counting.is_for_markers || call->missed_teams) {
        call->started_body = watched_for_markers;
        call->started_data = call;
    }
}

static void steer(struct call *call, unsigned *threads, unsigned *flags)
{
    struct region *region = call->region;
    /* A program may rest on its own clause, and may have sized its arrays by the most threads. */
    if (region->threads && !*threads) {
        unsigned most = (unsigned)call->runtime->most_threads();
        *threads = region->threads < most ? region->threads : most;
        ++*(region->threads > most ? &region->record->capped_calls : &region->record->steered_calls);
    }
    if (!(*flags & BIND_BITS))
        *flags |= region->bind;
    if ((call->changed_schedule = region->schedule)) {
        call->runtime->get_schedule(&call->schedule, &call->chunk);
        call->runtime->set_schedule(region->schedule, region->chunk);
    }
}

/* Finds the function that the program meant to call, and the region. Nothing is timed yet. */
static void look_up(struct call *call, int entry, Body body, void *data, void *return_address)
{
    struct module *module = known_module_at(body);
    struct region *region = known_region(body, module ? &module->mapping : NULL);
    if (!region) {
        /* It may run loops and tasks of modules that were loaded since. */
        survey_unless_in_team(module);
        module = known_module_at(body);
        region = add_region(body, module ? &module->mapping : NULL);
    }
    const struct copy *copy = copy_for(entry, module, return_address);
    *call = (struct call){.body = body, .started_body = body, .data = data, .started_data = data,
                          .real = copy->function[entry], .runtime = &copy->runtime,
                          .region = region, .outer = current, .outer_phase = phase,
                          .counting = {.region = region, .runtime = &copy->runtime}};
    current = region;
    phase = UNMEASURED;
}

static void begin(struct call *call, unsigned *threads, unsigned *flags)
{
    struct region *region = call->region;
    if (!region || !region->is_timed) {
        begin_untimed(call, *threads);
        return;
    }
    note_clauses(region, (*threads ? NUM_THREADS : 0) | (*flags & BIND_BITS ? PROC_BIND : 0));
    /* A nested region's time and counts are its outer region's. */
    if ((call->is_nested = call->runtime->level() > 0)) {
        region->record->nested_calls++;
        if (counted_markers)
            begin_untimed(call, *threads);
        return;
    }
    uint64_t number = region->record->calls++;
    unsigned asked = *threads ? *threads : (unsigned)call->runtime->most_threads();
    if (region->asked != asked && atomic_exchange(&region->asked, asked))
        note_clauses(region, VARYING_TEAM);
    steer(call, threads, flags);
    if ((call->is_foremost = !atomic_exchange(&region_is_running, true)))
        counting_begin(&call->counting, number);
    else
        note_clauses(region, SIDE_BY_SIDE);
    prepare_markers(call, asked);
    /* Under the simulator, watching adds to the counts, so only the first call is watched. */
    bool is_sampled = call->counting.weight ? !(call->counting.is_simulated && number) : !(number & (number - 1));
    if (is_sampled || call->counting.is_for_markers) {
        call->started_body = watched;
        call->started_data = call;
        if (call->is_foremost)
            balance_begin();
    }
    call->was_first_thread = is_first_thread;
    is_first_thread = true;
    call->began_ns = now_ns();
}

static void end(struct call *call)
{
    current = call->outer;
    phase = call->outer_phase;
    if (!call->region || !call->region->is_timed || call->is_nested)
        return;
    uint64_t ended_ns = now_ns();
    is_first_thread = call->was_first_thread;
    if (call->counting.weight)
        counting_end(&call->counting);
    struct record *record = call->region->record;
    if (call->is_foremost) {
        if (call->started_body == watched)
            balance_end(record, call->team_size);
        atomic_store_explicit(&region_is_running, false, memory_order_release);
    }
    uint64_t ns = ended_ns - call->began_ns;
    record->ns += ns;
    if (!record->least_ns || ns < record->least_ns)
        record->least_ns = ns;
    if (headers[REGIONS])
        headers[REGIONS]->ended_ns = ended_ns;
    if (call->changed_schedule)
        call->runtime->set_schedule(call->schedule, call->chunk);
}

#define LIST(...) __VA_ARGS__
#define PARALLEL(name, noting, parameters, arguments)                                             \
    EXPORTED void name(Body body, void *data, unsigned threads, LIST parameters unsigned flags)   \
    {                                                                                             \
        struct call call;                                                                         \
        look_up(&call, ENTRY_##name, body, data, __builtin_return_address(0));                    \
        noting;                                                                                   \
        begin(&call, &threads, &flags);                                                           \
        ((__typeof__(&name))call.real)(call.started_body, call.started_data, threads,             \
                                       LIST arguments flags);                                     \
        end(&call);                                                                               \
    }
#define PARALLEL_LOOP(kind, schedule)                                                             \
    PARALLEL(GOMP_parallel_loop_##kind, note_loop(schedule, from, to, step, chunk),               \
             (long from, long to, long step, long chunk, ), (from, to, step, chunk, ))
#define PARALLEL_RUNTIME_LOOP(kind)                                                               \
    PARALLEL(GOMP_parallel_loop_##kind, note_loop(GFS_RUNTIME, from, to, step, 0),                \
             (long from, long to, long step, ), (from, to, step, ))

PARALLEL(GOMP_parallel, , (), ())
PARALLEL(GOMP_parallel_sections, , (unsigned count, ), (count, ))
PARALLEL_LOOP(static, GFS_STATIC)
PARALLEL_LOOP(dynamic, GFS_DYNAMIC)
PARALLEL_LOOP(nonmonotonic_dynamic, GFS_DYNAMIC)
PARALLEL_LOOP(guided, GFS_GUIDED)
PARALLEL_LOOP(nonmonotonic_guided, GFS_GUIDED)
PARALLEL_RUNTIME_LOOP(runtime)
PARALLEL_RUNTIME_LOOP(nonmonotonic_runtime)
PARALLEL_RUNTIME_LOOP(maybe_nonmonotonic_runtime)

EXPORTED unsigned GOMP_parallel_reductions(Body body, void *data, unsigned threads, unsigned flags)
{
    struct call call;
    look_up(&call, ENTRY_GOMP_parallel_reductions, body, data, __builtin_return_address(0));
    begin(&call, &threads, &flags);
    call.reductions = *(void **)data;
    __typeof__(&GOMP_parallel_reductions) real = call.real;
    threads = real(call.started_body, call.started_data, threads, flags);
    end(&call);
    return threads;
}

/* The function that the module which holds `code` meant to call. */
#define REAL(name, code)                                                                          \
    ((__typeof__(&name))copy_for(ENTRY_##name, known_module_at(code), __builtin_return_address(0)) \
         ->function[ENTRY_##name])

/* Loops inside a region only tell their schedule. GCC compiles most static ones without any call.
 * It always has code after these calls, so none is a tail call. */
#define LOOP(name, loop, parameters, arguments)                                                   \
    EXPORTED bool name parameters                                                                 \
    {                                                                                             \
        note_loop loop;                                                                           \
        return REAL(name, __builtin_return_address(0)) arguments;                                 \
    }
/* `chunk` and the rest follow the bounds. T is the type of the loop's variable. */
#define BOUNDED(name, schedule, chunk, parameters, arguments)                                     \
    LOOP(GOMP_loop_##name, (schedule, from, to, step, chunk),                                     \
         (long from, long to, long step, parameters(long)), (from, to, step, LIST arguments))     \
    LOOP(GOMP_loop_ull_##name, (schedule, from, to, step, chunk),                                 \
         (bool up, ull from, ull to, ull step, parameters(ull)), (up, from, to, step, LIST arguments))
/* Only the outermost of a doacross nest is shared out. */
#define DOACROSS(name, schedule, chunk, parameters, arguments)                                    \
    LOOP(GOMP_loop_##name, (schedule, 0, counts[0], 1, chunk),                                    \
         (unsigned depth, long *counts, parameters(long)), (depth, counts, LIST arguments))       \
    LOOP(GOMP_loop_ull_##name, (schedule, 0, counts[0], 1, chunk),                                \
         (unsigned depth, ull *counts, parameters(ull)), (depth, counts, LIST arguments))
#define RUNTIME_PARAMETERS(T) T *first, T *last
#define CHUNKED_PARAMETERS(T) T chunk, T *first, T *last
#define GENERAL_PARAMETERS(T) long schedule, T chunk, T *first, T *last, void *reductions, void *memory
#define RUNTIME_LOOP(FORM, name) FORM(name, GFS_RUNTIME, 0, RUNTIME_PARAMETERS, (first, last))
#define CHUNKED_LOOP(FORM, name, schedule) FORM(name, schedule, chunk, CHUNKED_PARAMETERS, (chunk, first, last))
/* GCC 9 and later call these for task reductions, scans and conditional lastprivate. */
#define GENERAL_LOOP(FORM, name)                                                                  \
    FORM(name, schedule, chunk, GENERAL_PARAMETERS, (schedule, chunk, first, last, reductions, memory))

CHUNKED_LOOP(BOUNDED, dynamic_start, GFS_DYNAMIC)
CHUNKED_LOOP(BOUNDED, nonmonotonic_dynamic_start, GFS_DYNAMIC)
CHUNKED_LOOP(BOUNDED, ordered_dynamic_start, GFS_DYNAMIC)
CHUNKED_LOOP(DOACROSS, doacross_dynamic_start, GFS_DYNAMIC)
CHUNKED_LOOP(BOUNDED, guided_start, GFS_GUIDED)
CHUNKED_LOOP(BOUNDED, nonmonotonic_guided_start, GFS_GUIDED)
CHUNKED_LOOP(BOUNDED, ordered_guided_start, GFS_GUIDED)
CHUNKED_LOOP(DOACROSS, doacross_guided_start, GFS_GUIDED)
RUNTIME_LOOP(BOUNDED, runtime_start)
RUNTIME_LOOP(BOUNDED, nonmonotonic_runtime_start)
RUNTIME_LOOP(BOUNDED, maybe_nonmonotonic_runtime_start)
RUNTIME_LOOP(BOUNDED, ordered_runtime_start)
RUNTIME_LOOP(DOACROSS, doacross_runtime_start)
GENERAL_LOOP(BOUNDED, start)
GENERAL_LOOP(BOUNDED, ordered_start)
GENERAL_LOOP(DOACROSS, doacross_start)

/* Older compilers pass fewer arguments. libgomp reads the later ones only if `flags` says so. */
#define TASK(name, parameters, arguments)                                                         \
    EXPORTED void name(Body body, void *data, void *copier, long bytes, long alignment, LIST parameters) \
    {                                                                                             \
        REAL(name, body)(timed_task(body), data, copier, bytes, alignment, LIST arguments);       \
    }
#define TASK_LOOP(name, T)                                                                        \
    TASK(name, (unsigned flags, unsigned long tasks, int priority, T from, T to, T step),         \
         (flags, tasks, priority, from, to, step))

TASK(GOMP_task, (bool may_defer, unsigned flags, void *depend, int priority, void *detach),
     (may_defer, flags, depend, priority, detach))
TASK_LOOP(GOMP_taskloop, long)
TASK_LOOP(GOMP_taskloop_ull, ull)
