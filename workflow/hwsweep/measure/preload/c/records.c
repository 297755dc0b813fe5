/* A process's files of records: of its parallel regions, its markers and its epochs. */
#include "preload.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static const struct {
    const char *suffix;
    /* Of a record; how many there may be; and for how many the file grows at a time. */
    size_t bytes, most, step;
} kinds[FILES] = {
    [REGIONS] = {"regions", sizeof(struct record), MAX_REGIONS, 1},
    /* A thread that waits for the disk keeps its team waiting inside the marker. */
    [MARKERS] = {"markers", sizeof(struct lane), MAX_LANES, 256},
    [EPOCHS] = {"epochs", sizeof(struct timeline), MAX_REGIONS, 1},
};
struct header *headers[FILES];
static char paths[FILES][4096];
/* What is known before there is a file to hold it. */
static struct header notes;

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Another library's constructor may ask before ours has run. */
bool is_recorded(int kind)
{
    static atomic_int bits;
    if (!bits)
        bits = 1 << FILES | (getenv("HWSWEEP_RECORDS") && !getenv("HWSWEEP_NO_REGIONS")) << REGIONS
               | !!getenv("HWSWEEP_MARKERS") << MARKERS | !!getenv("HWSWEEP_EPOCHS") << EPOCHS;
    return bits >> kind & 1;
}

void note_lack_of_descriptors(void)
{
    notes.lacked_descriptors = 1;
    for (int kind = 0; kind < FILES; kind++)
        if (headers[kind])
            headers[kind]->lacked_descriptors = 1;
}

void note_error(const char *action, const char *cause)
{
    if (!notes.error[0])
        snprintf(notes.error, sizeof notes.error, "%s: %s", action, cause);
    for (int kind = 0; kind < FILES; kind++)
        if (headers[kind])
            memcpy(headers[kind]->error, notes.error, sizeof notes.error);
}

/* A forked child keeps its own records. */
static void start_anew(void)
{
    memset(headers, 0, sizeof headers);
    notes = (struct header){.started_ns = now_ns()};
}

__attribute__((constructor)) static void start(void)
{
    notes.started_ns = now_ns();
    pthread_atfork(NULL, NULL, start_anew);
}

static uint64_t peak_bytes(void)
{
    uint64_t peak_kib = 0, code_kib = 0;
    char line[256];
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status)) {
        sscanf(line, "VmHWM: %" SCNu64, &peak_kib);
        sscanf(line, "RssFile: %" SCNu64, &code_kib);
    }
    if (status)
        fclose(status);
    return peak_kib > code_kib ? (peak_kib - code_kib) << 10 : 0;
}

__attribute__((destructor)) static void end(void)
{
    for (int kind = 0; kind < FILES; kind++)
        if (headers[kind])
            headers[kind]->ended_ns = now_ns();
    if (headers[REGIONS])
        headers[REGIONS]->peak_bytes = peak_bytes();
}

/* Space is reserved before it is touched, since a full disk would otherwise kill the program. */
static bool grow(int kind, const char *folder, size_t records)
{
    if (!headers[kind]) {
        char host[65] = "";
        gethostname(host, sizeof host - 1);
        snprintf(paths[kind], sizeof paths[kind], "%s/%s@%d-%" PRIu64 ".%s", folder, host, getpid(),
                 now_ns(), kinds[kind].suffix);
    }
    size_t needed = sizeof notes + records * kinds[kind].bytes;
    int file = open(paths[kind], O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int failure = file < 0 ? errno : posix_fallocate(file, 0, (off_t)needed);
    if (!failure && !headers[kind]) {
        size_t most = sizeof notes + kinds[kind].most * kinds[kind].bytes;
        struct header *header = mmap(NULL, most, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        if (header != MAP_FAILED) {
            *header = notes;
            header->started_ns = header->ended_ns = notes.started_ns ? notes.started_ns : now_ns();
            headers[kind] = header;
        }
    }
    if (file >= 0)
        close(file);
    if (failure)
        note_error("Some regions could not be recorded", strerror(failure));
    return !failure && headers[kind];
}

void *next_record(int kind)
{
    const char *folder = getenv("HWSWEEP_RECORDS");
    size_t index = headers[kind] ? headers[kind]->records : 0, step = kinds[kind].step;
    if (!folder || !is_recorded(kind) || index == kinds[kind].most
        || (index % step == 0 && !grow(kind, folder, index + step)))
        return NULL;
    return (char *)(headers[kind] + 1) + index * kinds[kind].bytes;
}
