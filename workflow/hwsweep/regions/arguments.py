"""What a launch passes to its function, worked out for one configuration."""

import numpy as np

from hwsweep.regions.declaration import ARRAY, LOCAL, SCALAR_TYPES, Declaration, Launch
from hwsweep.regions.expressions import Names, evaluate, names_in, positive

# Its kind, and an array's name, a scalar's value or the bytes of local memory.
Argument = tuple[str, str | float]


def arguments_of(launch: Launch, declaration: Declaration, names: Names) -> tuple[Argument, ...]:
    """Raises ValueError. Of a column of configurations it checks all, and gives the first's."""
    if launch.arguments is None:
        return tuple((ARRAY, name) for name in declaration.arrays)
    return tuple(
        (kind, text if kind == ARRAY else _number(kind, text, names))
        for kind, text in launch.arguments
    )


def template_of(launch: Launch, names: Names) -> tuple[str, ...]:
    """One that names no parameter or dimension is C++ as it stands, such as a type."""
    return tuple(
        str(_number("long", text, names)) if names_in(text) & names.keys() else text
        for text in launch.template
    )


def _number(kind: str, expression: str, names: Names) -> float:
    if kind == LOCAL:
        return int(np.ceil(positive(expression, names)[0]))
    values, dtype = np.ravel(evaluate(expression, names)), np.dtype(SCALAR_TYPES[kind])
    if dtype.kind == "f":
        fits = np.abs(values) <= np.finfo(dtype).max
    else:
        # Up, as `groups` and `shape` are, so that the same expression counts the same things.
        values = np.ceil(values) if values.dtype.kind == "f" else values
        fits = (values >= np.iinfo(dtype).min) & (values < np.iinfo(dtype).max + 1)
    if not fits.all():
        raise ValueError(f"'{expression}' comes to {values[~fits][0]:g}, which no {kind} holds")
    return float(values[0]) if dtype.kind == "f" else int(values[0])
