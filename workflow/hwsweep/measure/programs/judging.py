"""Whether a run that ended normally passes its program's check, and what its metrics are."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from hwsweep.measure.harness import RegionFailure
from hwsweep.measure.launch.launcher import Launch, Launcher, WholeRun
from hwsweep.measure.processes import FROM_OUTSIDE, ending
from hwsweep.measure.programs.output import end_of, printed, read_metrics, require_pattern
from hwsweep.measure.programs.scratch import rooted
from hwsweep.measure.programs.write_guard import WriteGuard
from hwsweep.regions.programs import SweptProgram
from hwsweep.study.grid import UNBOUND
from hwsweep.study.objectives import ENERGY, PEAK_MEMORY
from hwsweep.study.placeholders import Placeholders

# A check may compare large files, however short the run.
_CHECK_CAPS, _LEAST_CHECK_S = 10, 30


@dataclass(frozen=True)
class Judge:
    source: SweptProgram
    launcher: Launcher
    # Of a run.
    cap_s: float
    guard: WriteGuard

    @property
    def reads_output(self) -> bool:
        program = self.source.program
        return bool(program.metrics or program.check.pattern or program.check.command)

    def metrics(
        self, run: Launch, whole: WholeRun, files: list[Path], names: Placeholders
    ) -> dict[str, float]:
        """Raises RegionFailure if it fails. It has written those of the `output_files`."""
        ours = {PEAK_MEMORY: whole.peak_bytes, ENERGY: whole.energy_j}
        metrics = {name: float(value) for name, value in ours.items() if value is not None}
        if not self.reads_output:
            return metrics
        program, streams = self.source.program, list(map(printed, [*files, run.output, run.errors]))
        if program.check.pattern:
            require_pattern(program.check.pattern, streams, names)
        if program.check.command:
            words = names.with_built_in(output=str(run.output)).words(program.check.command)
            self._check(run, [rooted(self.source.root.absolute(), run.cwd, w) for w in words])
        return metrics | read_metrics(program.metrics, streams, names)

    def _check(self, run: Launch, command: list[str]) -> None:
        check = replace(
            run,
            command=command,
            env=self.guard.environment(os.environ | {"PWD": run.env["PWD"]}),
            stdin=run.output,
            output=run.errors.with_name("check-output"),
            errors=run.errors.with_name("check-errors"),
            affinity=UNBOUND,
            ranks=None,
            nodes=1,
            events=(),
            cap_s=max(_CHECK_CAPS * self.cap_s, _LEAST_CHECK_S),
            accepted=(0,),
        )
        done = self.launcher.run(check)
        if done.timed_out:
            raise RegionFailure("timeout", f"the check ran past the cap of {check.cap_s:g} s")
        if done.code:
            said = end_of(check.errors) or end_of(check.output)
            cause = f"the check failed with {ending(done.code, said)}"
            raise RegionFailure("wrong_result", cause, -done.code in FROM_OUTSIDE)
