"""A kernel's seeded input at one size, and the result that NumPy expects of it."""

import runpy
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwsweep.errors import HwsweepError
from hwsweep.regions.computations import Computation
from hwsweep.regions.declaration import Array
from hwsweep.regions.expressions import Names, evaluate
from hwsweep.regions.kernels import Kernel
from hwsweep.study.grid import Values

Arrays = dict[str, NDArray[Any]]
_TYPES: dict[str, type] = {"float": np.float32, "double": np.float64, "int": np.int32}
_CHUNK = 1 << 16
_SPOT_CHECKS = 100_000


def spot_checks(count: int) -> NDArray[np.int64]:
    """Which of `count` results to work out, where all would take too long: both ends and more."""
    if count <= _SPOT_CHECKS:
        return np.arange(count)
    return np.union1d(np.random.default_rng(0).integers(count, size=_SPOT_CHECKS), [0, count - 1])


def _filled(array: Array, shape: tuple[int, ...], generator: np.random.Generator) -> NDArray[Any]:
    kind, (low, high) = _TYPES[array.type], array.fill
    if array.use in ("out", "scratch"):
        return np.full(shape, -(2**31) if kind is np.int32 else np.nan, kind)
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
    def __init__(self, kernel: Kernel, size: str) -> None:
        self.kernel, self.size = kernel.at(size), size

    @cached_property
    def arrays(self) -> Arrays:
        """As they are before a launch, in the order of the arguments. Outputs hold a poison."""
        generator, arrays = np.random.default_rng(0), {}
        for name, shape in self.kernel.shapes(self.size).items():
            arrays[name] = _filled(self.kernel.declaration.arrays[name], shape, generator)
        if self.kernel.input_code:
            given = self._from_script("inputs", self.kernel.dimensions(self.size) | arrays)
            for name, values in given.items():
                if name not in arrays or np.size(values) != arrays[name].size:
                    raise HwsweepError(
                        f"{self.kernel.script_path}: inputs() gives {np.size(values):,} values of "
                        f"{name}, and the declaration has no such array."
                    )
                arrays[name][...] = np.reshape(values, arrays[name].shape)
        return arrays

    def source(self, configuration: Values) -> str:
        return self.kernel.source(self.size, configuration, self.arrays)

    @cached_property
    def expected(self) -> Arrays:
        """By output, flat. NaN leaves an element out, for results too dear to work out whole."""
        declaration = self.kernel.declaration
        names = self.kernel.dimensions(self.size) | self.arrays
        if isinstance(self.kernel, Computation):
            # The same reference serves both precisions.
            names |= {name: each.astype(float, copy=False) for name, each in self.arrays.items()}
        with self.kernel.blamed("expected"):
            for _ in range(self.kernel.steps):
                given = {name: evaluate(text, names) for name, text in declaration.expected.items()}
                given = given or self._from_script("expected", names)
                names |= given
            for name in declaration.outputs:
                if np.size(given.get(name, ())) != self.arrays[name].size:
                    raise ValueError(f"it should give {self.arrays[name].size:,} values of {name}")
                if np.isnan(given[name]).all():
                    raise ValueError(f"every value of {name} is NaN, so nothing would be checked")
                if np.isinf(given[name]).any():
                    raise ValueError(f"some values of {name} are infinite. Narrow a `fill`")
        return {name: np.ravel(given[name]) for name in declaration.outputs}

    def _from_script(self, function: str, names: Names) -> Arrays:
        script = self.kernel.script_path
        try:
            return dict(runpy.run_path(str(script))[function](**names))
        except Exception as error:
            raise HwsweepError(f"{script}: {function}() failed: {error!r}") from None

    def mismatch(self, outputs: Mapping[str, NDArray[Any]]) -> str | None:
        """The first wrong element, in words."""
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

    def allowed(self, name: str, expected: NDArray[Any]) -> NDArray[Any]:
        """The error. Its mean size is added to each element's, since terms may cancel to 0."""
        tolerance = self.kernel.declaration.tolerance
        return np.asarray(tolerance * (np.abs(expected) + self._typical[name]))

    @cached_property
    def _typical(self) -> dict[str, float]:
        return {name: float(np.nanmean(np.abs(each))) for name, each in self.expected.items()}
