"""What every part of the config has in common."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from hwsweep.errors import suggestion

T = TypeVar("T")


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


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
        frozen=True, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True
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
