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

from hwsweep.errors import HwsweepError, Interrupted, StorageError
from hwsweep.files import digest, read_json, write_json, writing_to
from hwsweep.measure.launch.launcher import Launch, Launcher
from hwsweep.measure.preload.markers import MARKERS
from hwsweep.measure.probe import Node
from hwsweep.measure.processes import FROM_OUTSIDE, ending
from hwsweep.measure.programs.build_records import BuildRecord, records_in
from hwsweep.measure.programs.generated import GeneratedFiles
from hwsweep.measure.programs.inputs import named_files, watching_files
from hwsweep.measure.programs.output import printed
from hwsweep.measure.programs.used_files import UsedFiles
from hwsweep.regions.own_files import content_hash
from hwsweep.regions.programs import BuildFiles, SweptProgram
from hwsweep.store.lease import Lease
from hwsweep.study.grid import UNBOUND
from hwsweep.study.layout import Layout
from hwsweep.study.placeholders import Placeholders, names_in

log = logging.getLogger(__name__)
_CAP_S = 2 * 3600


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
        folder = self._folder / f"{self.source.name}-{key}"
        if folder not in self._records:
            self._records[folder] = self._stored(folder) or self._made_alone(folder, names)
        return folder, self._records[folder]

    @property
    def _folder(self) -> Path:
        return self.node.builder.folder.absolute() / "programs"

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
            files = record.files.reads | record.products
            is_current = self._hashed(files) == files and folder.is_dir()
            if is_current and not (record.error and record.attempt < self.attempt):
                return record
        return None

    def _made_alone(self, folder: Path, names: Placeholders) -> BuildRecord:
        """All of a study's builds start in the same folder, and may write there."""
        layout = Layout(self.source.root)
        lease = Lease(layout.work / "building")
        lease.acquire_within(float("inf"))
        try:
            if not (record := self._stored(folder)):
                generated, alike = GeneratedFiles(layout.generated), self._alike()
                record = self._build(folder, names, generated)
                if cause := self._come_or_gone(record, alike, names, generated):
                    self._discard(alike, cause)
                write_json(Path(f"{folder}.json"), record.model_dump())
            return record
        finally:
            lease.release()

    def _alike(self) -> dict[Path, BuildRecord]:
        """Its earlier builds whose sources have not been edited, the first first."""
        records = sorted(records_in(self._folder).items(), key=lambda item: item[1].made_at)
        return {
            path: each
            for path, each in records
            if each.recipe == self._recipe
            and not each.error
            and self._hashed(each.files.reads).items() <= each.files.reads.items()
        }

    def _come_or_gone(
        self,
        new: BuildRecord,
        alike: dict[Path, BuildRecord],
        names: Placeholders,
        generated: GeneratedFiles,
    ) -> str | None:
        """A file that has come or gone, such as an optional include, may change every build, or
        only belong to a new value or a dropped one. Making an earlier build again tells which."""
        earlier = [each.files for each in alike.values()]
        first = self.source.inventory.first_build if self.source.inventory else None
        # Without the list of generated files, those would seem to have come.
        if first and self.used.on_outdated and generated.is_known and not earlier:
            earlier = [first]
        root, since = self.source.root, min((e.made_at for e in alike.values()), default=0)
        unseen = set(new.files.reads).difference(*(each.reads for each in earlier))
        has_come = any((root / name).stat().st_ctime > since for name in unseen)
        lacking = [each for each in earlier if not all((root / n).exists() for n in each.reads)]
        for witness in () if new.error else lacking[:1] + earlier[:has_come]:
            values = Placeholders(witness.parameters, {**names.built_in, **witness.built_in})
            again = self._build(self._folder / "again", values, generated)
            if not again.error and (changed := again.files.reads.keys() ^ witness.reads.keys()):
                return min(changed)
        return None

    def _discard(self, records: Iterable[Path], cause: str) -> None:
        if self.used.on_outdated:
            self.used.on_outdated()
        for path in records:
            path.unlink(missing_ok=True)
        if self.used.on_outdated:
            raise HwsweepError(
                f"{cause} has come or gone since program {self.source.name} was built, so new "
                "rows would not fit the stored ones. Run again to measure it anew."
            )

    def _build(self, folder: Path, names: Placeholders, generated: GeneratedFiles) -> BuildRecord:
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
        name, read = self.source.name, self._hashed(opened.reads)
        generated.note(name, written := self._hashed(opened.writes))
        left = {each for each in read if generated.is_as_written(each, read[each])}
        files = BuildFiles(
            parameters=dict(names.parameters),
            built_in={k: v for k, v in names.built_in.items() if k in ("size", "threads", "ranks")},
            reads={k: v for k, v in read.items() if generated.is_source(name, k, v)},
        )
        return BuildRecord(
            files=files,
            products={} if has_folder else written,
            error=error or self._stale_program(folder, left, logs),
            attempt=self.attempt,
            recipe=self._recipe,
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


def _cause(said: str) -> str:
    lines = said.strip().splitlines()
    telling = [each for each in lines if re.search(r"(?i)error|undefined|cannot|no such", each)]
    return " ".join(" ".join(telling[:3] or lines[-3:]).split())[:400]
