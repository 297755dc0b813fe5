"""Compiling the harness around a region."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from hwsweep.errors import HwsweepError
from hwsweep.files import (
    DISK_FULL,
    TEMPORARY_PREFIX,
    atomic_path,
    digest,
    writing_to,
)
from hwsweep.measure.toolchain import Compiler, Papi, Valgrind
from hwsweep.regions.catalog import BUILT_IN, Region

# Part of every identity. Raise it when a change to the harness could change a measurement.
# Calling one more library function is such a change: it moves the region's code by 16 bytes,
# which alone made gemm 1.6 times as fast on a Zen 3.
HARNESS_PROTOCOL = 1
SOURCES = Path(__file__).parent / "c"
PRELOAD_SOURCES = Path(__file__).parent / "preload/c"


@dataclass(frozen=True)
class Builder:
    """Keeps its programs under `folder`, which should be apart for each kind of node."""

    folder: Path
    compiler: Compiler
    papi: Papi | None = None
    valgrind: Valgrind | None = None

    @property
    def _source(self) -> str:
        return "papi" if self.papi else "simulated" if self.valgrind else "none"

    def harness(self, region: Region) -> Path:
        names = ("harness.c", "support.c", f"counters_{self._source}.c")
        files = [SOURCES / name for name in names]
        options = [*self.compiler.flags, "-fopenmp", f"-I{BUILT_IN}"]
        options += ["-iquote", str(region.path.parent.absolute())]
        # Through standard input, so that the compiler gets UTF-8 however the file was saved.
        return self._program(region.name, files, options, region.text, region.source_digest)

    def papi_trial(self) -> Path:
        return self._program("the PAPI trial", [SOURCES / "papi_trial.c"], ["-O2"], "", "")

    def preload(self) -> Path:
        """It links no OpenMP runtime, since every process that the program starts loads it."""
        names = ("gomp.c", "regions.c", f"count_{self._source}.c")
        files = [PRELOAD_SOURCES / name for name in names]
        options = ["-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread", "-ldl"]
        version = digest([path.read_text() for path in sorted(PRELOAD_SOURCES.glob("*.[ch]"))])
        return self._program("the preloaded library", files, options, "", version, "libhwsweep.so")

    def _program(
        self,
        title: str,
        files: Sequence[Path],
        options: Sequence[str],
        text: str,
        version: str,
        name: str = "program",
    ) -> Path:
        ours = [*sorted(SOURCES.glob("*.[ch]")), BUILT_IN / "hwsweep.h"]
        key = [title, version, [path.read_text() for path in ours]]
        key += [repr((self.compiler, self.papi, self.valgrind))]
        program = self.folder.absolute() / digest(key) / name
        if program.exists():
            return program
        with (
            atomic_path(program) as output,
            TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=program.parent) as scratch,
        ):
            command = [*self.compiler.command, "-x", "c", "-" if text else os.devnull, "-x", "none"]
            command += [*map(str, files), *options, *self._libraries(program.parent)]
            # Binding symbols at start-up keeps the loader out of the first counts.
            command += ["-lm", "-Wl,-z,now", "-o", str(output)]
            done = subprocess.run(
                command,
                input=text.encode(),
                capture_output=True,
                check=False,
                env=os.environ | {"TMPDIR": scratch, "LC_ALL": "C"},
            )
            if done.returncode:
                _explain(title, done.stderr.decode(errors="replace"))
        return program

    def _libraries(self, folder: Path) -> list[str]:
        if self.valgrind:
            return ["-idirafter", str(self.valgrind.include)]
        if not self.papi:
            return []
        # PAPI's own folder may also hold another OpenMP runtime than the compiler's, as conda's
        # does. So the program searches a folder of links to PAPI's libraries alone.
        with writing_to(folder):
            for pattern in ("libpapi.so*", "libpfm.so*", "libsde.so*"):
                for library in self.papi.library.parent.glob(pattern):
                    with suppress(FileExistsError):
                        (folder / library.name).symlink_to(library)
        linker = ["-Wl,--disable-new-dtags,-rpath,$ORIGIN", "-Wl,--allow-shlib-undefined"]
        return [f"-I{self.papi.include}", str(folder / "libpapi.so"), *linker]


def _explain(title: str, output: str) -> None:
    for number in DISK_FULL:
        if os.strerror(number) in output:
            raise OSError(number, os.strerror(number))
    lines = output.strip().splitlines()
    telling = [line for line in lines if "error" in line or "undefined reference" in line] or lines
    raise HwsweepError(
        f"{title} does not compile. Correct its source, `compiler:` or `flags:`.\n  "
        + "\n  ".join(telling[:6])
    )
