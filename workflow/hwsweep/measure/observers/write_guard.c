/* Preloaded into runs in a scratch folder. It stops a run that is about to change one of the
 * study's files through a link, and leaves that file's name and a NUL in HWSWEEP_STOPPED_AT.
 *
 * Its other variables name folders, without links. Our links lead to "STUDY/./NAME", and the dot
 * tells them from those that the program makes. */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_LINKS = 8 };

/* What a call does with its path. */
enum use {
    /* Changes the file, behind any links. */
    CONTENT,
    /* Makes or removes the name, which is harmless if that is our link. */
    ENTRY,
    /* Makes it the current folder, from which ".." would lead into the study. */
    START
};

/* The rest of `path`, or NULL if it lies outside the folder that the variable names. */
static const char *below(const char *path, const char *variable)
{
    const char *folder = getenv(variable);
    size_t length = folder ? strlen(folder) : 0;
    return length && !strncmp(path, folder, length) && path[length] == '/' ? path + length + 1 : NULL;
}

static void stop(const char *name, const char *rest)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s%s", name, rest);
    long notes = syscall(SYS_openat, AT_FDCWD, getenv("HWSWEEP_STOPPED_AT"), O_WRONLY | O_APPEND);
    syscall(SYS_write, notes, line, strlen(line) + 1);
    /* Only then does NFS show it to other nodes. */
    syscall(SYS_close, notes);
    /* The run's whole process group. A script that went on would take `$(cd x && pwd)` for "". */
    kill(0, SIGKILL);
}

/* Moves `at` along the path as the kernel would, and stops the run at one of our links. */
static void walk(char *at, const char *path, enum use use, int links)
{
    if (*path == '/')
        *at = '\0';
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/"), end = strlen(at);
        const char *part = path;
        path += length;
        if (length == 2 && !strncmp(part, "..", 2)) {
            if (end)
                *strrchr(at, '/') = '\0';
        } else if ((length > 1 || *part != '.') && end + length + 2 <= PATH_MAX) {
            char target[PATH_MAX];
            snprintf(at + end, length + 2, "/%s", part);
            int follows = (*path || use != ENTRY) && links < MOST_LINKS;
            ssize_t size = follows ? readlink(at, target, sizeof target - 1) : 0;
            if (size <= 0)
                continue;
            target[size] = at[end] = '\0';
            const char *name = below(target, "HWSWEEP_STUDY");
            if (name && !strncmp(name, "./", 2))
                stop(name + 2, path);
            walk(at, target, CONTENT, links + 1);
        }
    }
}

/* Apart from the calls that it guards, so that those which only read need no more stack. */
__attribute__((noinline)) static void guard(int folder, const char *path, enum use use)
{
    const char *scratch = getenv("HWSWEEP_SCRATCH");
    char at[PATH_MAX] = "", own[PATH_MAX];
    int program_errno = errno;
    if (!path || !scratch)
        return;
    if (*path != '/' && folder == AT_FDCWD) {
        syscall(SYS_getcwd, at, sizeof at);
    } else if (*path != '/') {
        snprintf(own, sizeof own, "/proc/self/fd/%d", folder);
        syscall(SYS_readlinkat, AT_FDCWD, own, at, sizeof at - 1);
    }
    if (*at != '/' || !at[1])
        *at = '\0';
    walk(at, path, use, 0);
    /* The program may have come here through a link before, by realpath or by opening a folder. */
    const char *name = below(at, "HWSWEEP_STUDY");
    if (name && use != START && !below(at, "HWSWEEP_WORK") && !below(at, "HWSWEEP_RUNNER")) {
        snprintf(own, sizeof own, "%s", scratch);
        walk(own, name, CONTENT, 0);
    }
    errno = program_errno;
}

#define REAL(name)                                                                                \
    ({                                                                                            \
        static __typeof__(&name) real;                                                            \
        real ? real : (real = (__typeof__(&name))dlsym(RTLD_NEXT, #name));                        \
    })
#define GUARDED(type, name, check, arguments, ...)                                                \
    type name(__VA_ARGS__)                                                                        \
    {                                                                                             \
        check;                                                                                    \
        return REAL(name) arguments;                                                              \
    }
#define HERE(use) guard(AT_FDCWD, path, use)
#define IF_WRITING(folder) if (flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)) guard(folder, path, CONTENT)
#define OPEN(name, folder, arguments, ...)                                                        \
    int name(__VA_ARGS__, int flags, ...)                                                         \
    {                                                                                             \
        va_list rest;                                                                             \
        va_start(rest, flags);                                                                    \
        int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;   \
        va_end(rest);                                                                             \
        IF_WRITING(folder);                                                                       \
        return REAL(name) arguments;                                                              \
    }
#define STREAM(name, ...) GUARDED(FILE *, name, if (*mode != 'r' || strchr(mode, '+')) HERE(CONTENT), __VA_ARGS__)
/* `mkdir -p` tries every folder on the way. */
#define IF_NEW(folder) if (faccessat(folder, path, F_OK, 0)) guard(folder, path, ENTRY)
#define BOTH(from, to) guard(from, path, ENTRY), guard(to, other, ENTRY)

OPEN(open, AT_FDCWD, (path, flags, mode), const char *path)
OPEN(open64, AT_FDCWD, (path, flags, mode), const char *path)
OPEN(openat, folder, (folder, path, flags, mode), int folder, const char *path)
OPEN(openat64, folder, (folder, path, flags, mode), int folder, const char *path)
GUARDED(int, __open_2, IF_WRITING(AT_FDCWD), (path, flags), const char *path, int flags)
GUARDED(int, __open64_2, IF_WRITING(AT_FDCWD), (path, flags), const char *path, int flags)
GUARDED(int, __openat_2, IF_WRITING(folder), (folder, path, flags), int folder, const char *path, int flags)
GUARDED(int, __openat64_2, IF_WRITING(folder), (folder, path, flags), int folder, const char *path, int flags)
STREAM(fopen, (path, mode), const char *path, const char *mode)
STREAM(fopen64, (path, mode), const char *path, const char *mode)
STREAM(freopen, (path, mode, stream), const char *path, const char *mode, FILE *stream)
STREAM(freopen64, (path, mode, stream), const char *path, const char *mode, FILE *stream)
GUARDED(int, creat, HERE(CONTENT), (path, mode), const char *path, mode_t mode)
GUARDED(int, creat64, HERE(CONTENT), (path, mode), const char *path, mode_t mode)
GUARDED(int, truncate, HERE(CONTENT), (path, size), const char *path, off_t size)
GUARDED(int, truncate64, HERE(CONTENT), (path, size), const char *path, off64_t size)
GUARDED(int, mkstemp, HERE(ENTRY), (path), char *path)
GUARDED(int, mkstemp64, HERE(ENTRY), (path), char *path)
GUARDED(int, mkostemp, HERE(ENTRY), (path, flags), char *path, int flags)
GUARDED(int, mkostemp64, HERE(ENTRY), (path, flags), char *path, int flags)
GUARDED(int, mkdir, IF_NEW(AT_FDCWD), (path, mode), const char *path, mode_t mode)
GUARDED(int, mkdirat, IF_NEW(folder), (folder, path, mode), int folder, const char *path, mode_t mode)
GUARDED(int, symlink, HERE(ENTRY), (target, path), const char *target, const char *path)
GUARDED(int, symlinkat, guard(folder, path, ENTRY), (target, folder, path), const char *target, int folder,
        const char *path)
GUARDED(int, remove, HERE(ENTRY), (path), const char *path)
GUARDED(int, rmdir, HERE(ENTRY), (path), const char *path)
GUARDED(int, unlink, HERE(ENTRY), (path), const char *path)
GUARDED(int, unlinkat, guard(folder, path, ENTRY), (folder, path, flags), int folder, const char *path, int flags)
GUARDED(int, rename, (BOTH(AT_FDCWD, AT_FDCWD)), (path, other), const char *path, const char *other)
GUARDED(int, renameat, (BOTH(from, to)), (from, path, to, other), int from, const char *path, int to,
        const char *other)
GUARDED(int, renameat2, (BOTH(from, to)), (from, path, to, other, flags), int from, const char *path, int to,
        const char *other, unsigned flags)
GUARDED(int, chdir, HERE(START), (path), const char *path)
