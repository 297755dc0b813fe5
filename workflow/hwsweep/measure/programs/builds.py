"""A program's build step. Each build is made once, and kept under results/work."""

import logging
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from pathlib import Path

from pydantic import BaseModel

from hwsweep.errors import HwsweepError, Interrupted, StorageError
from hwsweep.files import digest, read_json, write_json, writing_to
from hwsweep.measure.harness import RegionFailure
from hwsweep.measure.launch.launcher import Launch, Launcher
from hwsweep.measure.preload.markers import MARKERS
from hwsweep.measure.probe import Node
from hwsweep.measure.processes import FROM_OUTSIDE, ending
from hwsweep.measure.programs.inputs import named_files, watching_files
from hwsweep.measure.programs.output import printed
from hwsweep.measure.programs.used_files import UsedFiles
from hwsweep.regions.own_files import content_hash
from hwsweep.regions.programs import SweptProgram
from hwsweep.store.lease import Lease
from hwsweep.study.grid import UNBOUND
from hwsweep.study.layout import Layout
from hwsweep.study.placeholders import Placeholders, names_in

log = logging.getLogger(__name__)
_CAP_S = 2 * 3600


class BuildRecord(BaseModel):
    # The user's files, each with its content's hash.
    reads: dict[str, str]
    # What it wrote outside its folder, and the hashes of those if it has no folder of its own.
    writes: list[str]
    products: dict[str, str]
    error: str | None
    attempt: int
    # The platform and the config's steps, and the values that were put in those.
    recipe: str
    names: Placeholders
    made_at: float


@dataclass
class Builds:
    node: Node
    source: SweptProgram
    launcher: Launcher
    # What else sets this platform's builds apart.
    platform: object
    # A failure of an earlier attempt is tried again.
    attempt: int
    used: UsedFiles
    _records: dict[Path, BuildRecord] = field(default_factory=dict)

    def made(self, names: Placeholders) -> tuple[Path, BuildRecord]:
        """The build for a run with these values."""
        program, env = self.source.program, self._env
        steps = [names.words(step) for step in program.build]
        inputs = [content_hash(self.source.root / name) for name in program.inputs]
        key = digest([self.platform, steps, {k: names.text(v) for k, v in env.items()}, inputs])
        folder = self.node.builder.folder.absolute() / "programs" / f"{self.source.name}-{key}"
        if folder not in self._records:
            self._records[folder] = self._stored(folder) or self._made_alone(folder, names)
        return folder, self._records[folder]

    @cached_property
    def _env(self) -> dict[str, str]:
        """Without the variables that change from run to run, which would make a build for each."""
        program = self.source.program
        varying = {*program.parameters, "threads", "ranks", "size", "scratch"}
        varying -= names_in(program.build_words)
        return {k: v for k, v in program.env.items() if not names_in([v]) & varying}

    @cached_property
    def _recipe(self) -> str:
        return digest([self.source.name, self.platform, self.source.program.build, self._env])

    def _stored(self, folder: Path) -> BuildRecord | None:
        with suppress(OSError, ValueError):
            record = BuildRecord.model_validate(read_json(Path(f"{folder}.json")))
            files = record.reads | record.products
            is_current = self._hashed(files) == files and folder.is_dir()
            if is_current and not (record.error and record.attempt < self.attempt):
                return record
        return None

    def _made_alone(self, folder: Path, names: Placeholders) -> BuildRecord:
        """All of a study's builds start in the same folder, and may write there."""
        lease = Lease(Layout(self.source.root).work / "building")
        lease.acquire_within(float("inf"))
        try:
            if not (record := self._stored(folder)):
                earlier = _records_in(folder.parent)
                record = self._build(folder, names)
                self._require_same_sources(record, earlier, folder.with_name("again"))
                write_json(Path(f"{folder}.json"), record.model_dump())
            return record
        finally:
            lease.release()

    def _require_same_sources(
        self, new: BuildRecord, records: dict[Path, BuildRecord], spare: Path
    ) -> None:
        """A file that has come or gone, such as an optional include, may change every build, or
        only belong to a new value or a dropped one. Making an earlier build again tells which."""
        earlier = {
            path: each
            for path, each in records.items()
            if each.recipe == self._recipe
            and not each.error
            and self._hashed(each.reads).items() <= each.reads.items()
        }
        if new.error or not earlier or not self.used.on_outdated:
            return
        root, first = self.source.root, min(earlier.values(), key=lambda each: each.made_at)
        unseen = set(new.reads).difference(*(each.reads for each in earlier.values()))
        has_come = any((root / name).stat().st_ctime > first.made_at for name in unseen)
        lacking = [e for e in earlier.values() if not all((root / n).exists() for n in e.reads)]
        for witness in lacking[:1] + [first] * has_come:
            again = self._build(spare, witness.names)
            if not again.error and (changed := again.reads.keys() ^ witness.reads.keys()):
                self.used.on_outdated()
                for path in earlier:
                    path.unlink(missing_ok=True)
                raise HwsweepError(
                    f"{min(changed)} has come or gone since program {self.source.name} was built, "
                    "so new rows would not fit the stored ones. Run again to measure it anew."
                )

    def _build(self, folder: Path, names: Placeholders) -> BuildRecord:
        root, program, env = self.source.root, self.source.program, self._env
        names = names.with_built_in(build=str(folder))
        steps = [names.words(step) for step in program.build]
        values = [f"{k}={v}" for k, v in names.among(names_in(program.build_words)).items()]
        log.info("%s: building%s", self.source.name, f" with {', '.join(values)}" * bool(values))
        Path(f"{folder}.json").unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        with writing_to(folder):
            named = named_files(root, [word for step in steps for word in step])
        own_env = {name: names.text(value) for name, value in env.items()}
        logs = [Path(f"{folder}-{number}.log") for number in range(len(steps))]
        with watching_files(self.node.builder, root, named) as opened:
            error = next(filter(None, map(self._step, steps, repeat(own_env), logs)), None)
        if error:
            log.warning("%s: the build failed. Its logs are %s-*", self.source.name, folder)
        has_folder = "build" in names_in([*program.build_words, *env.values()])
        # A Fortran compiler leaves a module's file alone if it would write the same.
        left = opened.reads & {
            n for each in _records_in(folder.parent).values() for n in each.writes
        }
        reads = (name for name in opened.reads - left if not name.endswith((".mod", ".smod")))
        return BuildRecord(
            reads=self._hashed(reads),
            writes=sorted(opened.writes),
            products=self._hashed(() if has_folder else opened.writes),
            error=error or self._stale_program(folder, left, logs),
            attempt=self.attempt,
            recipe=self._recipe,
            names=names,
            made_at=time.time(),
        )

    def _stale_program(self, folder: Path, left: set[str], logs: list[Path]) -> str | None:
        """Some Makefiles hide a compiler's failure, and the next step then copies the old one."""
        if not left:
            return None
        made = {content_hash(path) for path in folder.rglob("*") if os.access(path, os.X_OK)}
        for name in (name for name, found in self._hashed(left).items() if found in made):
            said = _cause("".join(printed(each.with_suffix(".errors")) for each in logs))
            return f"it did not make {name}, and took the one that another build left. {said}"
        return None

    def _step(self, words: list[str], own_env: dict[str, str], output: Path) -> str | None:
        """Why it failed."""
        root, errors = self.source.root.absolute(), output.with_suffix(".errors")
        headers = ":".join(filter(None, (os.environ.get("CPATH"), str(MARKERS))))
        # Or make would link objects that other flags left, and not open the sources that they have.
        env = os.environ | {"MAKEFLAGS": "B", "CPATH": headers, "PWD": str(root)}
        launch = Launch(
            command=words,
            env=env,
            own_env=own_env,
            cwd=root,
            stdin=Path(os.devnull),
            output=output,
            errors=errors,
            threads=self.node.hardware.cores,
            affinity=UNBOUND,
            ranks=None,
            nodes=1,
            events=(),
            cap_s=_CAP_S,
        )
        try:
            done = self.launcher.run(launch)
        except (Interrupted, StorageError):
            raise
        except HwsweepError as error:
            return str(error)
        if done.timed_out:
            return f"{words[0]} ran past the cap of {_CAP_S // 3600} hours"
        said = printed(errors).strip() or printed(output) if done.code else ""
        if -done.code in FROM_OUTSIDE or "No space left on device" in said:
            raise HwsweepError(f"The build `{shlex.join(words)}` was cut short. {_cause(said)}")
        return f"{words[0]}: {ending(done.code, _cause(said))}" if done.code else None

    def _hashed(self, names: Iterable[str]) -> dict[str, str]:
        hashes = {name: content_hash(self.source.root / name) for name in sorted(names)}
        return {name: found for name, found in hashes.items() if found}


def _records_in(folder: Path) -> dict[Path, BuildRecord]:
    records = {}
    for path in sorted(folder.glob("*.json")):
        with suppress(OSError, ValueError):
            records[path] = BuildRecord.model_validate(read_json(path))
    return records


def require_built(record: BuildRecord) -> None:
    if record.error:
        raise RegionFailure("compile_failed", record.error)


def _cause(said: str) -> str:
    lines = said.strip().splitlines()
    telling = [each for each in lines if re.search(r"(?i)error|undefined|cannot|no such", each)]
    return " ".join(" ".join(telling[:3] or lines[-3:]).split())[:400]
