"""A kernel's seeded input at one size, and the result that NumPy expects of it."""

import copy
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from hwsweep.errors import HwsweepError
from hwsweep.regions.computations import Computation
from hwsweep.regions.declaration import Array
from hwsweep.regions.expressions import Names, evaluate, names_in
from hwsweep.regions.kernels import Kernel
from hwsweep.regions.own_checks import OwnCheck
from hwsweep.study.grid import Values

T = TypeVar("T")
Arrays = dict[str, NDArray[Any]]
_TYPES: dict[str, type] = {"float": np.float32, "double": np.float64, "int": np.int32}
_CHUNK = 1 << 16
_SPOT_CHECKS = 100_000


def spot_checks(count: int) -> NDArray[np.int64]:
    """Which of `count` results to work out, where all would take too long: both ends and more."""
    if count <= _SPOT_CHECKS:
        return np.arange(count)
    return np.union1d(np.random.default_rng(0).integers(count, size=_SPOT_CHECKS), [0, count - 1])


def _poison(array: Array, shape: tuple[int, ...]) -> NDArray[Any]:
    return np.full(shape, -(2**31) if array.type == "int" else np.nan, _TYPES[array.type])


def _read_only(values: NDArray[Any]) -> NDArray[Any]:
    view = np.asarray(values).view()
    view.flags.writeable = False
    return view


def _filled(array: Array, shape: tuple[int, ...], generator: np.random.Generator) -> NDArray[Any]:
    kind, (low, high) = _TYPES[array.type], array.fill
    if array.use in ("out", "scratch"):
        return _poison(array, shape)
    if array.whole or kind is np.int32:
        skips_zero = array.whole and low <= 0 <= high
        values = generator.integers(int(low), int(high) - skips_zero, shape, np.int32, True)
        if skips_zero:
            values += values >= 0
        return values.astype(kind, copy=False)
    fractions: NDArray[Any] = generator.random(shape, kind)
    fractions *= high - low
    fractions += low
    return fractions


class Problem:
    """Where arrays or results depend on parameters, they are those of the first configuration."""

    def __init__(self, kernel: Kernel, size: str) -> None:
        self.kernel, self.size = kernel.at(size), size
        self._configuration: Values | None = None
        # Shared with what `at` gives: each thing that was made, with its parameters' values.
        self._made: dict[object, tuple[dict[str, int], object]] = {}

    def at(self, configuration: Values) -> Self:
        """An array that this configuration leaves as it was is the same object."""
        other = copy.copy(self)
        other._configuration = configuration
        return other

    def _values_of(self, names: Iterable[str]) -> dict[str, int]:
        """Of those that are parameters."""
        if not (wanted := sorted(self.kernel.declaration.parameters.keys() & set(names))):
            return {}
        values = self.kernel.macros(self.size, self._configuration or self.kernel.launch_shapes[0])
        return {name: values[name] for name in wanted}

    def _kept(self, what: object, depends_on: Iterable[str], make: Callable[[], T]) -> T:
        """Only the latest is kept, since it may be large."""
        values = self._values_of(depends_on)
        if what not in self._made or self._made[what][0] != values:
            self._made[what] = values, make()
        return cast(T, self._made[what][1])

    def _shaping(self, *uses: str) -> set[str]:
        """The parameters in the shapes of such arrays."""
        arrays = self.kernel.declaration.used_as(*uses)
        return {each for name in arrays for each in self.kernel.shaped_by.get(name, ())}

    @property
    def _input_parameters(self) -> set[str]:
        return self._shaping("in", "inout") | set(
            self._values_of(self.kernel.script.arguments("inputs"))
        )

    @property
    def arrays(self) -> Arrays:
        """As they are before a launch, in the declaration's order. Outputs hold a poison."""
        return self._arrays(self.kernel.declaration.arrays)

    @property
    def fixed_arrays(self) -> Arrays:
        """Those whose shape is the same in every configuration."""
        return self._arrays(())

    def _arrays(self, also: Iterable[str]) -> Arrays:
        """Those of fixed shape, and the named ones."""
        arrays = self._seeded(also)
        if self.kernel.input_code:
            given = self._kept("inputs", self._input_parameters, self._inputs)
            arrays = {name: given.get(name, values) for name, values in arrays.items()}
        return arrays

    def _seeded(self, also: Iterable[str]) -> Arrays:
        arrays = dict(self._kept("fixed", (), self._fixed))
        for name in self.kernel.shaped_by.keys() & set(also):
            make = partial(self._shaped, name)
            arrays[name] = self._kept(("array", name), self.kernel.shaped_by[name], make)
        return {name: arrays[name] for name in self.kernel.declaration.arrays if name in arrays}

    def _fixed(self) -> Arrays:
        generator, declared = np.random.default_rng(0), self.kernel.declaration.arrays
        return {
            name: _filled(declared[name], shape, generator)
            for name, shape in self.kernel.shapes(self.size).items()
            if name not in self.kernel.shaped_by
        }

    def _shaped(self, name: str) -> NDArray[Any]:
        """With a seed of its own, so that no other array's values depend on its shape."""
        declared = self.kernel.declaration.arrays
        generator = np.random.default_rng(1 + list(declared).index(name))
        shape = self.kernel.shapes(self.size, self._configuration)[name]
        return _filled(declared[name], shape, generator)

    def _inputs(self) -> Arrays:
        arrays, replaced = self._seeded(self.kernel.declaration.used_as("in", "inout")), {}
        if is_called_again := bool(self._input_parameters):
            arrays = {name: _read_only(values) for name, values in arrays.items()}
        for name, values in self._from_script("inputs", arrays).items():
            if name not in arrays or np.size(values) != arrays[name].size:
                raise HwsweepError(
                    f"{self.kernel.script_path}: inputs() gives {np.size(values):,} values of "
                    f"{name}, and the declaration has no such array."
                )
            replaced[name] = np.empty_like(arrays[name]) if is_called_again else arrays[name]
            replaced[name][...] = np.reshape(values, arrays[name].shape)
        return replaced

    def _from_script(self, function: str, arrays: Names) -> Arrays:
        """It gets only the parameters that it names, and so need not be called for the others."""
        script = self.kernel.script
        given = self.kernel.dimensions(self.size) | self._values_of(script.arguments(function))
        try:
            return dict(script.function(function)({**given, **arrays}))
        except Exception as error:
            raise script.failure(function, error) from None

    def source(self, configuration: Values) -> str:
        return self.kernel.source(self.size, configuration, self.at(configuration).arrays)

    @property
    def _result_parameters(self) -> set[str]:
        named = names_in(*self.kernel.declaration.expected.values())
        if self.kernel.is_expected_by_script:
            named = self.kernel.script.arguments("expected")
        return self._input_parameters | self._shaping("out") | named

    @property
    def expected(self) -> Arrays:
        """By output, flat. NaN leaves an element out, for results too dear to work out whole."""
        return self._kept("expected", self._result_parameters, self._expected)

    def _expected(self) -> Arrays:
        declaration = self.kernel.declaration
        if not (declaration.expected or self.kernel.is_expected_by_script):
            return {}
        arrays = self._arrays(declaration.used_as("in", "out", "inout"))
        numbers = self.kernel.dimensions(self.size) | self._values_of(self._result_parameters)
        names = dict(arrays)
        if isinstance(self.kernel, Computation):
            # The same reference serves both precisions.
            names = {name: each.astype(float, copy=False) for name, each in arrays.items()}
        with self.kernel.blamed("expected"):
            for _ in range(self.kernel.steps):
                given = {
                    name: evaluate(text, {**numbers, **names})
                    for name, text in declaration.expected.items()
                }
                given = given or self._from_script("expected", names)
                names |= given
            # A check may see to the others.
            outputs = [
                name for name in declaration.outputs if name in given or not declaration.check
            ]
            for name in outputs:
                if np.size(given.get(name, ())) != arrays[name].size:
                    raise ValueError(f"it should give {arrays[name].size:,} values of {name}")
                if np.isnan(given[name]).all():
                    raise ValueError(f"every value of {name} is NaN, so nothing would be checked")
                if np.isinf(given[name]).any():
                    raise ValueError(f"some values of {name} are infinite. Narrow a `fill`")
        return {name: np.ravel(given[name]) for name in outputs}

    def mismatch(self, outputs: Mapping[str, NDArray[Any]]) -> str | None:
        """What is wrong with them, in words."""
        return self._first_difference(outputs) or self._fault_by_check(outputs)

    def _first_difference(self, outputs: Mapping[str, NDArray[Any]]) -> str | None:
        for name, expected in self.expected.items():
            found = outputs[name].ravel()
            exact = found.dtype == np.int32
            for start in range(0, len(expected), _CHUNK):
                got, want = (each[start : start + _CHUNK] for each in (found, expected))
                if np.array_equal(got, want):
                    continue
                got, want = got.astype(float), want.astype(float)
                allowed = 0 if exact else self.allowed(name, want)
                with np.errstate(invalid="ignore"):
                    wrong = ~np.isfinite(got) | (np.abs(got - want) > allowed)
                if wrong.any():
                    at = int(wrong.argmax())
                    due = "a number" if np.isnan(want[at]) else f"{want[at]:.9g}"
                    return f"{name}[{start + at}] is {got[at]:.9g}, and should be {due}"
        return None

    def _fault_by_check(self, outputs: Mapping[str, NDArray[Any]]) -> str | None:
        declaration = self.kernel.declaration
        if not (declared := declaration.check):
            return None
        first = self._arrays(declaration.used_as("in", "out", "inout"))
        check = self._kept("check", (), partial(OwnCheck, self.kernel, declared))
        numbers = self.kernel.dimensions(self.size) | self._values_of(declaration.parameters)
        arrays = {name: first[name] for name in declaration.used_as("in")}
        arrays |= {before: first[name] for before, name in declaration.before.items()}
        arrays |= {name: outputs[name].reshape(first[name].shape) for name in declaration.outputs}
        names = numbers | {name: _read_only(values) for name, values in arrays.items()}

        def try_on_poison() -> None:
            others = [name for name in declaration.outputs if name not in self.expected]
            if poison := {n: _poison(declaration.arrays[n], first[n].shape) for n in others}:
                check.require_able_to_fail(names | poison)

        self._kept("tried", (), try_on_poison)
        return check.fault(names)

    def allowed(self, name: str, expected: NDArray[Any]) -> NDArray[Any]:
        """The error. Its mean size is added to each element's, since terms may cancel to 0."""
        typical = self._kept("typical", self._result_parameters, self._typical)[name]
        return np.asarray(self.kernel.declaration.tolerance * (np.abs(expected) + typical))

    def _typical(self) -> dict[str, float]:
        return {name: float(np.nanmean(np.abs(each))) for name, each in self.expected.items()}
