/* The interface between a region and the harness that measures it, for C and C++. */
#ifndef HWSWEEP_H
#define HWSWEEP_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A slice of the results. Over several calls the slices cover every element. */
typedef struct {
    size_t first, step;
} hw_sample;

/* ---- A region defines these four. ---- */

/* Choose dimensions that make the working set about `bytes`, allocate, and fill the inputs. */
void region_setup(size_t bytes);

/* Put everything that region_run writes back in its starting state. */
void region_reset(void);

/* The measured code. Its loops say schedule(runtime). It runs many times between two resets,
 * so its values must stay finite and normal when it is repeated. */
void region_run(void);

/* After one reset and one run: do the sampled results equal a serial computation? */
bool region_check(hw_sample sample);

/* ---- The harness provides these. ---- */

/* Zeroed memory, first touched by the threads that a static loop over it would use.
 * It counts towards the working set. */
void *hw_alloc(size_t count, size_t element_size);

/* hw_alloc of doubles, then hw_fill. */
double *hw_array(size_t count, unsigned seed);

/* array[i] = hw_value(seed, i) */
void hw_fill(double *array, size_t count, unsigned seed);

/* Fill an output with NaN, so that an element which the run skips fails the check. */
void hw_poison(double *array, size_t count);

/* Record the dimensions, printf-style: hw_dimensions("n=%zu", n). */
void hw_dimensions(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Call from region_setup if a run spoils its own input, as a sort does. */
void hw_reset_before_every_run(void);

/* A repeatable value in [0.5, 1.5), so that a check can know an input that the run overwrote. */
static inline double hw_value(unsigned seed, size_t i)
{
    uint32_t mixed = ((uint32_t)i + seed * 40503u) * 2654435761u;
    mixed = (mixed ^ (mixed >> 15)) * 2246822519u;
    return 0.5 + (int32_t)(mixed >> 8) * 5.9604644775390625e-8; /* 2^-24 */
}

/* Equal but for the rounding of a reordered sum. NaN equals nothing. */
static inline bool hw_close(double got, double expected)
{
    return fabs(got - expected) <= 1e-9 * (fabs(expected) > 1 ? fabs(expected) : 1);
}

static inline size_t hw_next_sampled(size_t i, size_t count, hw_sample sample)
{
    size_t next = i < sample.first ? sample.first : i + sample.step;
    return next >= count && i + 1 < count ? count - 1 : next;
}

/* Loop over the sampled indices below `count`. Both ends, where mistakes gather, are always in. */
#define HW_FOR_SAMPLED(i, count, sample) \
    for (size_t i = 0; i < (count); i = hw_next_sampled(i, (count), (sample)))

#ifdef __cplusplus
}

/* hw_alloc for a container: std::vector<double, hw_allocator<double>>. Its memory is never given
 * back, so size the container once, in region_setup. */
template <class T> struct hw_allocator {
    typedef T value_type;
    hw_allocator() {}
    template <class U> hw_allocator(const hw_allocator<U> &) {}
    T *allocate(size_t count) { return static_cast<T *>(hw_alloc(count, sizeof(T))); }
    void deallocate(T *, size_t) {}
    template <class U> bool operator==(const hw_allocator<U> &) const { return true; }
    template <class U> bool operator!=(const hw_allocator<U> &) const { return false; }
};
#endif

#endif
