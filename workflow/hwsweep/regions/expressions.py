"""The arithmetic in a declaration or a constraint. It is walked as a tree, and never run."""

import ast
import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwsweep.errors import suggestion

Names = Mapping[str, float | NDArray[Any]]
_LONGEST = 500
_OPERATORS: dict[type, Callable[..., Any]] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.Pow: np.power, ast.MatMult: np.matmul},
    **{ast.Eq: np.equal, ast.NotEq: np.not_equal, ast.Lt: np.less, ast.LtE: np.less_equal},
    **{ast.Gt: np.greater, ast.GtE: np.greater_equal, ast.USub: np.negative},
    **{ast.And: np.logical_and, ast.Or: np.logical_or, ast.Not: np.logical_not},
}
# Each with its number of arguments.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (getattr(np, name), 1) for name in ("abs", "ceil", "floor", "sqrt", "exp", "log")},
    **{name: (getattr(np, name), 1) for name in ("sin", "cos", "sum", "transpose")},
    **{"min": (np.minimum, 2), "max": (np.maximum, 2)},
}


def evaluate(text: str, names: Names) -> Any:
    """Raises ValueError with the cause."""
    try:
        with np.errstate(all="ignore"):
            return _as_number(_value(_parsed(text), names))
    except (ValueError, TypeError, OverflowError, RecursionError, MemoryError) as error:
        raise ValueError(f"in '{text[:80]}': {str(error).splitlines()[0]}") from None


def positive(expression: str, names: Names) -> NDArray[np.float64]:
    values = np.ravel(evaluate(expression, names)).astype(float)
    if len(wrong := values[~((values > 0) & (values < 2**40))]):
        raise ValueError(f"'{expression}' comes to {wrong[0]:g}")
    return values


def extent(expressions: Sequence[str], names: Names) -> tuple[int, ...]:
    return tuple(math.ceil(positive(each, names)[0]) for each in expressions)


def on_three_axes(expressions: Sequence[str], names: Names) -> tuple[int, ...]:
    return (*extent(expressions, names), 1, 1)[:3]


def amount(expression: str, names: Names) -> int:
    """Rounded up. It may be 0."""
    if not 0 <= (value := float(evaluate(expression, names))) < 2**40:
        raise ValueError(f"'{expression}' comes to {value:g}")
    return math.ceil(value)


def why_false(condition: str, names: Names) -> str | None:
    """None if it holds, of an array in every element. NaN does not."""
    held = np.ravel(evaluate(condition, names))
    if not len(wrong := np.flatnonzero(~(np.abs(held) > 0))):
        return None
    cause = f"'{condition[:200]}' fails"
    if held.size > 1:
        return f"{cause} for {len(wrong):,} of {held.size:,} elements, first at {wrong[0]}"
    if isinstance(node := _parsed(condition), ast.Compare):
        sides = (evaluate(ast.unparse(side), names) for side in (node.left, *node.comparators))
        return f"{cause}: it compares {' with '.join(f'{np.ravel(s)[0]:.9g}' for s in sides)}"
    return cause


def names_in(*expressions: str) -> set[str]:
    return set(re.findall(r"\b[A-Za-z_]\w*", " ".join(expressions)))


@cache
def _parsed(text: str) -> ast.expr:
    if len(text) > _LONGEST:
        raise ValueError(f"an expression has at most {_LONGEST} characters")
    try:
        return ast.parse(" ".join(text.split()), mode="eval").body
    except (SyntaxError, MemoryError):
        raise ValueError(
            "this is no expression. Write one such as `A * B <= 64 and C == 1`, in quotes if it "
            "has a comma and stands in brackets"
        ) from None


def _as_number(value: Any) -> Any:
    """A comparison counts as 0 or 1. NumPy would add two of them up to at most 1."""
    return np.asarray(value, int) if np.asarray(value).dtype == bool else value


def _no_words(values: list[Any]) -> list[Any]:
    """The word "false" would count as true."""
    if any(np.asarray(value).dtype == object for value in values):
        raise ValueError("a word is neither true nor false. Compare it, as in `mode == 'fast'`")
    return values


def _value(node: ast.expr, names: Names) -> Any:
    def each(*nodes: ast.expr) -> list[Any]:
        return [_as_number(_value(one, names)) for one in nodes]

    match node:
        case ast.Constant(value=int() | float() as number):
            return number
        case ast.Constant(value=str() as word):
            return np.array(word, object)
        case ast.Name(id=name):
            if name not in names:
                raise ValueError(f"unknown name '{name}'. {suggestion(name, names)}")
            return names[name]
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)](*each(left, right))
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](*_no_words(each(operand)))
        case ast.BoolOp(joint, operands):
            return reduce(_OPERATORS[type(joint)], _no_words(each(*operands)))
        case ast.Compare(first, signs, rest) if all(type(sign) in _OPERATORS for sign in signs):
            sides = each(first, *rest)
            held = [_OPERATORS[type(sign)](*sides[at : at + 2]) for at, sign in enumerate(signs)]
            return reduce(np.logical_and, held)
        case ast.IfExp(test, yes, no):
            return np.where(*each(test, yes, no))
        case ast.Call(ast.Name(id=name), arguments, []) if name in _FUNCTIONS:
            function, count = _FUNCTIONS[name]
            if len(arguments) != count:
                raise ValueError(f"{name} takes {count} argument(s)")
            return function(*each(*arguments))
    raise ValueError(
        f"'{ast.unparse(node)[:40]}' is not allowed. Use numbers, names, + - * / // % ** @, "
        f"comparisons, and, or, not, if-else and the functions {', '.join(_FUNCTIONS)}"
    )
