"""Which column of KTT's CSV is what. Nothing in it marks where parameters end."""

import re
from collections import defaultdict
from dataclasses import dataclass

from hwsweep.errors import suggestion
from hwsweep.formats.delimited import Row, used_width
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables.columns.names import folded
from hwsweep.formats.tuners.trials import is_nvidia_counter

TIME = re.compile(r"(computation|kernel)duration\w*")
_OWN_COLUMNS = {
    "region": re.compile("kernelname"),
    "time": TIME,
    "error": re.compile("errormessage|status"),
    # They follow from the parameters, or come from the compiler or a sensor.
    "other": re.compile(
        r"((global|local|maximumworkgroup|(local|private|constant)memory)size|registerscount)\d*"
        r"|totalduration\w*|power|energy|temperature|(sm|memory)frequency|fanspeed"
    ),
}


@dataclass(frozen=True)
class Layout:
    header: list[str]
    roles: dict[str, list[str]]
    # The counters' columns, whether they are wanted or not.
    profiled: set[str]


def layout_of(source: InputFile, header: Row, rows: list[Row]) -> Layout:
    line, names = header[0], _names(source, header)
    is_failures = not any(TIME.fullmatch(folded(name)) for name in names)
    columns = source.options.columns
    if len(columns.time) > 1:
        raise source.error("it has one time for a result. Give --column time=NAME once.", line)
    # The threads, the metrics and the energy get their own names once the file is read.
    chosen = {
        folded(name): "param" if role == "threads" else role
        for role, given in columns
        for name in given
        if role not in ("calls", "unit")
    }
    for name in (*columns.param, *columns.counter):
        if folded(name) not in map(folded, names) and not is_failures:
            raise source.error(f"there is no column '{name}'. {suggestion(name, names)}", line)
    roles, profiled = defaultdict[str, list[str]](list), set[str]()
    for at, name in enumerate(names):
        own, role = _own_role(name), chosen.get(folded(name))
        # A parameter may well be called LOCAL_SIZE or POWER.
        is_macro = "Kernel name" in names and name.isupper()
        if is_macro or ("Kernel name" not in names and folded(name) in map(folded, names[:at])):
            own = None
        is_misplaced = profiled and not is_macro
        follows_counter = not role and profiled and columns.counter
        is_counter = role == "counter" or is_nvidia_counter(name) or follows_counter
        if is_counter and not own and role != "param":
            profiled.add(name)
        elif not (own or role or is_failures) and (is_misplaced or _looks_measured(rows, at)):
            raise source.error(
                f"'{name}' may be a parameter or a counter. Give --column param={name}, or name "
                "the first counter with --column counter=NAME, or give --column ignore=NAME.",
                line,
            )
        if not role and own in chosen.values():  # The user chose another column for this role.
            role = "other"
        roles[role or own or ("counter" if name in profiled else "param")].append(name)
    if bool(roles["time"]) == bool(roles["error"]):
        cause = "KTT's header has either a duration or an error message, and this has both or none."
        raise source.error(f"{cause} Give --column time=NAME or ignore=NAME.", line)
    if not is_failures:
        _describe(source, roles)
    return Layout(names, roles, profiled)


def _names(source: InputFile, header: Row) -> list[str]:
    line, cells = header
    # A header in capitals still means CUPTI's counters, whose names have none.
    recased = "Kernel name" not in cells
    names = [
        cell.lower() if recased and is_nvidia_counter(cell.lower()) else cell or f"column {at}"
        for at, cell in enumerate(cells[: used_width(cells)], 1)
    ]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise source.error(f"two columns are called '{twice}'. Rename or remove one.", line)
    return names


def _own_role(name: str) -> str | None:
    if re.fullmatch(r"column \d+", name):
        return "other"
    return next((role for role, form in _OWN_COLUMNS.items() if form.fullmatch(folded(name))), None)


def _looks_measured(rows: list[Row], at: int) -> bool:
    """Parameters are nearly always whole numbers, and every row has them."""
    cells = ["".join(row[at : at + 1]) for _, row in rows]
    return not any(cells) or any(
        re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*(e.*)?", c, re.I) for c in cells
    )


def _describe(source: InputFile, roles: dict[str, list[str]]) -> None:
    counters = roles["counter"]
    source.note(f"parameters: {', '.join(roles['param']) or 'none'}")
    source.note(f"counters: {len(counters)}, from {counters[0]} on" if counters else "no counters")
    if left_out := [*roles["other"], *roles["group"], *roles["repetition"]]:
        source.note(f"left out, as not counters: {', '.join(left_out)}")
    source.note(f"time: {roles['time'][0]}; KTT's script writes (us) whatever the unit was")
