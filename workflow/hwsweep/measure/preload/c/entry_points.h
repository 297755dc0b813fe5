/* The functions that gomp.c and kmp.c wrap or call, each with a number such as ENTRY_GOMP_parallel. */
#define BOTH_WIDTHS(X, name) X(GOMP_loop_##name) X(GOMP_loop_ull_##name)
#define EACH_LOOP_KIND(X, kind)                                                                   \
    X(GOMP_parallel_loop_##kind)                                                                  \
    X(GOMP_parallel_loop_nonmonotonic_##kind)                                                     \
    BOTH_WIDTHS(X, kind##_start)                                                                  \
    BOTH_WIDTHS(X, nonmonotonic_##kind##_start)                                                   \
    BOTH_WIDTHS(X, ordered_##kind##_start)                                                        \
    BOTH_WIDTHS(X, doacross_##kind##_start)
#define EACH_GOMP_ENTRY_POINT(X)                                                                  \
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
#define FOUR_WIDTHS(X, name) X(name##_4) X(name##_4u) X(name##_8) X(name##_8u)
#define EACH_KMP_ENTRY_POINT(X)                                                                   \
    X(__kmpc_fork_call)                                                                           \
    X(__kmpc_fork_call_if)                                                                        \
    X(__kmpc_serialized_parallel)                                                                 \
    X(__kmpc_end_serialized_parallel)                                                             \
    X(__kmpc_push_num_threads)                                                                    \
    X(__kmpc_push_num_threads_strict)                                                             \
    X(__kmpc_push_num_threads_list)                                                               \
    X(__kmpc_push_num_threads_list_strict)                                                        \
    X(__kmpc_push_proc_bind)                                                                      \
    FOUR_WIDTHS(X, __kmpc_dispatch_init)                                                          \
    FOUR_WIDTHS(X, __kmpc_dist_dispatch_init)                                                     \
    X(__kmpc_omp_task_alloc)                                                                      \
    X(__kmpc_barrier)                                                                             \
    X(__kmpc_cancel_barrier)                                                                      \
    X(__kmpc_reduce)                                                                              \
    X(__kmpc_reduce_nowait)                                                                       \
    X(__kmpc_end_reduce)                                                                          \
    X(__kmpc_global_thread_num)                                                                   \
    X(__kmp_invoke_microtask)
#define EACH_ENTRY_POINT(X) EACH_GOMP_ENTRY_POINT(X) EACH_KMP_ENTRY_POINT(X)

#define ENTRY_NUMBER(name) ENTRY_##name,
enum { EACH_ENTRY_POINT(ENTRY_NUMBER) ENTRY_POINTS };
/* Each of libgomp's entry points is bound by itself. The others are bound together as this one,
 * because their runtime also calls them itself, on behalf of modules that do not. */
enum { KMP_ENTRY = ENTRY___kmpc_fork_call, BINDINGS };
