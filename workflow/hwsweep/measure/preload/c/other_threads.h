/* The CPU time of the threads whose counters a marker cannot read: all but the calling thread and
 * its teams' workers. The caller holds a lock around each of these. */
#include <dirent.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The clocks are not read at one moment, so the ended threads' time is only this exact. */
enum { MAX_WORKERS = 4096, SKEW_NS_PER_THREAD = 50000 };

static pid_t workers[MAX_WORKERS];
static int worker_count;
static int64_t ended_workers_ns;
static THREAD_LOCAL bool is_worker;

static int64_t cpu_ns(clockid_t clock)
{
    struct timespec used = {0};
    clock_gettime(clock, &used);
    return used.tv_sec * 1000000000 + used.tv_nsec;
}

static int worker_index(pid_t thread)
{
    int index = 0;
    while (index < worker_count && workers[index] != thread)
        index++;
    return index;
}

static void enlist_worker(void)
{
    if (!is_worker && (is_worker = worker_count < MAX_WORKERS))
        workers[worker_count++] = (pid_t)syscall(SYS_gettid);
}

static void retire_worker(void)
{
    if (is_worker) {
        int index = worker_index((pid_t)syscall(SYS_gettid));
        workers[index] = workers[--worker_count];
        ended_workers_ns += cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    }
}

/* It finds no threads if it cannot list them. */
static struct other_threads other_threads(void)
{
    struct other_threads others = {.ended_ns = -ended_workers_ns};
    pid_t own = (pid_t)syscall(SYS_gettid);
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return others;
    for (struct dirent *task; (task = readdir(tasks));) {
        pid_t thread = atoi(task->d_name);
        others.threads += thread > 0;
        if (thread > 0 && thread != own) {
            /* Linux's name for a thread's clock, as pthread_getcpuclockid makes it. */
            int64_t ns = cpu_ns((clockid_t)(~(unsigned)thread << 3 | 6));
            others.ended_ns -= ns;
            others.living_ns += worker_index(thread) == worker_count ? ns : 0;
        }
    }
    others.ended_ns += cpu_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    closedir(tasks);
    return others;
}

static double others_ns_between(struct other_threads before, struct other_threads after)
{
    if (!before.threads || !after.threads)
        return __builtin_inf();
    int64_t ended_ns = after.ended_ns - before.ended_ns, ns = after.living_ns - before.living_ns;
    if (ended_ns > SKEW_NS_PER_THREAD * after.threads)
        ns += ended_ns;
    return ns > 0 ? (double)ns : 0;
}
