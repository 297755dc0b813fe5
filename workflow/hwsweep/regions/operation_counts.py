"""The floating-point operations and compulsory bytes of one execution of each built-in region.

The formulas stand here because the regions' sources are part of stored identities. An operation is
an addition, subtraction, multiplication, division or root, so a fused multiply-add is two.
Compulsory traffic reads each input once and writes each result once, intermediate ones too.
"""

import re
from collections.abc import Callable
from math import prod
from typing import NamedTuple

from hwsweep.regions.kernels import Kernel

_DOUBLE = 8


class Counts(NamedTuple):
    operations: float
    bytes: float


# Operations of the functions in c/flow.h, and of one product of two blocks.
_DIAGONAL, _NEIGHBOUR, _ADD_PRODUCT = 22, 164, 60
_DIVIDE, _DIVIDE_BLOCK, _BLOCK_PRODUCT = 140, 225, 250


def _per_cell(operations: int, doubles: int) -> Callable[..., tuple[int, int]]:
    return lambda planes, rows, columns: (
        operations * planes * rows * columns,
        doubles * planes * rows * columns,
    )


def _heat_3d(planes: int, rows: int, columns: int) -> tuple[int, int]:
    """The boundary's faces are only read, and its edges are not touched."""
    a, b, c = planes - 2, rows - 2, columns - 2
    return 2 * 13 * a * b * c, 3 * a * b * c + 4 * (a * b + b * c + a * c)


def _bt_solve(planes: int, rows: int, columns: int) -> tuple[int, int]:
    link = 2 * (_NEIGHBOUR + _ADD_PRODUCT) + _BLOCK_PRODUCT + _DIVIDE_BLOCK
    line = columns * (_DIAGONAL + _DIVIDE) + (columns - 1) * link
    return planes * rows * line, 15 * planes * rows * columns


def _lu_ssor(planes: int, rows: int, columns: int) -> tuple[int, int]:
    cells = planes * rows * columns
    links = 3 * cells - planes * rows - rows * columns - planes * columns
    sweep = cells * (5 + _DIAGONAL + _DIVIDE) + links * (_NEIGHBOUR + _ADD_PRODUCT)
    return 2 * sweep, 20 * cells


# From the dimensions that a region records, to its operations and the doubles that it moves.
# custom/* compute with integers.
_OPENMP: dict[str, Callable[..., tuple[float, float]]] = {
    "stream/copy": lambda n: (0, 2 * n),
    "stream/scale": lambda n: (n, 2 * n),
    "stream/sum": lambda n: (n, 3 * n),
    "stream/triad": lambda n: (2 * n, 3 * n),
    "polybench/2mm": lambda n: (4 * n**3 + 3 * n**2, 6 * n**2),
    "polybench/3mm": lambda n: (6 * n**3, 7 * n**2),
    "polybench/atax": lambda n: (4 * n**2, n**2 + 3 * n),
    "polybench/doitgen": lambda nr, nq, np: (2 * nr * nq * np**2, 2 * nr * nq * np + np**2),
    "polybench/fdtd-2d": lambda n: (6 * n * (n - 1) + 5 * (n - 1) ** 2, 6 * n * (n - 1) + n + 1),
    "polybench/gemm": lambda n: (2 * n**3 + 2 * n**2, 4 * n**2),
    "polybench/gesummv": lambda n: (4 * n**2 + 3 * n, 2 * n**2 + 2 * n),
    "polybench/heat-3d": _heat_3d,
    "polybench/jacobi-2d": lambda n: (10 * (n - 2) ** 2, 3 * (n - 2) ** 2 + 8 * (n - 2)),
    "polybench/mvt": lambda n: (4 * n**2 + 2 * n, n**2 + 6 * n),
    "polybench/syr2k": lambda n: (n * (n + 1) // 2 * (4 * n + 3), 3 * n**2 + n),
    "polybench/syrk": lambda n: (n * (n + 1) // 2 * (2 * n + 3), 2 * n**2 + n),
    "nas/bt-add": _per_cell(5, 15),
    "nas/bt-rhs": _per_cell(14 + 3 * 58, 20),
    "nas/bt-solve": _bt_solve,
    "nas/cg-dot": lambda n: (8 * n, 6 * n),
    # A column's number takes half a double, and a row's start a whole one.
    "nas/cg-spmv": lambda n, nonzeros: (2 * nonzeros, 1.5 * nonzeros + 3 * n + 1),
    "nas/lu-norm": _per_cell(10, 5),
    "nas/lu-ssor": _lu_ssor,
}

# To the leading order, and without what a configuration repeats, such as a tile's halo.
_KERNELS: dict[str, Callable[[dict[str, int]], int]] = {
    "gpu/bicg": lambda d: 4 * d["ROWS"] * d["COLUMNS"],
    "gpu/convolution": lambda d: 2 * 81 * d["ROWS"] * d["COLUMNS"],
    # The points along z share the rest of a distance.
    "gpu/coulomb": lambda d: 6 * prod(d.values()),
    "gpu/gemm": lambda d: 2 * prod(d.values()),
    "gpu/hotspot": lambda d: 4 * 14 * d["ROWS"] * d["COLUMNS"],
    "gpu/nbody": lambda d: 19 * d["BODIES"] * d["SOURCES"],
    "gpu/reduction": lambda d: d["N"],
    "gpu/spmv": lambda d: 2 * d["ENTRIES"],
    "gpu/transpose": lambda _: 0,
}


def openmp_counts(region: str, dimensions: str) -> Counts | None:
    """None unless the name and the stored dimensions, such as `n=100`, are a built-in region's."""
    given = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", dimensions)}
    try:
        operations, doubles = _OPENMP[region](**given)
    except (KeyError, TypeError):
        return None
    return Counts(operations, _DOUBLE * doubles)


def kernel_operations(kernel: Kernel, size: str) -> float | None:
    """None for a user's kernel, whose declaration counts instructions."""
    formula = _KERNELS.get(kernel.name)
    return formula(kernel.dimensions(size)) if formula else None


def kernel_bytes(kernel: Kernel, size: str) -> int:
    return kernel.working_set_bytes(size) + kernel.working_set_bytes(size, ["inout"])
