"""A table whose columns' roles the user has to confirm, and the options that would do that."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from hwsweep.errors import HwsweepError
from hwsweep.formats.source import InputFile
from hwsweep.study.imports import Columns, Import, ReadOptions

_ROLES = "param, size, region, platform, repetition, time, metric, counter or ignore"


class Unsettled(HwsweepError):
    """`columns` holds the proposed names for each role."""

    def __init__(
        self,
        source: InputFile,
        line: int | None,
        doubts: Sequence[str],
        columns: Mapping[str, Sequence[str]],
        needs_unit: bool,
    ) -> None:
        lines = "".join(f"\n  {doubt}" for doubt in doubts)
        cause = f"names and values do not settle these:{lines}" if doubts[1:] else doubts[0]
        super().__init__(str(source.error(cause, line)))
        self._source, self._line = source, line
        self._doubts, self._columns, self._needs_unit = doubts, columns, needs_unit

    def __add__(self, other: "Unsettled") -> "Unsettled":
        doubts, columns = [*self._doubts, *other._doubts], _merged(self._columns, other._columns)
        needs_unit = self._needs_unit or other._needs_unit
        return Unsettled(self._source, self._line, doubts, columns, needs_unit)

    def settled(self, options: ReadOptions) -> ReadOptions:
        """As if the user had taken the proposals, with any unit."""
        columns = Columns.model_construct(None, **_merged(dict(options.columns), self._columns))
        unit = "s" if self._needs_unit else options.time_unit
        return options.model_copy(update={"columns": columns, "time_unit": unit})

    def advising(self, options: ReadOptions) -> HwsweepError:
        """With the proposals added to what the user has given already."""
        given = options.model_dump(mode="json", exclude_defaults=True)
        columns = _merged(given.pop("columns", {}), self._columns)
        given |= {"time_unit": "UNIT"} if self._needs_unit else {}
        given |= (
            {"columns": {role: list(names) for role, names in columns.items()}} if columns else {}
        )
        steps = [f"Correct any role below that is wrong (to {_ROLES})."] if self._columns else []
        steps += ["Write s, ms, us or ns for UNIT."] if self._needs_unit else []
        if isinstance(options, Import):
            entry = [{"files": given.pop("files")} | given]
            text = yaml.safe_dump(entry, default_flow_style=None, sort_keys=False, width=1 << 20)
            advice = "Then use this entry of `imports`:\n" + "".join(
                f"  {line}\n" for line in text.splitlines()
            )
        else:
            advice = f"Then give these options:\n  {shlex.join(_flags(given))}"
        return HwsweepError(f"{self}\n{' '.join(steps)} {advice.rstrip()}")


def _merged(*columns: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, ...]]:
    roles = dict.fromkeys(role for each in columns for role in each)
    return {role: tuple(name for each in columns for name in each.get(role, ())) for role in roles}


def _flags(given: Mapping[str, Any]) -> Iterator[str]:
    for key, value in given.items():
        if key == "columns":
            for role, names in value.items():
                yield from (word for name in names for word in ("--column", f"{role}={name}"))
        elif key == "parameters":
            yield from (word for name in value for word in ("--param", f"{name}={value[name]}"))
        else:
            yield from (f"--{key.replace('_', '-')}", value)
