/* One call of a parallel region, on any runtime. Each runtime's entry points go through these steps:
 *
 *   call_look_up, call_begin, the runtime's own function, call_end
 *
 * If the call is then watched, each thread of its team runs the body between call_enter and
 * call_leave. */
#include "bindings.h"

enum watch { UNWATCHED, FOR_MARKERS, SAMPLED };

struct call {
    const struct copy *copy;
    struct region *region, *outer;
    struct counting counting;
    enum watch watch;
    /* Of regions that the program's own threads run side by side, only one is counted. */
    bool is_nested, is_foremost, changed_schedule, was_first_thread;
    enum phase outer_phase;
    int schedule, chunk;
    uint64_t began_ns, team_size;
    /* Of the thread that starts it, if it is nested in a counted marker. */
    atomic_uint *missed_teams;
};

/* 0 leaves one to the runtime. Both runtimes number `bind` as omp_proc_bind_t does. */
struct team {
    unsigned threads, bind;
};

/* This thread runs a region's body by itself, of which the runtime knows nothing. */
extern THREAD_LOCAL bool is_teamless;

/* Finds the runtime that the program meant to call, and the region, which is known by the address
 * `code` in `module`. Nothing is timed yet. */
void call_look_up(struct call *call, int entry, struct module *module, void *code, void *return_address);
/* Takes the program's own clauses, and returns the team to start. */
struct team call_begin(struct call *call, struct team own);
void call_enter(struct call *call);
void call_leave(struct call *call);
void call_end(struct call *call);

void note_clauses(struct region *region, uint64_t clauses);
/* `schedule` is RUNTIME, DYNAMIC, GUIDED, or 0 for static. The loop ends before `to`, and its bounds
 * wrap around as an unsigned loop's do. */
void note_loop(int schedule, uint64_t from, uint64_t to, uint64_t step, uint64_t chunk);
