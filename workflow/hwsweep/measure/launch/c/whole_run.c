/* Starts a command, measures it from outside, and ends whatever it leaves behind.
 *
 *   whole_run [OPTION]... -- COMMAND...
 *
 * Around a whole run:
 *   -l FD       a pipe from the collector; the run is ended when it has data or closes
 *   -o FD       where the record goes
 *   -t SECONDS  the time cap
 *   -v NAME=X   a variable for the command alone
 * Around each MPI rank:
 *   -d FOLDER   where the record goes
 *   -c CPUS     once for each local rank: the CPUs that it may use, as 0,1,2
 *   -p PLACES   once for each local rank: its OMP_PLACES, unless that is set
 *   -a STATUS   an exit status that the launcher must not take for a failure
 * Both:
 *   -e EVENT    a PAPI event to count
 *   -z FOLDER   a powercap zone; of a node's ranks, only the first reads it
 *
 * The record has a line "KEY VALUE" for each fact. records.py reads it. */
#define _GNU_SOURCE
#include "whole_run.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_CPUS = 8192, NOT_STARTED = 127 };

static struct list variables, masks, places, accepted, events, zones;
static int lifeline = -1;
static double cap_s;
static const char *folder;
FILE *record;

static void fail(const char *action)
{
    int number = errno;
    fprintf(stderr, "hwsweep: %s: %s\n", action, strerror(number));
    if (record)
        fprintf(record, "error %s: %s\n", action, strerror(number));
    exit(NOT_STARTED);
}

static void append(struct list *list, char *item)
{
    if (!(list->items = realloc(list->items, (size_t)(list->count + 1) * sizeof item)))
        fail("cannot read the options");
    list->items[list->count++] = item;
}

static int private_descriptor(const char *number)
{
    if (fcntl(atoi(number), F_SETFD, FD_CLOEXEC))
        fail("cannot use a descriptor");
    return atoi(number);
}

static void read_options(int count, char **words)
{
    for (int option; (option = getopt(count, words, "+l:o:t:v:d:c:p:a:e:z:")) != -1;)
        switch (option) {
        case 'l': lifeline = private_descriptor(optarg); break;
        case 'o': record = fdopen(private_descriptor(optarg), "w"); break;
        case 't': cap_s = atof(optarg); break;
        case 'v': append(&variables, optarg); break;
        case 'd': folder = optarg; break;
        case 'c': append(&masks, optarg); break;
        case 'p': append(&places, optarg); break;
        case 'a': append(&accepted, optarg); break;
        case 'e': append(&events, optarg); break;
        case 'z': append(&zones, optarg); break;
        default: exit(NOT_STARTED);
        }
}

static void open_rank_record(void)
{
    char host[HOST_NAME_MAX + 1] = "", *path;
    gethostname(host, sizeof host - 1);
    const char *node = getenv("SLURMD_NODENAME"), *step = getenv("SLURM_STEP_ID");
    if (asprintf(&path, "%s/%s.%d", folder, host, getpid()) < 0 || !(record = fopen(path, "wxe")))
        fail("cannot write in the study folder, which every node must see");
    fprintf(record, "host %s\nnode %s\nstep %s\n", host, node ? node : host, step ? step : "");
}

/* SLURM's comes last, since mpirun's ranks inherit that of the step which holds its daemon. */
static int local_rank(void)
{
    const char *names[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                           "MV2_COMM_WORLD_LOCAL_RANK", "PALS_LOCAL_RANKID", "SLURM_LOCALID"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (getenv(names[i]))
            return atoi(getenv(names[i]));
    return -1;
}

static void refuse_place(const char *why)
{
    fprintf(record, "misplaced %s\n", why);
    exit(NOT_STARTED);
}

static void place_rank(int rank)
{
    cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE], own[MOST_CPUS / CPU_SETSIZE];
    size_t size = sizeof own;
    if (sched_getaffinity(0, size, allowed))
        fail("cannot read the CPU mask");
    if (masks.count) {
        if (rank < 0)
            refuse_place("the launcher does not tell a rank its number on the node");
        if (rank >= masks.count)
            refuse_place("the launcher put more ranks on a node than were planned for it");
        CPU_ZERO_S(size, own);
        for (char *cpu = strtok(masks.items[rank], ","); cpu; cpu = strtok(NULL, ",")) {
            if (!CPU_ISSET_S(atoi(cpu), size, allowed))
                refuse_place("a rank may not use the CPUs that were planned for it");
            CPU_SET_S(atoi(cpu), size, own);
        }
        if (sched_setaffinity(0, size, own))
            fail("cannot set the CPU mask");
        if (places.count)
            setenv("OMP_PLACES", places.items[rank], 0);
    }
    fputs("cpus", record);
    for (int cpu = 0; cpu < MOST_CPUS; cpu++)
        if (CPU_ISSET_S(cpu, size, masks.count ? own : allowed))
            fprintf(record, " %d", cpu);
    fputc('\n', record);
}

/* Returns errno. execvp would hand a binary of another architecture to the shell. */
static int execute(char **command)
{
    if (strchr(command[0], '/')) {
        execv(command[0], command);
        return errno;
    }
    int cause = ENOENT;
    char *folders = strdup(getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin"), path[PATH_MAX];
    for (char *each; (each = strsep(&folders, ":"));) {
        snprintf(path, sizeof path, "%s/%s", *each ? each : ".", command[0]);
        execv(path, command);
        cause = errno == ENOENT || errno == ENOTDIR ? cause : errno;
    }
    return cause;
}

/* It waits at the gate, so that counting can be set up for it. It is forked before PAPI starts,
 * since the pages that it inherits count towards its peak memory. */
static void become_command(char **command, int gate, const sigset_t *signals)
{
    char go;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int i = 0; i < variables.count; i++)
        putenv(variables.items[i]);
    if (read(gate, &go, 1) != 1)
        _exit(NOT_STARTED);
    sigprocmask(SIG_SETMASK, signals, NULL);
    dprintf(fileno(record), "errno %d\n", execute(command));
    _exit(NOT_STARTED);
}

/* False if the cap or the collector ended the wait first. */
static bool await(pid_t child, double began, int ended_children, int *status, struct rusage *usage)
{
    struct pollfd watched[] = {{ended_children, POLLIN, 0}, {lifeline, POLLIN, 0}};
    for (;;) {
        double wait_s = energy_period_s(), left_s = began + cap_s - now_s();
        if (cap_s && left_s < wait_s)
            wait_s = left_s < 0 ? 0 : left_s;
        poll(watched, 2, (int)(wait_s * 1000) + 1);
        struct signalfd_siginfo unused;
        if (watched[0].revents && read(ended_children, &unused, sizeof unused) < 0)
            fail("cannot wait for the command");
        for (pid_t ended; (ended = wait4(-1, status, WNOHANG, usage)) > 0;)
            if (ended == child)
                return true;
        if (watched[1].revents)
            return false;
        if (cap_s && now_s() >= began + cap_s) {
            fputs("timed_out 1\n", record);
            return false;
        }
        energy_sample();
    }
}

static double cpu_seconds(int whose)
{
    struct rusage used;
    getrusage(whose, &used);
    return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
           (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

/* The launcher must see a rank's failure, so that it ends the others. */
static int exit_as_rank(int code)
{
    for (int i = 0; i < accepted.count; i++)
        if (atoi(accepted.items[i]) == code)
            return 0;
    return code < 0 ? 128 - code : code;
}

int main(int count, char **words)
{
    double entered = now_s();
    read_options(count, words);
    if (folder) {
        open_rank_record();
        place_rank(local_rank());
        if (local_rank() > 0)
            zones.count = 0;
    }
    if (!record || fflush(record))
        fail("cannot write the record");

    /* Signals are meant for the command, which is in the same process group. */
    sigset_t all, before, children;
    sigfillset(&all);
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &all, &before);
    int gate[2], ended_children = signalfd(-1, &children, SFD_CLOEXEC);
    /* Orphans become our children, even those that left the process group. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t child = ended_children < 0 || pipe2(gate, O_CLOEXEC) ? -1 : fork();
    if (child < 0)
        fail("cannot start a process");
    if (!child) {
        close(gate[1]);
        become_command(words + optind, gate[0], &before);
    }

    counting_start(child, events);
    energy_start(zones);
    int status = 0;
    struct rusage usage;
    double began = now_s();
    if (write(gate[1], "", 1) != 1)
        fail("cannot start a process");
    bool ended = await(child, began, ended_children, &status, &usage);
    double seconds = now_s() - began;
    int code = !ended ? -SIGKILL : WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    if (ended) {
        energy_report();
        counting_report();
        fprintf(record, "peak_bytes %lld\n", usage.ru_maxrss * 1024LL);
    }
    end_descendants();

    struct timespec date;
    clock_gettime(CLOCK_REALTIME, &date);
    fprintf(record, "ended_at %lld.%09ld\n", (long long)date.tv_sec, date.tv_nsec);
    fprintf(record, "cpu_s %.6f\n", cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN));
    fprintf(record, "own_s %.9f\n", now_s() - entered - seconds);
    fprintf(record, "seconds %.9f\ncode %d\n", seconds, code);
    if (fclose(record)) {
        record = NULL;
        fail("cannot write the record");
    }
    _exit(folder ? exit_as_rank(code) : 0);
}
