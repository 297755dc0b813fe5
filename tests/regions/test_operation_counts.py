"""The formulas for operations and bytes, against counts taken from the regions' own code."""

import os
import re
import subprocess

import pytest
from pytest import approx

from hwsweep.regions.catalog import BUILT_IN, KERNELS
from hwsweep.regions.computations import Computation, computation_paths
from hwsweep.regions.kernels import Kernel
from hwsweep.regions.operation_counts import kernel_bytes, kernel_operations, openmp_counts
from testbed.capabilities import needs

# With -fsanitize=thread the compiler calls these hooks at each access. Its library is not linked.
_COUNTER = r"""
#include "hwsweep.h"
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ARENA = 1 << 22, READ_FIRST = 1, WRITTEN = 2 };
static _Alignas(64) char arena[ARENA];
static char seen[ARENA], dimensions[99];
static size_t used;
long operations;

void *hw_alloc(size_t count, size_t size) { return arena + (used += count * size) - count * size; }
void hw_fill(double *to, size_t count, unsigned seed)
{
    while (count--)
        to[count] = hw_value(seed, count);
}
void hw_poison(double *to, size_t count) { hw_fill(to, count, 9); }
double *hw_array(size_t count, unsigned seed)
{
    double *array = hw_alloc(count, sizeof(double));
    hw_fill(array, count, seed);
    return array;
}
void hw_dimensions(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsprintf(dimensions, format, values);
}

static void touch(char *start, size_t size, int writes)
{
    for (char *at = start; at < start + size; at++)
        if (at >= arena && at < arena + ARENA)
            seen[at - arena] |= writes ? WRITTEN : seen[at - arena] ? 0 : READ_FIRST;
}
#define HOOKS(n) void __tsan_read##n(char *at) { touch(at, n, 0); } \
                 void __tsan_write##n(char *at) { touch(at, n, 1); }
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __tsan_read_range(char *at, size_t size) { touch(at, size, 0); }
void __tsan_write_range(char *at, size_t size) { touch(at, size, 1); }
void __tsan_init(void) {}
void __tsan_func_entry(void *caller) {}
void __tsan_func_exit(void) {}

int main(int count, char **words)
{
    long bytes = 0;
    region_setup(atol(words[1]));
    region_reset();
    memset(seen, 0, ARENA);
    operations = 0;
    region_run();
    for (size_t at = 0; at < used; at++)
        bytes += !!(seen[at] & READ_FIRST) + !!(seen[at] & WRITTEN);
    printf("%ld %ld %s", operations, bytes, dimensions);
}
"""
_ARITHMETIC = re.compile(r"^\s*((add|sub|mul|div|sqrt)sd\s|call\s+sqrt).*", re.MULTILINE)
_SOURCES = {f"{path.parent.name}/{path.stem}": path for path in sorted(BUILT_IN.glob("*/*.c"))}


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    path = tmp_path_factory.mktemp("counter") / "counter.c"
    path.write_text(_COUNTER)
    output_of("gcc", "-O1", f"-I{BUILT_IN}", "-c", path, "-o", path.with_suffix(".o"))
    return path.with_suffix(".o")


@pytest.mark.slow
@needs("compiler")
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it counts x86-64 instructions")
@pytest.mark.parametrize("region", [name for name in _SOURCES if not name.startswith("custom/")])
def test_a_formula_gives_what_the_code_does(region, counter, tmp_path):
    flags = ("-O0", "-fsanitize=thread", f"-I{BUILT_IN}", "-S", "-o", "-")
    assembly = output_of("gcc", *flags, _SOURCES[region])
    (tmp_path / "region.s").write_text(_ARITHMETIC.sub(r"incq operations(%rip)\n\g<0>", assembly))
    output_of("gcc", tmp_path / "region.s", counter, "-lm", "-o", tmp_path / "count")
    # The formulas leave out products of constants, which -O0 keeps, and what follows a reduction.
    margin = 0.025 if region == "nas/lu-ssor" else 0.01
    for working_set in ("50000", "400000"):
        operations, moved, dimensions = output_of(tmp_path / "count", working_set).split(" ", 2)
        assert openmp_counts(region, dimensions) == approx((int(operations), int(moved)), margin)


@pytest.mark.parametrize(
    ("region", "dimensions"),
    [("custom/collatz", "n=9"), ("user/own", "n=9"), ("stream/triad", ""), ("stream/sum", "m=9")],
)
def test_no_count_is_guessed(region, dimensions):
    assert openmp_counts(region, dimensions) is None


@pytest.mark.parametrize("path", sorted(KERNELS.glob("*.yaml")), ids=lambda path: path.stem)
def test_each_built_in_kernel_has_operations_near_the_instructions_that_it_declares(path):
    kernel = Kernel(f"gpu/{path.stem}", path)
    size = kernel.sizes()[-1]
    operations, instructions = kernel_operations(kernel, size), kernel.instructions(size)
    assert (operations == 0) == (path.stem == "transpose")
    # An instruction is at most two operations, and those declared include indexing and halos.
    assert not instructions or 0.45 * instructions <= operations <= 2.01 * instructions


def test_an_array_that_is_read_and_written_moves_twice():
    name = "polybench-gpu/gemm"
    gemm = Computation(name, computation_paths()[name])
    assert [kernel_bytes(gemm, size) for size in ("10-float", "10-double")] == [1600, 3200]
