"""Compiling the harness around a region."""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from hwsweep.errors import HwsweepError
from hwsweep.files import DISK_FULL, TEMPORARY_PREFIX, atomic_path, digest, file_sha256, writing_to
from hwsweep.measure.compiler_inputs import (
    TRACE_LINKER,
    linker_inputs,
    loaded_libraries,
    preprocessor_options,
    prerequisites,
    unlisted_inputs,
    users_files,
)
from hwsweep.measure.languages import Language, for_language, split_sources, without_sources
from hwsweep.measure.toolchain import Compiler, Papi, Valgrind, find_cxx_compiler
from hwsweep.regions.builds import Dependencies
from hwsweep.regions.catalog import BUILT_IN, Region
from hwsweep.regions.dependencies import hashed, is_watched, require_unedited
from hwsweep.regions.own_files import is_installed

# Part of every identity. Raise it when a change to the harness could change a measurement.
# Calling one more library function is such a change: it moves the region's code by 16 bytes,
# which alone made gemm 1.6 times as fast on a Zen 3.
HARNESS_PROTOCOL = 1
SOURCES = Path(__file__).parent / "c"
PRELOAD_SOURCES = Path(__file__).parent / "preload/c"
_HEADER = BUILT_IN / "hwsweep.h"
_LAUNCH_SOURCES = Path(__file__).parent / "launch/c"
OBSERVERS = Path(__file__).parent / "observers"
INTERPOSING = OBSERVERS / "interposing.h"
_UNCAUGHT = Path(__file__).parent / "cxx/uncaught.cpp"
# As a pragma, or as an attribute of C++.
_PARALLEL = re.compile(r"(#\s*pragma\s+omp|\[\[\s*(using\s+)?omp)\b.*\bparallel")


class Built(NamedTuple):
    program: Path
    dependencies: Dependencies


class _CompileTask(NamedTuple):
    """What the compilers' runs for one program share."""

    title: str
    # It goes through standard input, so that the compiler gets UTF-8 however the file was saved.
    text: str
    scratch: Path
    root: Path = Path()
    is_cxx: bool = False

    def run(self, command: Sequence[str]) -> str:
        """What the compiler printed."""
        # Clang would put a random letter in place of a %.
        temporary = {} if "%" in str(self.scratch) else {"TMPDIR": str(self.scratch)}
        done = subprocess.run(
            command,
            input=self.text.encode(errors="surrogateescape"),
            capture_output=True,
            check=False,
            cwd=self.root,
            env=os.environ | temporary | {"LC_ALL": "C"},
        )
        if done.returncode:
            _explain(self.title, done.stderr.decode(errors="replace"))
        return os.fsdecode(done.stdout)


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

    def compiler_version(self, region: Region) -> str:
        """For its identity. The harness round a C++ region is still C."""
        versions = [self.compiler.version]
        versions += [find_cxx_compiler(self.compiler).version] if region.is_cxx else []
        return "; ".join(dict.fromkeys(versions))

    def harness(self, region: Region) -> Path:
        return self.build(region).program

    def build(self, region: Region) -> Built:
        if is_watched(region, self.compiler.flags):
            return self._watched_build(region, region.text, self._harness_files, [])
        files, options = self._harness_files, self._options(region)
        program = self._program(region.name, files, options, region.text, region.code_digest)
        return Built(program, Dependencies())

    def may_be_parallel(self, region: Region) -> bool:
        """Whether its sources have a parallel construct, or `flags` link code that could."""
        if self._links or (region.build and region.build.dependencies.linked):
            return True
        return bool(_PARALLEL.search(self._preprocess(region, "-E")))

    def observed_harness(self, region: Region) -> Path:
        """With observers/settings.c round its `region_run`. Its times mean nothing."""
        text = f"#define region_run hwsweep_observed_run\n{region.text}"
        files = [*self._harness_files, OBSERVERS / "settings.c"]
        # The observer finds the OpenMP runtime through the loader.
        flags = tuple(flag for flag in self.compiler.flags if flag != "-static")
        dynamic = replace(self, compiler=replace(self.compiler, flags=flags))
        return dynamic._watched_build(region, text, files, ["-w", "-ldl"]).program

    def file_observer(self) -> Path:
        return self._observer("the file observer", "files.c", "libhwsweep-files.so", "-ldl")

    def write_guard(self) -> Path:
        """It names no version of the C library, so that it also loads in an older container."""
        linking = "-nostdlib", "-Wl,--no-as-needed,-l:libdl.so.2,--as-needed"
        return self._observer("the write guard", "write_guard.c", "libhwsweep-guard.so", *linking)

    def _observer(self, title: str, file: str, name: str, *linking: str) -> Path:
        source, options = OBSERVERS / file, ["-O1", "-shared", "-fPIC", *linking]
        version = digest([source.read_text(), INTERPOSING.read_text()])
        plain = replace(self, papi=None, valgrind=None)
        return plain._program(title, [source], options, "", version, name)

    @property
    def _links(self) -> bool:
        return any(
            f.startswith(("-l", "-Wl,")) or f.endswith((".a", ".o")) for f in self.compiler.flags
        )

    @property
    def _harness_files(self) -> list[Path]:
        return [SOURCES / name for name in ("harness.c", "support.c", f"counters_{self._source}.c")]

    def _options(self, region: Region) -> list[str]:
        beside = ["-iquote", str(region.path.parent.absolute())]
        return [*self.compiler.flags, "-fopenmp", f"-I{BUILT_IN}", *beside]

    def _watched_build(
        self, region: Region, text: str, files: Sequence[Path], more: Sequence[str]
    ) -> Built:
        """Only a link tells its inputs, so a program that has any of its own is built anew."""
        rules = prerequisites(self._preprocess(region, "-M"))
        read = self._compiled_files(region, rules)
        # The system's headers are no part of an identity, but no program may be older than they.
        paths = (region.root / name for rule in rules for name in rule)
        times = [each.stat().st_mtime_ns for each in paths if is_installed(each, region.root)]
        version = [region.code_digest, read.hashes, times, os.environ.get("LIBRARY_PATH")]
        if region.is_cxx:
            files = [*files, _UNCAUGHT]
            version.append(repr(find_cxx_compiler(self.compiler)))
        program = self._folder(region.name, [version, *map(Path.read_text, files)]) / "program"
        if not program.exists():
            with self._scratch(program.parent) as scratch:
                options, output = [*self._options(region), *more, TRACE_LINKER], scratch / "program"
                task = _CompileTask(region.name, text, scratch, region.root, region.is_cxx)
                trace = self._link(task, files, options, program.parent, output)
                inputs = [*linker_inputs(trace), *loaded_libraries(output, region.root)]
                linked = self._users(inputs, region) if region.is_own else []
                if linked or (region.is_own and self._links):
                    program = program.with_name(f"program-{file_sha256(output)[:16]}")
                    found = hashed(region, (), linked).linked
                    read = Dependencies(sources=read.sources, linked=found | read.linked)
                require_unedited(region, read)
                if not program.exists():
                    with atomic_path(program) as temporary:
                        output.replace(temporary)
        return Built(program, read)

    def _compiled_files(self, region: Region, rules: list[list[str]]) -> Dependencies:
        """The `rules` are asked for each time, since a new header may hide an earlier one."""
        # A built-in region calls nothing in the sources that `flags` add.
        rules = rules[: None if region.is_own else 1]
        sources = self._users([name for rule in rules for name in rule], region)
        others = self._users(unlisted_inputs(self.compiler.flags), region) * region.is_own
        return hashed(region, sources, others)

    def _preprocess(self, region: Region, mode: str) -> str:
        """The region first, and then the sources that `flags` name."""
        options = preprocessor_options([*self._options(region), *self._includes])
        own: Language = "c++" if region.is_cxx else "c"
        other: Language = "c" if region.is_cxx else "c++"
        foreign, options = split_sources(options, other)
        with self._scratch(self.folder.absolute()) as scratch:
            task = _CompileTask(region.name, region.text, scratch, region.root)
            arguments = [*self._command(own), "-x", own, "-", "-x", "none", *options, mode]
            printed = task.run(for_language(arguments, own))
            if foreign:
                arguments = [*self.compiler.command, "-x", other, *foreign, "-x", "none"]
                printed += task.run(
                    for_language([*arguments, *without_sources(options), mode], other)
                )
        return printed

    def _command(self, language: Language) -> tuple[str, ...]:
        return (find_cxx_compiler(self.compiler) if language == "c++" else self.compiler).command

    def _users(self, names: Sequence[str], region: Region) -> list[str]:
        ours = [self.folder, *region.code]
        ours += [self.papi.include, self.papi.library.parent] if self.papi else []
        ours += [self.valgrind.include] if self.valgrind else []
        languages: list[Language] = ["c", "c++"] if region.is_cxx else ["c"]
        commands = {language: self._command(language) for language in languages}
        return users_files(names, region, commands, self.compiler.flags, ours)

    def papi_trial(self) -> Path:
        return self._program("the PAPI trial", [SOURCES / "papi_trial.c"], ["-O2"], "", "")

    def whole_run(self, counts: bool) -> Path:
        """Without `counts` it does not load PAPI, and so starts sooner."""
        builder = replace(self, papi=self.papi if counts else None, valgrind=None)
        names = ("whole_run.c", "counting.c", "energy.c", "descendants.c")
        files = [_LAUNCH_SOURCES / name for name in names]
        options = ["-O2", "-DWITH_PAPI", "-ldl"] if builder.papi else ["-O2"]
        version = [path.read_text() for path in (*files, _LAUNCH_SOURCES / "whole_run.h")]
        return builder._program("the timer of whole runs", files, options, "", digest(version))

    def preload(self) -> Path:
        """It links no OpenMP runtime, since every process that the program starts loads it."""
        files = [p for p in sorted(PRELOAD_SOURCES.glob("*.c")) if not p.name.startswith("count_")]
        files.append(PRELOAD_SOURCES / f"count_{self._source}.c")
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
        program = self._folder(title, version) / name
        if not program.exists():
            with atomic_path(program) as output, self._scratch(program.parent) as scratch:
                self._link(
                    _CompileTask(title, text, scratch), files, options, program.parent, output
                )
        return program

    def _folder(self, title: str, version: object) -> Path:
        ours = [path.read_text() for path in (*sorted(SOURCES.glob("*.[ch]")), _HEADER)]
        tools = repr((self.compiler, self.papi, self.valgrind))
        return self.folder.absolute() / digest([title, version, ours, tools])

    @contextmanager
    def _scratch(self, folder: Path) -> Iterator[Path]:
        with writing_to(folder), TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=folder) as name:
            yield Path(name)

    def _link(
        self,
        task: _CompileTask,
        files: Sequence[Path],
        options: Sequence[str],
        folder: Path,
        output: Path,
    ) -> str:
        """What the linker printed."""
        options = [*options, *self._includes]
        # Binding symbols at start-up keeps the loader out of the first counts.
        last = [*self._libraries(folder), "-lm", "-Wl,-z,now", "-o", str(output)]
        if task.is_cxx:
            return self._link_as_cxx(task, files, options, last)
        inputs = ["-x", "c", "-" if task.text else os.devnull, *map(str, files), "-x", "none"]
        command = [*self.compiler.command, *inputs, *options, *last]
        if not split_sources(options, "c++")[0]:
            return task.run(for_language(command, "c"))
        # Where the C compiler alone can build it, its code must stay where stored rows had it.
        with suppress(HwsweepError):
            return task.run(command)
        return self._link_as_cxx(task, files, options, last)

    def _link_as_cxx(
        self, task: _CompileTask, files: Sequence[Path], options: Sequence[str], last: Sequence[str]
    ) -> str:
        """The C sources become objects first, and the C++ compiler brings its own library."""
        sources, others = split_sources([*map(str, files), *options], "c")
        compiling = [*self.compiler.command, *preprocessor_options(without_sources(options)), "-c"]
        inputs = ["-x", "c++", "-", "-x", "none"] if task.is_cxx else []
        for at, source in enumerate(sources if task.is_cxx else ["-", *sources]):
            inputs.append(str(task.scratch / f"{at}.o"))
            task.run(for_language([*compiling, "-x", "c", source, "-o", inputs[-1]], "c"))
        return task.run(for_language([*self._command("c++"), *inputs, *others, *last], "c++"))

    @property
    def _includes(self) -> list[str]:
        if self.valgrind:
            return ["-idirafter", str(self.valgrind.include)]
        return [f"-I{self.papi.include}"] if self.papi else []

    def _libraries(self, folder: Path) -> list[str]:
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
        return [str(folder / "libpapi.so"), *linker]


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
