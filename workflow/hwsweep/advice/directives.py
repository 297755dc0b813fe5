"""A region's own directive, and the `target` directive that follows from it and its arrays.

A wrong one compiles and runs, so whatever is not understood is refused.
"""

import re
import textwrap
from pathlib import Path

from hwsweep.advice.arrays import RegionArrays, Variable
from hwsweep.advice.document import Region
from hwsweep.errors import HwsweepError
from hwsweep.files import read_user_text

Clauses = list[tuple[str, str]]

_MAPS = {"in": "to", "out": "from", "inout": "tofrom", "scratch": "alloc"}
_RESULTS, _PRIVATE = {"reduction", "lastprivate"}, {"private", "firstprivate"}
# These say what a variable means or which loops are shared out, so the result rests on them.
_KEPT = _RESULTS | _PRIVATE | {"collapse", "safelen", "simdlen"}
# Not `if`, which may guard a dependence.
_FOR_THE_CPU = {"schedule", "num_threads", "proc_bind", "shared", "order"}
_CLAUSE = re.compile(r"(\w+)\s*(?:\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\))?")
_OPERATOR = re.compile(r"\s*(?:[-+*&|^]|&&|\|\||\.\w+\.|min|max|iand|ior|ieor)\s*:", re.I)
_LISTED = re.compile(r"\s*(\w+)\s*((?:\[[^\]]*\]\s*)*)")
_SENTINEL = re.compile(r"\s*#\s*pragma\s+omp\b|(?:\s*!|[c*])\$omp", re.I)
_PARALLEL = re.compile(r"\s*parallel\s*((?:for|do)\b)?(.*)", re.I)
# How far before a region's line its directive may start, if it is continued.
_REACH = 32
_MOST_SOURCE_BYTES = 16 << 20


class _RefusedError(Exception):
    """With the reason, as the end of a sentence."""


def directive_for(region: Region, arrays: RegionArrays) -> tuple[str | None, list[str]]:
    """And what to heed. None if no directive would surely keep its meaning."""
    try:
        return _directive(region, arrays)
    except _RefusedError as reason:
        return None, [f"No directive is given: {reason}."]


def static_chunk(region: Region) -> str | None:
    """As its directive gives it, if that can be read. A static loop leaves no trace in a run."""
    try:
        lines = _source(region).split("\n")
        _, clauses = _own_directive(lines, region.line or 0, _is_fortran(region))
    except _RefusedError:
        return None
    found = re.search(r"\bstatic\s*,\s*(.+)", dict(clauses).get("schedule", ""), re.IGNORECASE)
    return found[1] if found else None


def _is_fortran(region: Region) -> bool:
    return bool(re.search(r"\.f(\d\d|or|tn)?$", region.file or "", re.IGNORECASE))


def _directive(region: Region, arrays: RegionArrays) -> tuple[str, list[str]]:
    is_fortran, source = _is_fortran(region), _source(region)
    is_loop, clauses = _own_directive(source.split("\n"), region.line or 0, is_fortran)
    for name, text in clauses:
        is_harmless = name == "default" and text.lower() in ("shared", "none")
        if not (is_harmless or name in _KEPT | _FOR_THE_CPU | {"simd"}):
            raise _by_hand(name, text)
    variables = _variables(arrays, clauses, is_fortran)
    notes = _check_layout(variables, source, is_fortran)
    maps = _maps(variables, is_fortran)
    construct = f"target teams distribute parallel {'do' if is_fortran else 'for'}"
    if not is_loop:
        raise _RefusedError(
            f"it is no single loop, and the directives inside it are not read. Put `target data "
            f"{' '.join(maps)}` around it, and `{construct}` on each loop, with that loop's own "
            "clauses and a `map(tofrom: ...)` for each scalar that it reduces or writes"
        )
    words = [construct, *(name for name, _ in clauses if name == "simd"), *maps]
    words += [f"{name}({text})" for name, text in clauses if name in _KEPT]
    if not is_fortran:
        return f"#pragma omp {' '.join(words)}", notes
    notes.append("Change its `end` directive to match, if it has one.")
    return _in_fortran(" ".join(words), bool(re.search(r"\d$", str(region.file)))), notes


def _by_hand(name: str, text: str) -> _RefusedError:
    return _RefusedError(f"its `{f'{name}({text})' if text else name}` has to be ported by hand")


def _in_fortran(text: str, free_form: bool) -> str:
    lines = textwrap.wrap(text, 64, break_long_words=False)
    return "!$omp " + (" &\n!$omp& " if free_form else "\n!$omp& ").join(lines)


def _source(region: Region) -> str:
    if not (region.file and region.line and Path(region.file).is_file()):
        raise _RefusedError("its source was not found, so its clauses are unknown. Build with -g")
    try:
        return read_user_text(Path(region.file), _MOST_SOURCE_BYTES)
    except HwsweepError as error:
        raise _RefusedError(str(error).rstrip(".")) from None


def _own_directive(lines: list[str], line: int, is_fortran: bool) -> tuple[bool, Clauses]:
    """Whether it is a loop's. One that ends before the region's line is another region's."""
    for start in range(min(line, len(lines)) - 1, max(line - 1 - _REACH, -1), -1):
        if not _SENTINEL.match(lines[start]):
            continue
        text, length = (_joined_fortran if is_fortran else _joined_c)(lines[start:])
        if start + length >= line and (found := _PARALLEL.match(text)):
            has_condition = any(
                each.lstrip().startswith("#") for each in lines[start + 1 : start + length]
            )
            if has_condition or _CLAUSE.sub("", found[2]).replace(",", "").strip():
                raise _RefusedError("its own directive could not be read whole")
            clauses = _CLAUSE.findall(found[2])
            return bool(found[1]), [(name.lower(), inner.strip()) for name, inner in clauses]
    raise _RefusedError(
        f"line {line} has no `omp parallel` written out. It may come from a macro, or the source "
        "may have changed since the build"
    )


def _joined_c(lines: list[str]) -> tuple[str, int]:
    """The directive that starts the lines, after its `omp`; and how many it takes."""
    length = next((n for n, each in enumerate(lines, 1) if not each.rstrip().endswith("\\")), 1)
    text = "".join(each.rstrip().removesuffix("\\") for each in lines[:length])
    return re.sub(r"/\*.*?\*/|//.*", " ", _SENTINEL.sub("", text, count=1)), length


def _joined_fortran(lines: list[str]) -> tuple[str, int]:
    """As for C. Comments and blank lines may lie between a directive's lines."""
    text, length = "", 0
    for number, each in enumerate(lines, 1):
        if not (sentinel := _SENTINEL.match(each)):
            continue
        rest = each[sentinel.end() :]
        # Fixed form marks a continuation in column 6, and free form ends the line before with &.
        is_marked = bool(re.match(r"[^\s0]", rest))
        if length and not (is_marked or text.endswith("&")):
            break
        rest = rest[is_marked:].partition("!")[0].strip().removeprefix("&")
        text, length = f"{text.removesuffix('&')} {rest}", number
    return text, length


def _listed(clauses: Clauses, wanted: set[str]) -> list[tuple[str, bool]]:
    """The variables in those clauses, and whether each is an array section."""
    found = []
    for name, text in clauses:
        if name not in wanted:
            continue
        operator = _OPERATOR.match(text)
        if name == "reduction" and not operator:
            raise _by_hand(name, text)
        for each in text[operator.end() if operator else 0 :].split(","):
            if not (item := _LISTED.fullmatch(each)):
                raise _by_hand(name, text)
            found.append((item[1], bool(item[2])))
    return found


def _variables(arrays: RegionArrays, clauses: Clauses, is_fortran: bool) -> dict[str, Variable]:
    spelt = str.lower if is_fortran else str
    variables = {spelt(name): variable for name, variable in arrays.arrays.items()}
    for name, is_section in _listed(clauses, _RESULTS):
        declared = variables.get(spelt(name), Variable())
        if is_section and not declared.shape:
            raise _RefusedError(f"it reduces into `{name}`, whose shape is not declared")
        # Whatever was declared: a reduction starts from the host's value, and has to come back.
        variables[spelt(name)] = declared.model_copy(update={"use": "inout"})
    for name, _ in _listed(clauses, _PRIVATE):
        if spelt(name) in variables:
            raise _RefusedError(f"`{name}` would be both mapped and private to each thread")
    return variables


def _check_layout(variables: dict[str, Variable], source: str, is_fortran: bool) -> list[str]:
    """Declarations are not parsed, so a name's look anywhere in the file is enough to refuse."""
    ranks = {name: len(each.shape) for name, each in variables.items() if each.shape}
    if is_fortran:
        # A section would need the lower bounds, which a shape does not give.
        for name in ranks:
            assumed_size = rf"\b{name}\s*\([^!\n]*\*\s*\)|dimension\s*\(.*\*\s*\).*\b{name}\b"
            if re.search(assumed_size, source, re.IGNORECASE):
                raise _RefusedError(f"`{name}` seems to be of assumed size, so map it by hand")
        return ["Its arrays move whole, which costs more if they exceed their declared shapes."]
    nested = [name for name, rank in ranks.items() if rank > 1]
    for name in nested:
        if re.search(rf"\*\s*(?:const\s*)?\*\s*(?:\w+\s+)?{name}\b", source):
            raise _RefusedError(f"`{name}` seems to be pointers to rows, so map it by hand")
    return [f"`{name}` must be one contiguous block, not pointers to rows." for name in nested]


def _maps(variables: dict[str, Variable], is_fortran: bool) -> list[str]:
    sections = {
        name: name + "".join(f"[0:{each}]" for each in variable.shape or () if not is_fortran)
        for name, variable in variables.items()
    }
    by_way = {
        way: [sections[name] for name, variable in variables.items() if variable.use == use]
        for use, way in _MAPS.items()
    }
    return [f"map({way}: {', '.join(listed)})" for way, listed in by_way.items() if listed]
