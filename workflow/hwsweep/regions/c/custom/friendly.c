/* Friendly numbers: for each k in 1..n, how many larger ones share its ratio sigma(k) / k */
#include "shape.h"

typedef struct {
    uint32_t numerator, denominator;
} fraction;

static size_t n;
static fraction *ratios; /* Element i belongs to the number i + 1, here and in `friends`. */
static double *friends;

void region_setup(size_t bytes)
{
    /* Comparing all pairs is quadratic, so this makes the work proportional to `bytes`. */
    n = nearest_count(2 * sqrt(bytes), 1);
    hw_dimensions("n=%zu", n);
    ratios = hw_alloc(n, sizeof(fraction));
    friends = hw_alloc(n, sizeof(double));
}

void region_reset(void)
{
    for (size_t i = 0; i < n; i++)
        ratios[i] = (fraction){0, 0};
    hw_poison(friends, n);
}

static uint32_t gcd(uint32_t a, uint32_t b)
{
    return b ? gcd(b, a % b) : a;
}

/* The sum of a number's divisors over the number, in lowest terms. */
static fraction abundancy(uint32_t number)
{
    uint32_t sum = 0;
    for (uint32_t divisor = 1; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            sum += divisor * divisor == number ? divisor : divisor + number / divisor;
    uint32_t common = gcd(sum, number);
    return (fraction){sum / common, number / common};
}

void region_run(void)
{
#pragma omp parallel
    {
#pragma omp for schedule(runtime)
        for (size_t i = 0; i < n; i++)
            ratios[i] = abundancy(i + 1);
#pragma omp for schedule(runtime) nowait
        for (size_t i = 0; i < n; i++) {
            fraction own = ratios[i];
            unsigned count = 0;
            for (size_t j = i + 1; j < n; j++)
                if (ratios[j].numerator == own.numerator
                    && ratios[j].denominator == own.denominator)
                    count++;
            friends[i] = count;
        }
    }
}

/* The product of 1 + p + ... + p^e over the prime powers p^e in the number. */
static uint64_t sigma_by_factoring(uint32_t number)
{
    uint64_t product = 1;
    for (uint32_t prime = 2; prime * prime <= number; prime++) {
        uint64_t series = 1;
        for (; number % prime == 0; number /= prime)
            series = series * prime + 1;
        product *= series;
    }
    return number > 1 ? product * (number + 1) : product;
}

static bool has_value(fraction ratio, uint64_t numerator, uint64_t denominator)
{
    return ratio.numerator * denominator == numerator * ratio.denominator;
}

bool region_check(hw_sample sample)
{
    HW_FOR_SAMPLED(i, n, sample) {
        uint64_t sigma = sigma_by_factoring(i + 1);
        unsigned count = 0;
        for (size_t j = i + 1; j < n; j++)
            count += has_value(ratios[j], sigma, i + 1);
        if (gcd(ratios[i].numerator, ratios[i].denominator) != 1
            || !has_value(ratios[i], sigma, i + 1) || friends[i] != count)
            return false;
    }
    return true;
}
