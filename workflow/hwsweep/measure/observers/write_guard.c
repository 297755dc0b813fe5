/* Preloaded into runs in a scratch folder. It stops a run that is about to change one of the
 * study's files through a link. write_guard.py sets its variables and reads its notes.
 *
 * Our links lead to "STUDY/./NAME", and the dot tells them from those that the program makes. */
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

/* What a call does with its path. The first three leave a link at its end unfollowed. */
enum use { CREATE, REMOVE, RENAME_ONTO, UPDATE, OVERWRITE, ENTER };

/* A note is one of these, a name in the study and a NUL. */
enum kind { ENTERED = 'e', STOPPED = 's', DOUBTED = 'd' };

/* The rest of `path`, or NULL if it lies outside the folder that the variable names. */
static const char *below(const char *path, const char *variable)
{
    const char *folder = getenv(variable);
    size_t length = folder ? strlen(folder) : 0;
    return length && !strncmp(path, folder, length) && path[length] == '/' ? path + length + 1 : NULL;
}

static int is_ours(const char *path)
{
    return below(path, "HWSWEEP_WORK") || below(path, "HWSWEEP_RUNNER");
}

static long open_notes(void)
{
    return syscall(SYS_openat, AT_FDCWD, getenv("HWSWEEP_NOTES"), O_WRONLY | O_APPEND | O_CLOEXEC);
}

static int has_notes(void)
{
    long notes = open_notes(), size = syscall(SYS_lseek, notes, 0L, SEEK_END);
    syscall(SYS_close, notes);
    return size > 0;
}

static void note(enum kind kind, const char *name, const char *rest)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%c%s%s", kind, name, rest);
    long notes = open_notes();
    syscall(SYS_write, notes, line, strlen(line) + 1);
    /* Only then does NFS show it to other nodes. */
    syscall(SYS_close, notes);
    if (kind == ENTERED)
        return;
    /* The whole process group, since a script that went on would take `$(rm x && pwd)` for "".
     * Scripts do not trap this signal. whole_run.c blocks it, and so can end what is left. */
    kill(0, SIGRTMAX - 3);
    raise(SIGKILL);
}

/* Moves `at` along the path as the kernel would, and notes one of our links on the way. */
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
            int follows = (*path || use > RENAME_ONTO) && links < MOST_LINKS;
            ssize_t size = follows ? readlink(at, target, sizeof target - 1) : 0;
            if (size <= 0)
                continue;
            target[size] = at[end] = '\0';
            const char *name = below(target, "HWSWEEP_STUDY");
            if (name && !strncmp(name, "./", 2))
                note(use == ENTER ? ENTERED : STOPPED, name + 2, path);
            walk(at, target, use == ENTER ? ENTER : UPDATE, links + 1);
        }
    }
}

static void check(int folder, const char *path, enum use use)
{
    char start[PATH_MAX] = "", at[PATH_MAX];
    if (folder == AT_FDCWD || *path == '/') {
        syscall(SYS_getcwd, start, sizeof start);
    } else {
        snprintf(at, sizeof at, "/proc/self/fd/%d", folder);
        syscall(SYS_readlinkat, AT_FDCWD, at, start, sizeof start - 1);
    }
    if (*start != '/' || !start[1])
        *start = '\0';
    strcpy(at, start);
    walk(at, path, use, 0);
    if (use == ENTER || is_ours(at))
        return;
    /* The path has none of our links, but the program may have passed one before. */
    const char *name = below(at, "HWSWEEP_STUDY");
    int is_near = name || *path != '/' || !strncmp(at, start, strlen(start));
    if (is_near && !is_ours(start) && has_notes())
        note(STOPPED, name ? name : "", "");
    if (!name || strstr(name, "__pycache__") || faccessat(folder, path, F_OK, 0))
        return;
    if ((use == OVERWRITE || use == RENAME_ONTO) && getenv("HWSWEEP_DOUBT"))
        note(DOUBTED, name, "");
    /* Python's rmtree opens a folder as it would a file, which leaves no note. */
    if (use == REMOVE && folder != AT_FDCWD) {
        snprintf(start, sizeof start, "%s", getenv("HWSWEEP_SCRATCH"));
        walk(start, name, REMOVE, 0);
    }
}

/* Not inlined, so that calls which only read need no more stack. */
__attribute__((noinline)) static void guard(int folder, const char *path, enum use use)
{
    int program_errno = errno, is_write = use == UPDATE || use == OVERWRITE;
    /* Fortran tries to open even a read-only file for writing. */
    if (path && getenv("HWSWEEP_NOTES") && !(is_write && faccessat(folder, path, W_OK, 0) && errno == EACCES))
        check(folder, path, use);
    errno = program_errno;
}

static void guard_open(int folder, const char *path, int flags)
{
    if (flags & (O_DIRECTORY | O_WRONLY | O_RDWR | O_CREAT | O_TRUNC))
        guard(folder, path, flags & O_DIRECTORY ? ENTER : flags & O_TRUNC ? OVERWRITE : UPDATE);
}

#define REAL(name)                                                                                \
    ({                                                                                            \
        static __typeof__(&name) real;                                                            \
        real ? real : (real = (__typeof__(&name))dlsym(RTLD_NEXT, #name));                        \
    })
#define GUARDED(type, name, first, arguments, ...)                                                \
    type name(__VA_ARGS__)                                                                        \
    {                                                                                             \
        first;                                                                                    \
        return REAL(name) arguments;                                                              \
    }
#define HERE(use) guard(AT_FDCWD, path, use)
#define OPEN(name, folder, arguments, ...)                                                        \
    int name(__VA_ARGS__, int flags, ...)                                                         \
    {                                                                                             \
        va_list rest;                                                                             \
        va_start(rest, flags);                                                                    \
        int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;   \
        va_end(rest);                                                                             \
        guard_open(folder, path, flags);                                                          \
        return REAL(name) arguments;                                                              \
    }
#define STREAM(name, ...)                                                                         \
    GUARDED(FILE *, name, if (*mode != 'r' || strchr(mode, '+')) HERE(*mode == 'w' ? OVERWRITE : UPDATE), __VA_ARGS__)
/* `mkdir -p` tries every folder on the way. */
#define IF_NEW(folder) if (faccessat(folder, path, F_OK, 0)) guard(folder, path, CREATE)
#define BOTH(from, to) guard(from, path, REMOVE), guard(to, other, RENAME_ONTO)

OPEN(open, AT_FDCWD, (path, flags, mode), const char *path)
OPEN(open64, AT_FDCWD, (path, flags, mode), const char *path)
OPEN(openat, folder, (folder, path, flags, mode), int folder, const char *path)
OPEN(openat64, folder, (folder, path, flags, mode), int folder, const char *path)
GUARDED(int, __open_2, guard_open(AT_FDCWD, path, flags), (path, flags), const char *path, int flags)
GUARDED(int, __open64_2, guard_open(AT_FDCWD, path, flags), (path, flags), const char *path, int flags)
GUARDED(int, __openat_2, guard_open(folder, path, flags), (folder, path, flags), int folder, const char *path, int flags)
GUARDED(int, __openat64_2, guard_open(folder, path, flags), (folder, path, flags), int folder, const char *path, int flags)
STREAM(fopen, (path, mode), const char *path, const char *mode)
STREAM(fopen64, (path, mode), const char *path, const char *mode)
STREAM(freopen, (path, mode, stream), const char *path, const char *mode, FILE *stream)
STREAM(freopen64, (path, mode, stream), const char *path, const char *mode, FILE *stream)
GUARDED(int, creat, HERE(OVERWRITE), (path, mode), const char *path, mode_t mode)
GUARDED(int, creat64, HERE(OVERWRITE), (path, mode), const char *path, mode_t mode)
GUARDED(int, truncate, HERE(OVERWRITE), (path, size), const char *path, off_t size)
GUARDED(int, truncate64, HERE(OVERWRITE), (path, size), const char *path, off64_t size)
GUARDED(int, mkstemp, HERE(CREATE), (path), char *path)
GUARDED(int, mkstemp64, HERE(CREATE), (path), char *path)
GUARDED(int, mkostemp, HERE(CREATE), (path, flags), char *path, int flags)
GUARDED(int, mkostemp64, HERE(CREATE), (path, flags), char *path, int flags)
GUARDED(int, mkdir, IF_NEW(AT_FDCWD), (path, mode), const char *path, mode_t mode)
GUARDED(int, mkdirat, IF_NEW(folder), (folder, path, mode), int folder, const char *path, mode_t mode)
GUARDED(int, symlink, HERE(CREATE), (target, path), const char *target, const char *path)
GUARDED(int, symlinkat, guard(folder, path, CREATE), (target, folder, path), const char *target, int folder,
        const char *path)
GUARDED(int, link, HERE(CREATE), (target, path), const char *target, const char *path)
GUARDED(int, linkat, guard(to, path, CREATE), (from, target, to, path, flags), int from, const char *target, int to,
        const char *path, int flags)
GUARDED(int, mkfifo, HERE(CREATE), (path, mode), const char *path, mode_t mode)
GUARDED(int, remove, HERE(REMOVE), (path), const char *path)
GUARDED(int, rmdir, HERE(REMOVE), (path), const char *path)
GUARDED(int, unlink, HERE(REMOVE), (path), const char *path)
GUARDED(int, unlinkat, guard(folder, path, REMOVE), (folder, path, flags), int folder, const char *path, int flags)
GUARDED(int, rename, (BOTH(AT_FDCWD, AT_FDCWD)), (path, other), const char *path, const char *other)
GUARDED(int, renameat, (BOTH(from, to)), (from, path, to, other), int from, const char *path, int to,
        const char *other)
GUARDED(int, renameat2, (BOTH(from, to)), (from, path, to, other, flags), int from, const char *path, int to,
        const char *other, unsigned flags)
GUARDED(int, chdir, HERE(ENTER), (path), const char *path)
