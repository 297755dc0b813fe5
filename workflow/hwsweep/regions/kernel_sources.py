"""What a kernel's source text tells: whether it wants the prelude, and which names it uses."""

import re

from hwsweep.regions.catalog import KERNELS, bare_code
from hwsweep.regions.declaration import Declaration
from hwsweep.regions.expressions import names_in

# What lets one source build as CUDA and as OpenCL.
PRELUDE = KERNELS / "prelude.h"
ACCESSORS = KERNELS / "accessors.h"


def prelude_for(declaration: Declaration, source: str) -> str:
    """Empty for plain CUDA or OpenCL, which may have its own use for the prelude's names."""
    code = bare_code(source)
    wanted = re.search(r"\bKERNEL\s+void\b", code) and "KERNEL" not in defined_macros(code)
    headers = [PRELUDE, ACCESSORS] if declaration.placed else [PRELUDE]
    return "".join(each.read_text("utf-8") for each in headers) if wanted else ""


def defined_macros(code: str) -> list[str]:
    return re.findall(r"^\s*#\s*define\s+(\w+)", code, re.MULTILINE)


def has_own_state(source: str) -> bool:
    """Whether it may have a variable in device memory that outlasts a launch. In doubt, yes."""
    attribute = r"\b(__align__|alignas|__attribute__|__launch_bounds__)\s*\(.*?\)+"
    code = re.sub(rf"{attribute}|\boperator\b[^(]*", " ", bare_code(source))
    # A function's declaration first reaches a parenthesis, and no *, number or macro follows that.
    end = r"(?:[;={\[]|\(\s*(?:[-*\d]|[A-Z_\d]+\s*\)\s*;))"
    declared = re.findall(rf"\b(?:__device__|__managed__|static)\b([^;(){{}}=\[]*){end}", code)
    # A macro that stands for __device__ could declare either.
    aliased = re.search(r"^#\s*define\s+\w+\s+__(device|managed)__$", code, re.MULTILINE)
    fixed = r"\b(__shared__|__constant__|constexpr)\b|\bconst\b[^*]*$"
    return bool(aliased) or any(not re.search(fixed, each) for each in declared)


def check_names(declaration: Declaration, source: str) -> None:
    """Raises ValueError where the two disagree, which a compiler would mostly let pass."""
    code, taken = bare_code(source), defined_macros(prelude_for(declaration, source))
    for name in (*declaration.parameters, *declaration.dimensions):
        if name in taken:
            raise ValueError(f"the prelude has the name {name}. Take another")
        # The source's own definition would win, and every value would measure the same code.
        if name in defined_macros(code) and not re.search(rf"\b(ifn?def|defined)\W+{name}\b", code):
            raise ValueError(
                f"it defines {name}, which the declaration sets. Remove that line, or put it "
                f"under `#ifndef {name}`"
            )
    words = set(re.findall(r"\w+", code))
    if declaration.placed:
        _check_accessors(declaration, code)
    for launch in declaration.launch:
        if launch.function not in words:
            raise ValueError(f"it has no function '{launch.function}'")
        if launch.arguments is not None:
            _check_signature(declaration, launch.function, code)
    for launch in declaration.launch:
        words |= names_in(*launch.expressions)
    for array in declaration.arrays.values():
        words |= names_in(*array.shape)
    if idle := [name for name in declaration.parameters if name not in words]:
        raise ValueError(
            f"neither it, `launch` nor a shape uses the parameter {idle[0]}, which would change "
            "nothing"
        )


def _check_signature(declaration: Declaration, function: str, code: str) -> None:
    """A dimension is a macro, and `int N` would become `int 1024`."""
    for signature in re.findall(rf"\bvoid\s+{function}\s*(\([^()#]*\))", code):
        for name in (*declaration.parameters, *declaration.dimensions):
            if re.search(rf"[\w*]\s*\b{name}\s*[,)]", signature):
                raise ValueError(
                    f"{function} has an argument {name}, and the declaration's {name} is a macro "
                    "in the source. Give that another name in the declaration"
                )


def _check_accessors(declaration: Declaration, code: str) -> None:
    """An access that goes round them would be neither placed nor traced."""
    for needed in (r"KERNEL\s+void", r"\(\s*ARRAYS\s*[,)]", r"STAGE_ARRAYS\s*\("):
        if not re.search(needed, code):
            raise ValueError(
                "`placed` arrays need `KERNEL void name(ARRAYS)`, and `STAGE_ARRAYS();` first"
            )
    for name, array in declaration.arrays.items():
        if re.search(rf"(?<![\w.]){name}\s*\[", code):
            raise ValueError(f"it indexes {name} directly. Use READ and WRITE for every array")
        first, vector = rf"\s*\(\s*{name}\b", rf"\bREAD_VECTOR\s*\([^;,]*,[^;,]*,\s*{name}\s*,"
        is_read = re.search(rf"\bREAD(_2D)?{first}|{vector}", code)
        if array.placed and array.use == "in" and not is_read:
            raise ValueError(f"no READ names {name}, so placing it would change nothing")
        if array.type != "float" and re.search(vector, code):
            raise ValueError(f"READ_VECTOR is for floats, and {name} holds {array.type}s")
        is_cut = len(array.shape) > 1 and (array.tile or array.padding)
        if is_cut and re.search(rf"\bREAD{first}", code):
            raise ValueError(f"{name} has rows, and a tile or padding. Read it with READ_2D")
        if bool(array.tile) != bool(re.search(rf"\bSTAGE{first}", code)):
            raise ValueError(f"STAGE({name}, top, left) goes with a `tile` for {name}: give both")
