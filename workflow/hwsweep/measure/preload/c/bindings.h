/* Which copy of an OpenMP runtime a call was meant for. */
#include "entry_points.h"

/* The functions of one interface that a look-up finds in one scope. An old copy lacks some. */
struct copy {
    struct runtime runtime;
    int (*thread_number)(void), (*teams)(void);
    /* LLVM's or Intel's, even if it is called through libgomp's interface. */
    bool is_llvm;
    void *function[ENTRY_POINTS];
};

/* Some module has a teams construct for LLVM's runtime. */
extern atomic_bool may_have_teams;
/* The program could tell a team of one thread from no team at all. */
extern atomic_bool may_need_team;

/* NULL if no file holds that address. */
struct module *known_module_at(void *address);
const struct mapping *mapping_of(const struct module *module);
/* Whether it is LLVM's or Intel's runtime, whose calls to itself also come to us. */
bool is_runtime(const struct module *module);
void survey_unless_in_team(const struct module *module);
/* `module` holds what is handed to the runtime, and so is right even after a tail call. */
const struct copy *copy_for(int entry, struct module *module, void *return_address);
/* For the module that holds `address`, if that is not NULL. */
const struct copy *copy_at(int entry, void *address, void *return_address);
