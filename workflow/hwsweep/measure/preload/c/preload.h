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

enum { MAX_REGIONS = 4096, MAX_LANES = 65536, MAX_EVENTS = 64, MAX_EPOCHS = 256, NAME_BYTES = 256 };
/* Bits of `clauses`. */
enum { RUNTIME = 1, DYNAMIC = 2, GUIDED = 4, NUM_THREADS = 8, PROC_BIND = 16, VARYING_TEAM = 32,
       SIDE_BY_SIDE = 64, LIBOMP = 128, SERIALIZED = 256 };

struct header {
    uint64_t records, started_ns, ended_ns;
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

/* One thread's calls of one marker. It fills whole cache lines, as the header does. */
struct lane {
    uint64_t number, calls, ns, ended_ns;
    /* Begins that have had no end so far, and ends that had no begin. */
    uint64_t depth, stray_ends;
    /* It met another thread inside the marker. */
    uint64_t is_shared;
    /* Of the counted calls: those outside any team, and the nested teams that started in them. */
    uint64_t serial_calls, missed_teams;
    /* As in a region's record. `others_ns` is the CPU time of threads that were not counted. */
    double weight, busiest, others_ns, counts[MAX_EVENTS];
    /* Its true length, which may be more than is kept. */
    uint64_t name_bytes;
    char name[NAME_BYTES], padding[24];
};
_Static_assert(sizeof(struct lane) % 128 == 0 && sizeof(struct header) % 128 == 0, "see above");

/* A region's calls in each epoch of a run. */
struct timeline {
    uint64_t offset, module_bytes;
    struct {
        /* `first_call` is the epoch's, among the calls of all regions. */
        uint64_t first_call, calls, ns;
    } epochs[MAX_EPOCHS];
};

/* 0 leaves one alone. */
struct setting {
    unsigned threads, bind;
    int schedule, chunk;
};

/* A process may hold several runtimes, so each call has its own copy's functions. */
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
    /* Not so if only markers or steering are wanted. */
    bool is_timed;
    /* NULL unless the run has epochs. */
    struct timeline *timeline;
    /* One for each arm. It has no arms if it is not steered. */
    struct setting *settings;
    unsigned arms, simulation;
    /* The team that the program asked for last. */
    _Atomic unsigned asked;
};

struct other_threads {
    int64_t threads, living_ns, ended_ns;
};

/* What a thread keeps to itself about a marker, and about its open call. */
struct visit {
    struct marker *marker;
    struct lane *lane;
    uint64_t depth, inherited_depth, began_ns;
    bool is_announced, is_counted, is_serial;
    unsigned missed_teams;
    /* For count_simulated.c. */
    unsigned simulation;
    char thread_label[80], process_label[80];
    /* For count_papi.c. */
    struct other_threads others;
    long long busiest, before[MAX_EVENTS];
};

/* records.c */
enum { REGIONS, MARKERS, EPOCHS, FILES };
/* NULL until the file has a record. */
extern struct header *headers[FILES];
uint64_t now_ns(void);
bool is_recorded(int kind);
/* NULL if there is none. The caller holds a lock, fills it, and then counts it in the header. */
void *next_record(int kind);
void note_lack_of_descriptors(void);
void note_error(const char *action, const char *cause);

/* calls.c: whether this thread has started one that is still running. */
bool is_in_region(void);

/* balance.c */
enum phase { UNMEASURED, WORKING, WAITING };
extern THREAD_LOCAL enum phase phase;
/* On the thread that starts the team. */
void balance_begin(void);
void balance_end(struct record *record, uint64_t team_size);
/* On each thread of the team, which is then WORKING until it pauses. */
void balance_enter(void);
void pause_work(void);
void resume_work(void);
/* What to hand to the runtime in place of a task's function. */
void *timed_task(void *function);

/* markers.c */
/* What this thread has spent on our own work, which is no part of a marker's time. */
extern THREAD_LOCAL uint64_t overhead_ns;
/* How many counted calls this thread has open, and the nested teams that it started in such. */
extern THREAD_LOCAL unsigned counted_markers;
extern THREAD_LOCAL atomic_uint missed_teams;
/* Of any OpenMP runtime. */
bool is_in_team(void);
/* Once for each marker, for up to a second. */
void await_second_thread(struct visit *visit);

/* regions.c */
struct region *known_region(void *body, const struct mapping *mapping);
/* NULL if it cannot be recorded. */
struct region *add_region(void *body, const struct mapping *mapping);

/* steering.c */
void take_settings(struct region *region);

/* epochs.c. NULL if the run has no epochs. The caller holds the lock on the regions' table. */
struct timeline *new_timeline(const struct record *place);
/* Round each foremost call of a region that has a timeline. Returns the arm. */
unsigned epoch_begin_call(void);
void epoch_end_call(struct timeline *timeline, uint64_t ns, uint64_t ended_ns);

/* count_*.c. One call of a region is counted at a time. */
struct counting {
    struct region *region;
    const struct runtime *runtime;
    double weight;
    int64_t busiest, busiest_in_marker;
    bool is_simulated, one_read_zero;
    /* A thread had to set its counters up, which is no part of the region's time. */
    atomic_bool set_up;
    atomic_int arrivals;
    /* Markers need the team's counts, or its new threads set up. */
    bool is_for_markers, is_in_marker, may_set_up;
    /* Where the thread that starts the team then keeps its workers' counts. */
    struct teams *starter;
};
/* What this thread has spent on reading counters, which is no part of a region's time either. */
extern THREAD_LOCAL uint64_t reading_ns;
/* Before the team starts. Sets a weight if this call is to be counted. */
void counting_begin(struct counting *counting, uint64_t call);
/* Before the team starts. May set `is_for_markers`. */
void counting_for_markers(struct counting *counting, unsigned team_size, bool has_grown);
/* On each thread of the team, if either of those asks for it. */
void counting_enter(struct counting *counting);
void counting_leave(struct counting *counting);
void counting_end(struct counting *counting);
/* On the thread that calls the marker. Only a call for which the first says so gets the second. */
bool marker_counting_begin(struct visit *visit);
void marker_counting_end(struct visit *visit);
