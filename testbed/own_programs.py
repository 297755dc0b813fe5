"""Programs as a user would build them."""

import subprocess
from tempfile import mkdtemp

from testbed.studies import CHECKOUT

_HEADERS = "".join(f"#include <{name}.h>\n" for name in ("omp", "stdio", "stdlib", "unistd"))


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
