/* libgomp's entry points, as GCC 4.9 and later call them. LLVM's runtime has them too. */
#include "preload.h"

#include "calls.h"

enum { BIND_BITS = 7 };
/* As libgomp numbers them. It takes GFS_AUTO for nonmonotonic:runtime. */
enum { GFS_RUNTIME, GFS_STATIC, GFS_DYNAMIC, GFS_GUIDED, GFS_AUTO, GFS_KIND_BITS = 7 };
typedef unsigned long long ull;

struct start {
    /* GOMP_parallel_reductions reads the first word of a region's data, so this comes first. */
    void *reductions;
    Body body;
    void *data;
    struct call call;
};

static void note_gomp_loop(long schedule, uint64_t from, uint64_t to, uint64_t step, uint64_t chunk)
{
    long kind = schedule & GFS_KIND_BITS;
    if (kind != GFS_STATIC)
        note_loop(kind == GFS_DYNAMIC ? DYNAMIC : kind == GFS_GUIDED ? GUIDED : RUNTIME, from, to, step, chunk);
}

/* Stands in for the body, on every thread of the team. */
static void watched(void *argument)
{
    struct start *start = argument;
    call_enter(&start->call);
    start->body(start->data);
    call_leave(&start->call);
}

/* Returns the function that the program meant to call. */
static void *look_up(struct start *start, int entry, Body body, void *return_address)
{
    call_look_up(&start->call, entry, known_module_at(body), body, return_address);
    return start->call.copy->function[entry];
}

/* Turns the program's arguments into those for libgomp. */
static inline void begin(struct start *start, Body *body, void **data, unsigned *threads, unsigned *flags)
{
    struct team team = call_begin(&start->call, (struct team){*threads, *flags & BIND_BITS});
    *threads = team.threads;
    *flags |= team.bind;
    if (start->call.watch) {
        start->body = *body;
        start->data = *data;
        *body = watched;
        *data = start;
    }
}

#define LIST(...) __VA_ARGS__
#define PARALLEL(name, noting, parameters, arguments)                                             \
    EXPORTED void name(Body body, void *data, unsigned threads, LIST parameters unsigned flags)   \
    {                                                                                             \
        struct start start;                                                                       \
        __typeof__(&name) real = look_up(&start, ENTRY_##name, body, __builtin_return_address(0)); \
        noting;                                                                                   \
        begin(&start, &body, &data, &threads, &flags);                                            \
        real(body, data, threads, LIST arguments flags);                                          \
        call_end(&start.call);                                                                    \
    }
#define PARALLEL_LOOP(kind, schedule)                                                             \
    PARALLEL(GOMP_parallel_loop_##kind, note_gomp_loop(schedule, from, to, step, chunk),          \
             (long from, long to, long step, long chunk, ), (from, to, step, chunk, ))
#define PARALLEL_RUNTIME_LOOP(kind)                                                               \
    PARALLEL(GOMP_parallel_loop_##kind, note_gomp_loop(GFS_RUNTIME, from, to, step, 0),           \
             (long from, long to, long step, ), (from, to, step, ))

PARALLEL(GOMP_parallel_sections, , (unsigned count, ), (count, ))
PARALLEL_LOOP(static, GFS_STATIC)
PARALLEL_LOOP(dynamic, GFS_DYNAMIC)
PARALLEL_LOOP(nonmonotonic_dynamic, GFS_DYNAMIC)
PARALLEL_LOOP(guided, GFS_GUIDED)
PARALLEL_LOOP(nonmonotonic_guided, GFS_GUIDED)
PARALLEL_RUNTIME_LOOP(runtime)
PARALLEL_RUNTIME_LOOP(nonmonotonic_runtime)
PARALLEL_RUNTIME_LOOP(maybe_nonmonotonic_runtime)

EXPORTED void GOMP_parallel(Body body, void *data, unsigned threads, unsigned flags)
{
    struct start start;
    __typeof__(&GOMP_parallel) real = look_up(&start, ENTRY_GOMP_parallel, body, __builtin_return_address(0));
    unsigned own = threads;
    begin(&start, &body, &data, &threads, &flags);
    /* Even a team of one costs libgomp an allocation and a system call, which is often most of the
     * time of a region that is steered to one thread. */
    if (threads == 1 && !own && !may_need_team && !start.call.copy->is_llvm) {
        is_teamless = true;
        body(data);
        is_teamless = false;
    } else {
        real(body, data, threads, flags);
    }
    call_end(&start.call);
}

EXPORTED unsigned GOMP_parallel_reductions(Body body, void *data, unsigned threads, unsigned flags)
{
    struct start start;
    start.reductions = *(void **)data;
    __typeof__(&GOMP_parallel_reductions) real =
        look_up(&start, ENTRY_GOMP_parallel_reductions, body, __builtin_return_address(0));
    begin(&start, &body, &data, &threads, &flags);
    threads = real(body, data, threads, flags);
    call_end(&start.call);
    return threads;
}

/* The runtime, and the function, that the module which holds `code` meant to call. */
#define COPY(name, code) copy_at(ENTRY_##name, code, __builtin_return_address(0))
#define REAL(name, copy) ((__typeof__(&name))(copy)->function[ENTRY_##name])

/* libgomp keeps one open loop for a thread without a team, so a region inside it needs a team. */
static inline void note_if_orphaned(const struct copy *copy)
{
    if (!may_need_team && !is_in_region() && !copy->runtime.level())
        may_need_team = true;
}

/* Loops inside a region only tell their schedule. GCC compiles most static ones without any call.
 * It always has code after these calls, so none is a tail call. */
#define LOOP(name, loop, parameters, arguments)                                                   \
    EXPORTED bool name parameters                                                                 \
    {                                                                                             \
        note_gomp_loop loop;                                                                      \
        const struct copy *copy = COPY(name, __builtin_return_address(0));                        \
        note_if_orphaned(copy);                                                                   \
        return REAL(name, copy) arguments;                                                        \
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
        REAL(name, COPY(name, body))(timed_task(body), data, copier, bytes, alignment, LIST arguments); \
    }
#define TASK_LOOP(name, T)                                                                        \
    TASK(name, (unsigned flags, unsigned long tasks, int priority, T from, T to, T step),         \
         (flags, tasks, priority, from, to, step))

TASK(GOMP_task, (bool may_defer, unsigned flags, void *depend, int priority, void *detach),
     (may_defer, flags, depend, priority, detach))
TASK_LOOP(GOMP_taskloop, long)
TASK_LOOP(GOMP_taskloop_ull, ull)
