/* Which copy of an OpenMP runtime a call was meant for.
 *
 * A process may hold several copies, as Python's wheels bring. A module's other OpenMP calls do not
 * pass through us, so ours must reach the same copy, or each thread takes itself to be alone and
 * does all the work. The loader takes the first global copy as of the time of binding, and failing
 * that, the first among the dependencies of the library that was opened. It binds when it loads the
 * module or, if that is lazy, at each function's first call. This file does the same. */
#include "preload.h"

#include "bindings.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "modules.h"

static const char *const telling_names[INTERFACES] = {[GOMP] = "omp_get_level", [KMP] = "__kmpc_fork_call"};
static _Atomic(const struct copy *) global_copies[INTERFACES];
/* Never held during dlopen or dlsym, which wait for other threads' constructors. */
static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;
/* How many threads are in dlclose. Meanwhile the lists may hold a module that has gone. */
static atomic_int closing;

/* LLVM's and Intel's symbols have this version, which passes over a libgomp that comes first. */
static void *find(void *scope, enum interface interface, const char *name)
{
    void *found = interface == KMP ? dlvsym(scope, name, "VERSION") : NULL;
    return found ? found : dlsym(scope, name);
}

/* NULL if that scope has no runtime with this interface. */
static const struct copy *copy_in(void *scope, enum interface interface)
{
    struct copy *copy = dlsym(scope, telling_names[interface]) ? calloc(1, sizeof *copy) : NULL;
    if (!copy)
        return NULL;
    copy->runtime = (struct runtime){
        .level = find(scope, interface, "omp_get_level"),
        .team_size = find(scope, interface, "omp_get_num_threads"),
        .most_threads = find(scope, interface, "omp_get_max_threads"),
        .cancellation = find(scope, interface, "omp_get_cancellation"),
        .barrier = find(scope, interface, "GOMP_barrier"),
        .set_schedule = find(scope, interface, "omp_set_schedule"),
        .get_schedule = find(scope, interface, "omp_get_schedule"),
    };
    copy->thread_number = find(scope, interface, "omp_get_thread_num");
    copy->teams = find(scope, interface, "omp_get_num_teams");
    const struct module *llvm = module_at((uintptr_t)dlsym(scope, telling_names[KMP]));
    copy->is_llvm = interface == KMP || (llvm && llvm == module_at((uintptr_t)copy->runtime.level));
    for (int entry = 0; entry < ENTRY_POINTS; entry++)
        if (interface_of(entry) == interface)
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
static bool was_loaded_before(const struct module *module, const struct copy *global, enum interface interface)
{
    const struct module *home = home_of(global);
    if (!home || module->witness_count)
        return !home || was_bound_elsewhere(module, home);
    EACH_MODULE(later)
        if (later->order > module->order && later->uses_kmp == (interface == KMP) && was_bound_elsewhere(later, home))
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
    for (int interface = 0; interface < INTERFACES; interface++)
        forget_if_unloaded(&global_copies[interface]);
    for (struct module *module = modules[IMPORTERS]; module; module = module->next) {
        for (int interface = 0; interface < INTERFACES; interface++)
            forget_if_unloaded(&module->local[interface]);
        for (int entry = 0; entry < BINDINGS; entry++)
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
    if (*module->opened) {
        /* Another thread may have closed either since. */
        void *scope = dlopen(module->opened, RTLD_NOLOAD | RTLD_LAZY);
        if (!scope && !(scope = dlopen(module->mapping.name, RTLD_NOLOAD | RTLD_LAZY)))
            return;
        for (int interface = 0; interface < INTERFACES; interface++)
            module->local[interface] = copy_in(scope, interface);
        close_library(scope);
    }
    for (int entry = 0; entry < BINDINGS; entry++) {
        if (!(module->eager >> entry & 1))
            continue;
        enum interface interface = interface_of(entry);
        const struct copy *global = global_copies[interface], *local = module->local[interface];
        bool is_local = !global || was_loaded_before(module, global, interface);
        bind(module, entry, is_local ? local : global, is_local ? global : local);
    }
    module->is_prepared = true;
}

/* Makes every look-up that the modules loaded so far can need. */
static void survey_modules(void)
{
    int program_errno = errno;
    /* The C library closes its own modules without dlclose. */
    forget_unloaded_modules();
    bool has_global[INTERFACES], is_stale;
    do {
        uint64_t loads;
        dl_iterate_phdr(count_loads, &loads);
        /* This also waits until another thread has finished loading any that were counted. */
        for (int interface = 0; interface < INTERFACES; interface++)
            has_global[interface] = dlsym(RTLD_NEXT, telling_names[interface]);
        pthread_mutex_lock(&listing);
        is_stale = dl_iterate_phdr(list_module, &loads);
        pthread_mutex_unlock(&listing);
    } while (is_stale);
    for (int interface = 0; interface < INTERFACES; interface++)
        if (has_global[interface] && !global_copies[interface])
            global_copies[interface] = copy_in(RTLD_NEXT, interface);
    for (struct module *module = modules[IMPORTERS]; module; module = module->next)
        if (!module->is_prepared)
            prepare(module);
    /* The program must not find an error of ours. */
    dlerror();
    errno = program_errno;
}

/* Asking LLVM's runtime for its level would start it, and a second one that starts ends the program. */
static bool is_in_team_of(const struct copy *copy)
{
    return copy && (copy->is_llvm ? is_in_region() || copy->thread_number() : copy->runtime.level());
}

/* A team's threads leave the loader alone. It would take their time, and would never answer if the
 * region runs in a library's constructor. */
void survey_unless_in_team(const struct module *module)
{
    for (int interface = 0; interface < INTERFACES; interface++)
        if ((module && is_in_team_of(module->local[interface])) || is_in_team_of(global_copies[interface]))
            return;
    survey_modules();
}

inline struct module *known_module_at(void *address)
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

const struct mapping *mapping_of(const struct module *module)
{
    return module ? &module->mapping : NULL;
}

bool is_runtime(const struct module *module)
{
    return module && module->is_runtime;
}

static bool imports(const struct module *module, int entry)
{
    return module && module->imports >> entry & 1;
}

static __attribute__((noinline)) const struct copy *find_copy(int entry, struct module *module, void *return_address)
{
    _Atomic(const struct copy *) *global = &global_copies[interface_of(entry)];
    /* Not so if a library starts other modules' code, as a thread pool may. */
    if (!imports(module, entry))
        module = known_module_at(return_address);
    for (struct module *other = modules[IMPORTERS]; other && !imports(module, entry); other = other->next)
        module = other;
    bool is_imported = imports(module, entry);
    if (is_imported && !module->bound[entry]) {
        survey_unless_in_team(module);
        bind(module, entry, *global, module->local[interface_of(entry)]);
    }
    const struct copy *copy = is_imported ? module->bound[entry] : NULL;
    if (!copy && !*global)
        survey_modules();
    if ((copy = copy ? copy : *global) && copy->function[entry])
        return copy;
    /* As the loader would end it. */
    fprintf(stderr, "%s: symbol lookup error: undefined symbol: %s\n", program_invocation_name,
            entry_names[entry]);
    _exit(127);
}

const struct copy *copy_for(int entry, struct module *module, void *return_address)
{
    const struct copy *copy = module ? module->bound[binding_of(entry)] : NULL;
    return copy ? copy : find_copy(binding_of(entry), module, return_address);
}

const struct copy *copy_at(int entry, void *address, void *return_address)
{
    return copy_for(entry, address ? known_module_at(address) : NULL, return_address);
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
