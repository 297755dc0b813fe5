/* Recording and steering the calls of parallel regions. */
#include "preload.h"

#include "calls.h"

#include <stddef.h>

/* Of the thread that started it: the region whose loops are now met. */
static THREAD_LOCAL struct region *current;
static THREAD_LOCAL bool is_first_thread;
THREAD_LOCAL bool is_teamless;
THREAD_LOCAL uint64_t reading_ns;
static atomic_bool region_is_running;

bool is_in_region(void)
{
    return current;
}

static bool is_nested(const struct call *call)
{
    return is_teamless || call->copy->runtime.level();
}

void note_clauses(struct region *region, uint64_t clauses)
{
    if ((region->record->clauses & clauses) != clauses)
        region->record->clauses |= clauses;
}

void note_loop(int schedule, uint64_t from, uint64_t to, uint64_t step, uint64_t chunk)
{
    if (!current || !current->is_timed || !schedule)
        return;
    struct record *record = current->record;
    note_clauses(current, schedule);
    if (schedule != RUNTIME) {
        if (!record->least_chunk || chunk < record->least_chunk)
            record->least_chunk = chunk;
        if (chunk > record->most_chunk)
            record->most_chunk = chunk;
        return;
    }
    int64_t count = step ? (int64_t)((double)(int64_t)(to - from) / (double)(int64_t)step) : 0;
    if (count > 0)
        record->iterations += (uint64_t)count;
}

void call_enter(struct call *call)
{
    bool is_first = call->watch == SAMPLED && is_first_thread;
    if (call->missed_teams && call->copy->runtime.team_size() > 1)
        ++*call->missed_teams;
    if (is_first)
        call->team_size = (uint64_t)call->copy->runtime.team_size();
    if (is_first && call->team_size > call->region->record->threads)
        call->region->record->threads = call->team_size;
    if (call->counting.weight || call->counting.is_for_markers)
        counting_enter(&call->counting);
    if (is_first && call->counting.set_up) {
        call->began_ns = now_ns();
        reading_ns = 0;
    }
    if (call->is_foremost)
        balance_enter();
}

void call_leave(struct call *call)
{
    if (call->is_foremost)
        pause_work();
    if (call->counting.weight || call->counting.is_for_markers)
        counting_leave(&call->counting);
    if (call->watch == SAMPLED && is_first_thread)
        call->began_ns += reading_ns;
    if (call->watch == SAMPLED || call->counting.is_for_markers)
        reading_ns = 0;
}

static void prepare_watching(struct call *call)
{
    call->counting = (struct counting){.region = call->region, .runtime = &call->copy->runtime};
    call->team_size = 0;
    call->missed_teams = NULL;
}

static void prepare_markers(struct call *call, unsigned asked)
{
    /* A runtime keeps at least the threads of the last team that had several. */
    static THREAD_LOCAL unsigned kept;
    if (asked > 1 && (asked != kept || counted_markers)) {
        counting_for_markers(&call->counting, asked, asked > kept);
        kept = asked;
    }
}

static void begin_untimed(struct call *call, unsigned threads)
{
    prepare_watching(call);
    if (!is_nested(call))
        prepare_markers(call, threads ? threads : (unsigned)call->copy->runtime.most_threads());
    else if (counted_markers)
        call->missed_teams = &missed_teams;
    if (call->counting.is_for_markers || call->missed_teams)
        call->watch = FOR_MARKERS;
}

static void steer(struct call *call, unsigned arm, struct team *team)
{
    struct region *region = call->region;
    const struct setting *to = &region->settings[arm < region->arms ? arm : 0];
    /* A program may rest on its own clause, and may have sized its arrays by the most threads. */
    if (to->threads && !team->threads) {
        unsigned most = to->threads == 1 ? 1 : (unsigned)call->copy->runtime.most_threads();
        /* Asking for the team that it gets anyway would only take time. */
        team->threads = to->threads == 1 || to->threads < most ? to->threads : 0;
        if (region->is_timed)
            ++*(to->threads > most ? &region->record->capped_calls : &region->record->steered_calls);
    }
    if (!team->bind)
        team->bind = to->bind;
    if ((call->changed_schedule = to->schedule)) {
        call->copy->runtime.get_schedule(&call->schedule, &call->chunk);
        call->copy->runtime.set_schedule(to->schedule, to->chunk);
    }
}

void call_look_up(struct call *call, int entry, struct module *module, void *code, void *return_address)
{
    struct region *region = known_region(code, mapping_of(module));
    if (!region) {
        /* It may run loops and tasks of modules that were loaded since. */
        survey_unless_in_team(module);
        module = known_module_at(code);
        region = add_region(code, mapping_of(module));
    }
    /* Clearing the whole of it would double the cost of steering. */
    call->copy = copy_for(entry, module, return_address);
    call->region = region;
    call->watch = UNWATCHED;
    call->is_nested = call->is_foremost = call->changed_schedule = false;
    call->outer = current;
    call->outer_phase = phase;
    current = region;
    phase = UNMEASURED;
}

struct team call_begin(struct call *call, struct team team)
{
    struct region *region = call->region;
    if (!region || !region->is_timed) {
        if (region && region->arms && !is_nested(call))
            steer(call, 0, &team);
        if (is_recorded(MARKERS))
            begin_untimed(call, team.threads);
        return team;
    }
    note_clauses(region, (team.threads ? NUM_THREADS : 0) | (team.bind ? PROC_BIND : 0)
                             | (call->copy->is_llvm ? LIBOMP : 0));
    /* A nested region's time and counts are its outer region's. */
    if ((call->is_nested = is_nested(call))) {
        region->record->nested_calls++;
        if (counted_markers)
            begin_untimed(call, team.threads);
        return team;
    }
    prepare_watching(call);
    uint64_t number = region->record->calls++;
    unsigned asked = team.threads ? team.threads : (unsigned)call->copy->runtime.most_threads();
    if (region->asked != asked && atomic_exchange(&region->asked, asked))
        note_clauses(region, VARYING_TEAM);
    call->is_foremost = !atomic_exchange(&region_is_running, true);
    unsigned arm = call->is_foremost && region->timeline ? epoch_begin_call() : 0;
    if (region->arms)
        steer(call, arm, &team);
    if (call->is_foremost)
        counting_begin(&call->counting, number);
    else
        note_clauses(region, SIDE_BY_SIDE);
    prepare_markers(call, asked);
    /* Under the simulator, watching adds to the counts, so only the first call is watched. */
    bool is_sampled = call->counting.weight ? !(call->counting.is_simulated && number) : !(number & (number - 1));
    if (is_sampled || call->counting.is_for_markers) {
        call->watch = SAMPLED;
        if (call->is_foremost)
            balance_begin();
    }
    call->was_first_thread = is_first_thread;
    is_first_thread = true;
    call->began_ns = now_ns();
    return team;
}

void call_end(struct call *call)
{
    current = call->outer;
    phase = call->outer_phase;
    if (call->changed_schedule)
        call->copy->runtime.set_schedule(call->schedule, call->chunk);
    if (!call->region || !call->region->is_timed || call->is_nested)
        return;
    uint64_t ended_ns = now_ns(), ns = ended_ns - call->began_ns;
    is_first_thread = call->was_first_thread;
    if (call->counting.weight)
        counting_end(&call->counting);
    struct record *record = call->region->record;
    if (call->is_foremost) {
        if (call->watch == SAMPLED)
            balance_end(record, call->team_size);
        if (call->region->timeline)
            epoch_end_call(call->region->timeline, ns, ended_ns);
        atomic_store_explicit(&region_is_running, false, memory_order_release);
    }
    record->ns += ns;
    if (!record->least_ns || ns < record->least_ns)
        record->least_ns = ns;
    if (headers[REGIONS])
        headers[REGIONS]->ended_ns = ended_ns;
}
