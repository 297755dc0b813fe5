/* The library that is preloaded into a user's program. It only records, in a mapped file that
 * outlasts a crash; recording.py reads that. Whatever fails here, the program runs on. */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))
/* A preloaded library's are reached without a call to the loader. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

typedef void (*Body)(void *);

enum { MAX_REGIONS = 4096, MAX_EVENTS = 64 };
/* Bits of `clauses`. */
enum { RUNTIME = 1, DYNAMIC = 2, GUIDED = 4, NUM_THREADS = 8, PROC_BIND = 16, VARYING_TEAM = 32,
       SIDE_BY_SIDE = 64 };

struct header {
    uint64_t regions, started_ns, ended_ns;
    /* The most of its own data that it had in memory; 0 after a crash. */
    uint64_t peak_bytes;
    /* Counting stopped for want of file descriptors. */
    uint64_t lacked_descriptors;
    char error[216];
};

struct record {
    uint64_t offset, module_bytes;
    _Atomic uint64_t calls, nested_calls, ns, threads, clauses, steered_calls, capped_calls;
    /* Of the watched calls: how many, and the sum of the per mille that their threads idled. */
    _Atomic uint64_t watched_calls, idle;
    /* Of its schedule(runtime) loops. */
    _Atomic uint64_t iterations;
    /* Of its quickest call. */
    _Atomic uint64_t least_ns;
    /* That the source gives its dynamic and guided loops; 0 if it has none. */
    _Atomic uint64_t least_chunk, most_chunk;
    /* Of the counted calls, each weighted by the calls that it stands for. `busiest` is NaN if a
     * thread counted none of the first event. */
    double weight, busiest, counts[MAX_EVENTS];
    char module[1024];
};

/* A process may hold several copies of libgomp, so each call has its own copy's functions. */
struct runtime {
    int (*level)(void), (*team_size)(void), (*most_threads)(void), (*cancellation)(void);
    void (*barrier)(void), (*set_schedule)(int, int), (*get_schedule)(int *, int *);
};

/* One loading of a module. The program's own name is empty. */
struct mapping {
    uintptr_t base;
    const char *name;
};

struct region {
    _Atomic(void *) body;
    _Atomic(const struct mapping *) mapping;
    struct record *record;
    /* The advice; 0 leaves a setting alone. */
    unsigned threads, bind;
    int schedule, chunk;
    unsigned simulation;
    /* The team that the program asked for last. */
    _Atomic unsigned asked;
};

/* regions.c */
uint64_t now_ns(void);
struct region *known_region(void *body, const struct mapping *mapping);
/* NULL if it cannot be recorded. */
struct region *add_region(void *body, const struct mapping *mapping);
void note_end(uint64_t ns);
void note_lack_of_descriptors(void);
void note_error(const char *action, const char *cause);

/* count_*.c. One call is counted at a time. */
struct counting {
    struct region *region;
    const struct runtime *runtime;
    double weight;
    bool is_simulated;
    int64_t busiest;
    bool one_read_zero;
    /* A thread had to set its counters up, which is no part of the region's time. */
    atomic_bool set_up;
};
/* What this thread has spent on reading counters, which is no part of a region's time either. */
extern THREAD_LOCAL uint64_t reading_ns;
/* Before the team starts. Sets a weight if this call is to be counted. */
void counting_begin(struct counting *counting, uint64_t call);
/* On each thread of the team. */
void counting_enter(struct counting *counting);
void counting_leave(struct counting *counting);
void counting_end(struct counting *counting);
