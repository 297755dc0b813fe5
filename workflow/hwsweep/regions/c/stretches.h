/* Sampling for regions that do little work on each element. */
#ifndef STRETCHES_H
#define STRETCHES_H

#include "hwsweep.h"

enum { STRETCH = 256 };

/* Like HW_FOR_SAMPLED, but it samples stretches of consecutive indices. Single elements would each
 * cost a cache miss, and one slice of them a third of a streaming run. */
#define FOR_SAMPLED_STRETCHES(i, count, sample)                        \
    HW_FOR_SAMPLED(stretch, ((count) + STRETCH - 1) / STRETCH, sample) \
        for (size_t i = stretch * STRETCH; i < (stretch + 1) * STRETCH && i < (count); i++)

#endif
