/* The entry points of LLVM's and Intel's runtime. A region's clauses are calls that come before it. */
#include "preload.h"

#include "calls.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* The compiler's record of a directive. It lies in the module that has the directive. */
typedef void Directive;
/* A region's body takes its thread's two numbers, and then one word for each shared variable. */
typedef void (*Microtask)(void *global_thread, void *team_thread, ...);

/* For this thread's next region. */
static THREAD_LOCAL struct team pushed;

#define FUNCTION(copy, name) ((__typeof__(&name))(copy)->function[ENTRY_##name])
#define COPY_FOR(directive) copy_at(KMP_ENTRY, directive, __builtin_return_address(0))
#define REAL(name, directive) FUNCTION(COPY_FOR(directive), name)
#define LIST(...) __VA_ARGS__

int32_t __kmpc_global_thread_num(Directive *directive);
int __kmp_invoke_microtask(Microtask body, int global_thread, int team_thread, int count, void **shared,
                           void **exit_frame);
EXPORTED void __kmpc_fork_call(Directive *directive, int32_t count, Microtask body, ...);
EXPORTED void __kmpc_serialized_parallel(Directive *directive, int32_t thread);
EXPORTED void __kmpc_end_serialized_parallel(Directive *directive, int32_t thread);

#define CLAUSE(name, noting, parameters, arguments)                                               \
    EXPORTED void name(Directive *directive, int32_t thread, LIST parameters)                     \
    {                                                                                             \
        noting;                                                                                   \
        REAL(name, directive)(directive, thread, LIST arguments);                                 \
    }
#define THREADS(count) pushed.threads = (count) > 0 ? (unsigned)(count) : 0

CLAUSE(__kmpc_push_proc_bind, pushed.bind = (unsigned)bind, (int32_t bind), (bind))
CLAUSE(__kmpc_push_num_threads, THREADS(count), (int32_t count), (count))
CLAUSE(__kmpc_push_num_threads_strict, THREADS(count), (int32_t count, int severity, const char *message),
       (count, severity, message))
CLAUSE(__kmpc_push_num_threads_list, THREADS(counts[0]), (uint32_t levels, int32_t *counts), (levels, counts))
CLAUSE(__kmpc_push_num_threads_list_strict, THREADS(counts[0]),
       (uint32_t levels, int32_t *counts, int severity, const char *message), (levels, counts, severity, message))

static struct team take_pushed(void)
{
    struct team own = pushed;
    pushed = (struct team){0};
    return own;
}

/* C cannot pass on a list of any length. A function ignores surplus words, so a few lengths do. */
enum { MOST_PASSED = 256 };
#define WORDS_4(at) (at)[0], (at)[1], (at)[2], (at)[3]
#define WORDS_16(at) WORDS_4(at), WORDS_4(at + 4), WORDS_4(at + 8), WORDS_4(at + 12)
#define WORDS_64(at) WORDS_16(at), WORDS_16(at + 16), WORDS_16(at + 32), WORDS_16(at + 48)
#define WORDS_256(at) WORDS_64(at), WORDS_64(at + 64), WORDS_64(at + 128), WORDS_64(at + 192)

/* `words` has room for the next of these lengths. */
static __attribute__((noinline)) void pass(Microtask function, void *first, void *second, void **words, int count)
{
    if (count <= 4)
        function(first, second, WORDS_4(words));
    else if (count <= 16)
        function(first, second, WORDS_16(words));
    else if (count <= 64)
        function(first, second, WORDS_64(words));
    else
        function(first, second, WORDS_256(words));
}

static int room_for(int count)
{
    return count <= 16 ? 16 : count <= MOST_PASSED ? MOST_PASSED : count;
}

struct start {
    struct call call;
    /* The body, and then its shared variables. */
    void **words;
    int count;
};

/* Stands in for the body, on every thread of the team. */
static void watched(int32_t *global_thread, int32_t *team_thread, struct start *start)
{
    __typeof__(&__kmp_invoke_microtask) invoke = FUNCTION(start->call.copy, __kmp_invoke_microtask);
    void *exit_frame;
    /* LLVM's and Intel's export it. */
    if (start->count > MOST_PASSED && !invoke) {
        fprintf(stderr, "hwsweep: on this OpenMP runtime, a region may share at most %d variables\n", MOST_PASSED);
        _exit(127);
    }
    if (start->call.watch)
        call_enter(&start->call);
    if (start->count <= MOST_PASSED)
        pass(start->words[0], global_thread, team_thread, start->words + 1, start->count);
    else
        invoke(start->words[0], *global_thread, *team_thread, start->count, start->words + 1, &exit_frame);
    if (start->call.watch)
        call_leave(&start->call);
}

static void run_team(Directive *directive, struct start *start)
{
    const struct copy *copy = start->call.copy;
    /* Without a stand-in, the other threads need not read this one's stack. */
    if (start->call.watch || start->count >= MOST_PASSED)
        FUNCTION(copy, __kmpc_fork_call)(directive, 1, (void *)watched, start);
    else
        pass(copy->function[KMP_ENTRY], directive, (void *)(intptr_t)start->count, start->words, start->count + 1);
}

/* As Clang's code does for a false `if` clause. It is quicker than forking a team of one. */
static void run_alone(Directive *directive, struct start *start)
{
    const struct copy *copy = start->call.copy;
    int32_t thread = FUNCTION(copy, __kmpc_global_thread_num)(directive), team_thread = 0;
    FUNCTION(copy, __kmpc_serialized_parallel)(directive, thread);
    watched(&thread, &team_thread, start);
    FUNCTION(copy, __kmpc_end_serialized_parallel)(directive, thread);
}

static void push(Directive *directive, const struct copy *copy, struct team team, struct team known)
{
    if (team.threads == known.threads && team.bind == known.bind)
        return;
    int32_t thread = FUNCTION(copy, __kmpc_global_thread_num)(directive);
    if (team.threads != known.threads)
        FUNCTION(copy, __kmpc_push_num_threads)(directive, thread, (int32_t)team.threads);
    if (team.bind != known.bind)
        FUNCTION(copy, __kmpc_push_proc_bind)(directive, thread, (int32_t)team.bind);
}

/* `asked` is what the program wants, and `known` what the runtime has been told of that. */
static void fork_team(Directive *directive, struct start *start, struct team asked, struct team known,
                      void *return_address)
{
    struct call *call = &start->call;
    struct module *module = known_module_at(start->words[0]);
    /* Its own team of helper threads lasts as long as the process. */
    if (is_runtime(module)) {
        *call = (struct call){.copy = copy_for(KMP_ENTRY, module, return_address)};
        run_team(directive, start);
        return;
    }
    call_look_up(call, KMP_ENTRY, module, start->words[0], return_address);
    const struct copy *copy = call->copy;
    /* A teams construct has shared out the threads already. */
    if (may_have_teams && !asked.threads && copy->teams() > 1)
        known.threads = asked.threads = (unsigned)copy->runtime.most_threads();
    struct team team = call_begin(call, asked);
    /* LLVM 15 may abort at a serialized region in a teams construct. */
    if (team.threads == 1 && !known.threads && !may_have_teams) {
        run_alone(directive, start);
    } else {
        push(directive, copy, team, known);
        run_team(directive, start);
    }
    call_end(call);
}

EXPORTED void __kmpc_fork_call(Directive *directive, int32_t count, Microtask body, ...)
{
    void *words[1 + room_for(count + 1)];
    words[0] = body;
    va_list shared;
    va_start(shared, body);
    for (int at = 1; at <= count; at++)
        words[at] = va_arg(shared, void *);
    va_end(shared);
    struct start start;
    start.words = words;
    start.count = count;
    struct team own = take_pushed();
    fork_team(directive, &start, own, own, __builtin_return_address(0));
}

/* Flang's form of an `if` clause. It passes all shared variables in one structure. */
EXPORTED void __kmpc_fork_call_if(Directive *directive, int32_t count, Microtask body, int32_t condition,
                                  void *shared)
{
    void *words[1 + 4] = {body, shared};
    struct start start = {.words = words, .count = count > 0};
    struct team own = take_pushed(), asked = {condition ? own.threads : 1, own.bind};
    fork_team(directive, &start, asked, own, __builtin_return_address(0));
}

/* Where an `if` clause is false, Clang's code runs the body itself between the next two functions.
 * Nothing tells which body that is, so the place of the call is recorded as a region of its own. */
static THREAD_LOCAL struct {
    struct call call;
    bool is_open;
} serialized;

EXPORTED void __kmpc_serialized_parallel(Directive *directive, int32_t thread)
{
    const struct copy *copy = COPY_FOR(directive);
    struct team own = {1, take_pushed().bind};
    void *place = (char *)__builtin_return_address(0) - 1;
    struct module *module = is_recorded(REGIONS) ? known_module_at(place) : NULL;
    /* The runtime also calls this for any team of one thread. */
    if (!module || is_runtime(module)) {
        FUNCTION(copy, __kmpc_serialized_parallel)(directive, thread);
        return;
    }
    bool is_outermost = !serialized.is_open && !copy->runtime.level();
    struct call nested, *call = is_outermost ? &serialized.call : &nested;
    call_look_up(call, KMP_ENTRY, module, place, place);
    if (call->region)
        note_clauses(call->region, SERIALIZED);
    call_begin(call, own);
    if (!is_outermost)
        call_end(call);
    FUNCTION(copy, __kmpc_serialized_parallel)(directive, thread);
    serialized.is_open |= is_outermost;
    if (is_outermost && call->watch)
        call_enter(call);
}

EXPORTED void __kmpc_end_serialized_parallel(Directive *directive, int32_t thread)
{
    const struct copy *copy = COPY_FOR(directive);
    struct call *call = &serialized.call;
    bool is_outermost = serialized.is_open && copy->runtime.level == call->copy->runtime.level
                        && copy->runtime.level() == 1;
    if (is_outermost && call->watch)
        call_leave(call);
    FUNCTION(copy, __kmpc_end_serialized_parallel)(directive, thread);
    if (is_outermost) {
        serialized.is_open = false;
        call_end(call);
    }
}

/* The low bits of the runtime's `sched_type`. The others say ordered, monotonic and the like. */
enum { KIND_BITS = 31 };
static const unsigned char schedules[KIND_BITS + 1] = {
    [3] = DYNAMIC, [4] = GUIDED, [5] = RUNTIME,
    /* auto, trapezoidal, iterative, analytical, stealing, and two with the simd modifier. */
    [6] = GUIDED, [7] = GUIDED, [10] = GUIDED, [11] = GUIDED, [12] = DYNAMIC, [14] = GUIDED, [15] = RUNTIME,
};

/* Loops inside a region only tell their schedule. T is the type of the loop's variable. */
#define LOOP(name, T, Step, parameters, arguments)                                                \
    EXPORTED void name(Directive *directive, int32_t thread, int32_t schedule, LIST parameters T first, \
                       T last, Step step, Step chunk)                                             \
    {                                                                                             \
        note_loop(schedules[schedule & KIND_BITS], first, (uint64_t)last + step, step, chunk > 0 ? chunk : 1); \
        REAL(name, directive)(directive, thread, schedule, LIST arguments first, last, step, chunk); \
    }
#define LOOPS(width, T, Step)                                                                     \
    LOOP(__kmpc_dispatch_init_##width, T, Step, (), ())                                           \
    LOOP(__kmpc_dist_dispatch_init_##width, T, Step, (int32_t *is_last, ), (is_last, ))

LOOPS(4, int32_t, int32_t)
LOOPS(4u, uint32_t, int32_t)
LOOPS(8, int64_t, int64_t)
LOOPS(8u, uint64_t, int64_t)

EXPORTED void *__kmpc_omp_task_alloc(Directive *directive, int32_t thread, int32_t flags, size_t bytes,
                                     size_t shared_bytes, void *body)
{
    return REAL(__kmpc_omp_task_alloc, directive)(directive, thread, flags, bytes, shared_bytes, timed_task(body));
}

/* GCC leaves a region's last wait to its closing barrier. Clang waits inside the body, where uneven
 * work would look even. What one of these returns, if anything, is a word. */
#define WAIT(name, parameters, arguments)                                                         \
    EXPORTED intptr_t name(Directive *directive, LIST parameters)                                 \
    {                                                                                             \
        __typeof__(&name) real = REAL(name, directive);                                           \
        if (phase != WORKING)                                                                     \
            return real(directive, LIST arguments);                                               \
        pause_work();                                                                             \
        intptr_t result = real(directive, LIST arguments);                                        \
        resume_work();                                                                            \
        return result;                                                                            \
    }
#define REDUCTION(name)                                                                           \
    WAIT(name, (int32_t thread, int32_t count, size_t bytes, void *data, void *combine, void *lock), \
         (thread, count, bytes, data, combine, lock))

WAIT(__kmpc_barrier, (int32_t thread), (thread))
WAIT(__kmpc_cancel_barrier, (int32_t thread), (thread))
WAIT(__kmpc_end_reduce, (int32_t thread, void *lock), (thread, lock))
REDUCTION(__kmpc_reduce)
REDUCTION(__kmpc_reduce_nowait)
