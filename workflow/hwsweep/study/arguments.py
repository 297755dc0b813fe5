"""Commands in the config, which are split into words as a shell would, and run without one."""

import re
import shlex
from itertools import groupby
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints


def _split(value: Any, allowed: str = "") -> list[str]:
    words = shlex.split("" if value is None else str(value))
    for word in words:
        if word != allowed and re.fullmatch(r"[|&;]+|\d?[<>].*", word):
            raise ValueError(
                f"no shell runs this, so '{word}' would be an argument. Give input as `stdin:`, "
                "put the rest in a script, or write a list if it is meant as an argument"
            )
    return words


def _as_arguments(value: Any) -> Any:
    return value if isinstance(value, list | tuple | dict) else _split(value)


def _as_steps(value: Any) -> Any:
    if isinstance(value, str):
        lines = value.replace("\\\n", " ").splitlines()
        steps = (groupby(_split(line, "&&"), "&&".__eq__) for line in lines)
        return [list(words) for line in steps for is_joint, words in line if not is_joint]
    is_words = isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)
    # A list of lines, unless its first entry is a single word.
    return [value] if is_words and value and " " not in value[0] else value


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        raise ValueError('a value that starts with { needs quotes, as in "{tile}"')
    return str(value).lower() if isinstance(value, bool) else value


def _starts_a_program(words: tuple[str, ...]) -> tuple[str, ...]:
    if re.match(r"\w+=", words[0]):
        raise ValueError(f"no shell runs the command. Write `env {words[0]} ...`")
    if words[0] == "cd":
        raise ValueError("no shell runs the command, so there is no cd. Write `env -C FOLDER ...`")
    return words


Text = Annotated[
    str,
    StringConstraints(strip_whitespace=False, pattern=r"^[^\x00]*$"),
    BeforeValidator(_as_text),
]
Arguments = Annotated[tuple[Text, ...], BeforeValidator(_as_arguments)]
Command = Annotated[Arguments, Field(min_length=1), AfterValidator(_starts_a_program)]
# One command, or several, on lines of their own or joined by &&.
Steps = Annotated[tuple[Command, ...], BeforeValidator(_as_steps)]
