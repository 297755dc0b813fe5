"""What every part of the config has in common."""

import re
import shlex
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from hwsweep.errors import suggestion

T = TypeVar("T")


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def matching(pattern: str, rule: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"'{text}' is not allowed. {rule}")
        return text

    return AfterValidator(check)


def as_number(value: Any) -> Any:
    """Accept 1e3 and 1,000, which YAML leaves as text."""
    if isinstance(value, bool):
        raise ValueError("should be a number")
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", value):
        return value.replace(",", "")
    if isinstance(value, str) and re.fullmatch(r"\d+(\.\d*)?[eE]\+?\d{1,2}", value):
        return float(value)
    return value


def _as_words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


Whole = Annotated[int, BeforeValidator(as_number)]
Count = Annotated[Whole, Field(ge=1)]
Words = Annotated[tuple[T, ...], BeforeValidator(_as_words)]
Word = Annotated[T, BeforeValidator(lower)]
Items = Annotated[
    tuple[T, ...],
    BeforeValidator(as_list),
    AfterValidator(lambda items: tuple(dict.fromkeys(items))),
    Field(min_length=1),
]


class Section(BaseModel):
    """Refuses unknown keys by name. A key with no value takes its default."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        # Most jobs read only a few kinds of section, and building one takes milliseconds.
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        for key in value:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggestion(str(key), cls.model_fields)}")
        return {key: item for key, item in value.items() if item is not None}
