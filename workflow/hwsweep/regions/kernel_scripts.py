"""A kernel's NAME.py: what its text tells, and calling its functions."""

import ast
import inspect
import runpy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hwsweep.errors import HwsweepError


@dataclass(frozen=True)
class Script:
    """It need not exist."""

    path: Path

    @cached_property
    def _body(self) -> list[ast.stmt]:
        try:
            text = self.path.read_bytes() if self.path.is_file() else b""
            return ast.parse(text, self.path.name).body
        except (SyntaxError, ValueError, OSError) as error:
            raise HwsweepError(f"{self.path}: {error}.") from None

    def code(self, without: str | None = None) -> list[str]:
        """Its statements, without comments or layout."""
        return [ast.unparse(each) for each in self._body if getattr(each, "name", "") != without]

    def defines(self, function: str) -> bool:
        return any(getattr(each, "name", "") == function for each in self._body)

    def arguments(self, function: str) -> set[str]:
        """Those that the function names."""
        return {
            argument.arg
            for each in self._body
            if isinstance(each, ast.FunctionDef) and each.name == function
            for argument in (*each.args.args, *each.args.kwonlyargs)
        }

    def function(self, name: str) -> Callable[[Mapping[str, Any]], Any]:
        """Runs the script. Of the values given to it, the function gets those that it takes."""
        function = runpy.run_path(str(self.path))[name]
        taken = inspect.signature(function).parameters
        takes_all = any(each.kind == each.VAR_KEYWORD for each in taken.values())
        return lambda given: function(**{k: v for k, v in given.items() if takes_all or k in taken})

    def failure(self, function: str, error: Exception) -> HwsweepError:
        return HwsweepError(f"{self.path}: {function}() failed: {error!r}")
