#ifndef WHOLE_RUN_H
#define WHOLE_RUN_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>
#include <time.h>

struct list {
    char **items;
    int count;
};

extern FILE *record;

static inline double now_s(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void counting_start(pid_t child, struct list events);
void counting_report(void);

void energy_start(struct list zones);
/* The longest wait between two samples. */
double energy_period_s(void);
void energy_sample(void);
void energy_report(void);

void end_descendants(void);

#endif
