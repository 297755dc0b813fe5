"""What the analyses' results are made of. A field's name is its key in the result's file."""

from typing import Any, Generic, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

T_co = TypeVar("T_co", covariant=True)


class Record(BaseModel):
    """A field with a default is left out of the file while it has that value."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        populate_by_name=True,
        protected_namespaces=(),
        # A job uses few of the classes that it loads.
        defer_build=True,
    )

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_defaults=True)


class Unavailable(Record):
    """Nothing could be done."""

    # In sentences for the user.
    reason: str = Field(alias="unavailable")


class Attempt(Record, Generic[T_co]):
    """Its own fields hold either way. In a file, the outcome's keys stand beside them."""

    outcome: T_co | Unavailable

    @property
    def done(self) -> T_co | None:
        return None if isinstance(self.outcome, Unavailable) else self.outcome

    @model_validator(mode="before")
    @classmethod
    def _gather(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "outcome" in given:
            return given
        own = {key: value for key, value in given.items() if key in cls.model_fields}
        return own | {"outcome": {key: value for key, value in given.items() if key not in own}}

    @model_serializer(mode="wrap")
    def _spread(self, dump: SerializerFunctionWrapHandler) -> Any:
        fields = dump(self)
        outcome = fields.pop("outcome")
        return fields | outcome
