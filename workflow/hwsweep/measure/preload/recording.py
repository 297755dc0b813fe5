"""One run of a program with our library in it: its environment, and what it recorded."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from hwsweep.errors import HwsweepError
from hwsweep.measure import callgrind
from hwsweep.measure.preload.dumps import Dumps, read_dumps
from hwsweep.measure.preload.epochs import TIMELINE, Epochs, Timeline, first_calls, timelines
from hwsweep.measure.preload.marked import LANE, Marked, Process, marked_regions
from hwsweep.measure.preload.steering import Arm, Place, as_variable
from hwsweep.measure.probe import Node
from hwsweep.measure.processes import preloading
from hwsweep.store.counter_names import starts_with_cycles
from hwsweep.store.uncounted import NO_CYCLES, NO_DESCRIPTORS

# As in c/preload.h.
_HEADER = np.dtype(
    [(name, "u8") for name in ("records", "started_ns", "ended_ns", "peak_bytes")]
    + [("lacked_descriptors", "u8"), ("error", "S216")]
)
_TALLIES = ("calls", "nested_calls", "ns", "threads", "clauses", "steered_calls", "capped_calls")
_DETAILS = ("watched_calls", "idle", "iterations", "least_ns", "least_chunk", "most_chunk")
_RECORD = np.dtype(
    [(name, "u8") for name in ("offset", "module_bytes", *_TALLIES, *_DETAILS)]
    + [("weight", "f8"), ("busiest", "f8"), ("counts", "f8", 64), ("module", "S1024")]
)
_CLAUSES = (
    "runtime",
    "dynamic",
    "guided",
    "num_threads",
    "proc_bind",
    "varying_team",
    "side_by_side",
    # It ran on LLVM's or Intel's runtime, whose runtime loops are static by default.
    "libomp",
    # It is the calls of a directive whose `if` was false, which Clang starts from another place.
    "serialized",
)


@dataclass
class Seen:
    """A region, over all the processes of a run."""

    path: Path
    calls: int = 0
    nested_calls: int = 0
    seconds: float = 0
    quickest_call_s: float = 0
    # Of its largest team.
    threads: int = 0
    # Of _CLAUSES: its loops' schedules other than static, and what the program sets itself.
    clauses: set[str] = field(default_factory=set)
    steered_calls: int = 0
    # Calls in which the program allowed fewer threads than were asked for.
    capped_calls: int = 0
    # The share of a call for which its threads wait for the slowest, from a sample of calls.
    idle: float = 0
    # Of its schedule(runtime) loops, in all calls.
    iterations: int = 0
    # The least and the most that its source gives a dynamic or guided loop.
    chunks: set[int] = field(default_factory=set)
    # Per call, summed over the threads. Empty if it was not counted.
    counts: dict[str, float] = field(default_factory=dict)
    # The cycles of the thread that had most, if cycles are the first event.
    busiest: float | None = None
    # Why a marker's figures cannot be stored.
    fault: str | None = None


@dataclass
class Recorded:
    regions: dict[Place, Seen] = field(default_factory=dict)
    # By the marker's own name. Only calls, seconds, counts, busiest and fault are filled in.
    marked: dict[str, Seen] = field(default_factory=dict)
    # Of the processes that had a parallel region: their lives together, and the most on a node at
    # one time.
    process_seconds: float = 0
    side_by_side: int = 0
    # The most data that any of them had in memory, or 0 if that is not known.
    peak_bytes: int = 0
    errors: set[str] = field(default_factory=set)
    # Why some regions have no counts. Their times are sound.
    uncounted: set[str] = field(default_factory=set)
    # Of a run with epochs: the number of each one's first call, and the regions' times in them.
    first_calls: tuple[int, ...] = ()
    timelines: dict[Place, Timeline] = field(default_factory=dict)


@dataclass(frozen=True)
class Recording:
    """`node` says how to count, and `folder` is an empty one that every process can write to.

    With a simulated source and some `events`, the program runs under Callgrind and its times mean
    nothing. Without a folder, regions are steered and nothing is recorded.
    """

    node: Node
    folder: Path | None
    events: Sequence[str] = ()
    steering: Arm = field(default_factory=dict)
    # What is recorded and counted.
    parallel_regions: bool = True
    markers: bool = True
    # Their arms, if they have any, take the place of `steering`.
    epochs: Epochs | None = None

    @property
    def is_simulated(self) -> bool:
        return bool(self.events and self.node.builder.valgrind)

    def command(self, program: Sequence[str]) -> list[str]:
        if not self.is_simulated:
            return list(program)
        assert self.node.builder.valgrind and self.folder
        folder, hardware = self.folder.absolute(), self.node.hardware
        words = callgrind.command(
            self.node.builder.valgrind, hardware, 500 + hardware.cpus, folder / "dump"
        )
        log = f"--log-file={str(folder).replace('%', '%%')}/valgrind.%p"
        # Valgrind runs one thread at a time, and unfairly a spinning one could keep its turn.
        return [
            *words[:-1],
            words[-1] + ".%p",
            log,
            # Without this, a program that handles SIGILL, as Fortran's do, hides the cause.
            "--sigill-diagnostics=yes",
            "--trace-children=yes",
            "--fair-sched=try",
            f"--separate-threads={'yes' if self.markers else 'no'}",
            *program,
        ]

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        library = self.node.builder.preload()
        if re.search("[:;$]", str(library)):
            raise HwsweepError(f"Nothing can be preloaded from {library}: its path has : ; or $.")
        env = preloading(library, base)
        if self.folder:
            env["HWSWEEP_RECORDS"] = str(self.folder.absolute())
        if self.folder and self.markers:
            env["HWSWEEP_MARKERS"] = "1"
        if not self.parallel_regions:
            env["HWSWEEP_NO_REGIONS"] = "1"
        if self.epochs:
            env["HWSWEEP_EPOCHS"] = self.epochs.variable
        advice = as_variable((self.epochs and self.epochs.arms) or [self.steering])
        return env | {"HWSWEEP_EVENTS": ",".join(self.events), "HWSWEEP_ADVICE": advice}

    def read(self) -> Recorded:
        """Once the program has ended, however it did."""
        assert self.folder
        found, lives, records = Recorded(), defaultdict(list), defaultdict(list)
        for node, header, in_file in self._files("regions", _RECORD, found):
            lives[node].append((int(header["started_ns"]), int(header["ended_ns"])))
            found.peak_bytes = max(found.peak_bytes, int(header["peak_bytes"]))
            for record in in_file:
                records[_place(record)].append(record)
        for spans in lives.values():
            found.process_seconds += sum(end - start for start, end in spans) / 1e9
            at_once = max(
                sum(start <= moment <= end for start, end in spans) for moment, _ in spans
            )
            found.side_by_side = max(found.side_by_side, at_once)
        for place, each in records.items():
            found.regions[place] = seen = self._seen(np.array(each))
            if seen.busiest is not None and np.isnan(seen.busiest):
                seen.counts, seen.busiest = {}, None
                found.uncounted.add(NO_CYCLES)
        if epochs := [in_file for *_, in_file in self._files("epochs", TIMELINE, found)]:
            found.first_calls = first_calls(epochs)
            found.timelines = timelines(epochs, found.regions)
        dumps = read_dumps(self.folder) if self.is_simulated else None
        if dumps:
            _add_simulated_counts(dumps, found)
        processes = [
            Process(node, int(header["started_ns"]), int(header["ended_ns"]), lanes)
            for node, header, lanes in self._files("markers", LANE, found)
        ]
        for name, marked in marked_regions(processes, len(self.events), dumps).items():
            found.marked[name] = self._seen_marker(marked, found)
        return found

    def _files(
        self, suffix: str, record: np.dtype, found: Recorded
    ) -> Iterator[tuple[str, np.void, np.ndarray]]:
        """Each process's node, header and records. What went wrong in it goes to `found`."""
        assert self.folder
        for path in sorted(self.folder.glob(f"*.{suffix}")):
            content = path.read_bytes()
            if len(content) < _HEADER.itemsize:
                found.errors.add(f"Regions could not be recorded in {self.folder}. Is it full?")
                continue
            header = np.frombuffer(content, _HEADER, 1)[0]
            found.errors |= {header["error"].decode(errors="replace") + "."} - {"."}
            if header["lacked_descriptors"]:
                found.uncounted.add(NO_DESCRIPTORS)
            records = np.frombuffer(content, record, int(header["records"]), _HEADER.itemsize)
            yield path.name.rpartition("@")[0], header, records

    def _seen_marker(self, marked: Marked, found: Recorded) -> Seen:
        seen = Seen(Path(), marked.calls, seconds=marked.seconds, fault=marked.fault)
        has_cycles = starts_with_cycles(tuple(self.events))
        if marked.uncounted:
            found.uncounted.add(marked.uncounted)
        elif marked.counts and has_cycles and np.isnan(marked.busiest):
            found.uncounted.add(NO_CYCLES)
        elif marked.counts:
            events = callgrind.EVENTS if self.is_simulated else self.events
            seen.counts = dict(zip(events, marked.counts, strict=True))
            seen.busiest = marked.busiest if has_cycles else None
        return seen

    def why_not_simulated(self, status: int) -> str | None:
        """If the run that ended with `status` met an instruction that the simulator lacks."""
        assert self.folder
        logs = b"".join(path.read_bytes() for path in self.folder.glob("valgrind.*"))
        # 0x62 is AVX-512's prefix. A script around the program may hide its status.
        if b"amd64->IR: unhandled instruction bytes: 0x62 " in logs:
            what, fix = "AVX-512 instructions", "with -mno-avx512f after its other flags"
        # A library may try an instruction to see whether the CPU has it, and carry on.
        elif status and b"unhandled instruction" in logs:
            what, fix = "a newer instruction, such as AVX-512's", "without -march=native"
        else:
            return None
        return (
            f"The program uses {what}, which Callgrind cannot simulate. Build it {fix}, "
            "or use a study with real counters (`counters: papi`)."
        )

    def _seen(self, records: np.ndarray) -> Seen:
        bits = int(np.bitwise_or.reduce(records["clauses"]))
        seen = Seen(
            _module(records[0]["module"]),
            seconds=int(records["ns"].sum()) / 1e9,
            quickest_call_s=int(records["least_ns"].min()) / 1e9,
            threads=int(records["threads"].max()),
            idle=int(records["idle"].sum()) / max(int(records["watched_calls"].sum()), 1) / 1000,
            clauses={name for bit, name in enumerate(_CLAUSES) if bits >> bit & 1},
            chunks={*records["least_chunk"].tolist(), *records["most_chunk"].tolist()} - {0},
        )
        for name in ("calls", "nested_calls", "steered_calls", "capped_calls", "iterations"):
            setattr(seen, name, int(records[name].sum()))
        if (weight := records["weight"].sum()) > 0:
            means = (records["counts"].sum(axis=0) / weight).tolist()
            seen.counts = dict(zip(self.events, means, strict=False))
            if starts_with_cycles(tuple(self.events)):
                seen.busiest = float(records["busiest"].sum() / weight)
        return seen


@cache
def _module(name: bytes) -> Path:
    return Path(os.fsdecode(name))


def _place(record: np.void) -> Place:
    return Place(_module(record["module"]).name, int(record["module_bytes"]), int(record["offset"]))


def _add_simulated_counts(dumps: Dumps, found: Recorded) -> None:
    for place, seen in found.regions.items():
        if (counts := dumps.of_region(place.module_bytes, place.offset)) is not None:
            seen.counts = dict(zip(callgrind.EVENTS, counts.tolist(), strict=True))
