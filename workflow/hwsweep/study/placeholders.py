"""`{name}` in a program's commands, environment and patterns. No shell ever sees the result."""

import re
import shlex
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

# One argument, or any number of them.
Given = str | tuple[str, ...]
_PLACEHOLDER = re.compile(r"(\$?)\{(\w+)\}")


def names_in(texts: Iterable[str]) -> set[str]:
    return {found[2] for text in texts for found in _PLACEHOLDER.finditer(text)}


def as_text(given: Given) -> str:
    return given if isinstance(given, str) else shlex.join(given)


@dataclass(frozen=True)
class Placeholders:
    parameters: Mapping[str, Given]
    built_in: Mapping[str, str] = field(default_factory=dict)

    def with_built_in(self, **more: str) -> "Placeholders":
        return Placeholders(self.parameters, {**self.built_in, **more})

    def among(self, names: Container[str]) -> dict[str, str]:
        return {name: as_text(given) for name, given in self.parameters.items() if name in names}

    def text(self, template: str, escape: Callable[[str], str] = str) -> str:
        """In one pass, so that braces in a value stay."""

        def value(found: re.Match[str]) -> str:
            dollar, name = found.groups()
            if name in self.parameters:
                return dollar + escape(as_text(self.parameters[name]))
            # ${size} is a variable of the user's own `sh -c`.
            return escape(self.built_in[name]) if name in self.built_in and not dollar else found[0]

        return _PLACEHOLDER.sub(value, template)

    def words(self, templates: Sequence[str]) -> list[str]:
        lists = {f"{{{k}}}": v for k, v in self.parameters.items() if not isinstance(v, str)}
        return [word for each in templates for word in lists.get(each, [self.text(each)])]
