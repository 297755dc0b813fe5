"""Naming code without loading it."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class Deferred:
    """A function or class as `module:name`, which is imported when it is first used.

    Unlike an import, this does not make the named code part of every job that can see the name.
    A test resolves each one, since neither mypy nor import-linter looks into a string.
    """

    name: str

    @property
    def module(self) -> str:
        return self.name.partition(":")[0]

    def load(self) -> Any:
        return resolve_name(self.name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.load()(*arguments, **keywords)


def deferred_in(module: str) -> Callable[[str], Deferred]:
    return lambda name: Deferred(f"{module}:{name}")
