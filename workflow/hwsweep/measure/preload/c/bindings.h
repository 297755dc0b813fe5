/* Which copy of libgomp a call was meant for.
 *
 * A process may hold several copies, as Python's wheels bring. A module's other OpenMP calls do not
 * pass through us, so ours must reach the same copy, or each thread takes itself to be alone and
 * does all the work. The loader takes the first global copy as of the time of binding, and failing
 * that, the first among the dependencies of the library that was opened. It binds when it loads the
 * module or, if that is lazy, at each function's first call. This file does the same. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "modules.h"

/* The functions that a look-up finds in one scope. */
struct copy {
    struct runtime runtime;
    void *function[ENTRY_POINTS];
};

static _Atomic(const struct copy *) global_copy;
/* Never held during dlopen or dlsym, which wait for other threads' constructors. */
static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;
/* How many threads are in dlclose. Meanwhile the lists may hold a module that has gone. */
static atomic_int closing;

/* NULL if that scope has no OpenMP runtime. */
static const struct copy *copy_in(void *scope)
{
    struct copy *copy = dlsym(scope, "omp_get_level") ? malloc(sizeof *copy) : NULL;
    if (!copy)
        return NULL;
    copy->runtime = (struct runtime){
        .level = dlsym(scope, "omp_get_level"),
        .team_size = dlsym(scope, "omp_get_num_threads"),
        .most_threads = dlsym(scope, "omp_get_max_threads"),
        .cancellation = dlsym(scope, "omp_get_cancellation"),
        .barrier = dlsym(scope, "GOMP_barrier"),
        .set_schedule = dlsym(scope, "omp_set_schedule"),
        .get_schedule = dlsym(scope, "omp_get_schedule"),
    };
    for (int entry = 0; entry < ENTRY_POINTS; entry++)
        copy->function[entry] = dlsym(scope, entry_names[entry]);
    return copy;
}

static struct module *home_of(const struct copy *copy)
{
    return module_at((uintptr_t)copy->runtime.level);
}

static bool was_bound_elsewhere(const struct module *module, const struct module *home)
{
    for (int i = 0; i < module->witness_count; i++)
        if (home->start <= module->witnesses[i] && module->witnesses[i] < home->end)
            return false;
    return module->witness_count;
}

/* A copy may become global long after it was loaded, so the order of loading is the last resort. */
static bool was_loaded_before(const struct module *module, const struct copy *global)
{
    const struct module *home = home_of(global);
    if (!home || module->witness_count)
        return !home || was_bound_elsewhere(module, home);
    EACH_MODULE(later)
        if (later->order > module->order && was_bound_elsewhere(later, home))
            return true;
    return module->order < home->order;
}

/* The first binding stays. An old copy may lack a function. */
static void bind(struct module *module, int entry, const struct copy *first, const struct copy *second)
{
    const struct copy *none = NULL, *copy = first && first->function[entry] ? first : second;
    if (copy && copy->function[entry])
        atomic_compare_exchange_strong(&module->bound[entry], &none, copy);
}

static void forget_if_unloaded(_Atomic(const struct copy *) *copy)
{
    const struct copy *held = *copy;
    if (held && !home_of(held))
        *copy = NULL;
}

/* Another module may come to lie at the same address, and be bound to another copy. */
static void forget_unloaded_modules(void)
{
    pthread_mutex_lock(&listing);
    unlist_unloaded_modules();
    forget_if_unloaded(&global_copy);
    for (struct module *module = modules[IMPORTERS]; module; module = module->next) {
        forget_if_unloaded(&module->local);
        for (int entry = 0; entry < ENTRY_POINTS; entry++)
            forget_if_unloaded(&module->bound[entry]);
    }
    pthread_mutex_unlock(&listing);
}

static int close_library(void *handle)
{
    __typeof__(&dlclose) real = dlsym(RTLD_NEXT, "dlclose");
    closing++;
    int result = real(handle);
    if (modules[OTHERS])
        forget_unloaded_modules();
    closing--;
    return result;
}

EXPORTED int dlclose(void *handle)
{
    return close_library(handle);
}

static void prepare(struct module *module)
{
    const struct copy *global = global_copy;
    if (*module->opened) {
        /* Another thread may have closed either since. */
        void *scope = dlopen(module->opened, RTLD_NOLOAD | RTLD_LAZY);
        if (!scope && !(scope = dlopen(module->mapping.name, RTLD_NOLOAD | RTLD_LAZY)))
            return;
        module->local = copy_in(scope);
        close_library(scope);
    }
    bool is_local = !global || was_loaded_before(module, global);
    for (int entry = 0; entry < ENTRY_POINTS; entry++)
        if (module->eager >> entry & 1)
            bind(module, entry, is_local ? module->local : global, is_local ? global : module->local);
    module->is_prepared = true;
}

/* Makes every look-up that the modules loaded so far can need. */
static void survey_modules(void)
{
    int program_errno = errno;
    /* The C library closes its own modules without dlclose. */
    forget_unloaded_modules();
    bool has_global, is_stale;
    do {
        uint64_t loads;
        dl_iterate_phdr(count_loads, &loads);
        /* This also waits until another thread has finished loading any that were counted. */
        has_global = dlsym(RTLD_NEXT, "omp_get_level");
        pthread_mutex_lock(&listing);
        is_stale = dl_iterate_phdr(list_module, &loads);
        pthread_mutex_unlock(&listing);
    } while (is_stale);
    if (has_global && !global_copy)
        global_copy = copy_in(RTLD_NEXT);
    for (struct module *module = modules[IMPORTERS]; module; module = module->next)
        if (!module->is_prepared)
            prepare(module);
    /* The program must not find an error of ours. */
    dlerror();
    errno = program_errno;
}

/* A team's threads leave the loader alone. It would take their time, and would never answer if the
 * region runs in a library's constructor. */
static void survey_unless_in_team(const struct module *module)
{
    const struct copy *local = module ? module->local : NULL, *global = global_copy;
    if (!(local && local->runtime.level()) && !(global && global->runtime.level()))
        survey_modules();
}

static inline struct module *known_module_at(void *address)
{
    if (closing)
        forget_unloaded_modules();
    struct module *module = module_at((uintptr_t)address);
    if (!module || (module->imports && !module->is_prepared)) {
        survey_modules();
        module = module_at((uintptr_t)address);
    }
    return module;
}

static bool imports(const struct module *module, int entry)
{
    return module && module->imports >> entry & 1;
}

static const struct copy *find_copy(int entry, struct module *module, void *return_address)
{
    /* Not so if a library starts other modules' code, as a thread pool may. */
    if (!imports(module, entry))
        module = known_module_at(return_address);
    for (struct module *other = modules[IMPORTERS]; other && !imports(module, entry); other = other->next)
        module = other;
    bool is_imported = imports(module, entry);
    if (is_imported && !module->bound[entry]) {
        survey_unless_in_team(module);
        bind(module, entry, global_copy, module->local);
    }
    const struct copy *copy = is_imported ? module->bound[entry] : NULL;
    if (!copy && !global_copy)
        survey_modules();
    if ((copy = copy ? copy : global_copy) && copy->function[entry])
        return copy;
    /* As the loader would end it. */
    fprintf(stderr, "%s: symbol lookup error: undefined symbol: %s\n", program_invocation_name,
            entry_names[entry]);
    _exit(127);
}

/* `module` holds the code that is handed to libgomp, and so is right even after a tail call. */
static inline const struct copy *copy_for(int entry, struct module *module, void *return_address)
{
    const struct copy *copy = module ? module->bound[entry] : NULL;
    return copy ? copy : find_copy(entry, module, return_address);
}

static void unlock_in_child(void)
{
    listing = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    closing = 0;
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, unlock_in_child);
}
