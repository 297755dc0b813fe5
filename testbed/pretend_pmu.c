/* FAKES counter hardware below the real PAPI and libpfm4; pretend_pmu.py sets it up.
 *
 * A request for a hardware event is answered with the kernel's task clock, so PAPI gets true file
 * descriptors, groups and per-thread counting. This file decides whether a group fits the CPU's
 * counters, and rewrites what is read. THE VALUES ARE MADE UP: the thread's CPU time, times a rate
 * that depends on the event and on the executable. A process that opens no event is not affected.
 *
 *   PRETEND_PMU        skylake, golden-cove or zen
 *   PRETEND_WATCHDOG   the NMI watchdog holds a counter of cycles
 *   PRETEND_BLIND_CPU  threads on this CPU count nothing, as on a hybrid CPU's other kind of core
 *   PRETEND_LOG        each process appends "OPENS COLD_OPENS" to this file as it ends; an open is
 *                      cold when the process has no other event open */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_DESCRIPTORS 65536
#define MAX_MEMBERS 12
#define ANY_MASK (-1)

/* Bits 0 to 7 are the general counters. */
enum { FIXED_CYCLES = 1 << 8, FIXED_INSTRUCTIONS = 1 << 9, FIXED_REFERENCE = 1 << 10, COUNTERS = 11 };

typedef struct {
    int code, mask;
    double per_cycle;
} rate;

typedef struct {
    const char *name;
    unsigned general;
    /* Events with a code below this may use only the first four counters. */
    int narrow_below;
    bool has_fixed;
    int cycles;
    const rate *rates;
} cpu_model;

/* A whole is at least twice its part, so that presets which subtract stay positive for every
 * executable. Other events are rare. */
static const rate intel_rates[] = {
    {0xc0, ANY_MASK, 1.2},   /* instructions */
    {0x00, 0x03, 0.6},       /* reference cycles */
    {0xd0, 0x81, 0.3},       /* loads */
    {0xd0, 0x82, 0.1},       /* stores */
    {0xc4, 0x00, 0.2},       /* branches */
    {0xc4, 0x01, 0.09},      /* conditional ones, or from Ice Lake on the taken ones */
    {0xc4, 0x11, 0.09},      /* conditional ones */
    {0xc7, ANY_MASK, 0.02},  /* floating point */
    {0x51, ANY_MASK, 0.04},  /* L1 replacements */
    {0x24, 0xe4, 0.01},      /* L2 code reads */
    {0x2e, 0x4f, 0.01},      /* last-level references */
    {0, 0, 0},
};
static const rate zen_rates[] = {
    {0xc0, ANY_MASK, 1.2},   /* instructions */
    {0x29, ANY_MASK, 0.4},   /* loads and stores */
    {0xc2, ANY_MASK, 0.2},   /* branches */
    {0xc4, ANY_MASK, 0.09},  /* taken ones */
    {0xd1, ANY_MASK, 0.09},  /* conditional ones */
    {0x03, ANY_MASK, 0.3},   /* floating-point operations */
    {0x60, ANY_MASK, 0.02},  /* L2 requests */
    {0, 0, 0},
};
static const cpu_model models[] = {
    {"skylake", 0x0f, 0, true, 0x3c, intel_rates},
    {"golden-cove", 0xff, 0x90, true, 0x3c, intel_rates},
    {"zen", 0x3f, 0, false, 0x76, zen_rates},
};

/* By descriptor. Only a leader lists its group's members. */
typedef struct {
    bool open, starved;
    int size;
    uint16_t own, members[MAX_MEMBERS];
} pretend_event;

static pretend_event events[MAX_DESCRIPTORS];
static const cpu_model *model;
static _Atomic uint64_t executable_hash;
static atomic_long opens, cold_opens, now_open;

static bool choose_model(void)
{
    const char *name = getenv("PRETEND_PMU");
    for (size_t i = 0; name && i < sizeof models / sizeof *models; i++)
        if (!strcmp(name, models[i].name))
            model = &models[i];
    return model;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 29;
}

static void hash_executable(void)
{
    FILE *file = executable_hash ? NULL : fopen("/proc/self/exe", "r");
    if (!file)
        return;
    uint64_t hash = 1;
    for (int byte, left = 1 << 18; left-- && (byte = getc(file)) != EOF;)
        hash = mix(hash, (uint64_t)byte);
    fclose(file);
    executable_hash = hash;
}

/* An event is its code in the low byte and its unit mask in the high one. */
static uint16_t event_of(const struct perf_event_attr *attributes)
{
    if (attributes->type != PERF_TYPE_HARDWARE)
        return (uint16_t)attributes->config;
    return attributes->config == PERF_COUNT_HW_CPU_CYCLES ? (uint16_t)model->cycles : 0xc0;
}

static unsigned usable_counters(uint16_t event)
{
    int code = event & 0xff;
    if (!model->has_fixed)
        return model->general;
    if (event == model->cycles)
        return model->general | FIXED_CYCLES;
    if (event == 0xc0)
        return model->general | FIXED_INSTRUCTIONS;
    if (event == 0x0300)
        return FIXED_REFERENCE;
    bool memory = model->narrow_below && code >> 4 == 0xd;
    return memory || (code < model->narrow_below && code != 0x2e) ? 0x0f : model->general;
}

/* Whether each event can have a counter of its own. By Hall's theorem they can unless some of them
 * together may use fewer counters than they number. */
static bool fit(const uint16_t *members, int size)
{
    for (unsigned subset = 1; subset < 1u << size; subset++) {
        unsigned counters = 0;
        for (int i = 0; i < size; i++)
            if (subset >> i & 1)
                counters |= usable_counters(members[i]);
        if (__builtin_popcount(counters) < __builtin_popcount(subset))
            return false;
    }
    return true;
}

static uint64_t made_up_count(uint16_t event, uint64_t nanoseconds)
{
    double cycles = 2.5 * (double)nanoseconds, per_cycle = 0.002;
    if (event == model->cycles)
        return (uint64_t)cycles;
    for (const rate *each = model->rates; each->per_cycle; each++)
        if (each->code == (event & 0xff) && (each->mask == ANY_MASK || each->mask == event >> 8))
            per_cycle = each->per_cycle;
    double trait = 1 + (double)(mix(executable_hash, event) % 1000) / 1000;
    return (uint64_t)(cycles * per_cycle * trait);
}

typedef long system_call(long, ...);

static long open_event(system_call *kernel, const struct perf_event_attr *asked, const long *arguments)
{
    int leader = (int)arguments[3];
    pretend_event group = leader >= 0 && leader < MAX_DESCRIPTORS ? events[leader] : (pretend_event){0};
    group.members[group.size++] = event_of(asked);
    if (group.size > COUNTERS || !fit(group.members, group.size)) {
        errno = EINVAL;
        return -1;
    }
    /* Linux checks a new group against an empty CPU, and misses the watchdog only when it runs. */
    group.members[group.size] = (uint16_t)model->cycles;
    group.starved = getenv("PRETEND_WATCHDOG") && !fit(group.members, group.size + 1);

    hash_executable();
    struct perf_event_attr clock = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof clock,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .read_format = asked->read_format,
        .disabled = asked->disabled,
        .pinned = asked->pinned,
        .inherit = asked->inherit,
        .exclude_kernel = 1,
    };
    long descriptor = kernel(SYS_perf_event_open, &clock, arguments[1], arguments[2], arguments[3], arguments[4]);
    if (descriptor < 0 || descriptor >= MAX_DESCRIPTORS)
        return descriptor;
    opens++;
    cold_opens += now_open++ == 0;
    events[leader >= 0 ? leader : descriptor] = group;
    events[descriptor].open = true;
    events[descriptor].own = event_of(asked);
    return descriptor;
}

long syscall(long number, ...)
{
    static system_call *kernel;
    if (!kernel)
        kernel = (system_call *)dlsym(RTLD_NEXT, "syscall");
    long arguments[6];
    va_list rest;
    va_start(rest, number);
    for (int i = 0; i < 6; i++)
        arguments[i] = va_arg(rest, long);
    va_end(rest);
    const struct perf_event_attr *asked = (const void *)arguments[0];
    if (number == SYS_perf_event_open && asked->type != PERF_TYPE_SOFTWARE && choose_model())
        return open_event(kernel, asked, arguments);
    return kernel(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
}

static pretend_event *event_at(int descriptor)
{
    return descriptor >= 0 && descriptor < MAX_DESCRIPTORS && events[descriptor].open ? &events[descriptor] : NULL;
}

ssize_t read(int descriptor, void *buffer, size_t size)
{
    static ssize_t (*next)(int, void *, size_t);
    if (!next)
        next = (ssize_t(*)(int, void *, size_t))dlsym(RTLD_NEXT, "read");
    const pretend_event *group = event_at(descriptor);
    /* That is how Linux says that a pinned group could not be scheduled. */
    if (group && group->starved)
        return 0;
    ssize_t length = next(descriptor, buffer, size);
    /* Inherited events are read one by one. */
    if (group && length == sizeof(uint64_t))
        *(uint64_t *)buffer = made_up_count(group->own, *(uint64_t *)buffer);
    if (!group || !group->size || length != (ssize_t)sizeof(uint64_t) * (1 + group->size))
        return length;
    /* The number of members, and then each one's count. */
    uint64_t *counts = (uint64_t *)buffer + 1;
    const char *blind = getenv("PRETEND_BLIND_CPU");
    uint64_t nanoseconds = blind && atoi(blind) == sched_getcpu() ? 0 : counts[0];
    for (int i = 0; i < group->size; i++)
        counts[i] = made_up_count(group->members[i], nanoseconds);
    return length;
}

int close(int descriptor)
{
    static int (*next)(int);
    if (!next)
        next = (int (*)(int))dlsym(RTLD_NEXT, "close");
    pretend_event *event = event_at(descriptor);
    if (event) {
        *event = (pretend_event){0};
        now_open--;
    }
    return next(descriptor);
}

__attribute__((destructor)) static void write_log(void)
{
    FILE *log = opens && getenv("PRETEND_LOG") ? fopen(getenv("PRETEND_LOG"), "a") : NULL;
    if (log) {
        fprintf(log, "%ld %ld\n", (long)opens, (long)cold_opens);
        fclose(log);
    }
}
