"""A kernel's own check of its outputs: expressions, or a function of its script."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from hwsweep.errors import HwsweepError
from hwsweep.regions.declaration import Check
from hwsweep.regions.expressions import why_false
from hwsweep.regions.kernels import Kernel


class OwnCheck:
    def __init__(self, kernel: Kernel, check: Check) -> None:
        self._kernel, self._check = kernel, check

    def fault(self, names: Mapping[str, Any]) -> str | None:
        """Why the outputs among `names` are wrong. Raises HwsweepError if the check is at fault."""
        if self._check.function:
            return self._from_function(self._check.function, names)
        with self._kernel.blamed("check"):
            causes = (why_false(each, names) for each in self._check.conditions)
            return next((f"its check {cause}" for cause in causes if cause), None)

    def require_able_to_fail(self, unwritten: Mapping[str, Any]) -> None:
        """NaN is neither greater nor less than anything, so it passes many a careless check."""
        try:
            if self.fault(unwritten):
                return
        except HwsweepError:
            # Such values may well upset it. A real fault shows with real outputs.
            return
        raise HwsweepError(
            f"{self._kernel.path}: check: it accepts outputs that were never written, which hold "
            "NaN or the least int. Say what must hold, as in `abs(error) <= limit`, and let a "
            "function return that."
        )

    @cached_property
    def _function(self) -> Callable[[Mapping[str, Any]], Any]:
        return self._kernel.script.function(str(self._check.function))

    def _from_function(self, name: str, names: Mapping[str, Any]) -> str | None:
        try:
            with np.errstate(all="ignore"):
                verdict = self._function(names)
        except AssertionError as error:
            verdict = str(error) or "an assertion fails"
        except Exception as error:
            raise self._kernel.script.failure(name, error) from None
        if isinstance(verdict, str) and verdict:
            return f"{name}(): {' '.join(verdict.split())[:300]}"
        if verdict is None:
            return None
        if not _is_truth(verdict):
            raise HwsweepError(
                f"{self._kernel.script.path}: {name}() returned {verdict!r:.60}. It should return "
                "True or False, or say in text what is wrong."
            )
        return None if np.all(verdict) else f"{name}() returned False"


def _is_truth(verdict: Any) -> bool:
    if isinstance(verdict, np.ndarray):
        return bool(verdict.dtype == bool and verdict.size)
    return isinstance(verdict, bool | np.bool_)
