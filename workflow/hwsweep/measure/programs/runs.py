"""Whole runs of a user's program, each under one configuration and counter group."""

import glob
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from hwsweep.errors import HwsweepError
from hwsweep.measure import callgrind
from hwsweep.measure.harness import WAIT_POLICY, RegionFailure, environment
from hwsweep.measure.launch.launcher import Launch, Launcher, WholeRun
from hwsweep.measure.preload.markers import MARKERS
from hwsweep.measure.preload.recording import Recorded, Recording, Seen
from hwsweep.measure.probe import Node
from hwsweep.measure.processes import FROM_OUTSIDE, ending
from hwsweep.measure.programs import scratch
from hwsweep.measure.programs.build_records import BuildRecord, require_built
from hwsweep.measure.programs.builds import Builds
from hwsweep.measure.programs.judging import Judge
from hwsweep.measure.programs.output import end_of, versions
from hwsweep.measure.programs.used_files import UsedFiles
from hwsweep.measure.programs.write_guard import Stopped, WriteGuard
from hwsweep.regions.own_files import name_in_study
from hwsweep.regions.program_space import given_values, named, nodes_of
from hwsweep.regions.programs import SweptProgram
from hwsweep.study.grid import UNBOUND, Group, Values
from hwsweep.study.placeholders import Placeholders, names_in
from hwsweep.study.programs import AFFINITIES
from hwsweep.study.slurm import allocated_nodes

# Many programs crash without these, and they change nothing that a row claims.
_KEPT_VARIABLES = (
    "OMP_STACKSIZE",
    "GOMP_STACKSIZE",
    "KMP_STACKSIZE",
    "KMP_DUPLICATE_LIB_OK",
    "OMP_CANCELLATION",
)
# LLVM's runtime numbers its errors; 34 is a thread that cannot be started.
_FAULTS_OF_NODE = ("error while loading shared libraries", "libgomp: ", "OMP: Error #34")
_NOWHERE = Path(os.devnull)


class Watch(Enum):
    """What a run looks at inside the program. Its counters count that, or else the whole run."""

    NOTHING = auto()
    MARKERS = auto()
    REGIONS = auto()
    # Everything, in a copy of the study, and with no verdict on its output.
    TRIAL = auto()


class Place(NamedTuple):
    """Where a runner works."""

    platform: str
    modules: tuple[str, ...]
    size: str
    # Sets it apart from others that work on the same size meanwhile.
    part: str
    attempt: int


@dataclass
class Outcome:
    whole: WholeRun
    recorded: Recorded
    metrics: dict[str, float] = field(default_factory=dict)
    # Of a trial: what it wrote in its scratch folder, and why its output would not pass.
    written: set[str] = field(default_factory=set)
    objection: str | None = None


def why_not_as_asked(seen: Seen, threads: int) -> str | None:
    """Why a row of this parallel region would claim a setting that it did not have."""
    if not seen.calls:
        return "it runs only inside another region, whose time includes it"
    if "serialized" in seen.clauses:
        return "it is the calls in which an if clause kept a region on one thread"
    if "proc_bind" in seen.clauses:
        return "it sets its own affinity, with proc_bind"
    if seen.threads != threads:
        return f"it ran on {seen.threads} thread(s) when {threads} were asked for"
    if "side_by_side" in seen.clauses:
        return "the program's own threads run it beside another region, on the same cores"
    if "varying_team" in seen.clauses:
        return "it changes its thread count between calls"
    if "num_threads" in seen.clauses and threads > 1:
        return "it sets its own thread count, with a num_threads or if clause"
    return None


class Runner:
    def __init__(
        self, node: Node, source: SweptProgram, place: Place, cap_s: float, used: UsedFiles
    ) -> None:
        self._node, self._source, self._cap_s, self._used = node, source, cap_s, used
        self._program, self._root, self._size = source.program, source.root.absolute(), place.size
        own = scratch.scratch_root(self._root) / place.platform / source.name
        self._folder = own / f"{place.size}@{place.part}"
        self.scratch = self._folder / "run"
        self.launcher = Launcher(node, self._folder / "launch")
        self._builds = Builds(node, source, self.launcher, place[:2], place.attempt, used)
        self._guard = WriteGuard(node.builder, source, self.scratch)
        self._judge = Judge(source, self.launcher, cap_s, self._guard)
        # On this node's own disk, for what a run prints.
        self._temporary: Path
        self._environments: dict[tuple[int, str, str], dict[str, str]] = {}
        self._paused = False

    def stop(self) -> None:
        """Safe in a signal handler. `run` then raises Interrupted."""
        self.launcher.stop()

    def note_pause(self) -> None:
        self._paused = True

    @contextmanager
    def working(self) -> Iterator[None]:
        """Round all its builds and runs."""
        # A trial's has the file observer in it.
        self._environments.clear()
        with scratch.emptied(self._folder), TemporaryDirectory(prefix="hwsweep-") as name:
            self._temporary = Path(name)
            yield

    def build(self, configuration: Values) -> BuildRecord | None:
        """A run does this by itself."""
        return self._built(self._placeholders(configuration))[1]

    def _placeholders(self, configuration: Values) -> Placeholders:
        values = named(configuration)
        built_in = {"size": self._size, "study": str(self._root), "markers": str(MARKERS)}
        built_in |= {name: str(values[name]) for name in values.keys() & {"threads", "ranks"}}
        return Placeholders(given_values(self._program, configuration), built_in)

    def _built(self, names: Placeholders) -> tuple[Placeholders, BuildRecord | None]:
        if not self._program.build:
            return names, None
        folder, record = self._builds.made(names)
        self._used.note(record.files.reads)
        require_built(record)
        return names.with_built_in(build=str(folder)), record

    def run(self, configuration: Values, group: Group, watch: Watch) -> Outcome:
        """Raises RegionFailure for what is the program's fault, and so becomes a row."""
        names = self._built(self._placeholders(configuration))[0]
        names, killed = names.with_built_in(scratch=str(self.scratch)), False
        while True:
            self._paused = False
            try:
                self._prepare_scratch(watch, names)
                with self._used.noting(names), self._guard.watching():
                    outcome = self._run_once(configuration, group, watch, names)
            except Stopped:
                continue
            except RegionFailure as failure:
                if failure.from_outside and killed:
                    # With parameters, it is this configuration that needs too much.
                    if self._program.parameters:
                        raise
                    raise HwsweepError(
                        f"Program {self._source.name} was ended from outside twice ({failure}), as "
                        "happens when memory runs out. Free some or use a smaller size."
                    ) from None
                killed = failure.from_outside
                if not (killed or self._paused):
                    raise
            else:
                # A suspension would be part of its time.
                if not self._paused or group.is_untimed:
                    return outcome

    def _prepare_scratch(self, watch: Watch, names: Placeholders) -> None:
        if not self._program.runs_in_scratch:
            if "scratch" in names_in(self._program.templates):
                scratch.empty(self.scratch)
            return
        # A pattern may fit inputs too, so the run gets copies of these.
        declared = {
            name_in_study(p, self._root) for p in versions(self._root, self._output_files(names))
        }
        if watch is Watch.TRIAL:
            scratch.copy_study(self._root, self.scratch, declared | self._guard.unshared)
        else:
            trial = self._source.trials[self._size]
            writes = {*(trial.writes or ())}
            copies = {*trial.updates, *((declared | self._guard.unshared) - writes)}
            scratch.link_study(self._root, self.scratch, writes | declared, copies)

    def _output_files(self, names: Placeholders) -> list[str]:
        return [names.text(each, glob.escape) for each in self._program.output_files]

    def _run_once(
        self, configuration: Values, group: Group, watch: Watch, names: Placeholders
    ) -> Outcome:
        # Some file systems would write out at once a file that is cut short and written again.
        for name in ("output", "errors"):
            (self._temporary / name).unlink(missing_ok=True)
        with ExitStack() as stack:
            launch, recording = self._launch(configuration, group, names), None
            if watch is Watch.NOTHING:
                launch = replace(launch, events=group.events)
            else:
                # Other nodes do not see this one's temporary files.
                is_spread = launch.ranks and allocated_nodes() > 1
                records = (self._folder if is_spread else self._temporary) / "records"
                stack.enter_context(scratch.emptied(records))
                is_all = watch is Watch.REGIONS or (watch is Watch.TRIAL and not launch.ranks)
                # Telling threads apart for markers would only slow the counting of the others.
                markers = not group.events or self._source.has_markers
                recording = Recording(
                    self._node, records, group.events, parallel_regions=is_all, markers=markers
                )
                command, env = recording.command(launch.command), recording.environment(launch.env)
                launch = replace(launch, command=command, env=env)
            patterns = self._output_files(names)
            before = versions(launch.cwd, patterns)
            whole = self.launcher.run(launch)
            files = [p for p, now in versions(launch.cwd, patterns).items() if now != before.get(p)]
            if whole.timed_out:
                cause = f"the program ran past the cap of {launch.cap_s:g} s"
                raise RegionFailure("timeout", cause)
            if recording and (cause_ := recording.why_not_simulated(self._fault(whole))):
                raise RegionFailure("run_failed", cause_)
            outcome = Outcome(whole, recording.read() if recording else Recorded())
            self._require_sound(launch, outcome, group, watch)
            try:
                outcome.metrics = self._judge.metrics(launch, whole, files, names)
            except RegionFailure as failure:
                if watch is not Watch.TRIAL:
                    raise
                outcome.objection = str(failure)
        if watch is Watch.TRIAL and self._program.runs_in_scratch:
            outcome.written = scratch.written(self._root, self.scratch)
        return outcome

    def _launch(self, configuration: Values, group: Group, names: Placeholders) -> Launch:
        program, values = self._program, named(configuration)
        threads, affinity = int(values["threads"]), str(values["affinity"])
        if program.binds_itself or affinity not in AFFINITIES:
            # Its OMP_PROC_BIND picks among our places.
            affinity = "close"
        policy, cap_s = WAIT_POLICY, self._cap_s
        if group.is_untimed:
            # Callgrind runs one thread at a time, and would count a spinning one's whole turn.
            affinity, policy, cap_s = UNBOUND, "passive", cap_s * callgrind.TIME_CAP_FACTOR
        cwd = self.scratch if program.runs_in_scratch else self._root
        if (key := (threads, affinity, policy)) not in self._environments:
            kept = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
            self._environments[key] = environment(self._node.topology, *key) | kept
        env = dict(self._environments[key])
        own_env = {
            name: scratch.rooted(self._root, cwd, names.text(value))
            for name, value in program.env.items()
        }
        for name in own_env.keys() & {"LD_PRELOAD", "LD_LIBRARY_PATH", "ASAN_OPTIONS"}:
            # Our library is added to these.
            env[name] = ":".join(filter(None, (own_env.pop(name), env.get(name))))
        words = names.words([*program.command, *program.sizes[self._size]])
        return Launch(
            command=[scratch.rooted(self._root, cwd, word) for word in words],
            env=self._guard.environment(env | {"PWD": str(cwd)}),
            own_env=own_env,
            cwd=cwd,
            stdin=self._root / names.text(program.stdin) if program.stdin else _NOWHERE,
            output=self._temporary / "output" if self._judge.reads_output else _NOWHERE,
            errors=self._temporary / "errors",
            threads=threads,
            affinity=affinity,
            ranks=int(values["ranks"]) if "ranks" in values else None,
            nodes=nodes_of(configuration, self._node.hardware.cores),
            events=(),
            cap_s=cap_s,
            accepted=program.exit_status,
        )

    def _fault(self, whole: WholeRun) -> int:
        return 0 if whole.code in self._program.exit_status else whole.code or 256

    def _require_sound(self, launch: Launch, outcome: Outcome, group: Group, watch: Watch) -> None:
        name, program, code = self._source.name, self._program, outcome.whole.code
        failed = self._fault(outcome.whole)
        said = (end_of(launch.errors) or end_of(launch.output)) if failed else ""
        is_of_node = any(sign in said for sign in _FAULTS_OF_NODE)
        if is_of_node and not program.parameters:
            raise HwsweepError(f"Program {name} cannot run on this node: {said}")
        # The trial of a program with a space of its own needs no parallel region.
        is_needed = not (watch is Watch.TRIAL and program.has_own_space)
        errors = " ".join(sorted(outcome.recorded.errors)) * is_needed
        if errors and not (failed and group.is_untimed):
            raise HwsweepError(f"Program {name} could not be watched. {errors}")
        if failed:
            # A wrapper script reports a signal as 128 plus its number.
            outside = -code in FROM_OUTSIDE or code - 128 in FROM_OUTSIDE
            raise RegionFailure("run_failed", ending(code, errors or said), outside)
        is_free = program.has_own_space and (program.binds_itself or launch.affinity == UNBOUND)
        if (count := outcome.recorded.side_by_side) > 1 and not (launch.ranks or is_free):
            raise HwsweepError(
                f"Program {name} ran parallel regions in {count} processes at once, which would be "
                "pinned to the same cores. If they are MPI ranks, give it the parameter `ranks`; "
                "else give it `parameters: {affinity: unbound}`."
            )
