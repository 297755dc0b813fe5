/* Preloaded into runs in a scratch folder. It stops a run that is about to change one of the
 * study's files through a link. write_guard.py sets its variables and reads its notes.
 *
 * Our links lead to "STUDY/.//./NAME", a spelling that tells them from anyone else's. */
#include "interposing.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_LINKS = 8 };

/* What a call does with its path. The first two leave a link at its end unfollowed, and the last
 * two change nothing, but give the program a way into the study that has no link in it. */
enum use { CREATE, REPLACE, WRITE, ENTER = 'e', RESOLVE = 'r' };

/* A note is "KIND NAME \1 PLACE \0", without the spaces. Its kind is ENTER, RESOLVE or one of
 * these. The name is in the study, and the place is where it really lies. */
enum { STOPPED = 's', DOUBTED = 'd' };

/* The rest of `path`, from its slash, or NULL if it lies outside `folder`. */
static const char *within(const char *path, const char *folder)
{
    size_t length = folder ? strlen(folder) : 0;
    return length && !strncmp(path, folder, length) && strchr("/", path[length]) ? path + length : NULL;
}

static const char *name_in_study(const char *path)
{
    const char *rest = within(path, getenv("HWSWEEP_STUDY"));
    return rest && *rest ? rest + 1 : NULL;
}

static const char *name_behind_link(const char *target)
{
    const char *name = name_in_study(target);
    return name && !strncmp(name, ".//./", 5) ? name + 5 : NULL;
}

static int is_ours(const char *path)
{
    return within(path, getenv("HWSWEEP_WORK")) || within(path, getenv("HWSWEEP_RUNNER"));
}

static long open_notes(int flags)
{
    return syscall(SYS_openat, AT_FDCWD, getenv("HWSWEEP_NOTES"), flags | O_CLOEXEC);
}

static void note(int kind, const char *name, const char *place)
{
    char line[2 * PATH_MAX];
    snprintf(line, sizeof line, "%c%s\1%s", kind, name, place);
    long notes = open_notes(O_WRONLY | O_APPEND);
    syscall(SYS_write, notes, line, strlen(line) + 1);
    /* Only then does NFS show it to other nodes. */
    syscall(SYS_close, notes);
}

static void stop(int kind, const char *name)
{
    note(kind, name, "");
    /* The whole process group, since a script that went on would take `$(rm x && pwd)` for "".
     * Scripts do not trap this signal. whole_run.c blocks it, and so can end what is left. */
    kill(0, SIGRTMAX - 3);
    raise(SIGKILL);
}

/* Moves `at` along the path as the kernel would. If that passes one of our links, `name` becomes
 * the path from the study. */
static void walk(char *at, const char *path, enum use use, char *name, int links)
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
            int follows = (*path || use >= WRITE) && links < MOST_LINKS;
            long size = follows ? syscall(SYS_readlinkat, AT_FDCWD, at, target, sizeof target - 1) : 0;
            if (size <= 0)
                continue;
            target[size] = '\0';
            if (name_behind_link(target) && !*name) {
                snprintf(name, PATH_MAX, "%s%s", name_behind_link(target), path);
                /* `cp -r` has copied our link. If it stayed, it would stop every new start. */
                if (use != RESOLVE && !is_ours(at)) {
                    syscall(SYS_unlinkat, AT_FDCWD, at, 0);
                    note(ENTER, name_behind_link(target), "");
                    stop(STOPPED, name);
                }
            }
            at[end] = '\0';
            walk(at, target, use < WRITE ? WRITE : use, name, links + 1);
        }
    }
}

/* Stops a change at `at` if the notes show that the run came there through a link. */
static void heed_notes(const char *at, int is_away, int is_relative, int exists)
{
    long notes = open_notes(O_RDONLY), size = syscall(SYS_lseek, notes, 0L, SEEK_END);
    char *all = size > 0 ? (char *)syscall(SYS_mmap, NULL, size, PROT_READ, MAP_PRIVATE, notes, 0L) : MAP_FAILED;
    syscall(SYS_close, notes);
    if (all == MAP_FAILED)
        return;
    const char *name = name_in_study(at), *end;
    int is_doubtful = 0;
    for (const char *each = all; (end = memchr(each, 0, (size_t)(all + size - each))); each = end + 1) {
        const char *place = strrchr(each, '\1'), *rest = place ? within(at, place + 1) : NULL;
        if (rest && (*each == RESOLVE || is_away)) {
            char linked[PATH_MAX];
            snprintf(linked, sizeof linked, "%.*s%s", (int)(place - each - 1), each + 1, rest);
            stop(STOPPED, linked);
        }
        if (*each == ENTER && is_away && is_relative && name)
            stop(STOPPED, name);
        is_doubtful |= *each == RESOLVE;
    }
    if (is_doubtful && name && exists && getenv("HWSWEEP_DOUBT"))
        stop(DOUBTED, name);
    syscall(SYS_munmap, all, size);
}

static void check(int folder, const char *path, enum use use)
{
    char at[PATH_MAX] = "", name[PATH_MAX] = "", link[32];
    if (folder == AT_FDCWD || *path == '/') {
        syscall(SYS_getcwd, at, sizeof at);
    } else {
        snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
        syscall(SYS_readlinkat, AT_FDCWD, link, at, sizeof at - 1);
    }
    if (*at != '/' || !at[1])
        *at = '\0';
    int is_away = !is_ours(at);
    walk(at, path, use, name, 0);
    if (use > WRITE) {
        if (*name)
            note(use, name, at);
        return;
    }
    if (*name)
        stop(STOPPED, name);
    if (is_ours(at))
        return;
    heed_notes(at, is_away, *path != '/', !faccessat(folder, path, F_OK, 0));
    /* Python's rmtree opens a folder as it would a file, which leaves no note. */
    if (use == REPLACE && folder != AT_FDCWD && name_in_study(at)) {
        char own[PATH_MAX];
        snprintf(own, sizeof own, "%s", getenv("HWSWEEP_SCRATCH"));
        walk(own, name_in_study(at), REPLACE, name, 0);
        if (*name)
            stop(STOPPED, name);
    }
}

/* Not inlined, so that calls which only read need no more stack. */
__attribute__((noinline)) static void guard(int folder, const char *path, enum use use)
{
    int program_errno = errno;
    /* Python's cache is shared, or every run would compile its modules anew. */
    if (!path || !getenv("HWSWEEP_NOTES") || strstr(path, "__pycache__"))
        return;
    /* Fortran tries to open even a read-only file for writing. */
    if (!(use == WRITE && faccessat(folder, path, W_OK, 0) && errno == EACCES))
        check(folder, path, use);
    errno = program_errno;
}

static void guard_open(int folder, const char *path, int flags)
{
    if (flags & (O_DIRECTORY | O_WRONLY | O_RDWR | O_CREAT | O_TRUNC))
        guard(folder, path, flags & O_DIRECTORY ? ENTER : WRITE);
}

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
        TAKE_MODE;                                                                                \
        guard_open(folder, path, flags);                                                          \
        return REAL(name) arguments;                                                              \
    }
#define STREAM(name, ...)                                                                         \
    GUARDED(FILE *, name, if (*mode != 'r' || strchr(mode, '+')) HERE(WRITE), __VA_ARGS__)
/* `mkdir -p` tries every folder on the way. */
#define IF_NEW(folder) if (faccessat(folder, path, F_OK, 0)) guard(folder, path, CREATE)
#define BOTH(from, to) guard(from, path, REPLACE), guard(to, other, REPLACE)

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
GUARDED(int, creat, HERE(WRITE), (path, mode), const char *path, mode_t mode)
GUARDED(int, creat64, HERE(WRITE), (path, mode), const char *path, mode_t mode)
GUARDED(int, truncate, HERE(WRITE), (path, size), const char *path, off_t size)
GUARDED(int, truncate64, HERE(WRITE), (path, size), const char *path, off64_t size)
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
GUARDED(int, remove, HERE(REPLACE), (path), const char *path)
GUARDED(int, rmdir, HERE(REPLACE), (path), const char *path)
GUARDED(int, unlink, HERE(REPLACE), (path), const char *path)
GUARDED(int, unlinkat, guard(folder, path, REPLACE), (folder, path, flags), int folder, const char *path, int flags)
GUARDED(int, rename, (BOTH(AT_FDCWD, AT_FDCWD)), (path, other), const char *path, const char *other)
GUARDED(int, renameat, (BOTH(from, to)), (from, path, to, other), int from, const char *path, int to,
        const char *other)
GUARDED(int, renameat2, (BOTH(from, to)), (from, path, to, other, flags), int from, const char *path, int to,
        const char *other, unsigned flags)
GUARDED(int, chdir, HERE(ENTER), (path), const char *path)

/* Without dlsym, which may allocate: jemalloc reads a link as it starts. */
ssize_t readlinkat(int folder, const char *path, char *target, size_t room)
{
    long size = syscall(SYS_readlinkat, folder, path, target, room);
    if (size > 0 && memmem(target, (size_t)size, "/.//./", 6))
        guard(folder, path, RESOLVE);
    return size;
}

ssize_t readlink(const char *path, char *target, size_t room)
{
    return readlinkat(AT_FDCWD, path, target, room);
}

ssize_t __readlink_chk(const char *path, char *target, size_t room, size_t real_room)
{
    return readlink(path, target, room < real_room ? room : real_room);
}

char *realpath(const char *path, char *resolved)
{
    /* Before glibc 2.36, dlsym may find an old version that needs a buffer. */
    char own[PATH_MAX];
    HERE(RESOLVE);
    char *found = REAL(realpath)(path, resolved ? resolved : own);
    return found && !resolved ? strdup(found) : found;
}

char *__realpath_chk(const char *path, char *resolved, size_t room)
{
    return room < PATH_MAX ? (abort(), NULL) : realpath(path, resolved);
}
