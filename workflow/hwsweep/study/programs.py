"""The config's keys for a user's program."""

import re
import shlex
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    StringConstraints,
    model_validator,
)

from hwsweep.study.platform import Name
from hwsweep.study.sections import (
    Count,
    Section,
    as_list,
)
from hwsweep.study.sizes import is_cache_size


def _as_arguments(value: Any) -> Any:
    if isinstance(value, list | tuple | dict):
        return value
    words = shlex.split("" if value is None else str(value))
    for word in words:
        if re.fullmatch(r"[|&;]+|\d?[<>].*", word):
            raise ValueError(
                f"no shell runs this, so '{word}' would be an argument. Give input as `stdin:`, "
                "put the rest in a script, or write a list if it is meant as an argument"
            )
    return words


Arguments = Annotated[
    tuple[Annotated[str, StringConstraints(strip_whitespace=False, pattern=r"^[^\x00]*$")], ...],
    BeforeValidator(_as_arguments),
]


class Program(Section):
    command: Annotated[Arguments, Field(min_length=1)]
    # Each size's arguments, which follow the command's.
    sizes: Annotated[dict[Name, Arguments], Field(min_length=1)] = Field({"default": ()})
    # Without these two, the study's `rounds` and `timeout_s` apply.
    repetitions: Annotated[Count, Field(le=1000)] | None = None
    timeout_s: Annotated[float, Field(ge=0.001, le=1e6)] | None = None
    stdin: str | None = None
    # More files whose content could change a measurement.
    inputs: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()

    @model_validator(mode="before")
    @classmethod
    def _a_command_alone(cls, value: Any) -> Any:
        return value if isinstance(value, dict | Program) else {"command": value}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if re.match(r"\w+=", self.command[0]):
            raise ValueError(f"no shell runs the command. Write `env {self.command[0]} ...`")
        for size in filter(is_cache_size, self.sizes):
            raise ValueError(f"the size {size} would pass for a known working set. Rename it")
        if len(set(self.sizes.values())) < len(self.sizes):
            raise ValueError("two sizes have the same arguments. Keep one")
        return self
