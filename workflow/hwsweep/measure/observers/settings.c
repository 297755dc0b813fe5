/* Linked into a harness that is never timed, between the region and its OpenMP runtime. It writes
 * to the file HWSWEEP_OBSERVED what becomes of the sweep's settings within region_run:
 *
 *   team THREADS CAUSE   a parallel construct, and what set its size
 *   proc_bind            it has that clause
 *   schedule KIND CHUNK  what a schedule(runtime) loop is given */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <omp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static FILE *notes;
static volatile int is_running;
static __thread int pushed_threads, pushed_binding;

void hwsweep_observed_run(void);

void region_run(void)
{
    if (!notes && !(notes = fopen(getenv("HWSWEEP_OBSERVED"), "w")))
        abort();
    /* The time cap may end the process at any moment. */
    setlinebuf(notes);
    is_running = 1;
    hwsweep_observed_run();
    is_running = 0;
}

static void note_team(int asked, int is_bound)
{
    if (!is_running || omp_in_parallel())
        return;
    const char *cause = omp_get_dynamic() ? "dynamic" : asked ? "clause" : "call";
    int threads = asked ? asked : omp_get_max_threads();
    if (!omp_get_max_active_levels())
        threads = 1, cause = "levels";
    fprintf(notes, "team %d %s\n", threads, cause);
    if (is_bound)
        fputs("proc_bind\n", notes);
}

static void note_runtime_loop(void)
{
    omp_sched_t kind;
    int chunk;
    if (!is_running || omp_get_thread_num())
        return;
    omp_get_schedule(&kind, &chunk);
    fprintf(notes, "schedule %d %d\n", (int)kind & 0xff, chunk);
}

/* Each entry point takes at most twelve integers or pointers, and ignores any more. */
typedef intptr_t Word;
#define WORDS Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l
#define WATCH(name, note)                                                                         \
    Word name(WORDS)                                                                              \
    {                                                                                             \
        static Word (*real)(WORDS);                                                               \
        if (!real)                                                                                \
            real = (Word(*)(WORDS))dlsym(RTLD_NEXT, #name);                                       \
        note;                                                                                     \
        return real(a, b, c, d, e, f, g, h, i, j, k, l);                                          \
    }

/* GCC's libgomp. The low bits of a construct's flags are its proc_bind. */
#define TEAM(flags) note_team((int)c, (flags) & 7)
#define CHUNKED(kind) WATCH(GOMP_parallel_loop_##kind, TEAM(h))
#define LOOP(kind)                                                                                \
    WATCH(GOMP_loop_##kind##_start, note_runtime_loop())                                          \
    WATCH(GOMP_loop_ull_##kind##_start, note_runtime_loop())
#define RUNTIME(kind) LOOP(kind) WATCH(GOMP_parallel_loop_##kind, TEAM(g); note_runtime_loop())
/* Where the schedule is an argument, 0 and 4 stand for runtime. */
#define ANY_LOOP(name, schedule) WATCH(name, if (!((schedule) & 3)) note_runtime_loop())

WATCH(GOMP_parallel, TEAM(d))
WATCH(GOMP_parallel_reductions, TEAM(d))
WATCH(GOMP_parallel_sections, TEAM(e))
CHUNKED(static)
CHUNKED(dynamic)
CHUNKED(guided)
CHUNKED(nonmonotonic_dynamic)
CHUNKED(nonmonotonic_guided)
RUNTIME(runtime)
RUNTIME(nonmonotonic_runtime)
RUNTIME(maybe_nonmonotonic_runtime)
LOOP(ordered_runtime)
LOOP(doacross_runtime)
ANY_LOOP(GOMP_loop_start, d)
ANY_LOOP(GOMP_loop_ull_start, e)

/* LLVM's and Intel's libomp, where clauses are calls before the construct. */
static void note_pushed_team(int is_serial)
{
    note_team(is_serial ? 1 : pushed_threads, pushed_binding);
    pushed_threads = pushed_binding = 0;
}

/* 37 is runtime, 47 with simd, and 69 with ordered. */
#define DISPATCH(type)                                                                            \
    WATCH(__kmpc_dispatch_init_##type,                                                            \
          if ((c & 0xff) == 37 || (c & 0xff) == 47 || (c & 0xff) == 69) note_runtime_loop())

WATCH(__kmpc_push_num_threads, pushed_threads = (int)c)
WATCH(__kmpc_push_proc_bind, pushed_binding = 1)
WATCH(__kmpc_serialized_parallel, note_pushed_team(1))
DISPATCH(4)
DISPATCH(4u)
DISPATCH(8)
DISPATCH(8u)

#define FOUR(at) shared[at], shared[at + 1], shared[at + 2], shared[at + 3]
#define SIXTEEN(at) FOUR(at), FOUR(at + 4), FOUR(at + 8), FOUR(at + 12)

/* It takes one argument for each variable that the construct shares. */
void __kmpc_fork_call(void *place, int count, void *body, ...)
{
    void (*real)(void *, int, void *, ...) = dlsym(RTLD_NEXT, "__kmpc_fork_call");
    void *shared[64] = {0};
    note_pushed_team(0);
    if (count > 64)
        abort();
    va_list arguments;
    va_start(arguments, body);
    for (int at = 0; at < count; at++)
        shared[at] = va_arg(arguments, void *);
    va_end(arguments);
    real(place, count, body, SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48));
}
