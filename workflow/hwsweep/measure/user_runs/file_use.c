/* Preloaded into every process of a run, this logs the files that they use. file_use.py reads it.
 * It allocates nothing and keeps no descriptor, so it is safe after vfork and in signal handlers. */
#include "../observers/interposing.h"

#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define VARIABLE "HWSWEEP_FILE_LOG"

/* As in file_use.py. */
enum { READ = 'r', REPLACE = 't', APPEND = 'a', WRITE = 'w', MAY_WRITE = 'm', REMOVE = 'd' };
enum { WRITE_AT_START = 's', START = 'x', START_UNWATCHED = 'X', MOST_DESCRIPTORS = 4096 };

static char log_path[PATH_MAX];
/* Descriptors whose first read or write is still to be logged. */
static atomic_bool unread[MOST_DESCRIPTORS], unwritten[MOST_DESCRIPTORS];

/* Appending from several nodes is not atomic on NFS, so each has a log of its own. */
__attribute__((constructor)) static void start(void)
{
    char host[65] = "";
    const char *folder = getenv(VARIABLE);
    gethostname(host, sizeof host - 1);
    if (folder)
        snprintf(log_path, sizeof log_path, "%s/%s.files", folder, host);
}

/* The size is -1 for a file that does not exist. */
static struct stat state_of(int folder, const char *path)
{
    int program_errno = errno;
    struct stat state;
    if (fstatat(folder, path, &state, AT_EMPTY_PATH))
        state = (struct stat){.st_size = -1, .st_mode = S_IFREG};
    errno = program_errno;
    return state;
}

/* An entry is "kind time size mtime path\0". An empty path means the descriptor `folder` itself. */
static void note(char kind, int folder, const char *path, struct stat before)
{
    if (!log_path[0] && environ)
        start();
    if (!log_path[0] || !S_ISREG(before.st_mode))
        return;
    int program_errno = errno;
    char entry[PATH_MAX + 128], link[32] = "/proc/self/cwd";
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t used = (size_t)sprintf(entry, "%c %lld%09ld %lld %lld%09ld ", kind, (long long)now.tv_sec,
                                  now.tv_nsec, (long long)before.st_size,
                                  (long long)before.st_mtim.tv_sec, before.st_mtim.tv_nsec);
    if (folder != AT_FDCWD)
        sprintf(link, "/proc/self/fd/%d", folder);
    ssize_t length = path[0] == '/' ? 0 : readlink(link, entry + used, PATH_MAX);
    used += length > 0 ? (size_t)length : 0;
    snprintf(entry + used, sizeof entry - used, "%s%s", length > 0 && path[0] ? "/" : "", path);
    long log = syscall(SYS_openat, AT_FDCWD, log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (log >= 0) {
        syscall(SYS_write, log, entry, strlen(entry) + 1);
        syscall(SYS_close, log);
    }
    errno = program_errno;
}

/* These open files for reading and writing whatever they mean to do, and then use read or pread. */
static bool opens_both_ways(void *caller)
{
    Dl_info module;
    return dladdr(caller, &module)
           && (strstr(module.dli_fname, "libgfortran") || strstr(module.dli_fname, "libhdf5"));
}

static void opened(int file, int folder, const char *path, int flags, struct stat before, void *caller)
{
    if (file < 0 || flags & O_PATH)
        return;
    int access = flags & O_ACCMODE;
    bool is_new = before.st_size < 0 || flags & O_TRUNC;
    bool is_undecided = !is_new && access == O_RDWR && file < MOST_DESCRIPTORS && opens_both_ways(caller);
    if (file < MOST_DESCRIPTORS)
        unread[file] = unwritten[file] = is_undecided;
    if (!is_new && !is_undecided && access != O_WRONLY)
        note(READ, folder, path, before);
    if (is_new || access != O_RDONLY)
        note(is_new ? REPLACE : flags & O_APPEND ? APPEND : is_undecided ? MAY_WRITE : WRITE, folder,
             path, before);
}

#define LIST(...) __VA_ARGS__
#define OPEN(name, folder, flags_, parameters, preparation, arguments)                            \
    int name parameters                                                                           \
    {                                                                                             \
        LIST preparation;                                                                         \
        struct stat before = state_of(folder, path);                                              \
        int file = REAL(name) arguments;                                                          \
        opened(file, folder, path, flags_, before, __builtin_return_address(0));                  \
        return file;                                                                              \
    }
/* Fortified programs call the ones that end in _2. */
#define OPENS(bits)                                                                               \
    OPEN(open##bits, AT_FDCWD, flags, (const char *path, int flags, ...), (TAKE_MODE), (path, flags, mode)) \
    OPEN(openat##bits, at, flags, (int at, const char *path, int flags, ...), (TAKE_MODE),        \
         (at, path, flags, mode))                                                                 \
    OPEN(__open##bits##_2, AT_FDCWD, flags, (const char *path, int flags), (), (path, flags))     \
    OPEN(__openat##bits##_2, at, flags, (int at, const char *path, int flags), (), (at, path, flags)) \
    OPEN(creat##bits, AT_FDCWD, O_WRONLY | O_TRUNC, (const char *path, mode_t mode), (), (path, mode))
OPENS()
OPENS(64)

static int flags_of(const char *mode)
{
    int access = strchr(mode, '+') ? O_RDWR : mode[0] == 'r' ? O_RDONLY : O_WRONLY;
    return access | (mode[0] == 'w' ? O_TRUNC : mode[0] == 'a' ? O_APPEND : 0);
}

#define STREAM(name, parameters, arguments)                                                       \
    FILE *name parameters                                                                         \
    {                                                                                             \
        struct stat before = state_of(AT_FDCWD, path ? path : "");                                \
        FILE *stream = REAL(name) arguments;                                                      \
        if (stream && path)                                                                       \
            opened(fileno(stream), AT_FDCWD, path, flags_of(mode), before, NULL);                 \
        return stream;                                                                            \
    }
STREAM(fopen, (const char *path, const char *mode), (path, mode))
STREAM(fopen64, (const char *path, const char *mode), (path, mode))
STREAM(freopen, (const char *path, const char *mode, FILE *old), (path, mode, old))
STREAM(freopen64, (const char *path, const char *mode, FILE *old), (path, mode, old))

#define READING(name, parameters, arguments)                                                      \
    ssize_t name parameters                                                                       \
    {                                                                                             \
        if (file >= 0 && file < MOST_DESCRIPTORS && unread[file] && atomic_exchange(&unread[file], false)) \
            note(READ, file, "", state_of(file, ""));                                             \
        return REAL(name) arguments;                                                              \
    }
READING(read, (int file, void *to, size_t bytes), (file, to, bytes))
READING(pread, (int file, void *to, size_t bytes, off_t at), (file, to, bytes, at))
READING(pread64, (int file, void *to, size_t bytes, off64_t at), (file, to, bytes, at))

/* Fortran opens a file alike to append to it and to write it anew. */
ssize_t write(int file, const void *from, size_t bytes)
{
    if (file >= 0 && file < MOST_DESCRIPTORS && unwritten[file] && atomic_exchange(&unwritten[file], false)
        && syscall(SYS_lseek, file, 0L, SEEK_CUR) == 0)
        note(WRITE_AT_START, file, "", state_of(file, ""));
    return REAL(write)(file, from, bytes);
}

#define CHANGE(name, kind, folder, parameters, arguments)                                         \
    int name parameters                                                                           \
    {                                                                                             \
        struct stat before = state_of(folder, path);                                              \
        int result = REAL(name) arguments;                                                        \
        if (result >= 0)                                                                          \
            note(kind, folder, path, before);                                                     \
        return result;                                                                            \
    }
#define CHANGES(bits)                                                                             \
    CHANGE(mkstemp##bits, REPLACE, AT_FDCWD, (char *path), (path))                                \
    CHANGE(mkostemp##bits, REPLACE, AT_FDCWD, (char *path, int flags), (path, flags))             \
    CHANGE(mkstemps##bits, REPLACE, AT_FDCWD, (char *path, int suffix), (path, suffix))           \
    CHANGE(truncate##bits, WRITE, AT_FDCWD, (const char *path, off##bits##_t size), (path, size))
CHANGES()
CHANGES(64)
CHANGE(link, REPLACE, AT_FDCWD, (const char *from, const char *path), (from, path))
CHANGE(linkat, REPLACE, at, (int from_at, const char *from, int at, const char *path, int flags),
       (from_at, from, at, path, flags))
CHANGE(unlink, REMOVE, AT_FDCWD, (const char *path), (path))
CHANGE(remove, REMOVE, AT_FDCWD, (const char *path), (path))
CHANGE(unlinkat, REMOVE, at, (int at, const char *path, int flags), (at, path, flags))

/* A folder that is renamed counts as a file, since the files in it move. */
#define RENAME(name, from_folder, folder, parameters, arguments)                                  \
    int name parameters                                                                           \
    {                                                                                             \
        struct stat source = state_of(from_folder, from), before = state_of(folder, path);        \
        int result = REAL(name) arguments;                                                        \
        source.st_mode = before.st_mode = S_IFREG;                                                \
        if (!result) {                                                                            \
            note(REMOVE, from_folder, from, source);                                              \
            note(REPLACE, folder, path, before);                                                  \
        }                                                                                         \
        return result;                                                                            \
    }
RENAME(rename, AT_FDCWD, AT_FDCWD, (const char *from, const char *path), (from, path))
RENAME(renameat, from_at, at, (int from_at, const char *from, int at, const char *path),
       (from_at, from, at, path))
RENAME(renameat2, from_at, at, (int from_at, const char *from, int at, const char *path, unsigned flags),
       (from_at, from, at, path, flags))

/* A program that does not load this library may write anything, so its start is logged. */
static void starting(const char *path, bool is_searched, char *const *environment)
{
    bool has_log = false, has_library = false;
    for (char *const *each = environment; each && *each; each++) {
        has_log |= !strncmp(*each, VARIABLE "=", sizeof VARIABLE);
        has_library |= !strncmp(*each, "LD_PRELOAD=", 11) && strstr(*each, "libhwsweep-files");
    }
    char found[PATH_MAX];
    const char *folders = is_searched && !strchr(path, '/') ? getenv("PATH") : NULL;
    while (folders) {
        int length = (int)strcspn(folders, ":");
        snprintf(found, sizeof found, "%.*s%s%s", length, folders, length ? "/" : "", path);
        folders = folders[length] ? folders + length + 1 : NULL;
        if (!access(found, X_OK))
            path = found, folders = NULL;
    }
    if (!access(path, X_OK))
        note(has_log && has_library ? START : START_UNWATCHED, AT_FDCWD, path, state_of(AT_FDCWD, path));
}

#define STARTS(name, is_searched, environment, parameters, arguments)                             \
    int name parameters                                                                           \
    {                                                                                             \
        starting(path, is_searched, environment);                                                 \
        return REAL(name) arguments;                                                              \
    }
#define SPAWN(name, is_searched)                                                                  \
    STARTS(name, is_searched, env,                                                                \
           (pid_t *id, const char *path, const posix_spawn_file_actions_t *actions,               \
            const posix_spawnattr_t *how, char *const words[], char *const env[]),                \
           (id, path, actions, how, words, env))
STARTS(execv, false, environ, (const char *path, char *const words[]), (path, words))
STARTS(execvp, true, environ, (const char *path, char *const words[]), (path, words))
STARTS(execve, false, env, (const char *path, char *const words[], char *const env[]), (path, words, env))
STARTS(execvpe, true, env, (const char *path, char *const words[], char *const env[]), (path, words, env))
SPAWN(posix_spawn, false)
SPAWN(posix_spawnp, true)

/* The C library starts these, and system's shell, without the functions above. */
#define STARTS_LISTED(name, vector, environment)                                                  \
    int name(const char *path, const char *first, ...)                                            \
    {                                                                                             \
        size_t count = 1;                                                                         \
        va_list rest;                                                                             \
        va_start(rest, first);                                                                    \
        while (va_arg(rest, char *))                                                              \
            count++;                                                                              \
        va_end(rest);                                                                             \
        char *words[count + 1];                                                                   \
        words[0] = (char *)first;                                                                 \
        va_start(rest, first);                                                                    \
        for (size_t at = 1; at <= count; at++)                                                    \
            words[at] = va_arg(rest, char *);                                                     \
        char *const *env = environment;                                                           \
        va_end(rest);                                                                             \
        return vector(path, words, env);                                                          \
    }
STARTS_LISTED(execl, execve, environ)
STARTS_LISTED(execlp, execvpe, environ)
STARTS_LISTED(execle, execve, va_arg(rest, char *const *))

int system(const char *command)
{
    starting("/bin/sh", false, environ);
    return REAL(system)(command);
}
