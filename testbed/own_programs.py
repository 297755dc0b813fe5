"""Programs as a user would build them."""

import subprocess
from tempfile import mkdtemp

from testbed.studies import CHECKOUT

_HEADERS = "".join(f"#include <{name}.h>\n" for name in ("omp", "stdio", "stdlib", "unistd"))
# A SYNTHETIC clock that only `tick` and a reading move, so that no delay enters a region's time.
# A program needs -rdynamic for the preloaded library to read it.
OWN_CLOCK = """
#include <sys/syscall.h>
#include <time.h>
static _Atomic long own_ns = 1000000000;
static void tick(long microseconds) { own_ns += 1000 * microseconds; }
int clock_gettime(clockid_t clock, struct timespec *now) {
    if (clock != CLOCK_MONOTONIC) return syscall(SYS_clock_gettime, clock, now);
    long ns = own_ns += 100;
    *now = (struct timespec){ns / 1000000000, ns % 1000000000};
    return 0;
}
"""


def built(folder, source, *flags, compiler="gcc"):
    path = folder / mkdtemp(dir=folder) / "program.c"
    path.write_text(_HEADERS + source)
    command = [compiler, "-O2", "-g", "-fopenmp", path, *flags, "-o", path.with_suffix("")]
    subprocess.run(command, check=True, capture_output=True)
    return path.with_suffix("")


def example(folder, name):
    command = ["make", "-s", "-C", CHECKOUT / "examples/programs", f"OUT={folder}", folder / name]
    subprocess.run(command, check=True)
    return folder / name
