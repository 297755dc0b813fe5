/* Measures one region at one size, thread count and affinity. It reads a request a line and
 * answers each with a line, so the caller sleeps while anything is being measured.
 *
 *   harness BYTES THREADS CAP_SECONDS     -> ready WORKING_SET CPU,CPU,... DIMENSIONS
 *   schedule static|dynamic|guided CHUNK  -> ok
 *   check FIRST_SLICE SECONDS             -> ok NANOSECONDS | wrong
 *   reset                                 -> ok
 *   run WARMUPS COUNT GROUP [EVENTS]      -> ok WARMUP_NANOSECONDS {NANOSECONDS COUNTS...}...
 *
 * Tabs may join several requests into one line, and then join their answers. Any request may be
 * answered with "error TEXT". An execution that outlasts the cap ends the process with SIGALRM. */
#define _GNU_SOURCE
#include "harness.h"
#include "hwsweep.h"

#include <omp.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* A prime, so that a slice does not fall on the same columns of every row. */
#define CHECK_SLICES 61

static FILE *replies;
static double cap_seconds;
static long long cap_renewal_ns;

void harness_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flockfile(replies);
    fputs("error ", replies);
    vfprintf(replies, format, arguments);
    fputc('\n', replies);
    fflush(replies);
    va_end(arguments);
    _exit(3);
}

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void allow_seconds(double seconds)
{
    cap_renewal_ns = 0;
    long long microseconds = (long long)ceil(seconds * 1e6);
    struct itimerval timer = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
    if (setitimer(ITIMER_REAL, &timer, NULL) != 0)
        harness_fail("cannot set the time cap");
}

/* Set-up and checks may hang too, but a tight cap on executions should not cut them short. */
static void allow_preparation(void)
{
    allow_seconds(fmax(10 * cap_seconds, 30));
}

/* A system call before each execution would disturb the caches of a short one. So the timer is set
 * 1% long, and set again only once that margin is used up. */
static void allow_execution(void)
{
    long long now = now_ns();
    if (now >= cap_renewal_ns) {
        allow_seconds(1.01 * cap_seconds);
        cap_renewal_ns = now + (long long)(0.01 * cap_seconds * 1e9);
    }
}

static long long execute(long long *counts, bool *counted)
{
    if (declared_reset_every_run) {
        allow_preparation();
        region_reset();
    }
    allow_execution();
    if (counts)
        counters_before();
    long long start = now_ns();
    region_run();
    long long elapsed = now_ns() - start;
    if (counts)
        *counted = counters_after(counts);
    return elapsed;
}

static void set_schedule(const char *name, int chunk)
{
    omp_sched_t kind = !strcmp(name, "dynamic") ? omp_sched_dynamic
                       : !strcmp(name, "guided") ? omp_sched_guided
                                                 : omp_sched_static;
    omp_set_schedule(kind, chunk);
    fputs("ok", replies);
}

/* Checks slices until all are done, or the check has cost `seconds` and a quarter of the run. */
static void check(size_t slice, double seconds)
{
    allow_preparation();
    region_reset();
    long long elapsed = execute(NULL, NULL);
    allow_preparation();
    double deadline = now_ns() + seconds * 1e9 + elapsed / 4.0;
    for (int done = 0; done < CHECK_SLICES; done++) {
        slice = (slice + 23) % CHECK_SLICES;
        if (!region_check((hw_sample){slice, CHECK_SLICES})) {
            fputs("wrong", replies);
            return;
        }
        if (now_ns() > deadline)
            break;
    }
    fprintf(replies, "ok %lld", elapsed);
}

static void run(int warmups, int count, int group, char *events)
{
    int width = counters_start(group, events);
    int columns = width ? width + 2 : 1;
    long long *rows = calloc((size_t)count * columns + 1, sizeof *rows);
    bool *counted = calloc((size_t)count + 1, sizeof *counted);
    if (!rows || !counted)
        harness_fail("out of memory for %d repetitions", count);

    long long warmup_ns = 0;
    for (int i = 0; i < warmups; i++)
        warmup_ns += execute(NULL, NULL);
    for (int i = 0; i < count; i++) {
        long long *row = rows + (size_t)i * columns;
        row[0] = execute(row + 1, counted + i);
    }
    allow_seconds(0);
    counters_stop();

    fprintf(replies, "ok %lld", warmup_ns);
    for (int i = 0; i < count; i++)
        for (int column = 0; column < columns; column++)
            if (column == 0 || counted[i])
                fprintf(replies, " %lld", rows[(size_t)i * columns + column]);
            else
                fputs(" nan", replies);
    free(rows);
    free(counted);
}

static void serve(char *request)
{
    char word[16];
    int first, second, third, end;
    double seconds;
    if (sscanf(request, "schedule %15s %d", word, &first) == 2) {
        set_schedule(word, first);
    } else if (sscanf(request, "check %d %lf", &first, &seconds) == 2) {
        check(first, seconds);
    } else if (!strcmp(request, "reset")) {
        allow_preparation();
        region_reset();
        fputs("ok", replies);
    } else if (sscanf(request, "run %d %d %d %n", &first, &second, &third, &end) == 3) {
        run(first, second, third, request + end);
    } else {
        harness_fail("unknown request: %s", request);
    }
}

/* Reports the one CPU that each thread may run on, or -1 for a thread that is free to move. */
static void announce(int threads)
{
    int cpus[threads], team = 0;
#pragma omp parallel
    {
        cpu_set_t mask[16];
        bool pinned = sched_getaffinity(0, sizeof mask, mask) == 0 && CPU_COUNT_S(sizeof mask, mask) == 1;
        cpus[omp_get_thread_num()] = pinned ? sched_getcpu() : -1;
#pragma omp master
        team = omp_get_num_threads();
    }
    if (team != threads)
        harness_fail("OpenMP started %d threads instead of %d", team, threads);
    fprintf(replies, "ready %zu ", declared_bytes);
    for (int thread = 0; thread < threads; thread++)
        fprintf(replies, thread ? ",%d" : "%d", cpus[thread]);
    fprintf(replies, " %s", declared_dimensions);
}

static void send_reply(void)
{
    allow_seconds(0);
    fputc('\n', replies);
    if (fflush(replies) != 0)
        _exit(3);
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fprintf(stderr, "usage: %s BYTES THREADS CAP_SECONDS\n", argv[0]);
        return 2;
    }
    /* A region's own printing must not reach the replies. */
    replies = fdopen(dup(STDOUT_FILENO), "w");
    if (!replies || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return 3;
    /* Half a line would wake the caller in the middle of a measurement. */
    static char buffer[1 << 22];
    setvbuf(replies, buffer, _IOFBF, sizeof buffer);
    /* Spinning threads that outlive their collector would spoil the next sweep. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGALRM, SIG_DFL);

    int threads = atoi(argv[2]);
    cap_seconds = atof(argv[3]);
    omp_set_dynamic(0);
    omp_set_num_threads(threads);
    counters_init();
    allow_preparation();
    region_setup(strtoull(argv[1], NULL, 10));
    announce(threads);
    send_reply();

    char *request = NULL;
    size_t capacity = 0;
    while (getline(&request, &capacity, stdin) > 0) {
        request[strcspn(request, "\n")] = '\0';
        for (char *rest = request; rest;) {
            serve(strsep(&rest, "\t"));
            if (rest)
                fputc('\t', replies);
        }
        send_reply();
    }
    free(request);
    return 0;
}
