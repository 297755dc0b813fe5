"""The keys of a kernel's YAML file. docs/reference/own-kernels.md describes them for users."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from hwsweep.errors import suggestion
from hwsweep.regions.placements import PLACE, Place
from hwsweep.study.sections import Count, Items, Section, Whole, Word, as_list, matching

Identifier = Annotated[str, matching(r"[A-Za-z][A-Za-z0-9_]{0,62}", "Give a name as C spells one")]
Expressions = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Extent = Annotated[Expressions, Field(min_length=1, max_length=3)]
Bound = Annotated[float, Field(gt=-(2**31), lt=2**31)]
Kind = Literal[
    "work-group size",
    "coarsening",
    "local memory",
    "private memory",
    "tile size",
    "unrolling",
    "padding",
    "vectorisation",
    "other",
]
ELEMENT_BYTES = {"float": 4, "double": 8, "int": 4}
# OpenCL's names, with NumPy's.
SCALAR_TYPES = {
    **{"int": "int32", "uint": "uint32", "long": "int64", "ulong": "uint64"},
    **{"float": "float32", "double": "float64"},
}
# The other kinds of argument.
ARRAY, LOCAL = "array", "local"
# After the name of an `inout` array, it names the values that the array had at first.
BEFORE = "_before"


def _as_argument(value: Any) -> tuple[str, Any]:
    if isinstance(value, str):
        return ARRAY, value
    if not isinstance(value, dict) or len(value) != 1:
        raise ValueError("each is an array's name, a scalar such as {int: N}, or {local: BYTES}")
    ((kind, expression),) = value.items()
    if kind not in (kinds := [*SCALAR_TYPES, LOCAL]):
        raise ValueError(f"unknown type '{kind}'. {suggestion(str(kind), kinds)}")
    return kind, expression


# Each with its kind: an array's name, or an expression.
Arguments = Annotated[
    tuple[Annotated[tuple[str, str], BeforeValidator(_as_argument)], ...], BeforeValidator(as_list)
]


def require_padding(places: Iterable[str], padding: str | None) -> None:
    if any(place.endswith("padded") for place in places) != (padding is not None):
        raise ValueError("`padding` goes with `padded` under `placed`: give both")


class Parameter(Section):
    values: Items[Annotated[Whole, Field(ge=-(2**31), lt=2**31)]]
    kind: Word[Kind] = "other"

    @model_validator(mode="before")
    @classmethod
    def _values_alone(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"values": value}


class Array(Section):
    shape: Annotated[Expressions, Field(min_length=1)]
    # `inout` gets its first values back before every launch; `out` and `inout` are checked.
    use: Word[Literal["in", "out", "inout", "scratch"]] = "in"
    type: Word[Literal["float", "double", "int"]] = "float"
    # The range of its seeded random values.
    fill: tuple[Bound, Bound] = (0, 1)
    # Whole numbers other than 0: their sums are exact in any order, and every term shows.
    whole: bool = False
    # The values of its parameter PLACE_name.
    placed: Items[Word[Place]] | None = None
    # The rows and columns, or only the columns, that STAGE copies. Without it, the whole array.
    tile: Annotated[Expressions, Field(max_length=2)] = ()
    # Elements added to each row of the copy, where it is `padded`.
    padding: str | None = None

    @property
    def element_bytes(self) -> int:
        return ELEMENT_BYTES[self.type]

    @model_validator(mode="after")
    def _has_values(self) -> Self:
        low, high = self.fill
        if low > high:
            raise ValueError("fill: give the least value first")
        if (self.whole or self.type == "int") and (low % 1 or high % 1):
            raise ValueError("fill: give whole numbers")
        if self.whole and low == high == 0:
            raise ValueError("`whole` leaves 0 out, so `fill` must hold another number")
        require_padding(self.placed or (), self.padding)
        return self


class Launch(Section):
    function: Identifier
    # Work-groups in each dimension, rounded up; and work-items in each dimension of one.
    groups: Extent
    group_size: Extent
    # Without them, the function takes all the arrays.
    arguments: Arguments | None = None
    # The arguments of a CUDA function template.
    template: Expressions = ()

    @property
    def expressions(self) -> list[str]:
        values = (text for kind, text in self.arguments or () if kind != ARRAY)
        return [*self.groups, *self.group_size, *values, *self.template]


class Check(Section):
    # All must hold.
    conditions: Expressions = ()
    # In NAME.py.
    function: Identifier | None = None

    @model_validator(mode="before")
    @classmethod
    def _conditions_alone(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"conditions": value}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.conditions) == bool(self.function):
            raise ValueError("give an expression, a list of them, or {function: NAME}")
        return self


class Declaration(Section):
    parameters: Annotated[dict[Identifier, Parameter], Field(min_length=1, max_length=32)]
    constraints: Expressions = ()
    sizes: Annotated[dict[Word[Identifier], dict[Identifier, Count]], Field(min_length=1)]
    # In the order in which a launch without `arguments` passes them.
    arrays: Annotated[dict[Identifier, Array], Field(min_length=1)]
    launch: Annotated[tuple[Launch, ...], BeforeValidator(as_list), Field(min_length=1)]
    # How often an execution runs through the launches.
    repeat: str = "1"
    # By output. Without it, NAME.py gives them.
    expected: dict[str, str] = Field(default_factory=dict)
    tolerance: Annotated[float, Field(ge=0, lt=1)] = 1e-4
    check: Check | None = None
    # For placements: the bytes of the source's own LOCAL arrays.
    local_bytes: str = "0"
    # An item's arithmetic, for placements and for a plan's rough cost.
    operations: str = "0"

    @property
    def placed(self) -> dict[str, tuple[str, ...]]:
        return {name: array.placed for name, array in self.arrays.items() if array.placed}

    def identifying(self, *keys: str) -> JsonValue:
        """Without defaults, so that a key added in a later version leaves stored rows valid."""
        places = {"arrays": {"__all__": {"placed"}}}
        return self.model_dump(
            mode="json", include=set(keys), exclude=places, exclude_defaults=True
        )

    def used_as(self, *uses: str) -> list[str]:
        return [name for name, array in self.arrays.items() if array.use in uses]

    @property
    def outputs(self) -> list[str]:
        return self.used_as("out", "inout")

    @property
    def before(self) -> dict[str, str]:
        """For the check, by the name of its first values, each `inout` array."""
        return {name + BEFORE: name for name in self.used_as("inout")} if self.check else {}

    @property
    def dimensions(self) -> list[str]:
        return list(next(iter(self.sizes.values())))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.dimensions or any(set(e) != set(self.dimensions) for e in self.sizes.values()):
            raise ValueError("sizes: each gives the same dimensions, such as {N: 1024}")
        names = [*self.parameters, *self.dimensions, *self.arrays, *self.before]
        names += [PLACE + name for name in self.placed]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"'{twice[0]}' names two things. Rename one")
        if self.placed and len(self.launch) > 1:
            raise ValueError("launch: a kernel with `placed` arrays has one function")
        if not self.outputs:
            raise ValueError("arrays: mark the result with `use: out` or `use: inout`")
        # A check may see to the others.
        due = set(self.outputs) & set(self.expected if self.check else self.outputs)
        if self.expected and set(self.expected) != due:
            raise ValueError(f"expected: give one expression for each of {', '.join(self.outputs)}")
        self._require_arrays_passed()
        return self

    def _require_arrays_passed(self) -> None:
        every, passed = [(ARRAY, name) for name in self.arrays], set()
        for launch in self.launch:
            arguments = every if launch.arguments is None else list(launch.arguments)
            passed |= {name for kind, name in arguments if kind == ARRAY}
            others = {kind for kind, _ in arguments[len(every) :]}
            if self.placed and (arguments[: len(every)] != every or others & {ARRAY, LOCAL}):
                raise ValueError(
                    "launch.arguments: with `placed` arrays, give all the arrays in their order, "
                    "and then only scalars"
                )
        for name in sorted(passed - self.arrays.keys()):
            raise ValueError(
                f"launch.arguments: '{name}' is no array. Give a scalar its type, as in "
                f"{{int: {name}}}. {suggestion(name, self.arrays)}"
            )
        for name in (each for each in self.outputs if each not in passed):
            raise ValueError(f"launch.arguments: no launch gets the output {name}")
