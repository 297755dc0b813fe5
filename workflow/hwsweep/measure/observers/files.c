/* Preloaded into the run that finds a program's regions. It notes in the file HWSWEEP_OPENED each
 * file that the program opens or loads, as "r|w INODE BYTES MODIFIED_NS PATH" and a NUL. */
#include "interposing.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void note(int folder, const char *name, int is_output)
{
    const char *notes = getenv("HWSWEEP_OPENED");
    char start[PATH_MAX] = "", link[32], line[2 * PATH_MAX + 80];
    struct stat file;
    int program_errno = errno;
    if (notes && !fstatat(folder, name, &file, 0) && S_ISREG(file.st_mode)) {
        snprintf(link, sizeof link, folder == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/%d", folder);
        if (name[0] == '/' || readlink(link, start, sizeof start - 1) > 0) {
            int length = snprintf(line, sizeof line, "%c %llu %lld %lld %s%s%s", is_output ? 'w' : 'r',
                                  (unsigned long long)file.st_ino, (long long)file.st_size,
                                  file.st_mtim.tv_sec * 1000000000LL + file.st_mtim.tv_nsec, start,
                                  start[0] ? "/" : "", name);
            /* Opened each time, since a program may close descriptors that it does not know. */
            long log = syscall(SYS_openat, AT_FDCWD, notes, O_WRONLY | O_APPEND | O_CLOEXEC);
            syscall(SYS_write, log, line, (size_t)length + 1);
            syscall(SYS_close, log);
        }
    }
    errno = program_errno;
}

/* Fortran opens its inputs for writing too, so that alone makes no output. */
#define OPEN(name, folder, arguments, ...)                                                        \
    int name(__VA_ARGS__, int flags, ...)                                                         \
    {                                                                                             \
        TAKE_MODE;                                                                                \
        int opened = REAL(name) arguments;                                                        \
        if (opened >= 0)                                                                          \
            note(folder, path, flags & (O_WRONLY | O_TRUNC | O_EXCL | O_APPEND));                 \
        return opened;                                                                            \
    }
#define STREAM(name, arguments, ...)                                                              \
    FILE *name(__VA_ARGS__)                                                                       \
    {                                                                                             \
        FILE *opened = REAL(name) arguments;                                                      \
        if (opened && path)                                                                       \
            note(AT_FDCWD, path, mode[0] != 'r');                                                 \
        return opened;                                                                            \
    }

OPEN(open, AT_FDCWD, (path, flags, mode), const char *path)
OPEN(open64, AT_FDCWD, (path, flags, mode), const char *path)
OPEN(__open_2, AT_FDCWD, (path, flags, mode), const char *path)
OPEN(__open64_2, AT_FDCWD, (path, flags, mode), const char *path)
OPEN(openat, folder, (folder, path, flags, mode), int folder, const char *path)
OPEN(openat64, folder, (folder, path, flags, mode), int folder, const char *path)
STREAM(fopen, (path, mode), const char *path, const char *mode)
STREAM(fopen64, (path, mode), const char *path, const char *mode)
STREAM(freopen, (path, mode, stream), const char *path, const char *mode, FILE *stream)
STREAM(freopen64, (path, mode, stream), const char *path, const char *mode, FILE *stream)

static int note_module(struct dl_phdr_info *module, size_t size, void *unused)
{
    char program[PATH_MAX] = "";
    (void)size, (void)unused;
    if (module->dlpi_name[0])
        note(AT_FDCWD, module->dlpi_name, 0);
    else if (readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        note(AT_FDCWD, program, 0);
    return 0;
}

/* At both ends: some are loaded late, and some programs end without running destructors. */
__attribute__((constructor, destructor)) static void note_modules(void)
{
    dl_iterate_phdr(note_module, NULL);
}
