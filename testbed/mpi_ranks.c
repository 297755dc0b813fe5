/* An MPI program for tests. Each thread prints "thread RANK WORLD NODE CPU,CPU,...".
 * Its argument says how the last rank ends: abort, crash, hang, or a status after MPI_Finalize. */
#define _GNU_SOURCE
#include <hwsweep_markers.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **words)
{
    int rank, world;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world);
    const char *node = getenv("SLURMD_NODENAME"), *ending = count > 1 ? words[1] : "0";
    hwsweep_begin("report");
#pragma omp parallel
#pragma omp critical
    {
        cpu_set_t mask;
        sched_getaffinity(0, sizeof mask, &mask);
        char line[8 * CPU_SETSIZE];
        int at = sprintf(line, "thread %d %d %s ", rank, world, node ? node : "here");
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, &mask))
                at += sprintf(line + at, "%d,", cpu);
        line[at - 1] = '\n';
        write(STDOUT_FILENO, line, (size_t)at);
    }
    hwsweep_end("report");
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == world - 1 && !strcmp(ending, "abort"))
        MPI_Abort(MPI_COMM_WORLD, 3);
    if (rank == world - 1 && !strcmp(ending, "crash"))
        abort();
    if (!strcmp(ending, "hang"))
        sleep(600);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return atoi(ending);
}
