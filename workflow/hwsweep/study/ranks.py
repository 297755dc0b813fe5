"""MPI launchers in a program's command, and the nodes that its ranks need."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

_LAUNCHER = re.compile(r"srun|(mpirun|mpiexec|orterun|prterun)([._-][\w.-]+)?")
# Commands that run the rest of their words.
_PREFIXES = ("env", "nice", "nohup", "numactl", "stdbuf", "time", "timeout")
_SCRIPT_ENDINGS = (".sh", ".bash", ".py")
# Options without their dashes, since mpirun takes one or two.
_MPIRUN_COUNTS = {"n", "np", "c"}
MPIRUN_RANKS_PER_NODE = ("ppn", "perhost", "npernode", "N")
_MPIRUN_PAIRS = {"env", "genv", "mca", "gmca", "omca", "prtemca", "pmixmca", "gpmixmca"}
_MPIRUN_VALUES = re.compile(
    r"n|np|c|N|f|x|H|ppn|perhost|npernode|npersocket|hosts?|(host|machine|rank|config)file|wdir|wd"
    r"|path|prefix|(bind-to|map-by|rank-by|membind|binding)|cpu-(set|list)|g?envlist|launcher.*"
    r"|bootstrap.*|iface|rmk|demux|\w+-pattern|output(-filename)?|timeout|tune|stdin|app"
)
_MPIRUN_FLAGS = re.compile(
    r"l|v|q|verbose|quiet|prepend-rank|g?env(all|none)|(no)?oversubscribe|allow-run-as-root"
    r"|(tag|timestamp)-output|report-bindings|display-\w+|use-hwthread-cpus|print-.+"
)
_SRUN_FLAGS = re.compile(
    r"[EHIKklOQsuvXZ]+|K\d|label|unbuffered|exclusive|exact|overlap|overcommit|oversubscribe|whole"
    r"|kill-on-bad-exit|no-kill|quiet|verbose|pty|preserve-env|multi-prog|contiguous|immediate"
    r"|spread-job|use-min-nodes|disable-status|quit-on-interrupt|propagate|nice|test-only"
)


class Option(NamedTuple):
    name: str
    values: tuple[str, ...]
    # As the user wrote it.
    words: tuple[str, ...]

    @property
    def variables(self) -> list[tuple[str, str]]:
        """What an option such as `-genv A B` or `-x A=B` puts in the ranks' environment."""
        name, equals, value = "=".join(self.values).partition("=")
        return [(name, value)] if equals and self.name in ("env", "genv", "x") else []


@dataclass(frozen=True)
class MpiCommand:
    # Such as `env A=B`.
    before: tuple[str, ...]
    launcher: str
    options: tuple[Option, ...]
    program: tuple[str, ...]

    @property
    def is_srun(self) -> bool:
        return _is_srun(self.launcher)

    def is_count(self, option: Option) -> bool:
        return option.name in ({"n", "ntasks"} if self.is_srun else _MPIRUN_COUNTS)

    @property
    def count(self) -> str | None:
        counts = [value for each in self.options if self.is_count(each) for value in each.values]
        return counts[-1] if counts else None

    @property
    def has_several_programs(self) -> bool:
        return ":" in self.program or any(each.name == "multi-prog" for each in self.options)


def _is_srun(word: str) -> bool:
    return PurePath(word).name == "srun"


def _is_launcher(word: str) -> bool:
    is_named = bool(_LAUNCHER.fullmatch(PurePath(word).name))
    return is_named and not word.endswith(_SCRIPT_ENDINGS) and not re.match(r"\w+=", word)


def _looks_like_program(word: str) -> bool:
    return "/" in word


def _option(words: Sequence[str], is_srun: bool, is_program: Callable[[str], bool]) -> Option:
    """The one that the words begin with."""
    word = words[0]
    name, equals, value = word.lstrip("-").partition("=")
    if is_srun and _SRUN_FLAGS.fullmatch(name) and not equals:
        width = 0
    elif is_srun and not word.startswith("--") and len(word) > 2:
        return Option(word[1], (word[2:],), (word,))
    elif equals:
        return Option(name, (value,), (word,))
    elif is_srun or _MPIRUN_VALUES.fullmatch(name):
        width = 1
    elif name in _MPIRUN_PAIRS:
        # Hydra also takes `-genv NAME=VALUE`.
        width = 1 if "=" in "".join(words[1:2]) else 2
    else:
        following = "".join(words[1:2])
        is_flag = _MPIRUN_FLAGS.fullmatch(name) or following[:1] == "-" or is_program(following)
        width = 0 if is_flag else 1
    return Option(name, tuple(words[1 : 1 + width]), tuple(words[: 1 + width]))


def mpi_command(
    words: Sequence[str], is_program: Callable[[str], bool] = _looks_like_program
) -> MpiCommand | None:
    """`is_program` tells the program from the value of an option that is not known here."""
    reach = len(words) if words and PurePath(words[0]).name in _PREFIXES else 1
    start = next((at for at, word in enumerate(words[:reach]) if _is_launcher(word)), None)
    if start is None:
        return None
    options, rest = [], tuple(words[start + 1 :])
    while rest and rest[0].startswith("-"):
        if rest[0] == "--":
            rest = rest[1:]
            break
        options.append(_option(rest, _is_srun(words[start]), is_program))
        rest = rest[len(options[-1].words) :]
    return MpiCommand(tuple(words[:start]), words[start], tuple(options), rest)


def launcher_ranks(words: Sequence[str]) -> str | None:
    """The rank count as the command writes it, such as `4` or `{ranks}`."""
    command = mpi_command(words)
    if not command or ":" not in command.program:
        return command.count if command else None
    # In `mpirun -n 1 A : -n 3 B`, the counts add up.
    rest = command.program[command.program.index(":") + 1 :]
    counts = [command.count or "", launcher_ranks([command.launcher, *rest]) or ""]
    return str(sum(map(int, counts))) if all(map(str.isdecimal, counts)) else None


def nodes_for(ranks: int, threads: int, cores: int) -> int:
    """The fewest that give each thread a core, with no rank split between nodes."""
    return -(-ranks // (cores // threads)) if threads <= cores else sys.maxsize
