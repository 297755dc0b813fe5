/* hwsweep's markers for C and C++. There is nothing to link.
 *
 *     hwsweep_begin("spmv");
 *     ...
 *     hwsweep_end("spmv");
 *
 * Each asks the C library's confstr for a value that does not exist, which does nothing. When
 * hwsweep runs the program, its preloaded library takes that call. A weak symbol would be lost in a
 * program that is not position-independent, and dlsym needs -ldl before glibc 2.34. */
#ifndef HWSWEEP_MARKERS_H
#define HWSWEEP_MARKERS_H

#if defined(__linux__) && defined(__GNUC__)
#include <errno.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C"
#endif
/* Under a name of its own, so that <unistd.h> and its feature macros are not needed. */
size_t hwsweep_confstr(int request, const char *name, size_t length) __asm__("confstr");

static __inline__ void hwsweep_request(int request, const char *name)
{
    int program_errno = errno;
    hwsweep_confstr(request, name, name ? __builtin_strlen(name) : 0);
    errno = program_errno;
}

static __inline__ void hwsweep_begin(const char *name) { hwsweep_request(0x68770001, name); }
static __inline__ void hwsweep_end(const char *name) { hwsweep_request(0x68770002, name); }
#else
#define hwsweep_begin(name) ((void)(name))
#define hwsweep_end(name) ((void)(name))
#endif

#endif
