"""Runs of one command, plain and with a plan, and whether their results agree."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import file_digest
from pathlib import Path
from tempfile import TemporaryDirectory

from hwsweep.advice.applying import Plan, local_node
from hwsweep.advice.comparing import Finding, Output, compare
from hwsweep.advice.launch import cache_folder
from hwsweep.errors import HwsweepError, Interrupted
from hwsweep.measure.preload.binaries import find_program
from hwsweep.measure.preload.recording import Recorded, Recording
from hwsweep.measure.user_runs.file_use import FileUse, FileWatch, watching_library
from hwsweep.measure.user_runs.running import Outcome, Runner

# Of one run's outputs together. What lies beyond has to be the same byte for byte.
_MOST_HELD_BYTES = 128 << 20
# A wrong run may never end, and one this much slower than the slowest plain run is no gain anyway.
_PATIENCE, _GRACE_S = 3, 5
_STREAMS = {"stdout": "standard output", "stderr": "standard error"}


@dataclass(frozen=True)
class Run:
    outcome: Outcome
    files: FileUse
    # By a key that stays the same where a file's name holds the time or a number of the run.
    outputs: dict[tuple[str, int], tuple[str, Output]]
    recorded: Recorded
    # How the user's check failed, if it did.
    complaint: str | None

    @property
    def last_words(self) -> str:
        """The end of what it printed."""
        texts = (self.outputs[title, 1][1].content.strip() for title in reversed(_STREAMS.values()))
        return " ".join(next(filter(None, texts), b"")[-300:].decode(errors="replace").split())


def check_command(text: str) -> list[str]:
    """Split as a shell would, but run without one."""
    try:
        words, lexer = shlex.split(text), shlex.shlex(text, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        operators = [word for word in lexer if re.fullmatch(r"[|&;<>]+", word)]
    except ValueError as error:
        raise HwsweepError(f"--check: {error}.") from None
    if not words:
        raise HwsweepError("--check needs a command.")
    if operators:
        raise HwsweepError(
            f"--check runs no shell, so {operators[0]} would be an argument. For a shell, write "
            f"--check {shlex.quote('sh -c ' + shlex.quote(text))}"
        )
    find_program(words[0])
    return words


class TrialRuns:
    def __init__(
        self, command: Sequence[str], runner: Runner, check: Sequence[str], exit_status: int
    ) -> None:
        self.command, self.runner, self.check = command, runner, check
        self.exit_status = exit_status
        self.references: list[Run] = []
        # Files that hold what a run wrote whose results differed.
        self.tainted: set[Path] = set()
        self.node = local_node()
        self._library = watching_library(self.node.builder)

    @property
    def patience_s(self) -> float:
        return _PATIENCE * max(run.outcome.seconds for run in self.references) + _GRACE_S

    def run(self, plan: Plan, records: bool = False) -> Run:
        recording = plan.recording(self.node, None) if plan.regions else None
        return self.launch(plan.variables, recording, records, self.patience_s if plan else None)

    def launch(
        self,
        variables: Mapping[str, str],
        recording: Recording | None = None,
        records: bool = False,
        timeout_s: float | None = None,
        launcher: Path | None = None,
    ) -> Run:
        """If it `records`, the recording is given a folder."""
        env = {**os.environ, **variables}
        with TemporaryDirectory(prefix="run-", dir=cache_folder()) as name:
            folder = Path(name)
            if recording:
                recording = replace(recording, folder=folder if records else None)
                env = recording.environment(env)
            watch = FileWatch(self._library, folder)
            # Through sh, since programs may be barred from running in the cache.
            words = ["/bin/sh", str(launcher), *self.command] if launcher else self.command
            outcome = self.runner.again(words, watch.environment(env), folder, timeout_s)
            files = watch.read(self.command)
            if outcome.interrupted:
                if variables or recording or launcher:
                    self.tainted |= files.written.keys()
                raise Interrupted("Stopped while verifying.")
            self.tainted -= {path for path, start in files.written.items() if not start}
            outputs = dict(_outputs(folder, files, outcome.seconds))
            recorded = recording.read() if recording and records else Recorded()
            complaint = None if outcome.timed_out else self._complaint(folder / "stdout")
            return Run(outcome, files, outputs, recorded, complaint)

    def plain(self) -> Run:
        run = self.run(Plan())
        if run.outcome.exit_status != self.exit_status:
            raise HwsweepError(
                f"The program {run.outcome} without the advice, so there is nothing to compare."
            )
        if run.complaint:
            raise HwsweepError(f"Even without the advice, {run.complaint}.")
        return run

    def _complaint(self, stdout: Path) -> str | None:
        if not self.check:
            return None
        with stdout.open("rb") as printed:
            done = subprocess.run(self.check, stdin=printed, capture_output=True, check=False)
        said = (done.stdout + done.stderr).decode(errors="replace").strip().splitlines()
        last = f" ({said[-1][:200]})" if said else ""
        return f"the check exited with {done.returncode}{last}" if done.returncode else None

    def carried_state(self) -> list[Path]:
        """Files through which one plain run passes something to the next, such as a checkpoint."""
        changed = {path for run in self.references for path in run.files.changed}
        return sorted(changed & {path for run in self.references for path in run.files.read})

    def why_no_evidence(self, needs_files: bool = True) -> str | None:
        """From the plain runs alone."""
        first = self.references[0]
        if self.check:
            return None
        if needs_files and (unwatched := sorted(first.files.unwatched)):
            return f"the files that {unwatched[0]} writes cannot be seen"
        if any(run.outputs.keys() != first.outputs.keys() for run in self.references):
            return "plain runs write different sets of files"
        findings = list(self._findings(first, None))
        for name, finding in findings:
            if finding.doubt:
                return f"{name} {finding.doubt}"
        if not any(finding.has_result for _, finding in findings):
            return "the program prints no result that could be compared, and writes none"
        return None

    def difference(self, run: Run, plan: Plan) -> str | None:
        """As a clause."""
        expected = self.references[0].outputs
        if run.outcome.exit_status != self.exit_status:
            return f"the program {run.outcome}"
        # A check would otherwise judge what an earlier run left.
        if missing := sorted(expected.keys() - run.outputs.keys()):
            return f"{expected[missing[0]][0]} is not written"
        if self.check:
            return run.complaint
        if extra := sorted(run.outputs.keys() - expected.keys()):
            return f"{run.outputs[extra[0]][0]} is written too"
        for name, finding in self._findings(run, plan.variables.get("OMP_NUM_THREADS")):
            if found := finding.difference or finding.doubt:
                return f"{name} {found}"
        return None

    def sure_difference(self, run: Run, plan: Plan) -> str | None:
        """In what is stable, for a program of which there can be no full evidence."""
        if run.outcome.exit_status != self.exit_status:
            return f"the program {run.outcome}"
        findings = self._findings(run, plan.variables.get("OMP_NUM_THREADS"))
        return next((f"{name} {f.difference}" for name, f in findings if f.difference), None)

    def _findings(self, run: Run, threads: str | None) -> Iterator[tuple[str, Finding]]:
        for key, (name, output) in run.outputs.items():
            plain = [each.outputs[key][1] for each in self.references if key in each.outputs]
            if len(plain) == len(self.references):
                yield name, compare(plain, output, self.command, threads)


def _outputs(
    folder: Path, files: FileUse, run_s: float
) -> Iterator[tuple[tuple[str, int], tuple[str, Output]]]:
    places = [(title, folder / name, 0) for name, title in _STREAMS.items()]
    places += [(str(path), path, start) for path, start in sorted(files.written.items())]
    room, counts = _MOST_HELD_BYTES, dict[str, int]()
    for name, path, start in places:
        pattern = re.sub(r"\d+", "#", name)
        counts[pattern] = counts.get(pattern, 0) + 1
        # One that cannot be read here is never the same as before.
        output = Output(os.urandom(8).hex(), b"", False, run_s)
        with suppress(OSError), path.open("rb") as file:
            file.seek(start)
            content = file.read(max(room, 1 << 12))
            is_complete = not file.read(1)
            file.seek(start)
            output = Output(file_digest(file, "sha256").hexdigest(), content, is_complete, run_s)
        room -= len(output.content)
        yield (pattern, counts[pattern]), (name, output)
