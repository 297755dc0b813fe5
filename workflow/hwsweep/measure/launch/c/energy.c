/* Adds up powercap's energy counters, which wrap round. */
#define _GNU_SOURCE
#include "whole_run.h"

#include <limits.h>
#include <stdlib.h>

/* No zone draws this much, so none wraps twice between samples. */
static const double MOST_WATTS = 4000, LONGEST_PERIOD_S = 10;

static struct list zones;
static struct zone {
    long long range, last;
} *states;
static long long total_uj;
static bool failed;

static long long read_number(const char *zone, const char *name)
{
    char path[PATH_MAX];
    long long number = 0;
    snprintf(path, sizeof path, "%s/%s", zone, name);
    FILE *file = fopen(path, "re");
    failed |= !file || fscanf(file, "%lld", &number) != 1;
    if (file)
        fclose(file);
    return number;
}

void energy_start(struct list given)
{
    if (!(states = calloc((size_t)given.count + 1, sizeof *states)))
        return;
    zones = given;
    for (int i = 0; i < zones.count; i++) {
        states[i].range = read_number(zones.items[i], "max_energy_range_uj");
        states[i].last = read_number(zones.items[i], "energy_uj");
        failed |= states[i].range <= 0;
    }
}

double energy_period_s(void)
{
    double period_s = LONGEST_PERIOD_S;
    for (int i = 0; i < zones.count && !failed; i++) {
        double full_s = (double)states[i].range / 1e6 / MOST_WATTS;
        period_s = full_s < period_s ? full_s : period_s;
    }
    return period_s;
}

void energy_sample(void)
{
    for (int i = 0; i < zones.count && !failed; i++) {
        long long now = read_number(zones.items[i], "energy_uj");
        total_uj += now - states[i].last + (now < states[i].last ? states[i].range : 0);
        states[i].last = now;
    }
}

void energy_report(void)
{
    energy_sample();
    if (zones.count && !failed)
        fprintf(record, "energy_uj %lld\n", total_uj);
}
