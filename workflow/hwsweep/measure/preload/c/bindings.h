/* Which copy of libgomp a call was meant for.
 *
 * A process may hold several copies, as Python's wheels bring. A module's other OpenMP calls do not
 * pass through us, so ours must reach the same copy, or each thread takes itself to be alone and
 * does all the work. The loader takes the first global copy as of the time of binding, and failing
 * that, the first among the dependencies of the library that was opened. It binds when it loads the
 * module or, if that is lazy, at each function's first call. This file does the same. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "entry_points.h"

enum { MAX_WITNESSES = 32 };
_Static_assert(sizeof(void *) == 8, "only 64-bit ELF is read");
_Static_assert(ENTRY_POINTS <= 64, "a module has one bit for each");

/* The functions that a look-up finds in one scope. */
struct copy {
    struct runtime runtime;
    void *function[ENTRY_POINTS];
};

struct module {
    _Atomic(struct module *) next;
    struct mapping mapping;
    uintptr_t start, end;
    /* Grows with the time of loading. */
    uint64_t order;
    /* The library whose opening loaded it, which may be itself. Empty for the program. */
    char *opened;
    /* Bits of the entry points that it calls, and of those that were bound as it was loaded. */
    uint64_t imports, eager;
    /* Where its other OpenMP calls were bound as it was loaded. */
    uintptr_t witnesses[MAX_WITNESSES];
    int witness_count;
    atomic_bool is_prepared;
    bool is_loaded;
    _Atomic(const struct copy *) local, bound[ENTRY_POINTS];
};

/* Those that import an entry point are few, and are searched first. The lists are read without a
 * lock, so nothing in them is ever freed. */
enum { IMPORTERS, OTHERS, LISTS };
static _Atomic(struct module *) modules[LISTS];
static _Atomic(const struct copy *) global_copy;
/* Never held during dlopen or dlsym, which wait for other threads' constructors. */
static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;

#define EACH_MODULE(each)                                                                         \
    for (int list = 0; list < LISTS; list++)                                                      \
        for (struct module *each = modules[list]; each; each = each->next)

static struct module *module_at(uintptr_t address)
{
    EACH_MODULE(module)
        if (module->start <= address && address < module->end)
            return module;
    return NULL;
}

static uintptr_t dynamic_value(const struct link_map *map, long tag)
{
    for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader relocates these only where the section is writable. */
static const void *dynamic_pointer(const struct link_map *map, long tag)
{
    uintptr_t value = dynamic_value(map, tag);
    return (const void *)(value && value < map->l_addr ? map->l_addr + value : value);
}

static void read_relocations(struct module *module, const struct link_map *map, long table,
                             long size, bool is_eager)
{
    const Elf64_Rela *relocations = dynamic_pointer(map, table);
    const Elf64_Sym *symbols = dynamic_pointer(map, DT_SYMTAB);
    const char *strings = dynamic_pointer(map, DT_STRTAB);
    for (size_t i = 0; i < dynamic_value(map, size) / sizeof *relocations; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        const char *name = strings + symbol->st_name;
        if (symbol->st_shndx != SHN_UNDEF || (strncmp(name, "GOMP_", 5) && strncmp(name, "omp_", 4)))
            continue;
        int entry = 0;
        while (entry < ENTRY_POINTS && strcmp(name, entry_names[entry]))
            entry++;
        uintptr_t target = *(const uintptr_t *)(map->l_addr + relocations[i].r_offset);
        if (entry < ENTRY_POINTS) {
            module->imports |= UINT64_C(1) << entry;
            module->eager |= (uint64_t)is_eager << entry;
        } else if (is_eager && target && module->witness_count < MAX_WITNESSES) {
            module->witnesses[module->witness_count++] = target;
        }
    }
}

static bool needs(const struct link_map *map, const struct link_map *library)
{
    const char *strings = dynamic_pointer(map, DT_STRTAB);
    const char *soname = dynamic_pointer(library, DT_STRTAB);
    soname += dynamic_value(library, DT_SONAME);
    for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag; entry++) {
        if (entry->d_tag != DT_NEEDED)
            continue;
        const char *name = strings + entry->d_un.d_val;
        if (!strcmp(name, soname) || !strcmp(basename(name), basename(library->l_name)))
            return true;
    }
    return false;
}

static const struct link_map *opened_for(const struct link_map *library)
{
    for (const struct link_map *map = _r_debug.r_map; map != library; map = map->l_next)
        if (needs(map, library))
            return opened_for(map);
    return library;
}

static struct module *read_module(const struct link_map *map, uintptr_t start, uintptr_t end)
{
    static uint64_t order;
    struct module *module = malloc(sizeof *module);
    if (!module)
        return NULL;
    *module = (struct module){.mapping = {map->l_addr, strdup(map->l_name)}, .start = start, .end = end,
                              .order = order++};
    /* The loader fills the table's second word only if it is to be called back. */
    const uintptr_t *offset_table = dynamic_pointer(map, DT_PLTGOT);
    read_relocations(module, map, DT_JMPREL, DT_PLTRELSZ, !(offset_table && offset_table[1]));
    read_relocations(module, map, DT_RELA, DT_RELASZ, true);
    module->opened = module->imports ? strdup(opened_for(map)->l_name) : NULL;
    return module;
}

static uintptr_t extent(const struct dl_phdr_info *info, uintptr_t *end)
{
    uintptr_t start = *end = 0;
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD) {
            start = *end ? start : info->dlpi_addr + segment->p_vaddr;
            *end = info->dlpi_addr + segment->p_vaddr + segment->p_memsz;
        }
    return start;
}

static int count_module(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)info, (void)size;
    ++*(int *)count;
    return 0;
}

static int list_module(struct dl_phdr_info *info, size_t size, void *remaining)
{
    (void)size;
    uintptr_t end, start = extent(info, &end);
    const struct link_map *map = module_at(start) ? NULL : _r_debug.r_map;
    while (map && map->l_name != info->dlpi_name)
        map = map->l_next;
    struct module *module = map ? read_module(map, start, end) : NULL;
    if (module) {
        _Atomic(struct module *) *head = &modules[module->imports ? IMPORTERS : OTHERS];
        module->next = *head;
        *head = module;
    }
    return !--*(int *)remaining;
}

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

static int real_dlclose(void *handle)
{
    return ((__typeof__(&dlclose))dlsym(RTLD_NEXT, "dlclose"))(handle);
}

static void prepare(struct module *module)
{
    const struct copy *global = global_copy;
    void *scope = module->opened && *module->opened ? dlopen(module->opened, RTLD_NOLOAD | RTLD_LAZY) : NULL;
    if (scope) {
        module->local = copy_in(scope);
        real_dlclose(scope);
    }
    bool is_local = !global || was_loaded_before(module, global);
    for (int entry = 0; entry < ENTRY_POINTS; entry++)
        if (module->eager >> entry & 1)
            bind(module, entry, is_local ? module->local : global, is_local ? global : module->local);
    module->is_prepared = true;
}

static int mark_loaded(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    uintptr_t end;
    struct module *module = module_at(extent(info, &end));
    if (module && module->end == end && !strcmp(module->mapping.name, info->dlpi_name))
        module->is_loaded = true;
    return 0;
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
    EACH_MODULE(module)
        module->is_loaded = false;
    dl_iterate_phdr(mark_loaded, NULL);
    for (int list = 0; list < LISTS; list++)
        for (_Atomic(struct module *) *link = &modules[list]; *link;) {
            struct module *module = *link;
            if (module->is_loaded)
                link = &module->next;
            else
                *link = module->next;
        }
    forget_if_unloaded(&global_copy);
    for (struct module *module = modules[IMPORTERS]; module; module = module->next) {
        forget_if_unloaded(&module->local);
        for (int entry = 0; entry < ENTRY_POINTS; entry++)
            forget_if_unloaded(&module->bound[entry]);
    }
}

/* Makes every look-up that the modules loaded so far can need. */
static void survey_modules(void)
{
    int program_errno = errno, count = 0;
    dl_iterate_phdr(count_module, &count);
    /* This also waits until another thread has finished loading any that were counted. */
    bool has_global = dlsym(RTLD_NEXT, "omp_get_level");
    pthread_mutex_lock(&listing);
    /* The C library closes its own modules without dlclose. */
    forget_unloaded_modules();
    dl_iterate_phdr(list_module, &count);
    pthread_mutex_unlock(&listing);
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

EXPORTED int dlclose(void *handle)
{
    int result = real_dlclose(handle);
    if (modules[OTHERS]) {
        pthread_mutex_lock(&listing);
        forget_unloaded_modules();
        pthread_mutex_unlock(&listing);
    }
    return result;
}

static void unlock_in_child(void)
{
    listing = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, unlock_in_child);
}
