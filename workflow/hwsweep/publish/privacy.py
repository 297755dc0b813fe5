"""Taking what is private out of an export or a report: error text, paths, users, accounts, nodes.

The names of platforms, regions, sizes, parameters and counters are the data's own, and stay.
"""

import getpass
import re
import shlex
import signal
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from hwsweep.dataset.description import read_dataset
from hwsweep.project.imports import all_platforms
from hwsweep.project.study import Study
from hwsweep.store.part import Footer
from hwsweep.study.parameters import without_home

_Model = TypeVar("_Model", bound=BaseModel)

_FAILURES = {
    "compile_failed": "it did not compile",
    "run_failed": "it failed as it ran",
    "wrong_result": "its result was wrong",
    "timeout": "it ran past the cap",
}
_UNMEASURED = "it could not be measured"
_SIGNALS = "|".join(re.escape(str(signal.strsignal(each))) for each in signal.Signals)
# How hwsweep starts a failure's text, before what the program said.
_ENDING = re.compile(rf"(exit status \d{{1,3}}|{_SIGNALS})(?=:|$)")
# Where a reason goes on with a compiler's or a profiler's words.
_QUOTATION = re.compile(r"(\n|(?<=Under Nsight Compute):).*", re.DOTALL)

_BEFORE_PATH = r"""((?:^|[\s=,:;'"`(<>@\[])(?:-i[a-z]+|-[A-Za-z])?)"""
_ROOT = r"(?!/(?:sys|proc|dev)/)(?:~[\w.-]*|\.\.)?/"
_PATH_IN_PROSE = re.compile(rf"""{_BEFORE_PATH}({_ROOT}[^\s,;'"`)>\]]*[\w/])""")
# It may hold spaces, so only the next option ends it.
_PATH_IN_COMMAND = re.compile(rf"{_BEFORE_PATH}({_ROOT}(?:(?! -).)+)", re.DOTALL)
_HOME = re.compile(r"/(?:home|Users)/([\w.-]+)")
_SECRET_OPTION = r"--[\w-]*(?:account|user|token|secret|pass|key|licen[cs]e|auth|cred)[\w-]*"
_ASSIGNMENT = re.compile(
    rf"((?:^|[\s,])(?!G?OMP_|KMP_)(?:[A-Za-z_]\w*|{_SECRET_OPTION})=)(?![\d.]{{1,10}}$)(.+)",
    re.DOTALL,
)
_LABEL = re.compile(r"(path|value)-\d+")

# Keys, by what their values hold. Any other text loses its paths.
_NAMES = {
    *("platform", "region", "regions", "size", "configuration", "openmp_regions", "region_sources"),
    *("counters", "events", "groups", "event_groups", "quality", "figures", "columns", "peak"),
    *("objective", "objectives", "application_regions", "regions_by_time"),
    *("parameters", "memory", "selected", "constraints", "metrics"),
}
_BY_NAME = {"platforms", "programs", "sizes", "sites", "left_out"}
_NODES = {"node", "nodes"}
_ARGUMENTS = {"command", "arguments", "sizes", "build"}
_PATHS = {
    *("flags", "compiler", "compilers", "modules", "module", "papi_prefix", "ktt"),
    *("files", "stdin", "inputs", "reads", "writes", "updates", "adopted", "used"),
    "output_files",
}
_SITES_OWN = ("partition", "constraint", "account", "qos", "options")


class Anonymiser:
    """Each private thing gets a label such as node-1 or path-2, the same wherever it occurs."""

    def __init__(self, study: Study) -> None:
        self._labels: dict[str, dict[str, str]] = defaultdict(dict)
        self._folders = [study.layout.root.absolute(), study.layout.root.resolve(), Path.home()]
        # From the datasets, so that the report and the export give a node the same label.
        nodes = {node for name in all_platforms(study) for node in _nodes(study, name)}
        self._words = {node: self._label("node", node) for node in sorted(nodes, key=_naturally)}
        self._words |= {node.partition(".")[0]: label for node, label in self._words.items()}
        config = study.config
        jobs = [*(each.slurm for each in config.platforms.values()), config.slurm.analysis]
        accounts = [each.account for each in jobs if each.account]
        users = _HOME.findall(
            " ".join([str(config.model_dump(mode="json")), *map(str, self._folders)])
        )
        # A container may run under a number that has no name.
        with suppress(KeyError):
            users.append(getpass.getuser())
        for kind, names in (("user", users), ("account", accounts)):
            self._words |= {name: self._label(kind, name) for name in names}
        words = "|".join(map(re.escape, sorted(filter(None, self._words), key=len, reverse=True)))
        self._word = re.compile(rf"(?<![A-Za-z0-9])({words or '(?!)'})(?![A-Za-z0-9]|-\d)")

    def _label(self, kind: str, name: str) -> str:
        labels = self._labels[kind]
        return labels.setdefault(name, f"{kind}-{len(labels) + 1}")

    def json(self, value: Any, key: str = "") -> Any:
        """Of a config, a dataset's description or a record of the store."""
        if key == "parameters" and isinstance(value, Mapping):
            return {name: _without_home(each) for name, each in value.items()}
        if key in _NAMES or not value:
            return value
        if isinstance(value, list | tuple):
            if key in _ARGUMENTS and all(isinstance(each, str) for each in value):
                return self._arguments(value)
            return [self.json(each, key) for each in value]
        if isinstance(value, Mapping):
            return self._mapping(value, key)
        return self._text(value, key) if isinstance(value, str) else value

    def _mapping(self, value: Mapping[str, Any], key: str) -> dict[str, Any]:
        if key in _BY_NAME:
            inner = "arguments" if key == "sizes" else ""
            return {name: self.json(each, inner) for name, each in value.items()}
        if key == "env":
            cleaned_words = self._arguments(f"{name}={each}" for name, each in value.items())
            pairs = zip(value.items(), cleaned_words, strict=True)
            return {
                k: v if re.fullmatch(r"\{\w+\}", v) else w.partition("=")[2] for (k, v), w in pairs
            }
        if key == "measurement":
            return {shards: self._choice(name) for shards, name in value.items()}
        if key in _PATHS:
            return {self._text(name, key): self.json(each, key) for name, each in value.items()}
        cleaned = {self._text(name, ""): self.json(each, name) for name, each in value.items()}
        if value.get("error"):
            cleaned["error"] = failure_kind(value.get("status"), value["error"])
        if key in ("slurm", "analysis"):
            cleaned = {name: each for name, each in cleaned.items() if name not in _SITES_OWN}
        if key == "imported":
            is_outside = re.match(_ROOT, value["name"])
            cleaned["name"] = self._named(Path(value["name"]).name if is_outside else value["name"])
        return cleaned

    def _text(self, text: str, key: str) -> str:
        if key in _NODES:
            return self._label("node", text)
        if key in _PATHS:
            return self._named(self._without_paths(text, _PATH_IN_COMMAND))
        if key == "source_reason":
            text = _QUOTATION.sub("", text)
        return self._without_paths(text, _PATH_IN_PROSE)

    def _choice(self, name: str) -> str:
        """Of a measurement, by its date or by a pattern of nodes."""
        if re.fullmatch(r"\d{4}(-\d\d[-\dT :.]*)?", name):
            return name
        nodes = (label for node, label in self._labels["node"].items() if fnmatchcase(node, name))
        return next(nodes, None) or self._label("node", name)

    def _without_paths(self, text: str, pattern: re.Pattern[str]) -> str:
        return pattern.sub(lambda found: found[1] + self._label("path", found[2]), text)

    def _named(self, text: str) -> str:
        return self._word.sub(lambda found: self._words[found[1]], text)

    def _arguments(self, words: Iterable[str]) -> list[str]:
        """A program's environment is set here too, as in `env LICENCE=... ./solver`."""

        def value(text: str) -> str:
            return text if _LABEL.fullmatch(text) else self._label("value", text)

        cleaned, before = [], ""
        for word in words:
            if re.fullmatch(_SECRET_OPTION, before) and not word.startswith("-"):
                cleaned.append(value(word))
            else:
                bare = _ASSIGNMENT.sub(lambda found: found[1] + value(found[2]), word)
                cleaned.append(self._text(bare, "flags"))
            before = word
        return cleaned

    def record(self, record: _Model) -> _Model:
        return record.model_validate(self.json(record.model_dump(mode="json")))

    def footer(self, footer: Footer) -> Footer:
        failures = {
            configuration: {f._replace(error=failure_kind(f.status, f.error)) for f in each}
            for configuration, each in footer.coverage.failures.items()
        }
        return replace(
            footer,
            pin=self.record(footer.pin),
            coverage=replace(footer.coverage, failures=failures),
            sittings=[self.record(each) for each in footer.sittings],
        )

    def rows(self, table: pa.Table) -> pa.Table:
        table = _mapped(table, "node", lambda name: self._label("node", name))
        table = _mapped(table, "dimensions", self._dimensions)
        if "error" in table.column_names and table["error"].null_count < len(table):
            pairs = zip(table["status"].to_pylist(), table["error"].to_pylist(), strict=True)
            kinds = [None if status == "ok" else failure_kind(status, e) for status, e in pairs]
            table = with_column(table, "error", pa.array(kinds, "string"))
        return table

    def _dimensions(self, text: str) -> str:
        """Those of a program are its arguments."""
        try:
            words = shlex.split(text)
        except ValueError:
            words = [text]
        cleaned = self._arguments(words)
        return text if cleaned == words else shlex.join(cleaned)

    def source(self, content: bytes) -> bytes:
        """A user's source or declaration stays as it is, but for the study's and home folders."""
        if b"\0" in content:
            return content
        folders = sorted({bytes(each) for each in self._folders} - {b"/"}, key=len, reverse=True)
        pattern = b"|".join([*map(re.escape, folders), _HOME.pattern.encode()])
        return re.sub(rb"(?<![\w.-])(?:%s)(?![\w.-])" % pattern, b"~", content)


def _without_home(values: Any) -> Any:
    """A program's parameters are data, and stay as its rows have them."""
    if isinstance(values, list | tuple):
        return list(map(_without_home, values))
    return without_home(values) if isinstance(values, str) else values


def failure_kind(status: str | None, error: str | None) -> str:
    if status == "run_failed" and (ending := _ENDING.match(error or "")):
        return ending[0]
    return _FAILURES.get(status or "", _UNMEASURED)


def with_column(table: pa.Table, name: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, values)


def _mapped(table: pa.Table, name: str, change: Callable[[str], str]) -> pa.Table:
    if name not in table.column_names:
        return table
    texts = pc.unique(table[name]).drop_null()
    changed = pa.array(map(change, texts.to_pylist()), "string")
    return with_column(table, name, changed.take(pc.index_in(table[name], texts)))


def _nodes(study: Study, platform: str) -> Iterator[str]:
    with suppress(FileNotFoundError):
        dataset = read_dataset(study.layout, platform)
        yield from dataset.nodes
        for shard in dataset.measurements:
            yield from (node for each in shard.measurements for node in each.nodes)


def _naturally(name: str) -> list[str]:
    """So that node-10 follows node-9."""
    return [each.zfill(20) if each.isdigit() else each for each in re.split(r"(\d+)", name)]
