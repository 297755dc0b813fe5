/* The functions of libgomp that gomp.c wraps, each with a number such as ENTRY_GOMP_parallel. */
#define BOTH_WIDTHS(X, name) X(GOMP_loop_##name) X(GOMP_loop_ull_##name)
#define EACH_LOOP_KIND(X, kind)                                                                   \
    X(GOMP_parallel_loop_##kind)                                                                  \
    X(GOMP_parallel_loop_nonmonotonic_##kind)                                                     \
    BOTH_WIDTHS(X, kind##_start)                                                                  \
    BOTH_WIDTHS(X, nonmonotonic_##kind##_start)                                                   \
    BOTH_WIDTHS(X, ordered_##kind##_start)                                                        \
    BOTH_WIDTHS(X, doacross_##kind##_start)
#define EACH_ENTRY_POINT(X)                                                                       \
    X(GOMP_parallel)                                                                              \
    X(GOMP_parallel_sections)                                                                     \
    X(GOMP_parallel_reductions)                                                                   \
    X(GOMP_parallel_loop_static)                                                                  \
    EACH_LOOP_KIND(X, dynamic)                                                                    \
    EACH_LOOP_KIND(X, guided)                                                                     \
    EACH_LOOP_KIND(X, runtime)                                                                    \
    X(GOMP_parallel_loop_maybe_nonmonotonic_runtime)                                              \
    BOTH_WIDTHS(X, maybe_nonmonotonic_runtime_start)                                              \
    BOTH_WIDTHS(X, start)                                                                         \
    BOTH_WIDTHS(X, ordered_start)                                                                 \
    BOTH_WIDTHS(X, doacross_start)                                                                \
    X(GOMP_task)                                                                                  \
    X(GOMP_taskloop)                                                                              \
    X(GOMP_taskloop_ull)

#define ENTRY_NUMBER(name) ENTRY_##name,
#define ENTRY_NAME(name) #name,
enum { EACH_ENTRY_POINT(ENTRY_NUMBER) ENTRY_POINTS };
static const char *const entry_names[] = {EACH_ENTRY_POINT(ENTRY_NAME)};
