/* For the preloaded libraries that stand in for the C library's file calls. Include it first. */
#define _GNU_SOURCE
/* These would rename the functions that such a library defines. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>

#define REAL(name)                                                                                \
    __extension__({                                                                               \
        static _Atomic(void *) real;                                                              \
        (__typeof__(&name))(real ? real : (real = dlsym(RTLD_NEXT, #name)));                      \
    })

/* Declares the `mode` that follows the `flags` of an open, if those need one. */
#define TAKE_MODE                                                                                 \
    va_list rest;                                                                                 \
    va_start(rest, flags);                                                                        \
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0; \
    va_end(rest)
