"""The parts of `hwsweep selfcheck --save`, and how they share its time."""

import logging
import shlex
import shutil
import time
from collections.abc import Generator, Iterator
from datetime import UTC, datetime
from pathlib import Path

import hwsweep
from hwsweep.commands.checks import saved_study
from hwsweep.commands.checks.outcome import has_rows, sweep_findings
from hwsweep.commands.checks.parts import CHECK, PAPI
from hwsweep.commands.checks.process import GRACE_S, Order, PartProcess
from hwsweep.commands.checks.saved_study import COMPUTATIONS, CPU, KERNELS, PLACEMENTS
from hwsweep.commands.gpu_choice import has_nvidia_gpu, platforms_to_check
from hwsweep.errors import HwsweepError
from hwsweep.files import write_bytes
from hwsweep.measure.topology import node_name, read_topology
from hwsweep.project.study import open_study
from hwsweep.project.survey import survey
from hwsweep.study.layout import Layout
from hwsweep.sweeps.sweeper import Finding

log = logging.getLogger(__name__)

# In order, with their shares of the time. What one leaves goes to the rest.
SHARES = {CHECK: 5, KERNELS: 4, PLACEMENTS: 2, COMPUTATIONS: 3, PAPI: 3, CPU: 2}
# A sweep that was cut goes on at the end, if so much is left.
_WORTH_RESUMING_S = 15.0


class SavedChecks:
    """`source`, `platform` and `keys` choose the GPU, as for `platforms_to_check`."""

    def __init__(
        self,
        root: Path,
        seconds: float,
        source: Path | None,
        platform: str | None,
        keys: dict[str, str | None],
    ) -> None:
        self._began = time.monotonic()
        self._root, self._deadline = root, self._began + seconds - GRACE_S
        source = source or (Path() if platform else None)
        chosen = platforms_to_check(source, platform, keys)
        if len(chosen) > 1:
            raise HwsweepError(f"--save checks one platform. Name one of {', '.join(chosen)}.")
        ((gpu, _),), cores = chosen.values(), read_topology().hardware.cores
        self._expects_gpu = bool(source or any(keys.values()) or has_nvidia_gpu())
        self._order = Order(
            part="",
            root=str(root),
            seconds=0,
            source=str(source) if source else None,
            platform=platform,
            keys=keys,
        )
        saved_study.claim_folder(root)
        self._planned = saved_study.gpu_platforms(root, gpu, source)
        self._planned[CPU] = saved_study.cpu_platform(cores)
        self._saved: dict[str, saved_study.Keys] = {}

    def findings(self) -> Generator[Finding, None, None]:
        """Each as it comes. They are kept in the folder too."""
        began = datetime.now(UTC).isoformat(timespec="seconds")
        lines = [f"hwsweep {hwsweep.__version__} selfcheck on {node_name()}, {began}"]

        def keep(line: str) -> None:
            lines.append(line)
            write_bytes(self._root / "selfcheck.txt", "\n".join([*lines, ""]).encode())

        try:
            for finding in self._all_parts():
                keep(f"{finding.verdict:<9}{finding.subject}: {finding.text}")
                yield finding
        except (KeyboardInterrupt, GeneratorExit):
            keep("It was stopped here.")
            raise
        finally:
            self._drop_empty_platforms()
            # This node's programs are of no use elsewhere.
            shutil.rmtree(Layout(self._root).work / "build", ignore_errors=True)

    def _all_parts(self) -> Iterator[Finding]:
        waiting, cut = [p for p in SHARES if p in (CHECK, PAPI, *self._planned)], []
        while waiting:
            seconds, part = self._share(waiting), waiting.pop(0)
            if part == CHECK:
                if not (yield from self._check(seconds)):
                    waiting = [PAPI, CPU]
            elif part == PAPI:
                yield from self._probe_papi(seconds)
            elif (yield from self._sweep(part, seconds)):
                cut.append(part)
            else:
                yield from sweep_findings(open_study(self._root), part, was_cut=False)
        while cut:
            seconds, part, was_cut = self._share(cut), cut.pop(0), True
            if seconds > _WORTH_RESUMING_S:
                was_cut = yield from self._sweep(part, seconds)
            yield from sweep_findings(open_study(self._root), part, was_cut)
        yield self._last_word()

    def _share(self, parts: list[str]) -> float:
        """The first one's."""
        left = max(0.0, self._deadline - time.monotonic())
        return left * SHARES[parts[0]] / sum(SHARES[each] for each in parts)

    def _process(self, part: str, seconds: float) -> PartProcess:
        log.info("%s: it may take %.0f s", part, seconds)
        return PartProcess(self._order.model_copy(update={"part": part, "seconds": seconds}))

    def _check(self, seconds: float) -> Generator[Finding, None, bool]:
        """Returns whether the device's sweeps are worth trying."""
        process, subjects, has_device = self._process(CHECK, seconds), list[str](), True
        for finding in process.findings():
            if finding[:2] == ("error", "device") and not subjects:
                text, has_device = f"{finding.text} Only the CPU is swept.", False
                finding = Finding("error" if self._expects_gpu else "no", "device", text)
            subjects.append(finding.subject)
            yield finding
        if process.was_cut:
            text = f"Cut for lack of time after {seconds:.0f} s. What is not above was not checked"
            yield Finding("warning" if subjects else "error", CHECK, f"{text}.")
        return has_device

    def _probe_papi(self, seconds: float) -> Iterator[Finding]:
        self._save(CPU)
        process = self._process(PAPI, seconds)
        yield from process.findings()
        if not any(state.pin for state in survey(open_study(self._root), CPU)):
            self._planned[CPU]["counters"] = "none"
            if process.was_cut:
                text = f"Cut for lack of time after {seconds:.0f} s"
                yield Finding("warning", PAPI, f"{text}. The CPU's sweep takes times alone.")

    def _sweep(self, platform: str, seconds: float) -> Generator[Finding, None, bool]:
        """Returns whether it was cut."""
        self._save(platform)
        process = self._process(platform, seconds)
        yield from process.findings()
        return process.was_cut

    def _save(self, platform: str) -> None:
        self._saved[platform] = self._planned[platform]
        saved_study.write_config(self._root, self._saved)

    def _drop_empty_platforms(self) -> None:
        """A study needs one, so with no rows at all the config stays as it is."""
        study = open_study(self._root) if self._saved else None
        if kept := {n: keys for n, keys in self._saved.items() if study and has_rows(study, n)}:
            saved_study.write_config(self._root, kept)

    def _last_word(self) -> Finding:
        study, took = open_study(self._root), f"It took {time.monotonic() - self._began:.0f} s."
        if not any(has_rows(study, name) for name in self._saved):
            return Finding("error", "saved", f"{took} Nothing was measured.")
        command = f"hwsweep run -C {shlex.quote(str(self._root))}"
        return Finding("ok", "saved", f"{took} `{command}` builds the report, on any machine.")
