"""A table whose columns' roles the user has to confirm, and the options that would do that."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from hwsweep.errors import HwsweepError
from hwsweep.study.imports import Import, ReadOptions

_ROLES = "param, size, region, platform, repetition, time, metric, counter or ignore"


class Unsettled(HwsweepError):
    """`columns` holds the proposed names for each role."""

    def __init__(self, cause: str, columns: Mapping[str, Sequence[str]], needs_unit: bool) -> None:
        super().__init__(cause)
        self._columns, self._needs_unit = columns, needs_unit

    def advising(self, options: ReadOptions) -> HwsweepError:
        """With the proposals added to what the user has given already."""
        given = options.model_dump(mode="json", exclude_defaults=True)
        columns = given.pop("columns", {})
        for role, names in self._columns.items():
            columns[role] = [*columns.get(role, ()), *names]
        given |= {"time_unit": "UNIT"} if self._needs_unit else {}
        given |= {"columns": columns} if columns else {}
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


def _flags(given: Mapping[str, Any]) -> Iterator[str]:
    for key, value in given.items():
        if key == "columns":
            for role, names in value.items():
                yield from (word for name in names for word in ("--column", f"{role}={name}"))
        elif key == "parameters":
            yield from (word for name in value for word in ("--param", f"{name}={value[name]}"))
        else:
            yield from (f"--{key.replace('_', '-')}", value)
