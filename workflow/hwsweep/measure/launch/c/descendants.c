/* Ends every process below this one, which must be a subreaper. */
#define _GNU_SOURCE
#include "whole_run.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A process that is stuck in the kernel dies only when it comes out, and is not waited for. */
static const double LAUNCHERS_GRACE_S = 10, GIVE_UP_S = 20;
enum { MOST_LAUNCHERS = 256, PAUSE_US = 2000 };

/* Only these can end ranks on other nodes and remove their shared memory, so they are asked. */
static bool is_launcher(const char *name)
{
    const char *starts[] = {"srun", "mpirun", "mpiexec", "orterun", "prterun"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (!strncmp(name, starts[i], strlen(starts[i])))
            return true;
    return false;
}

/* Once only, since Open MPI takes a second signal as an order to leave without cleaning up. */
static void ask_to_end(pid_t launcher)
{
    static pid_t asked[MOST_LAUNCHERS];
    static int count;
    for (int i = 0; i < count; i++)
        if (asked[i] == launcher)
            return;
    if (count < MOST_LAUNCHERS)
        asked[count++] = launcher;
    kill(launcher, SIGTERM);
}

/* NULL unless the process is our child. */
static const char *name_of_child(pid_t process)
{
    static char line[256];
    snprintf(line, sizeof line, "/proc/%d/stat", process);
    FILE *file = fopen(line, "re");
    if (!file)
        return NULL;
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
    char *name = strchr(line, '('), *end = strrchr(line, ')');
    int parent;
    if (!name || !end || sscanf(end, ") %*c %d", &parent) != 1 || parent != getpid())
        return NULL;
    *end = '\0';
    return name + 1;
}

static void end_children(bool is_patient)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (struct dirent *entry; (entry = readdir(processes));) {
        pid_t process = atoi(entry->d_name);
        const char *name = process > 0 ? name_of_child(process) : NULL;
        if (name && is_patient && is_launcher(name))
            ask_to_end(process);
        else if (name)
            kill(process, SIGKILL);
    }
    closedir(processes);
}

/* A generation at a time: the children of those that end become ours. */
void end_descendants(void)
{
    double began = now_s();
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0 && now_s() < began + GIVE_UP_S;)
        if (!ended) {
            end_children(now_s() < began + LAUNCHERS_GRACE_S);
            usleep(PAUSE_US);
        }
}
