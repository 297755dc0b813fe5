/* The list of a process's modules, and what each one's relocations say about its OpenMP calls.
 * Whoever changes the list holds a lock. */
#include <link.h>
#include <stdlib.h>
#include <string.h>

#define ENTRY_NAME(name) #name,
static const char *const entry_names[] = {EACH_ENTRY_POINT(ENTRY_NAME)};

enum interface { GOMP, KMP, INTERFACES };
enum { MAX_WITNESSES = 32 };
_Static_assert(sizeof(void *) == 8, "only 64-bit ELF is read");
_Static_assert(BINDINGS <= 64, "a module has one bit for each");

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
    /* It calls functions of LLVM's interface; it is a runtime that defines them. */
    bool uses_kmp, is_runtime;
    bool is_loaded;
    _Atomic(const struct copy *) local[INTERFACES], bound[BINDINGS];
};

/* Those that import an entry point are few, and are searched first. The lists are read without a
 * lock, so nothing in them is ever freed. */
enum { IMPORTERS, OTHERS, LISTS };
static _Atomic(struct module *) modules[LISTS];
atomic_bool may_have_teams, may_need_team;

#define EACH_MODULE(each)                                                                         \
    for (int list = 0; list < LISTS; list++)                                                      \
        for (struct module *each = modules[list]; each; each = each->next)

static int binding_of(int entry)
{
    return entry < KMP_ENTRY ? entry : KMP_ENTRY;
}

static enum interface interface_of(int entry)
{
    return entry < KMP_ENTRY ? GOMP : KMP;
}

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

/* The standard has these do the same outside any parallel region as in a team of one thread. Sections,
 * ordered loops and copyprivate are left out: we would not see that one is open around a region. */
static bool works_without_team(const char *name)
{
    static const char *const starts[] = {
        "GOMP_parallel", "GOMP_loop_", "GOMP_single_start", "GOMP_barrier",
        "GOMP_critical_", "GOMP_atomic_", "omp_get_thread_num", "omp_get_num_threads", "omp_get_max_threads",
        "omp_get_num_procs", "omp_get_wti", "omp_in_parallel", "omp_init_lock", "omp_set_lock",
        "omp_unset_lock", "omp_test_lock", "omp_destroy_lock",
    };
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (!strncmp(name, starts[i], strlen(starts[i])))
            return !strstr(name, "_ordered_");
    return false;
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
        bool is_kmp = !strncmp(name, "__kmpc_", 7), is_own = symbol->st_shndx != SHN_UNDEF;
        if (!is_kmp && (is_own || (strncmp(name, "GOMP_", 5) && strncmp(name, "omp_", 4))))
            continue;
        module->uses_kmp |= is_kmp;
        if (!is_kmp && !works_without_team(name))
            may_need_team = true;
        if (!is_own && !strcmp(name, "__kmpc_fork_teams"))
            may_have_teams = true;
        int entry = 0;
        while (entry < ENTRY_POINTS && strcmp(name, entry_names[entry]))
            entry++;
        uintptr_t target = *(const uintptr_t *)(map->l_addr + relocations[i].r_offset);
        if (entry < ENTRY_POINTS && entry != ENTRY___kmpc_global_thread_num) {
            module->is_runtime |= is_own;
            module->imports |= UINT64_C(1) << binding_of(entry);
            /* A runtime's own calls come from threads that must not wait for the loader. */
            module->eager |= (uint64_t)(is_eager || is_own) << binding_of(entry);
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

static struct module *listed(const struct dl_phdr_info *info)
{
    uintptr_t end, start = extent(info, &end);
    EACH_MODULE(module)
        if (module->start == start && module->end == end && !strcmp(module->mapping.name, info->dlpi_name))
            return module;
    return NULL;
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(uint64_t *)loads = info->dlpi_adds;
    return 1;
}

/* Stops if more has been loaded since `loads`, which may not be relocated yet. */
static int list_module(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    if (info->dlpi_adds != *(uint64_t *)loads)
        return 1;
    uintptr_t end, start = extent(info, &end);
    const struct link_map *map = listed(info) ? NULL : _r_debug.r_map;
    while (map && map->l_name != info->dlpi_name)
        map = map->l_next;
    struct module *module = map ? read_module(map, start, end) : NULL;
    if (module) {
        _Atomic(struct module *) *head = &modules[module->imports ? IMPORTERS : OTHERS];
        module->next = *head;
        *head = module;
    }
    return 0;
}

static int mark_loaded(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct module *module = listed(info);
    if (module)
        module->is_loaded = true;
    return 0;
}

static void unlist_unloaded_modules(void)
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
}
